sources = files('cases.c', 'generated_test.c')
