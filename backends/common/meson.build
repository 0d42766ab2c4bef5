common_sources = files('blocks.c', 'cache.c', 'loops.c', 'regions.c', 'resize.c', 'support.c', 'weights.c')
common_sources += files('trees.c')
subdir('quant')

backend_common = static_library('backend_common', common_sources, kwargs: backend_part)
