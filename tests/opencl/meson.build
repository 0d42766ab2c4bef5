if 'opencl' in backend_parts
  sources = files('../cli/tool.c', 'decoding.c', 'opencl.c', 'phone.c')
  plugins += shared_module(
    'phone_driver',
    'phone_driver.c',
    dependencies: [opencl.partial_dependency(compile_args: true, includes: true), dependency('dl')],
  )
endif
