# The package is put together in the build folder too, where the tests import it.
package_files = [
  '__init__.py',
  '__main__.py',
  '_arrays.py',
  '_builder.py',
  '_core.pyi',
  '_errors.py',
  '_model.py',
  '_onnx_file.py',
  '_source.py',
  '_specs.py',
  '_trainer.py',
  'lite.py',
  'onnx_backend.py',
  'ort.py',
  'py.typed',
]
into_wheel = {
  'install': get_option('wheel'),
  'install_dir': python.get_install_dir(pure: false) / 'tenon',
  'install_tag': 'python-runtime',
}
foreach file : package_files
  python_package += import('fs').copyfile(file, kwargs: into_wheel)
endforeach

# Meson 1.0 knows nothing of the limited API, so the name and the definition are spelled out.
python_package += shared_module(
  '_core',
  extension_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030b0000',
  link_args: '-Wl,-rpath,$ORIGIN/_native',
  dependencies: [tenon_dep, python_headers.partial_dependency(compile_args: true, includes: true)],
  gnu_symbol_visibility: 'hidden',
  kwargs: into_wheel,
)

if get_option('wheel')
  custom_target(
    input: [libtenon, tenon_cli, plugins],
    output: '_native',
    command: [python, files('../bundle.py'), find_program('patchelf'), '@OUTPUT@', '@INPUT@'],
    kwargs: into_wheel,
  )
endif
