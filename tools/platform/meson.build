# Each system's way to do what the tools need of it. A library takes only the files that it calls.
family = is_windows ? 'windows' : 'posix'
platform_include = include_directories('..')
# MinGW's POSIX threads are linked in, so that a library stays one file.
tools_threads = is_windows ? declare_dependency(link_args: '-l:libwinpthread.a') : dependency('threads')
tools_platform = declare_dependency(
  include_directories: platform_include,
  link_with: static_library(
    'tools_platform',
    files(family + '_files.c', family + '_process.c'),
    include_directories: [public_include, platform_include],
    gnu_symbol_visibility: 'hidden',
  ),
)
