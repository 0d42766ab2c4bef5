sources += files('agree.c', 'convolution.c', 'product.c')
sources += files('int8_layers.c', 'int8_tensors.c')
sources += files('agree.c', 'convolution.c', 'engine.c', 'product.c')
sources += files('elementwise.c', 'folds.c', 'movement.c')
