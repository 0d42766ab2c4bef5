sources = files(
  '../cli/tool.c',
  'backend_cases.c',
  'bad_files.c',
  'external_data.c',
  'graphs.c',
  'operators.c',
  'sampling.c',
  'tensors.c',
  'writer.c',
)
