sources = files('interpreter.c')
links = [libtensorflowlite_c]
