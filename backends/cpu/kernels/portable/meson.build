cpu_portable_sources = files(
  'activation.c',
  'attention.c',
  'blend.c',
  'copy.c',
  'decode.c',
  'depthwise.c',
  'elementwise.c',
  'fft.c',
  'norm.c',
  'pairwise.c',
  'quantized_map.c',
  'quantized_window.c',
  'reduce.c',
  'requantize.c',
  'search.c',
  'softmax.c',
  'staging.c',
  'table.c',
  'tile_f32.c',
  'tile_f64.c',
  'winograd.c',
)

# A set with quicker integer products compiles these again, and shares the rest.
cpu_pair_sources = files('integer_winograd.c', 'tile_i16.c', 'tile_i16_i8.c')
cpu_quad_sources = files('tile_i8.c')
cpu_portable_sources += cpu_pair_sources
