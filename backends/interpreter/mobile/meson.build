interpreter_sources += files('boxes.c', 'hash.c', 'lstm.c', 'random.c', 'svdf.c', 'table.c')
