cpu_portable_sources = files(
  'activation.c',
  'blend.c',
  'copy.c',
  'elementwise.c',
  'fft.c',
  'reduce.c',
  'search.c',
  'table.c',
)
