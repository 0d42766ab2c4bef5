/* Integer and quantized arithmetic. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_int8_separable_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_conv_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_transposed_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_mat_mul_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_int8_family)[] = {
    &TN_ISA(tn_cpu_int8_separable_operator),
    &TN_ISA(tn_cpu_int8_conv_operator),
    &TN_ISA(tn_cpu_int8_transposed_operator),
    &TN_ISA(tn_cpu_int8_mat_mul_operator),
    NULL,
};
