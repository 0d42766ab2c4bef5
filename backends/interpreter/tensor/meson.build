interpreter_sources += files(
  'complex.c',
  'elementwise.c',
  'formulas.c',
  'index.c',
  'movement.c',
  'numbers.c',
  'reduce.c',
  'search.c',
  'table.c',
  'view.c',
)
