/* The families' tables of operators. Each ends with NULL. */
#ifndef TENON_CPU_FAMILIES_H
#define TENON_CPU_FAMILIES_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/portable/vector.h"

extern const tn_cpu_operator *const TN_ISA(tn_cpu_int8_family)[];
extern const tn_cpu_operator *const TN_ISA(tn_cpu_sequence_family)[];
extern const tn_cpu_operator *const TN_ISA(tn_cpu_linear_family)[];
extern const tn_cpu_operator *const TN_ISA(tn_cpu_gradient_family)[];

#endif
