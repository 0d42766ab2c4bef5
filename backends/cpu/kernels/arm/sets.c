/* The instruction sets of AArch64. */
#include "cpu/int8/dot_tiles.h"
#include "cpu/kernels/kernels.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline, tn_cpu_kernels_neon;
extern const struct tn_cpu_operator *const *const tn_cpu_families_baseline[];
extern const struct tn_cpu_operator *const *const tn_cpu_families_neon[];
extern const tn_cpu_dot_tiles tn_cpu_dot_tiles_neon, tn_cpu_dot_tiles_neon_dot,
    tn_cpu_dot_tiles_neon_i8mm;

const tn_cpu_isa tn_cpu_isas[] = {
    {"neon_i8mm", TN_CPU_HAS_NEON_I8MM, &tn_cpu_kernels_neon, tn_cpu_families_neon,
     &tn_cpu_dot_tiles_neon_i8mm},
    {"neon_dot", TN_CPU_HAS_NEON_DOT, &tn_cpu_kernels_neon, tn_cpu_families_neon,
     &tn_cpu_dot_tiles_neon_dot},
    {"neon", 0, &tn_cpu_kernels_neon, tn_cpu_families_neon, &tn_cpu_dot_tiles_neon},
    {"baseline", 0, &tn_cpu_kernels_baseline, tn_cpu_families_baseline},
    {0},
};
