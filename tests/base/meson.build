sources = files('memory.c', 'numbers.c', 'paths.c', 'pool.c', 'text.c')
if system == 'linux'
  sources += files('container.c')
endif
