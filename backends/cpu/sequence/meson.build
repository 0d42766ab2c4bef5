cpu_kernel_sources += files(
  'attention.c',
  'attention_panels.c',
  'cells.c',
  'group_norm.c',
  'hybrid.c',
  'lrn.c',
  'matrix.c',
  'norm.c',
  'recurrent.c',
  'rows.c',
  'softmax.c',
  'table.c',
)
