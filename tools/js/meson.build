# The module, which `tools/dev web build` puts in the package. It is linked by hand, since Meson
# would give this linker options that it lacks.
binding = static_library('js_binding', 'binding.c', include_directories: public_include)
cjson = []
if 'json' in formats
  cjson = dependency('libcjson').get_variable('pcfiledir') / '../lib/libcjson.a'
endif
linked = custom_target(
  input: [binding, libtenon_static],
  output: 'linked.wasm',
  command: [
    cc.cmd_array(),
    get_option('c_link_args'),
    # Whole, so that like code lies together, which compresses better. What is unused still goes.
    ['-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive', cjson],
    '-mexec-model=reactor',
    # src/engine.js makes the memory, with these sizes, and gives each thread a stack.
    '-Wl,--import-memory,--shared-memory,--initial-memory=2097152,--max-memory=2147483648',
    '-Wl,--export=__stack_pointer',
    '-Wl,--stack-first,-z,stack-size=851968', # so that an overflow traps; addresses below 1 MiB are short
    '-Wl,--no-check-features', # the C library was built with no thought of shared memory
    '-Wl,--strip-debug,--keep-section=name,--keep-section=target_features', # for profilers
  ],
)
custom_target(
  input: linked,
  output: 'tenon.wasm',
  command: [
    find_program('wasm-opt'),
    ['-Oz', '--low-memory-unused', '--strip-producers', '@INPUT@', '-o', '@OUTPUT@'],
    '--one-caller-inline-max-function-size=0', # which compresses better
  ],
  build_by_default: true,
)

configure_file(
  input: 'package.json.in',
  output: 'package.json',
  configuration: {'VERSION': meson.project_version()},
)
