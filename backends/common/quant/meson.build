common_sources += files(
  'affine.c',
  'average.c',
  'bilinear.c',
  'binary.c',
  'curve.c',
  'fixed_point.c',
  'lstm.c',
  'real.c',
  'requantizer.c',
  'softmax.c',
  'unary.c',
)
