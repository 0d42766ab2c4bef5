core_sources += files(
  'allowance.c',
  'copy.c',
  'graph.c',
  'model.c',
  'op_info.c',
  'value.c',
)
