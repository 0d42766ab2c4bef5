/* The instruction sets of x86-64. */
#include "cpu/kernels/kernels.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline, tn_cpu_kernels_avx2, tn_cpu_kernels_avx512;
extern const struct tn_cpu_operator *const *const tn_cpu_families_baseline[];
extern const struct tn_cpu_operator *const *const tn_cpu_families_avx2[];

const tn_cpu_isa tn_cpu_isas[] = {
    {"avx512", TN_CPU_HAS_AVX2 | TN_CPU_HAS_AVX512, &tn_cpu_kernels_avx512, tn_cpu_families_avx2},
    {"avx2", TN_CPU_HAS_AVX2, &tn_cpu_kernels_avx2, tn_cpu_families_avx2},
    {"baseline", 0, &tn_cpu_kernels_baseline, tn_cpu_families_baseline},
    {0},
};
