subdir('plugins')

sources = files('faults.c', 'layout.c', '../cli/tool.c')
links = [static_library('version_1', 'operators.c', include_directories: 'version_1')]
