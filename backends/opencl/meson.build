opencl = dependency('OpenCL', required: get_option('opencl'))
if not opencl.found() or not cc.has_header('CL/cl.h', dependencies: opencl, required: get_option('opencl'))
  subdir_done()
endif

# Each file of the kernels becomes a string, in a macro named after it.
opencl_texts = configuration_data()
foreach file : [
  'arguments.h',
  'attention.cl',
  'bilinear.cl',
  'common.cl',
  'formula.cl',
  'gather.cl',
  'interpolate.cl',
  'lookup.cl',
  'move.cl',
  'normalize.cl',
  'plain.cl',
  'pool.cl',
  'product.cl',
  'quantize.cl',
  'reduce.cl',
  'remap.cl',
  'rotary.cl',
  'update.cl',
]
  text = import('fs').read('kernels' / file).replace('\\', '\\\\').replace('\n', '\\n')
  opencl_texts.set_quoted('TN_CL_TEXT_' + file.split('.')[0].to_upper(), text)
endforeach

opencl_sources = files(
  'backend.c',
  'cache.c',
  'device.c',
  'engine.c',
  'kernels.c',
  'operators/attention.c',
  'operators/elementwise.c',
  'operators/indexing.c',
  'operators/movement.c',
  'operators/operator.c',
  'operators/product.c',
  'operators/resize.c',
  'operators/statistics.c',
)

backend_parts += {
  'opencl': [
    static_library(
      'opencl',
      opencl_sources,
      configure_file(output: 'texts.h', configuration: opencl_texts),
      dependencies: [opencl, dependency('threads')],
      kwargs: backend_part,
    ),
  ],
}
