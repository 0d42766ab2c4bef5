/* Quantized weights as f32, for the kernels that have no form of their own for them. */
#ifndef TENON_CPU_LINEAR_WIDEN_H
#define TENON_CPU_LINEAR_WIDEN_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/integers.h"

#define tn_cpu_widen TN_ISA(tn_cpu_widen)
#define tn_cpu_plan_widening TN_ISA(tn_cpu_plan_widening)

#define vi32_load_bytes vi32_load_i8

/* Writes the real values of `count` elements, from `first` on. `data` stands in for the value's. */
void tn_cpu_widen(const tn_value *weights, const void *data, size_t first, size_t count, float *to);

/* Adds a step that widens a running value into a temporary. NULL if there is no memory. */
const tn_value *tn_cpu_plan_widening(tn_cpu_plan *plan, const tn_value *weights);

#endif
