sources = files(
  'agree.c',
  'blocks.c',
  'convolution.c',
  'elementwise.c',
  'engine.c',
  'folds.c',
  'int8_layers.c',
  'int8_tensors.c',
  'integer_lstm.c',
  'movement.c',
  'norms.c',
  'product.c',
  'rounding.c',
  'sequences.c',
)
sources += files('detection.c')

# A second cpu backend, `cpu_emulated`, runs the sets that need more than AVX2 on any CPU with that.
if 'avx512' in cpu_sets and not is_windows and cc.has_header('simde/x86/avx512.h', required: get_option('tests'))
  parts = []
  wraps = '-fwrapv' # as the instructions do, which SIMDe writes as signed sums
  foreach isa, set : cpu_sets
    parts += isa in ['baseline', 'avx2'] ? cpu_set_parts[isa] : static_library(
      'cpu_emulated_' + isa,
      set[0],
      c_args: [cpu_set_defines[isa], avx2, '-DTN_CPU_EMULATED', '-Wno-psabi', '-O1', wraps],
      include_directories: ['emulation', backend_part['include_directories']],
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
  plugins += shared_module(
    'tenon_backend_cpu_emulated',
    cpu_identity_sources,
    c_args: '-DTN_CPU_EMULATED',
    link_with: [parts, cpu_common_part, backend_common],
    dependencies: math,
    kwargs: backend_part,
  )
endif
