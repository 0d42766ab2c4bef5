sources = files(
  '../cli/tool.c',
  '../cpu/agree.c',
  '../onnx/writer.c',
  'defaults.c',
  'digits.c',
  'files.c',
  'gradients.c',
  'kernels.c',
  'selection.c',
  'steps.c',
  'training.c',
)
