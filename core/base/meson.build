core_sources += files(
  'arena.c',
  'blob.c',
  'error.c',
  'heap.c',
  'name_map.c',
  'number.c',
  'platform/posix_files.c',
  'platform/posix_pool.c',
  'platform/posix_system.c',
  'runtime.c',
  'text.c',
)
