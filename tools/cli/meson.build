cli_sources = files(
  'bench.c',
  'cases.c',
  'check.c',
  'compare.c',
  'elements.c',
  'files.c',
  'info.c',
  'inputs.c',
  'main.c',
  'options.c',
  'profile.c',
  'report.c',
  'session.c',
  'support.c',
)
cli_dependencies = [
  math,
  dependency('libcjson'),
  declare_dependency(compile_args: '-D_POSIX_C_SOURCE=200809L'),
]
