cpu_kernel_sources += files('activation.c', 'table.c', 'view.c')
