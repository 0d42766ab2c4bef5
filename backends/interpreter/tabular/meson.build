interpreter_sources += files('hash.c', 'lookup.c', 'strings.c', 'table.c', 'trees.c')

pcre2 = dependency('libpcre2-8', required: get_option('unicode'))
utf8proc = dependency('libutf8proc', required: get_option('unicode'))
if pcre2.found() and utf8proc.found()
  interpreter_dependencies += [pcre2, utf8proc]
  interpreter_libraries += ['pcre2-8', 'utf8proc']
  interpreter_sources += files('unicode.c')
else
  interpreter_sources += files('no_unicode.c')
endif
