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

# Each has its sources and its flags.
cpu_instruction_sets = {'baseline': [cpu_kernel_sources, []]}
if host_machine.cpu_family() == 'x86_64'
  cpu_instruction_sets += {'avx2': [cpu_kernel_sources, ['-mavx2', '-mfma', '-mf16c']]}
elif host_machine.cpu_family() == 'aarch64' and cc.has_header('sys/auxv.h')
  # GCC's first scheduling pass moves loads so far ahead that a full tile spills.
  neon = cc.get_supported_arguments('-fno-schedule-insns')
  dot_tiles = files('int8/dot_tiles.c')
  cpu_instruction_sets += {
    'neon': [cpu_kernel_sources + dot_tiles + files('int8/dot.c'), neon],
    'neon_dot': [dot_tiles, [neon, '-march=armv8.2-a+dotprod', '-DTN_CPU_NEON']],
    'neon_i8mm': [dot_tiles, [neon, '-march=armv8.2-a+i8mm', '-DTN_CPU_NEON']],
  }
endif

cpu_parts = []
cpu_defines = []
foreach isa, set : cpu_instruction_sets
  cpu_defines += '-DTN_CPU_HAS_' + isa.to_upper()
  cpu_parts += static_library(
    'cpu_' + isa,
    set[0],
    c_args: [set[1], '-DTN_CPU_ISA=' + isa, '-DTN_CPU_' + isa.to_upper()],
    kwargs: backend_part,
  )
endforeach
cpu_parts += static_library('cpu', cpu_sources, c_args: cpu_defines, kwargs: backend_part)

backend_parts += {'cpu': cpu_parts}
