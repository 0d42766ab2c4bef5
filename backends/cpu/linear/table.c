/* Convolutions and matrix products in f32. */
#include "cpu/families.h"

const tn_cpu_operator *const TN_ISA(tn_cpu_linear_family)[] = {
    NULL,
};
