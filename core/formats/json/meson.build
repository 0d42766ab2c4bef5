core_sources += files(
  'export.c',
  'import.c',
  'import_graph.c',
  'import_values.c',
  'reader.c',
  'writer.c',
)
