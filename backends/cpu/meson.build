# Compiled once, for any CPU of the target's kind.
cpu_identity_sources = files('engine/backend.c', 'engine/machine.c')
cpu_sources = files(
  'engine/compile.c',
  'engine/places.c',
  'engine/plan.c',
  'engine/pool.c',
  'engine/run.c',
)
subdir('ops')
subdir('product')
subdir('kernels/portable')

# Each instruction set has its kernels, its vector layer with its bytes, and its compiler's flags.
cpu_sets = {'baseline': [cpu_portable_sources + cpu_narrow_sources, 'portable/baseline', 16, []]}
quads = files('kernels/portable/tile_i8.c')
if host_machine.cpu_family() == 'x86_64'
  cpu_sources += files('kernels/x86/sets.c')
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  # Clang's scheduler moves loads ahead, and with only 16 registers a full tile spills.
  in_order = ['-mllvm', '-enable-misched=false']
  avx2 += cc.get_id() == 'clang' and cc.has_multi_arguments(in_order) ? in_order : []
  plain = cpu_portable_sources + files('kernels/x86/tile_bytes.c', 'kernels/x86/tile_two_words.c')
  vnni = quads + files('kernels/portable/blocks.c', 'kernels/portable/tile_i16_i8.c', 'kernels/x86/decode_vnni.c')
  cpu_sets += {
    'avx2': [cpu_narrow_sources + plain, 'x86/avx2', 32, avx2],
    'avx_vnni': [vnni, 'x86/avx2', 32, avx2 + ['-mavxvnni']],
    'avx512': [plain + files('kernels/x86/tile_folded_f32.c'), 'x86/avx512', 64, avx512],
    'avx512_vnni': [
      vnni + files('kernels/x86/tile_folded_i8.c'),
      'x86/avx512',
      64,
      avx512 + ['-mavx512vnni'],
    ],
    'avx512_bf16': [files('kernels/x86/tile_bf16.c'), 'x86/avx512', 64, avx512 + ['-mavx512bf16']],
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_sources += files('kernels/arm/sets.c')
  # GCC's first scheduling pass moves loads so far ahead that a full tile spills.
  neon = cc.get_supported_arguments('-fno-schedule-insns')
  cpu_sets += {
    'neon': [cpu_narrow_sources + cpu_portable_sources + quads, 'arm/neon', 16, neon],
    'neon_dot': [quads + files('kernels/portable/blocks.c'), 'arm/neon', 16, neon + ['-march=armv8.2-a+dotprod']],
    'neon_i8mm': [files('kernels/arm/tile_i8mm.c'), 'arm/neon', 16, neon + ['-march=armv8.2-a+i8mm']],
  }
elif host_machine.cpu_family() == 'wasm32'
  cpu_sources += files('kernels/wasm/sets.c')
  # The rest of that build is made for size. An engine unrolls loops by itself.
  speed = ['-O2', '-fno-unroll-loops', '-fno-lto']
  cpu_sets = {'simd128': [cpu_portable_sources + cpu_narrow_sources, 'wasm/simd128', 16, speed]}
else
  cpu_sources += files('kernels/portable/sets.c')
endif

# GCC would clear each small descriptor with a string instruction, which is slow to start, and read
# its fields in pairs, which must wait for the separate writes to them.
descriptors = cc.get_supported_arguments(
  '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign',
  '-fno-tree-slp-vectorize',
)
cpu_set_parts = {}
cpu_set_defines = {}
cpu_parts = []
foreach isa, set : cpu_sets
  defines = [
    '-DTN_CPU_ISA=' + isa,
    '-DTN_CPU_' + isa.to_upper(),
    '-DTN_CPU_FLOAT_LAYER="cpu/kernels/@0@.h"'.format(set[1]),
    '-DTN_CPU_INTEGER_LAYER="cpu/kernels/@0@_integers.h"'.format(set[1]),
    '-DTN_VECTOR_BYTES=@0@'.format(set[2]),
  ]
  if isa.endswith('vnni')
    defines += '-DTN_CPU_VNNI'
  endif
  flags = [defines, set[3], leaf]
  part = static_library('cpu_' + isa, set[0], c_args: flags, kwargs: backend_part)
  cpu_set_defines += {isa: defines}
  cpu_set_parts += {isa: part}
  cpu_parts += part
endforeach
cpu_common_part = static_library(
  'cpu',
  cpu_sources,
  cpu_identity_sources,
  c_args: [descriptors, leaf],
  kwargs: backend_part,
)

backend_parts += {'cpu': cpu_parts + cpu_common_part}
