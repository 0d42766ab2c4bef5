sources = files(
  '../cli/tool.c',
  '../onnx/writer.c',
  '../train/training.c',
  'folders.c',
  'kills.c',
  'loaded.c',
  'saving.c',
  'train_command.c',
)
