core_sources += files(
  'copy.c',
  'graph.c',
  'model.c',
  'op_info.c',
  'value.c',
)
