cpu_sources += files(
  'fusion.c',
  'table.c',
  'view.c',
)
