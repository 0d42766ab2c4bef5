core_sources += files('passes.c')
