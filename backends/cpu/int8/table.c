/* Integer and quantized arithmetic. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_int8_separable_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_conv_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_transposed_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_mat_mul_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_lookup_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_unary_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_binary_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_pool_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_reduce_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_convert_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_softmax_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_int8_bilinear_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_int8_family)[] = {
    &TN_ISA(tn_cpu_int8_separable_operator),
    &TN_ISA(tn_cpu_int8_conv_operator),
    &TN_ISA(tn_cpu_int8_transposed_operator),
    &TN_ISA(tn_cpu_int8_mat_mul_operator),
    &TN_ISA(tn_cpu_int8_lookup_operator),
    &TN_ISA(tn_cpu_int8_unary_operator),
    &TN_ISA(tn_cpu_int8_binary_operator),
    &TN_ISA(tn_cpu_int8_pool_operator),
    &TN_ISA(tn_cpu_int8_reduce_operator),
    &TN_ISA(tn_cpu_int8_convert_operator),
    &TN_ISA(tn_cpu_int8_softmax_operator),
    &TN_ISA(tn_cpu_int8_bilinear_operator),
    NULL,
};
