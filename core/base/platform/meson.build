posix = files(
  'pool.c',
  'posix_drafts.c',
  'posix_files.c',
  'posix_snapshot.c',
  'posix_system.c',
  'posix_threads.c',
)
core_sources += {
  'none': files('bare.c', 'no_system.c'),
  'wasi': files('no_system.c', 'plain_allocator.c', 'pool.c', 'wasm.c', 'math_wasm.c'),
  'linux': posix + files('linux.c', 'linux_cgroup.c'),
  'windows': files(
    'plain_allocator.c',
    'pool.c',
    'windows_drafts.c',
    'windows_files.c',
    'windows_paths.c',
    'windows_snapshot.c',
    'windows_system.c',
    'windows_threads.c',
  ),
  'darwin': posix + files('darwin.c'),
}.get(system, posix + files('other_posix.c'))
if has_os
  core_sources += files(system == 'linux' ? 'linux_loan.c' : 'no_loan.c')
endif
