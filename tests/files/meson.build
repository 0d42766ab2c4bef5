sources = files(
  '../cli/tool.c',
  '../onnx/writer.c',
  '../train/training.c',
  'folders.c',
  'sidecars.c',
)
sources += is_windows ? files('windows.c') : files('kills.c', 'loaded.c', 'saving.c', 'train_command.c')
