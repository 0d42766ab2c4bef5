sources = files('conv.c', 'layers.c', 'matrix.c', 'norm.c', 'pool.c', 'recurrent.c', 'resize.c')
