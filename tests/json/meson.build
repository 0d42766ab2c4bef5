sources = files('errors.c', 'form.c', 'npy.c', 'numbers.c', 'safetensors.c')
