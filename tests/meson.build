check = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if not check.found()
  subdir_done()
endif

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
  'text',
  'train',
  'files',
  'plugin',
  'opencl',
  'tflite_c',
  'ort_c',
  'stress',
]
  sources = []
  links = []
  subdir(folder)
  if sources.length() > 0
    name = folder.replace('/', '_')
    program = executable('test_' + name, sources, link_with: links, dependencies: test_support)
    test(name, program, depends: [plugins, tenon_cli], timeout: 1800)
  endif
endforeach

subdir('install')
subdir('embedded')
subdir('python')
