# The package is put together in the build folder too, where the tests import it.
package_files = [
  '__init__.py',
  '__main__.py',
  '_arrays.py',
  '_builder.py',
  '_chat.py',
  '_core.pyi',
  '_errors.py',
  '_maps.py',
  '_model.py',
  '_source.py',
  '_specs.py',
  '_switch.py',
  '_trainer.py',
  'lite.py',
  'onnx_backend.py',
  'py.typed',
  'text.py',
]
foreach file : package_files
  python_package += import('fs').copyfile(file, kwargs: into_wheel)
endforeach
subdir('ort')

# The packages with other runtimes' names, which _switch.py puts on the path.
stand_ins = {
  'lite': {
    'ai_edge_litert': ['__init__.py', 'interpreter.py'],
    'ai_edge_litert-2.4.1.dist-info': ['METADATA', 'top_level.txt'],
    'tflite_runtime': ['__init__.py', 'interpreter.py'],
    'tflite_runtime-2.14.0.dist-info': ['METADATA', 'top_level.txt'],
  },
  'ort': {
    'onnxruntime': ['__init__.py'],
    'onnxruntime-1.32.0.dist-info': ['METADATA', 'top_level.txt'],
  },
}
foreach name, folders : stand_ins
  paths = []
  contents = []
  foreach folder, names : folders
    paths += meson.current_source_dir() / '../stand_ins' / name / folder
    foreach file : names
      contents += files(paths[-1] / file)
    endforeach
  endforeach
  python_package += custom_target(
    output: '_@0@_packages.zip'.format(name),
    command: [python, '-m', 'zipfile', '--create', '@OUTPUT@', paths],
    depend_files: contents,
    build_by_default: true,
    kwargs: into_wheel,
  )
endforeach

# Meson 1.0 knows nothing of the limited API, so the name and the definition are spelled out.
extension = shared_module(
  '_core',
  extension_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030b0000',
  dependencies: [
    tenon_text_dep,
    dependency('threads'),
    python_headers.partial_dependency(compile_args: true, includes: true),
  ],
  gnu_symbol_visibility: 'hidden',
)
python_package += extension
