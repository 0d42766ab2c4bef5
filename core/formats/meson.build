core_sources += files('load.c')
foreach format : ['tflite', 'onnx', 'json', 'tensor']
  subdir(format)
endforeach
