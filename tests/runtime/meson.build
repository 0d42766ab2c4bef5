subdir('plugins')

sources = files(
  'backends.c',
  'block.c',
  'builder.c',
  'control.c',
  'custom.c',
  'devices.c',
  'executable.c',
  'in_place.c',
  'limits.c',
  'memory.c',
  'placement.c',
  'sequences.c',
  'state.c',
  'tensors.c',
)
