# Every installed file finds the others by a relative path, so the prefix can be moved.
bindir_to_libdir = '.'
foreach _ : get_option('bindir').split('/')
  bindir_to_libdir = bindir_to_libdir / '..'
endforeach
bindir_to_libdir = bindir_to_libdir / get_option('libdir')

cmake_dir = get_option('libdir') / 'cmake/tenon'
cmake_dir_to_prefix = '.'
foreach _ : cmake_dir.split('/')
  cmake_dir_to_prefix = cmake_dir_to_prefix / '..'
endforeach

install_subdir('../../include/tenon', install_dir: get_option('includedir'))
install_data('../../NOTICE', install_dir: get_option('datadir') / 'doc/tenon')
install_man('tenon.1')
install_data(
  'completion.bash',
  rename: 'tenon',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

static_flags = []
foreach name : interpreter_libraries
  static_flags += '-l' + name
endforeach

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'tenon',
  description: 'Runs and trains neural-network models',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-ltenon'],
  libraries_private: ['-lm', '-ldl', '-pthread', '-lcjson'],
)
pkgconfig.generate(
  name: 'tenon-text',
  description: 'Generates text with language models, on Tenon',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-ltenon_text', '-ltenon'],
)
pkgconfig.generate(
  name: 'tenon-static',
  description: 'Tenon with its interpreter and cpu backends linked in',
  libraries: ['${libdir}/libtenon.a', '-lm', '-ldl', '-pthread', '-lcjson'] + static_flags,
)

configure_file(
  input: 'tenon-config.cmake.in',
  output: 'tenon-config.cmake',
  configuration: {
    'LIBRARIES': ';'.join(['cjson'] + interpreter_libraries),
    'PREFIX': cmake_dir_to_prefix,
    'LIBDIR': get_option('libdir'),
    'INCLUDEDIR': get_option('includedir'),
    'VERSION': meson.project_version(),
  },
  install_dir: cmake_dir,
)
configure_file(
  input: 'tenon-config-version.cmake.in',
  output: 'tenon-config-version.cmake',
  configuration: {'VERSION': meson.project_version()},
  install_dir: cmake_dir,
)
