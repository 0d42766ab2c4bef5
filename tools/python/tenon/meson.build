# The package is put together in the build folder too, where the tests import it.
package_files = [
  '__init__.py',
  '__main__.py',
  '_arrays.py',
  '_builder.py',
  '_chat.py',
  '_core.pyi',
  '_errors.py',
  '_initializers.py',
  '_maps.py',
  '_model.py',
  '_ort_options.py',
  '_source.py',
  '_specs.py',
  '_trainer.py',
  'lite.py',
  'onnx_backend.py',
  'ort.py',
  'py.typed',
  'text.py',
]
foreach file : package_files
  python_package += import('fs').copyfile(file, kwargs: into_wheel)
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
