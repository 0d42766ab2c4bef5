plugins += shared_module('tenon_backend_faulty', 'faulty.c', include_directories: '../version_1')
plugins += shared_module(
  'tenon_backend_example',
  '../../../docs/examples/backend/example.c',
  include_directories: '../version_1',
  dependencies: math,
)
