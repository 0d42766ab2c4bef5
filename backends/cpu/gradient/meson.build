cpu_kernel_sources += files('filter.c', 'table.c')
