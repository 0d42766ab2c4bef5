/* Convolutions and matrix products in f32. */
#include "cpu/families.h"
#include "cpu/linear/layer.h"

const tn_cpu_operator *const TN_ISA(tn_cpu_linear_family)[] = {
    &tn_cpu_layer_operator,
    &tn_cpu_batched_operator,
    NULL,
};
