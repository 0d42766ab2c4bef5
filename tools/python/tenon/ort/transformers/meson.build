foreach file : [
  '__init__.py',
  'io_binding_helper.py',
]
  python_package += import('fs').copyfile(
    file,
    kwargs: into_wheel + {'install_dir': into_wheel['install_dir'] / 'ort/transformers'},
  )
endforeach
