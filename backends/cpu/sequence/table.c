/* Recurrent layers, and products with small weights. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_recurrent_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_hybrid_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_sequence_family)[] = {
    &TN_ISA(tn_cpu_recurrent_operator),
    &TN_ISA(tn_cpu_hybrid_operator),
    NULL,
};
