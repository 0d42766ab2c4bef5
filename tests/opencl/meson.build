if 'opencl' in backend_parts
  sources = files('../cli/tool.c', 'opencl.c')
endif
