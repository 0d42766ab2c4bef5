sources = files(
  '../cli/tool.c',
  'accounting.c',
  'backend_cases.c',
  'bad_files.c',
  'external_data.c',
  'graphs.c',
  'microsoft.c',
  'operators.c',
  'rows.c',
  'sampling.c',
  'tensors.c',
  'writer.c',
)
