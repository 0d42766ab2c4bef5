common_sources += files(
  'affine.c',
  'average.c',
  'bilinear.c',
  'binary.c',
  'curve.c',
  'fixed_point.c',
  'product.c',
  'real.c',
  'softmax.c',
  'unary.c',
)
