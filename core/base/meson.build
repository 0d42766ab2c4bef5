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
if has_os
  core_sources += files('platform/posix_drafts.c', 'platform/posix_snapshot.c')
  core_sources += files('platform/posix_files.c', 'platform/posix_pool.c', 'platform/posix_system.c')
  core_sources += files('platform/linux_cgroup.c')
else
  core_sources += files('platform/bare.c')
endif
