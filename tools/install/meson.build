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

# What libtenon.a needs. Bundled copies keep out of libdir, where they would hide the system's.
static_needs = []
bundled = get_option('bundled')
foreach name : ['cjson'] + interpreter_libraries
  if bundled == ''
    static_needs += '-l' + name
  else
    install_data(bundled / f'lib/lib@name@.a', install_dir: get_option('libdir') / 'tenon/bundled')
    static_needs += f'${libdir}/tenon/bundled/lib@name@.a'
  endif
endforeach
static_needs += system == 'windows' ? [] : ['-lm', '-ldl', '-pthread']

command_folders = [bindir_to_libdir]
shared_dir = get_option(system == 'windows' ? 'bindir' : 'libdir')
if bundled != ''
  command_folders += bindir_to_libdir / 'tenon/bundled'
  install_subdir(
    bundled / 'shared',
    strip_directory: true,
    install_dir: system == 'windows' ? shared_dir : shared_dir / 'tenon/bundled',
  )
  install_subdir(bundled / 'licenses', install_dir: get_option('datadir') / 'doc/tenon')
endif

origin = system == 'darwin' ? '@loader_path' : '$ORIGIN'
command_rpath = origin + '/' + f':@origin@/'.join(command_folders)

in_libdir = ['-L${libdir}'] + (system == 'windows' ? [] : ['-Wl,-rpath,${libdir}'])
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'tenon',
  description: 'Runs and trains neural-network models',
  libraries: in_libdir + ['-ltenon'],
  libraries_private: static_needs,
)
pkgconfig.generate(
  name: 'tenon-text',
  description: 'Generates text with language models, on Tenon',
  libraries: in_libdir + ['-ltenon_text', '-ltenon'],
)
pkgconfig.generate(
  name: 'tenon-static',
  description: 'Tenon with its interpreter and cpu backends linked in',
  libraries: ['${libdir}/libtenon.a'] + static_needs,
)

shared_name = fs.name(libtenon.full_path())
configure_file(
  input: 'tenon-config.cmake.in',
  output: 'tenon-config.cmake',
  configuration: {
    'STATIC_NEEDS': ';'.join(static_needs).replace('${libdir}', '${_tenon_libdir}'),
    'PREFIX': cmake_dir_to_prefix,
    'LIBDIR': get_option('libdir'),
    'INCLUDEDIR': get_option('includedir'),
    'SHARED': shared_dir / shared_name,
    'SHARED_TEXT': shared_dir / shared_name.replace('tenon', 'tenon_text'),
  },
  format: 'cmake@',
  install_dir: cmake_dir,
)
configure_file(
  input: 'tenon-config-version.cmake.in',
  output: 'tenon-config-version.cmake',
  configuration: {'VERSION': meson.project_version()},
  install_dir: cmake_dir,
)
