sources = files('fuse.c', 'halves.c', 'layout.c', 'raise.c', 'rewriter.c', 'script.c', 'simplify.c')
sources += files('random.c', 'random_graph.c', 'random_judge.c', 'random_patterns.c', 'random_variant.c')
