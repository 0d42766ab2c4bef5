python_package = []
wanted = get_option('python').disable_auto_if(meson.is_subproject() or meson.is_cross_build())
python = import('python').find_installation(required: wanted)
if not python.found()
  subdir_done()
endif
python_headers = python.dependency(version: '>=3.11', include_type: 'system', required: wanted)
if not python_headers.found()
  subdir_done()
endif

extension_sources = files(
  'extension/arrays.c',
  'extension/builder.c',
  'extension/executable.c',
  'extension/model.c',
  'extension/module.c',
  'extension/trainer.c',
  'extension/types.c',
)
subdir('tenon')
