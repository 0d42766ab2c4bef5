foreach file : [
  '__init__.py',
  '__main__.py',
  '_absent.py',
  '_binding.py',
  '_devices.py',
  '_environment.py',
  '_errors.py',
  '_metadata.py',
  '_options.py',
  '_origin.py',
  '_programs.py',
  '_providers.py',
  '_session.py',
  '_types.py',
  '_values.py',
]
  python_package += import('fs').copyfile(
    file,
    kwargs: into_wheel + {'install_dir': into_wheel['install_dir'] / 'ort'},
  )
endforeach
subdir('capi')
subdir('transformers')
