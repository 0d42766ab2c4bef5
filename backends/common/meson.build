common_sources = files('loops.c', 'support.c')
subdir('quant')

backend_common = static_library('backend_common', common_sources, kwargs: backend_part)
