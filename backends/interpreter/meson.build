interpreter_sources = files('backend.c', 'lookup.c', 'widen.c')
interpreter_dependencies = []
interpreter_libraries = [] # their names, for programs that link libtenon.a
foreach family : ['tensor', 'network', 'quantized', 'sampling', 'mobile']
  subdir(family)
endforeach
if has_os
  subdir('tabular')
endif

backend_parts += {
  'interpreter': [
    static_library(
      'interpreter',
      interpreter_sources,
      dependencies: interpreter_dependencies,
      kwargs: backend_part,
    ),
  ],
}
