core_sources = []
foreach layer : ['base', 'graph', 'ops', 'formats', 'passes', 'runtime', 'train']
  subdir(layer)
endforeach

core_part = {
  'include_directories': [public_include, include_directories('.')],
  'dependencies': [math, dependency('threads'), dependency('dl'), dependency('libcjson')],
  'gnu_symbol_visibility': 'hidden',
}
core = static_library('core', core_sources, kwargs: core_part)
