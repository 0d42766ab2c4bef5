sources = files('memory.c', 'numbers.c', 'pool.c', 'text.c')
