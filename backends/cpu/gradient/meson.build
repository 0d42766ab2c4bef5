cpu_kernel_sources += files('clip.c', 'filter.c', 'pool.c', 'table.c')
