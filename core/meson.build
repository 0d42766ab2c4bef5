core_sources = []
foreach layer : ['base', 'graph', 'ops', 'formats', 'runtime']
  subdir(layer)
endforeach
foreach option, layer : {'passes': 'passes', 'training': 'train'}
  if get_option(option)
    subdir(layer)
  endif
endforeach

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
