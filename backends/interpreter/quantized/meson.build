interpreter_sources += files(
  'convert.c',
  'elementwise.c',
  'normalize.c',
  'pool.c',
  'products.c',
  'reduce.c',
  'resize.c',
  'table.c',
)
