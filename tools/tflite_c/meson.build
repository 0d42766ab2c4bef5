# One self-contained file, with the backends linked in, so that it can be copied over the original.
libtensorflowlite_c = shared_library(
  'tensorflowlite_c',
  files('graph.c', 'interpreter.c', 'options.c', 'packed_strings.c', 'runner.c', 'tensor.c'),
  include_directories: public_include,
  dependencies: tools_threads,
  link_with: libtenon_static,
  link_args: [
    system == 'darwin' ? [] : '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    is_windows ? '-Wl,--export-all-symbols' : [], # or the script would have nothing to choose from
  ],
  name_prefix: is_windows ? '' : 'lib',
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'tenon/compat',
)
