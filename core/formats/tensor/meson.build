core_sources += files('npy.c', 'safetensors.c', 'tensor_file.c')
