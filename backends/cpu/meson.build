# Compiled once, for any CPU of the target's kind.
cpu_sources = files(
  'engine/backend.c',
  'engine/compile.c',
  'engine/isa.c',
  'engine/places.c',
  'engine/plan.c',
  'engine/pool.c',
  'engine/run.c',
)

# Compiled once for each instruction set. The families add to both lists.
cpu_kernel_sources = files('epilogue.c', 'families.c')
foreach family : ['gradient', 'int8', 'linear', 'sequence', 'tensor']
  subdir(family)
endforeach

cpu_instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  cpu_instruction_sets += {'avx2': ['-mavx2', '-mfma', '-mf16c']}
endif

cpu_parts = []
cpu_defines = []
foreach isa, flags : cpu_instruction_sets
  cpu_defines += '-DTN_CPU_HAS_' + isa.to_upper()
  cpu_parts += static_library(
    'cpu_' + isa,
    cpu_kernel_sources,
    c_args: [flags, '-DTN_CPU_ISA=' + isa, '-DTN_CPU_' + isa.to_upper()],
    kwargs: backend_part,
  )
endforeach
cpu_parts += static_library('cpu', cpu_sources, c_args: cpu_defines, kwargs: backend_part)

backend_parts += {'cpu': cpu_parts}
