core_sources += files(
  'archive.c',
  'builtins.c',
  'flexbuffer.c',
  'formulas.c',
  'import.c',
  'metadata.c',
  'operands.c',
  'subgraph.c',
  'tensor.c',
  'unpack.c',
  'variable.c',
  'lower/circle.c',
  'lower/control.c',
  'lower/custom.c',
  'lower/elementwise.c',
  'lower/indexing.c',
  'lower/lstm.c',
  'lower/movement.c',
  'lower/network.c',
  'lower/recurrent.c',
  'lower/reductions.c',
  'lower/sampling.c',
  'lower/slicing.c',
)
if has_os
  core_sources += files('bundle.c', 'lower/lists.c', 'lower/stablehlo.c', 'lower/transforms.c')
  core_sources += files('lower/random_bits.c', 'lower/sorting.c', 'lower/tables.c')
  core_sources += files('huffman.c', 'microscaling.c', 'node_def.c')
  if 'onnx' not in formats
    core_sources += files('../onnx/proto.c')
  endif
endif
if 'json' in formats
  core_sources += files('nnpackage.c')
endif
