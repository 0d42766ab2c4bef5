#include "cpu/families.h"

/* A node goes to the first operator that accepts it. */
const tn_cpu_operator *const *const TN_ISA(tn_cpu_families)[] = {
    TN_ISA(tn_cpu_int8_family),
    TN_ISA(tn_cpu_sequence_family),
    TN_ISA(tn_cpu_linear_family),
    TN_ISA(tn_cpu_gradient_family),
    NULL,
};
