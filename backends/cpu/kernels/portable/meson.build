cpu_portable_sources = files(
  'activation.c',
  'attention.c',
  'norm.c',
  'quantized_map.c',
  'quantized_window.c',
  'softmax.c',
  'table.c',
)
