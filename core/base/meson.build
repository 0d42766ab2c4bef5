core_sources += files(
  'arena.c',
  'blob.c',
  'block.c',
  'error.c',
  'heap.c',
  'name_map.c',
  'number.c',
  'runtime.c',
  'save.c',
  'string_store.c',
  'text.c',
)
subdir('platform')
