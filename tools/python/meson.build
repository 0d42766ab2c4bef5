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
  'extension/lock.c',
  'extension/model.c',
  'extension/module.c',
  'extension/onnx.c',
  'extension/slots.c',
  'extension/text.c',
  'extension/trainer.c',
  'extension/types.c',
  'extension/warnings.c',
)
into_wheel = {
  'install': get_option('wheel'),
  'install_dir': python.get_install_dir(pure: false) / 'tenon',
  'install_tag': 'python-runtime',
}
subdir('tenon')
alias_target('python_package', python_package, plugins)

# The wheel gets copies, which look for their libraries inside the package.
if get_option('wheel')
  patchelf = find_program('patchelf')
  custom_target(
    input: extension,
    output: '_core.abi3.so',
    command: [patchelf, '--set-rpath', '$ORIGIN/_native', '--output', '@OUTPUT@', '@INPUT@'],
    kwargs: into_wheel,
  )
  custom_target(
    input: [libtenon, libtenon_text, tenon_cli, plugins],
    output: '_native',
    command: [python, files('bundle.py'), patchelf, bundled, '@OUTPUT@', '@INPUT@'],
    kwargs: into_wheel,
  )
endif
