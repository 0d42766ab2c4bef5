sources = files('container.c', 'memory.c', 'numbers.c', 'pool.c', 'text.c')
