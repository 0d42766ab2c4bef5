cpu_kernel_sources += files(
  'cells.c',
  'hybrid.c',
  'matrix.c',
  'recurrent.c',
  'table.c',
)
