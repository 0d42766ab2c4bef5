# One libFuzzer program holds every target. Without -Dfuzz it is only compiled, and not by default,
# which gives clang-tidy its commands.
fuzz_program = {
  'sources': [
    files('exercise.c', 'graphs.c', 'grow.c', 'main.c', 'models.c', 'mutate.c', 'tensors.c'),
    files('text.c'),
    cli_trial_sources,
  ],
  'include_directories': [core_part['include_directories'], include_directories('..', '../../tools/cli')],
  'c_args': ['-D_DEFAULT_SOURCE', '-DSOURCE_DIR="@0@"'.format(meson.project_source_root())],
  'dependencies': [core_part['dependencies'], tools_platform],
}
if get_option('fuzz')
  # The targets' own branches are of no interest.
  fuzz_program += {'c_args': fuzz_program['c_args'] + ['-fno-sanitize-coverage=inline-8bit-counters,pc-table']}
  text = static_library(
    'text',
    text_sources,
    c_args: '-D_POSIX_C_SOURCE=200809L',
    include_directories: public_include,
    dependencies: text_dependencies,
  )
  executable('fuzz', link_with: [text, libtenon_static], link_args: '-fsanitize=fuzzer', kwargs: fuzz_program)
else
  static_library('fuzz', build_by_default: false, kwargs: fuzz_program)
endif
