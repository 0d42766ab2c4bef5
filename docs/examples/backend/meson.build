project('example-backend', 'c', default_options: ['c_std=c11', 'optimization=2'])

# Only the headers: a plugin links to nothing of Tenon's.
tenon = dependency('tenon').partial_dependency(compile_args: true, includes: true)

shared_module(
  'tenon_backend_example',
  'example.c',
  dependencies: [tenon, meson.get_compiler('c').find_library('m', required: false)],
  gnu_symbol_visibility: 'hidden',
)
