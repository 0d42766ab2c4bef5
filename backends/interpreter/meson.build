interpreter_sources = files('backend.c', 'lookup.c', 'widen.c')
foreach family : ['tensor', 'network', 'quantized', 'sampling', 'mobile']
  subdir(family)
endforeach

backend_parts += {
  'interpreter': [static_library('interpreter', interpreter_sources, kwargs: backend_part)],
}
