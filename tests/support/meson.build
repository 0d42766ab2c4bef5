test_include = [core_part['include_directories'], include_directories('..')]
test_support = declare_dependency(
  include_directories: test_include,
  dependencies: [check, core_part['dependencies']],
  link_whole: static_library(
    'test_support',
    files('main.c', 'models.c', 'support.c', 'tensors.c', '../../core/runtime/builtin_plugins.c'),
    include_directories: test_include,
    dependencies: check,
    c_args: [
      '-DTEST_BUILD_DIR="@0@"'.format(meson.project_build_root()),
      '-DTEST_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    ],
  ),
  link_with: core,
)
