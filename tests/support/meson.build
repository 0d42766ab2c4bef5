test_include = [core_part['include_directories'], include_directories('..')]
test_support = declare_dependency(
  include_directories: test_include,
  dependencies: [check, core_part['dependencies']],
  link_whole: static_library(
    'test_support',
    files('main.c', 'models.c', 'support.c', '../../core/runtime/builtin_plugins.c'),
    include_directories: test_include,
    dependencies: check,
  ),
  link_with: core,
)
