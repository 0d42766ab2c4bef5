core_sources += files('npy.c', 'tensor_file.c')
if 'json' in formats
  core_sources += files('safetensors.c')
endif
