cpu_kernel_sources += files('table.c')
