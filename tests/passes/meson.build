sources = files('fuse.c', 'layout.c', 'raise.c', 'rewriter.c', 'script.c', 'simplify.c')
