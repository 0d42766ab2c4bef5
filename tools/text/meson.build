text_sources = files(
  'bpe.c',
  'decoder.c',
  'encode.c',
  'generator.c',
  'model_files.c',
  'sampler.c',
  'stream.c',
  'support.c',
  'tokenizer_gguf.c',
  'tokenizer_json.c',
  'vocabulary.c',
)
text_dependencies = [math, tools_platform, dependency('libcjson')]

# Without these two, models take and give token ids alone.
unicode = [
  dependency('libpcre2-8', version: '>=10.40', include_type: 'system', required: get_option('tokenizers')),
  dependency('libutf8proc', include_type: 'system', required: get_option('tokenizers')),
]
has_tokenizers = unicode[0].found() and unicode[1].found()
text_sources += files(has_tokenizers ? 'unicode.c' : 'unicode_missing.c')
text_dependencies += has_tokenizers ? unicode : []
