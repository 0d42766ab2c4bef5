# A backend sees the public headers and this folder, and nothing of the core.
backend_part = {
  'include_directories': [public_include, config_include, include_directories('.')],
  'gnu_symbol_visibility': 'hidden',
}
backend_parts = {} # by name: the static libraries that make up each plugin


subdir('common')
subdir('interpreter')
if get_option('cpu')
  subdir('cpu')
endif
if has_plugins and not is_windows
  subdir('opencl')
endif
