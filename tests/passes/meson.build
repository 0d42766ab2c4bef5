sources = files('fuse.c', 'layout.c', 'raise.c', 'random.c', 'rewriter.c', 'script.c', 'simplify.c')
