core_sources += files('import.c')
