sources = files('soak.c', 'subjects.c', 'threads.c')
