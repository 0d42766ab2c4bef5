core_sources = []
foreach layer : ['base', 'graph', 'ops', 'runtime']
  subdir(layer)
endforeach
running_sources = core_sources

# The other layers do their work once for a model.
core_sources = []
subdir('formats')
foreach option, layer : {'passes': 'passes', 'training': 'train'}
  if get_option(option)
    subdir(layer)
  endif
endforeach

core_dependencies = [math]
if has_plugins and not is_windows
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
core = static_library(
  'core',
  running_sources,
  link_whole: static_library('core_preparing', core_sources, c_args: compact, kwargs: core_part),
  kwargs: core_part,
)
