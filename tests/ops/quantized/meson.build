sources += files('elementwise.c', 'layers.c', 'rules.c')
