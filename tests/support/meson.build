test_include = [core_part['include_directories'], include_directories('..'), platform_include]
test_resources = []
if is_windows
  # Check's header has its formats judged as Microsoft's, though MinGW's printf gets them.
  check = declare_dependency(dependencies: check, compile_args: '-Wformat=0')
  test_include += include_directories('windows')
  test_system = files('windows/windows.c', 'windows/windows_calls.c')
  test_resources += import('windows').compile_resources('windows/utf8.rc', include_directories: 'windows')
else
  test_system = files('posix.c')
endif
test_support = declare_dependency(
  sources: test_resources,
  include_directories: test_include,
  dependencies: [check, core_part['dependencies'], tools_threads],
  link_whole: static_library(
    'test_support',
    files('main.c', 'models.c', 'support.c', 'tensors.c', '../../core/runtime/builtin_plugins.c'),
    test_system,
    include_directories: test_include,
    dependencies: check,
    c_args: [
      '-DTEST_BUILD_DIR="@0@"'.format(meson.project_build_root()),
      '-DTEST_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    ],
  ),
  link_with: core,
)
