cpu_portable_sources = files(
  'activation.c',
  'table.c',
)
