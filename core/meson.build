core_sources = []
foreach layer : ['base', 'graph', 'ops', 'formats', 'passes', 'runtime', 'train']
foreach layer : ['base', 'graph', 'ops', 'formats', 'runtime']
  subdir(layer)
endforeach
if get_option('passes')
  subdir('passes')
endif

core_dependencies = [math]
if has_os
  core_dependencies += [dependency('threads'), dependency('dl')]
endif
if 'json' in formats
  core_dependencies += dependency('libcjson')
endif

core_part = {
  'include_directories': [public_include, config_include, include_directories('.')],
  'dependencies': core_dependencies,
  'gnu_symbol_visibility': 'hidden',
}
core = static_library('core', core_sources, kwargs: core_part)
