# One self-contained file, with the backends linked in, so that it can be copied over the original.
libtensorflowlite_c = shared_library(
  'tensorflowlite_c',
  files('graph.c', 'interpreter.c', 'options.c', 'packed_strings.c', 'runner.c', 'tensor.c'),
  include_directories: public_include,
  dependencies: [stand_in_core, tools_threads],
  link_args: system == 'darwin' ? [] : '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  name_prefix: is_windows ? '' : 'lib',
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'tenon/compat',
)
