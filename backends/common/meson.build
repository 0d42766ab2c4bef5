common_sources = files('support.c')
subdir('quant')

backend_common = static_library('backend_common', common_sources, kwargs: backend_part)
