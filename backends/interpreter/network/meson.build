interpreter_sources += files('table.c')
