/* Softmax, norms, attention, recurrent layers, and products with small weights. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_softmax_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_norm_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_group_norm_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_lrn_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_attention_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_recurrent_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_hybrid_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_sequence_family)[] = {
    &TN_ISA(tn_cpu_softmax_operator),    &TN_ISA(tn_cpu_norm_operator),
    &TN_ISA(tn_cpu_group_norm_operator), &TN_ISA(tn_cpu_lrn_operator),
    &TN_ISA(tn_cpu_attention_operator),  &TN_ISA(tn_cpu_recurrent_operator),
    &TN_ISA(tn_cpu_hybrid_operator),     NULL,
};
