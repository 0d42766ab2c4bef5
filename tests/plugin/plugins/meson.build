# The first release had no Windows, so its TN_API exports nothing there; MinGW then exports all.
plugins += shared_module('tenon_backend_faulty', 'faulty.c', include_directories: '../version_1')
plugins += shared_module(
  'tenon_backend_example',
  '../../../docs/examples/backend/example.c',
  include_directories: '../version_1',
  dependencies: math,
)
