sources = files('fuse.c', 'halves.c', 'layout.c', 'raise.c', 'random.c', 'rewriter.c')
sources += files('script.c', 'simplify.c')
