core_sources += files('load.c')
if has_os
  core_sources += files('sidecars.c')
endif
if 'tflite' in formats or 'onnx' in formats
  core_sources += files('flatbuffer.c')
endif
foreach format : formats + (has_os ? ['tensor'] : [])
  subdir(format)
endforeach
if has_os and 'json' in formats and get_option('language')
  subdir('language')
endif
