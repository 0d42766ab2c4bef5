/* The operators that only training uses. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_filter_gradient_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_gradient_family)[] = {
    &TN_ISA(tn_cpu_filter_gradient_operator),
    NULL,
};
