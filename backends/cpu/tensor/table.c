/* Element-wise operators, copies, reductions, pooling and resizing. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_activation_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_view_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_tensor_family)[] = {
    &TN_ISA(tn_cpu_activation_operator),
    &TN_ISA(tn_cpu_view_operator),
    NULL,
};
