version_nodes = []
foreach minor : range(33) # up to ORT_RELEASE
  foreach patch : range(10)
    version_nodes += f'VERS_1.@minor@.@patch@ {};'
  endforeach
endforeach
versions_map = configure_file(
  input: 'versions.map.in',
  output: 'versions.map',
  configuration: {'NODES': ' '.join(version_nodes)},
)

# One self-contained file, with the backends linked in, so that it can be copied over the original.
# Its soname has no number: only then does preloading it keep a bundled libonnxruntime.so out.
libonnxruntime = shared_library(
  'onnxruntime',
  files(
    'api.c',
    'binding.c',
    'devices.c',
    'env.c',
    'maps.c',
    'memory.c',
    'metadata.c',
    'options.c',
    'pairs.c',
    'parts.c',
    'ports.c',
    'programs.c',
    'run.c',
    'run_options.c',
    'session.c',
    'status.c',
    'string_tensors.c',
    'types.c',
    'value.c',
  ),
  c_args: '-D_POSIX_C_SOURCE=200809L',
  include_directories: public_include,
  dependencies: [stand_in_core, tools_threads, tools_platform, dependency('libcjson')],
  gnu_symbol_visibility: 'hidden',
  link_args: system == 'darwin' ? [] : '-Wl,--version-script=' + meson.current_build_dir() / 'versions.map',
  link_depends: versions_map,
  name_prefix: is_windows ? '' : 'lib',
  vs_module_defs: 'onnxruntime.def',
  install: true,
  install_dir: get_option('libdir') / 'tenon/compat',
)

if is_windows
  subdir_done()
endif

# The sonames that programs ask for. Before 1.19 each release had its own, and Debian's has two parts.
foreach suffix : '''1 1.21 1.32.0
  1.0.0 1.1.0 1.1.1 1.1.2 1.2.0 1.3.0 1.3.1 1.4.0 1.5.1 1.5.2 1.5.3 1.6.0 1.7.0 1.8.0 1.8.1 1.8.2
  1.9.0 1.9.1 1.10.0 1.11.0 1.11.1 1.12.0 1.12.1 1.13.1 1.14.0 1.14.1 1.15.0 1.15.1
  1.16.0 1.16.1 1.16.2 1.16.3 1.17.0 1.17.1 1.17.3 1.18.0 1.18.1'''.split()
  install_symlink(
    system == 'darwin' ? f'libonnxruntime.@suffix@.dylib' : f'libonnxruntime.so.@suffix@',
    pointing_to: fs.name(libonnxruntime.full_path()),
    install_dir: get_option('libdir') / 'tenon/compat',
  )
endforeach
