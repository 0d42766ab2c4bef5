cpu_kernel_sources += files(
  'batched.c',
  'depthwise.c',
  'depthwise_kernels.c',
  'direct.c',
  'gemm.c',
  'layer.c',
  'narrow.c',
  'pack.c',
  'table.c',
  'transposed.c',
  'winograd.c',
  'winograd_transforms.c',
)
