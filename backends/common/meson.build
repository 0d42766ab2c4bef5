common_sources = files('blocks.c', 'cache.c', 'loops.c', 'regions.c', 'resize.c', 'support.c', 'weights.c')
common_sources += files('trees.c')
if host_machine.cpu_family() == 'aarch64'
  common_sources += files('platform' / (system in ['linux', 'darwin'] ? system : 'other') + '.c')
endif
subdir('quant')

backend_common = static_library('backend_common', common_sources, kwargs: backend_part)
