cpu_kernel_sources += files('gemm.c', 'pack.c', 'table.c')
