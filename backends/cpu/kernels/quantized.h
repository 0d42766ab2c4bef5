/* What integer kernels and the code that prepares them both know of quantized numbers. */
#ifndef TENON_CPU_KERNELS_QUANTIZED_H
#define TENON_CPU_KERNELS_QUANTIZED_H

#include "common/quant/affine.h"
#include "cpu/kernels/sizes.h"

static inline bool tn_cpu_is_8_bits(const tn_value *value) {
    return value->dtype == TN_I8 || value->dtype == TN_U8;
}

static inline bool tn_cpu_is_quantized_8_bits(const tn_value *value) {
    return tn_cpu_is_8_bits(value) && tn_is_per_tensor(value);
}

/* How to read stored bytes as steps: (byte ^ flip) - zero_point. */
typedef struct tn_cpu_widening {
    int32_t flip, zero_point;
} tn_cpu_widening;

static inline tn_cpu_widening tn_cpu_widening_of(tn_dtype dtype, int32_t zero_point) {
    const int32_t flip = dtype == TN_I8 ? 128 : 0;
    return (tn_cpu_widening){flip, zero_point + flip};
}

/* tn_rescale in one multiplication, one addition and a shift.
 *
 * The first rounding adds 2^30 to a 64-bit product. Adding a well-chosen constant to the operand
 * instead, for free where it is a sum that starts from a bias, does the same: it adds 2^30 and a
 * multiple of 2^31. Taking that multiple off again shares an addition with the second rounding. */
typedef struct tn_cpu_fast_rescale {
    uint32_t raise; /* to be added to the operand */
    uint32_t multiplier, addend;
    int32_t shift;
    int32_t negative_below; /* where halves must go down, after the addend */
} tn_cpu_fast_rescale;

/* For operands within `reach` of `centre`. False if they leave too little room. */
static inline bool tn_cpu_fast_rescale_of(tn_multiplier m, int32_t centre, int64_t reach,
                                          tn_cpu_fast_rescale *rescale) {
    const int64_t largest = reach + (centre < 0 ? -(int64_t)centre : centre);
    if (m.shift > 0 || reach >= 1 << 30 || largest > INT32_MAX)
        return false;
    const uint32_t half = (1U << -m.shift) / 2;
    const uint32_t step = m.value ? (1U << 30) >> __builtin_ctz((uint32_t)m.value) : 0;
    rescale->raise = centre < 0 ? 0x80000000U + step : 0x80000000U - step;
    rescale->multiplier = 2 * (uint32_t)m.value;
    rescale->addend = half - (uint32_t)((uint64_t)rescale->raise * rescale->multiplier >> 32);
    rescale->shift = -m.shift;
    rescale->negative_below = m.shift < 0 ? (int32_t)half : INT32_MIN;
    return (largest * m.value >> 31) + half + 1 < INT32_MAX;
}

#endif
