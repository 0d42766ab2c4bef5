sources += files('agree.c', 'convolution.c', 'product.c')
