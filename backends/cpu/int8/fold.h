/* tn_rescale in one multiplication, one addition and a shift.
 *
 * The first rounding adds 2^30 to a 64-bit product. Adding a well-chosen constant to the operand
 * instead, for free where it is a sum that starts from a bias, does the same: it adds 2^30 and a
 * multiple of 2^31. Taking that multiple off again shares an addition with the second rounding. */
#ifndef TENON_CPU_INT8_FOLD_H
#define TENON_CPU_INT8_FOLD_H

#include "cpu/int8/lanes.h"

typedef struct tn_cpu_fold {
    uint32_t raise; /* to be added to the operand */
    uint32_t multiplier, addend;
    int32_t shift;
    int32_t negative_below; /* where halves must go down, after the addend */
} tn_cpu_fold;

/* For operands within `reach` of `centre`. False if they leave too little room. */
static inline bool tn_cpu_fold_of(tn_multiplier m, int32_t centre, int64_t reach,
                                  tn_cpu_fold *fold) {
    const int64_t largest = reach + (centre < 0 ? -(int64_t)centre : centre);
    if (m.shift > 0 || reach >= 1 << 30 || largest > INT32_MAX)
        return false;
    const uint32_t half = (1U << -m.shift) / 2;
    const uint32_t step = m.value ? (1U << 30) >> __builtin_ctz((uint32_t)m.value) : 0;
    fold->raise = centre < 0 ? 0x80000000U + step : 0x80000000U - step;
    fold->multiplier = 2 * (uint32_t)m.value;
    fold->addend = half - (uint32_t)((uint64_t)fold->raise * fold->multiplier >> 32);
    fold->shift = -m.shift;
    fold->negative_below = m.shift < 0 ? (int32_t)half : INT32_MIN;
    return (largest * m.value >> 31) + half + 1 < INT32_MAX;
}

/* A fold for each lane. All but the multiplier are in the order of vu32_multiply_high's result. */
typedef struct tn_cpu_folds {
    vu32 multiplier, addend;
    vi32 shift, negative_below;
} tn_cpu_folds;

TN_INLINE tn_cpu_folds tn_cpu_folds_splat(const tn_cpu_fold *fold) {
    return (tn_cpu_folds){(vu32){0} + fold->multiplier, (vu32){0} + fold->addend,
                          vi32_splat(fold->shift), vi32_splat(fold->negative_below)};
}

/* Takes the high words of the products. Unless `is_signed`, a negative result may be 1 too large.
 */
TN_INLINE vi32 vi32_finish_fold(vu32 high, const tn_cpu_folds *folds, bool is_signed) {
    vi32 sum = (vi32)(high + folds->addend);
    if (is_signed)
        sum += sum < folds->negative_below;
    return sum >> folds->shift;
}

#endif
