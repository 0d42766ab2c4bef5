common_sources += files('affine.c', 'fixed_point.c')
