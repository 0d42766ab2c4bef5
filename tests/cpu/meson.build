sources = files(
  'agree.c',
  'convolution.c',
  'elementwise.c',
  'engine.c',
  'folds.c',
  'int8_layers.c',
  'int8_tensors.c',
  'movement.c',
  'norms.c',
  'product.c',
  'sequences.c',
)
sources += files('detection.c')
