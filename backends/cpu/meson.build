backend_parts += {'cpu': [static_library('cpu', 'backend.c', kwargs: backend_part)]}
