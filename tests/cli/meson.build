sources = files(
  'calls.c',
  'check.c',
  'inputs.c',
  'mistakes.c',
  'models.c',
  'names.c',
  'reports.c',
  'tool.c',
)
if 'png' in cli_readers and 'jpeg' in cli_readers
  sources += files('images.c')
endif
if 'sndfile' in cli_readers
  sources += files('sound.c')
endif
