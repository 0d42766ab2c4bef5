/* Quantized weights as f32, for the kernels that have no form of their own for them. */
#ifndef TENON_CPU_LINEAR_WIDEN_H
#define TENON_CPU_LINEAR_WIDEN_H

#include "cpu/plan.h"
#include "cpu/vector/vector.h"

#define tn_cpu_widen TN_ISA(tn_cpu_widen)
#define tn_cpu_plan_widening TN_ISA(tn_cpu_plan_widening)

/* A vector's worth, with their signs. */
TN_INLINE vi32 vi32_load_bytes(const void *from) {
#ifdef TN_CPU_AVX2
    return (vi32)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
#else
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (vi32)(vu32){word << 24, word << 16, word << 8, word} >> 24;
#endif
}

/* Writes the real values of `count` elements, from `first` on. `data` stands in for the value's. */
void tn_cpu_widen(const tn_value *weights, const void *data, size_t first, size_t count, float *to);

/* Adds a step that widens a running value into a temporary. NULL if there is no memory. */
const tn_value *tn_cpu_plan_widening(tn_cpu_plan *plan, const tn_value *weights);

#endif
