/* The integer arithmetic of TensorFlow Lite's reference kernels. Every rounding here is part of the
 * result's definition. "Qn" is a signed number with n integer bits; the rest are its fraction. */
#ifndef TENON_COMMON_QUANT_FIXED_POINT_H
#define TENON_COMMON_QUANT_FIXED_POINT_H

#include "tenon/base.h"

/* The real number value * 2^(shift - 31). The shift is within -31..31. */
typedef struct tn_multiplier {
    int32_t value;
    int32_t shift;
} tn_multiplier;

/* The nearest multiplier. Numbers too small, and NaN, give 0; those too large saturate. */
tn_multiplier tn_multiplier_from(double real);

static inline int32_t tn_saturate(int64_t x, int32_t min, int32_t max) {
    return x < min ? min : x > max ? max : (int32_t)x;
}

/* a * b / 2^31, to nearest with halves up, and saturated. */
static inline int32_t tn_high_multiply(int32_t a, int32_t b) {
    const int64_t high = ((int64_t)a * b + (1 << 30)) >> 31;
    return high > INT32_MAX ? INT32_MAX : (int32_t)high;
}

/* x / 2^shift, to nearest with halves away from zero, for a shift of 0 to 62. */
static inline int32_t tn_shift_rounding(int32_t x, int32_t shift) {
    if (shift == 0)
        return x;
    return (int32_t)((x + ((int64_t)1 << (shift - 1)) - (x < 0)) >> shift);
}

/* x * m, rounded twice. A multiplier above 1 shifts x first, which may wrap. */
static inline int32_t tn_rescale(int32_t x, tn_multiplier m) {
    if (m.shift > 0)
        return tn_high_multiply((int32_t)((uint32_t)x << m.shift), m.value);
    return tn_shift_rounding(tn_high_multiply(x, m.value), -m.shift);
}

/* A multiplier's value, rounded to 16 bits. */
static inline int32_t tn_multiplier_narrow(tn_multiplier m) {
    return m.value < 0x7fff0000 ? (m.value + (1 << 15)) >> 16 : 0x7fff;
}

/* x * m for a 64-bit accumulator: the multiplier has 16 bits, and the result rounds once. */
static inline int32_t tn_rescale_wide(int64_t x, tn_multiplier m) {
    const int32_t shift = m.shift < 14 ? 15 - m.shift : 1;
    const uint64_t product = (uint64_t)x * (uint64_t)tn_multiplier_narrow(m);
    const int64_t scaled = (int64_t)(product + ((uint64_t)1 << (shift - 1))) >> shift;
    return tn_saturate(scaled, INT32_MIN, INT32_MAX);
}

/* 32 for 0. */
int32_t tn_leading_zeros(uint32_t x);

/* e^x in Q0, for x <= 0 in Q5. */
int32_t tn_fixed_exp(int32_t x);

/* ln x in Q5, for x >= 1 in Q12. */
int32_t tn_fixed_log(int32_t x);

/* 1 / x, for x > 0 with that many integer bits. */
tn_multiplier tn_fixed_reciprocal(int32_t x, int32_t integer_bits);

/* 1 / sqrt(x) for a whole number x; just under 1 if x <= 1. The shift is never positive. */
tn_multiplier tn_fixed_inverse_sqrt(int32_t x);

/* The gates of an integer LSTM: 16-bit x with 0 to 12 integer bits, to 16-bit Q0. */
int16_t tn_fixed_sigmoid16(int16_t x, int32_t integer_bits);
int16_t tn_fixed_tanh16(int16_t x, int32_t integer_bits);

#endif
