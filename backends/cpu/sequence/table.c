/* Softmax, norms, attention, recurrent layers, and products with small weights. */
#include "cpu/families.h"

const tn_cpu_operator *const TN_ISA(tn_cpu_sequence_family)[] = {
    NULL,
};
