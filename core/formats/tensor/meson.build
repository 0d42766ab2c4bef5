core_sources += files('npy.c', 'tensor_file.c')
