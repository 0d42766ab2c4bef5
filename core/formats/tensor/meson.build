core_sources += files('npy.c', 'npy_strings.c', 'other_file.c', 'tensor_file.c')
if 'json' in formats
  core_sources += files('safetensors.c')
endif
