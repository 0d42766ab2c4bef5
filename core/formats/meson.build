foreach format : ['tflite', 'onnx', 'json', 'tensor']
  subdir(format)
endforeach
