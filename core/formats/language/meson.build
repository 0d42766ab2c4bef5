core_sources += files(
  'architectures.c',
  'decoder.c',
  'gguf.c',
  'gguf_model.c',
  'hugging_face.c',
  'rope.c',
  'weights.c',
)
