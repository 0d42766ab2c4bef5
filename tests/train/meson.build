sources = files('../cli/tool.c', '../cpu/agree.c', 'gradients.c', 'kernels.c', 'training.c')
