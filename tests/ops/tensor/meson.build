sources = files(
  'binary.c',
  'index.c',
  'inference.c',
  'interpreter.c',
  'large.c',
  'movement.c',
  'reduce.c',
  'unary.c',
)
