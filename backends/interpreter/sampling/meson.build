interpreter_sources += files(
  'determinant.c',
  'dft.c',
  'grid_sample.c',
  'regions.c',
  'suppression.c',
  'table.c',
)
