/* The one instruction set of a CPU that has no folder of its own. */
#include "cpu/kernels/kernels.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline;
extern const struct tn_cpu_operator *const *const tn_cpu_families_baseline[];

const tn_cpu_isa tn_cpu_isas[] = {
    {"baseline", 0, &tn_cpu_kernels_baseline, tn_cpu_families_baseline},
    {0},
};
