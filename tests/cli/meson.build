sources = files(
  'calls.c',
  'check.c',
  'inputs.c',
  'metadata.c',
  'mistakes.c',
  'models.c',
  'names.c',
  'predictions.c',
  'reports.c',
  'tool.c',
)
foreach file, readers : {
  'archives.c': ['zip'],
  'images.c': ['png', 'jpeg', 'webp', 'tiff', 'stb'],
  'labels.c': ['csv', 'yaml'],
  'sound.c': ['sndfile', 'soxr'],
  'tables.c': ['csv'],
  'training_data.c': ['csv', 'zip', 'png', 'jpeg'],
}
  has_all = true
  foreach reader : readers
    has_all = has_all and reader in cli_readers
  endforeach
  if has_all
    sources += files(file)
  endif
endforeach
