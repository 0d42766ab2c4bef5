/* Integer and quantized arithmetic. */
#include "cpu/families.h"

const tn_cpu_operator *const TN_ISA(tn_cpu_int8_family)[] = {
    NULL,
};
