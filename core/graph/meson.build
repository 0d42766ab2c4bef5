core_sources += files(
  'allowance.c',
  'copy.c',
  'files.c',
  'graph.c',
  'model.c',
  'op_info.c',
  'quantize.c',
  'value.c',
)
if has_os
  core_sources += files('single_use.c', 'spans.c')
endif
