interpreter_sources += files(
  'attention.c',
  'cache.c',
  'conv.c',
  'gradient.c',
  'mat_mul.c',
  'norm.c',
  'pool.c',
  'recurrent.c',
  'resize.c',
  'sums.c',
  'table.c',
  'taps.c',
)
