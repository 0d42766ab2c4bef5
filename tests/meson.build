check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

test_env = environment({
  'TENON_BACKEND_PATH': meson.project_build_root(),
  'TENON_BUILD_DIR': meson.project_build_root(),
  'TENON_SOURCE_DIR': meson.project_source_root(),
})

subdir('support')

# Each folder lists its files in `sources`, which become one program with a Check suite for each
# file. The programs link the core's objects, so that they can reach inside, and load the plugins.
foreach folder : [
  'base',
  'runtime',
  'ops/tensor',
  'ops/network',
  'ops/quantized',
  'passes',
  'tflite',
  'onnx',
  'json',
  'cpu',
  'cli',
]
  sources = []
  links = []
  subdir(folder)
  if sources.length() > 0
    name = folder.replace('/', '_')
    program = executable('test_' + name, sources, link_with: links, dependencies: test_support)
    test(name, program, env: test_env, depends: [plugins, tenon_cli], timeout: 900)
  endif
endforeach
