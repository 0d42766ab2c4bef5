/* Vectors of f64, and the functions on them that models use most. Each is within a few units in
 * the last place, and treats NaN and the infinities as libm does. */
#ifndef TENON_CPU_KERNELS_PORTABLE_DOUBLES_H
#define TENON_CPU_KERNELS_PORTABLE_DOUBLES_H

#include "cpu/kernels/portable/integers.h"

#include <math.h>

#define TN_DOUBLE_LANES (TN_LANES / 2)

typedef int64_t vi64 __attribute__((vector_size(TN_VECTOR_BYTES)));

TN_INLINE vf64 vf64_splat(double x) {
    return x - (vf64){0};
}

TN_INLINE vf64 vf64_load_upto(const double *from, size_t count) {
    return (vf64)vf32_load_upto(from, 2 * count);
}

TN_INLINE void vf64_store_upto(double *to, vf64 v, size_t count) {
    typedef double loose __attribute__((vector_size(TN_VECTOR_BYTES), aligned(1)));
    if (count >= TN_DOUBLE_LANES)
        *(loose *)to = v;
    else
        vi8_store_part(to, (vi8)v, count * sizeof *to);
}

/* The mask is the result of a comparison. */
#define vf64_select(mask, if_set, if_clear)                                                        \
    ((vf64)vf32_select((vi32)(mask), (vf32)(if_set), (vf32)(if_clear)))

/* These keep a NaN on either side. */
TN_INLINE vf64 vf64_max(vf64 a, vf64 b) {
    return vf64_select((vi32)(a > b) | (vi32)(a != a), a, b); // NOLINT(misc-redundant-expression)
}

TN_INLINE vf64 vf64_min(vf64 a, vf64 b) {
    return vf64_select((vi32)(a < b) | (vi32)(a != a), a, b); // NOLINT(misc-redundant-expression)
}

/* Keeps a NaN in x. */
TN_INLINE vf64 vf64_clamp(vf64 x, double low, double high) {
    x = vf64_select(x < low, vf64_splat(low), x);
    return vf64_select(x > high, vf64_splat(high), x);
}

TN_INLINE vf64 vf64_abs(vf64 x) {
    return (vf64)((vi64)x & INT64_MAX);
}

TN_INLINE vf64 vf64_copy_sign(vf64 magnitude, vf64 sign) {
    return (vf64)((vi64)vf64_abs(magnitude) | ((vi64)sign & INT64_MIN));
}

/* Halves go to even. */
TN_INLINE vf64 vf64_round(vf64 x) {
    const vf64 size = vf64_abs(x);
    return vf64_select(size < 0x1p52, vf64_copy_sign((size + 0x1p52) - 0x1p52, x), x);
}

TN_INLINE vf64 vf64_floor(vf64 x) {
    const vf64 nearest = vf64_round(x);
    return vf64_select(nearest > x, nearest - 1, nearest);
}

/* The coefficients come highest first. */
TN_INLINE vf64 vf64_polynomial(vf64 x, const double *coefficients, size_t count) {
    vf64 sum = vf64_splat(coefficients[0]);
    TN_UNROLL
    for (size_t i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

/* ln 2 in two parts, the first so short that its product with an exponent is exact. */
#define TN_LN2_HIGH 0x1.62e42fefp-1
#define TN_LN2_LOW 0x1.473de6af278edp-34

/* e^x = 2^exponent * (1 + the result), by Taylor's series. The exponent is in its lane's low bits.
 */
TN_INLINE vf64 vf64_split_exp(vf64 x, vu64 *exponent) {
    static const double series[] = {
        1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
        1.0 / 5040,       1.0 / 720,       1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2};
    const vf64 shifted = x * 1.4426950408889634 + 0x1.8p52, whole = shifted - 0x1.8p52;
    const vf64 rest = (x - whole * TN_LN2_HIGH) - whole * TN_LN2_LOW;
    *exponent = (vu64)shifted;
    return vf64_polynomial(rest, series, TN_LENGTH(series)) * (rest * rest) + rest;
}

TN_INLINE vf64 vf64_power_of_two(vu64 exponent) {
    return (vf64)((exponent + 1023) << 52);
}

TN_INLINE vf64 vf64_exp(vf64 x) {
    vu64 exponent;
    const vf64 fraction = vf64_split_exp(vf64_clamp(x, -746, 710), &exponent);
    /* Scaling in two halves overflows and underflows just where the result does. */
    const vu64 half = exponent >> 1;
    return (fraction + 1) * vf64_power_of_two(half) * vf64_power_of_two(exponent - half);
}

TN_INLINE vf64 vf64_tanh(vf64 x) {
    vu64 exponent;
    const vf64 fraction = vf64_split_exp(vf64_abs(vf64_clamp(x, -20, 20)) * -2, &exponent);
    const vf64 scale = vf64_power_of_two(exponent), below_one = fraction * scale + (scale - 1);
    return vf64_copy_sign(below_one / (below_one + 2), x);
}

/* The mantissa's logarithm is 2 atanh((m - 1) / (m + 1)), by its series. */
TN_INLINE vf64 vf64_log(vf64 x) {
    static const double series[] = {2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13,
                                    2.0 / 11, 2.0 / 9,  2.0 / 7,  2.0 / 5,  2.0 / 3};
    const uint64_t root_of_half = 0x3fe6a09e667f3bcd, one = (uint64_t)1023 << 52;
    const vi32 subnormal = (vi32)(x < 0x1p-1022);
    const vu64 bits = (vu64)vf64_select(subnormal, x * 0x1p52, x) + (one - root_of_half);
    const vf64 excess = (vf64)((bits << 12 >> 12) + root_of_half) - 1;
    const vf64 exponent = (vf64)(bits >> 52 | (vu64)vf64_splat(0x1p52)) - (0x1p52 + 1023) -
                          (vf64)(subnormal & (vi32)vf64_splat(52));
    const vf64 ratio = excess / (excess + 2), square = ratio * ratio;
    const vf64 rest =
        ratio * (vf64_polynomial(square, series, TN_LENGTH(series)) * square - excess) + excess;
    const vf64 result = exponent * TN_LN2_HIGH + (rest + exponent * TN_LN2_LOW);
    const vf64 special = vf64_select(x == 0, vf64_splat(-INFINITY), (vi32)x | (vi32)(x < 0));
    return vf64_select((vi32)(x > 0) & (vi32)(x < INFINITY), result, special);
}

#endif
