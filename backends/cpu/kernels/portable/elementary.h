/* More functions on vectors, beyond those that layers need (functions.h). Each is within a
 * few units in the last place, and treats NaN and the infinities as libm does. */
#ifndef TENON_CPU_KERNELS_PORTABLE_ELEMENTARY_H
#define TENON_CPU_KERNELS_PORTABLE_ELEMENTARY_H

#include "cpu/kernels/portable/functions.h"

#include <math.h>

/* Halves go to even. */
TN_INLINE vf32 vf32_round(vf32 x) {
    const vf32 size = vf32_abs(x),
               whole = vf32_splat(0x1p23F); /* from here on there is no fraction */
    return vf32_select(size < whole, vf32_copy_sign((size + whole) - whole, x), x);
}

TN_INLINE vf32 vf32_floor(vf32 x) {
    const vf32 nearest = vf32_round(x);
    return vf32_select(nearest > x, nearest - 1, nearest);
}

TN_INLINE vf32 vf32_sign(vf32 x) {
    return vf32_select(vf32_abs(x) > 0, vf32_copy_sign(vf32_splat(1), x), x);
}

/* ln(1 + x) for x from -0.3 to 0.42, as 2 atanh(x / (2 + x)) by its series. */
TN_INLINE vf32 vf32_log1p_near_zero(vf32 x) {
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3};
    const vf32 ratio = x / (x + 2), square = ratio * ratio;
    return vf32_fma(ratio, vf32_fma(vf32_polynomial(square, series, 4), square, -x), x);
}

/* ln(x) = exponent * ln 2 + rest, for a normal x above 0. */
typedef struct vf32_log_parts {
    vi32 exponent;
    vf32 rest;
} vf32_log_parts;

TN_INLINE vf32_log_parts vf32_split_log(vf32 x) {
    const uint32_t root_of_half = 0x3f3504f3;
    const vu32 bits = (vu32)x - root_of_half;
    const vf32 mantissa = (vf32)((bits & 0x7fffffU) + root_of_half);
    return (vf32_log_parts){(vi32)bits >> 23, vf32_log1p_near_zero(mantissa - 1)};
}

TN_INLINE vf32 vf32_log(vf32 x) {
    const vi32 subnormal = x < 0x1p-126F;
    const vf32_log_parts parts = vf32_split_log(vf32_select(subnormal, x * 0x1p23F, x));
    const vf32 exponent = vf32_from_i32(parts.exponent - (subnormal & 23));
    const vf32 result = vf32_fma(exponent, vf32_splat(0.693147181F), parts.rest);
    const vf32 special = vf32_select(x == 0, vf32_splat(-INFINITY), (vf32)((vi32)x | (x < 0)));
    return vf32_select((x > 0) & (x < INFINITY), result, special);
}

/* Small powers of ordinary positive numbers are worked out here, and the rest by libm. */
TN_INLINE vf32 vf32_pow(vf32 x, vf32 y) {
    const vi32 ordinary = (x > 0x1p-40F) & (x < 0x1p40F) & (vf32_abs(y) <= 3);
    const vf32_log_parts log = vf32_split_log(x);
    /* y in two parts, both so short that their products with the exponent are exact. */
    const vf32 exponent = vf32_from_i32(log.exponent), high = (vf32)((vu32)y & 0xfffff000U);
    const vf32 rounder = vf32_splat(0x1.8p23F), shifted = high * exponent + rounder;
    const vf32 fraction = (high * exponent - (shifted - rounder)) + (y - high) * exponent;
    vf32 result = vf32_exp(vf32_fma(fraction, vf32_splat(0.693147181F), y * log.rest)) *
                  vf32_power_of_two((vu32)shifted);
    for (size_t i = 0; vi32_any(~ordinary) && i < TN_LANES; i++)
        result[i] = ordinary[i] ? result[i] : powf(x[i], y[i]);
    return result;
}

TN_INLINE vf32 vf32_softplus(vf32 x) {
    const vf32 small = vf32_exp_nonpositive(-vf32_abs(x));
    const vi32 halved = small > 0.41F; /* ln(1 + s) = ln 2 + ln(1 + (s - 1) / 2) */
    const vf32 rest = vf32_log1p_near_zero(vf32_select(halved, (small - 1) * 0.5F, small));
    return vf32_at_least(x, vf32_zero()) + vf32_select(halved, rest + 0.693147181F, rest);
}

/* sin(x + quarter_turns * pi / 2). */
TN_INLINE vf32 vf32_sine(vf32 x, uint32_t quarter_turns) {
    typedef double wide __attribute__((vector_size(2 * TN_VECTOR_BYTES)));
    static const float sine[] = {1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6};
    static const float cosine[] = {-1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1};
    if (vi32_any(vf32_abs(x) > 1e5F)) {
        for (size_t i = 0; i < TN_LANES; i++)
            x[i] = quarter_turns ? cosf(x[i]) : sinf(x[i]);
        return x;
    }
    const vf32 rounder = vf32_splat(0x1.8p23F);
    const vf32 shifted = vf32_fma(x, vf32_splat(0.636619772F), rounder);
    /* pi / 2 in two parts, the first so short that its product is exact. */
    const wide turns = __builtin_convertvector(shifted - rounder, wide);
    const vf32 rest = __builtin_convertvector(
        __builtin_convertvector(x, wide) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34,
        vf32);
    const vu32 quadrant = (vu32)shifted + quarter_turns;
    const vf32 square = rest * rest;
    const vf32 result =
        vf32_select((quadrant & 1) != 0, vf32_polynomial(square, cosine, 6),
                    vf32_fma(vf32_polynomial(square, sine, 4), square * rest, rest));
    return (vf32)((vu32)result ^ (quadrant >> 1 << 31));
}

/* The angle is folded into the first eighth of a turn, and then to within pi / 8 of 0 for the
 * series. Zeros, extremes and NaN on both sides are left to libm. */
TN_INLINE vf32 vf32_atan2(vf32 y, vf32 x) {
    static const float series[] = {1.0F / 17, -1.0F / 15, 1.0F / 13, -1.0F / 11,
                                   1.0F / 9,  -1.0F / 7,  1.0F / 5,  -1.0F / 3};
    const vf32 small = vf32_min(vf32_abs(x), vf32_abs(y)),
               large = vf32_max(vf32_abs(x), vf32_abs(y));
    const vi32 far = small > large * 0.41421356F;
    const vf32 ratio =
        vf32_select(far, small - large, small) / vf32_select(far, small + large, large);
    const vf32 square = ratio * ratio;
    vf32 angle = vf32_fma(vf32_polynomial(square, series, 8), square * ratio, ratio);
    angle = vf32_select(far, angle + 0.785398163F, angle);
    angle = vf32_select(vf32_abs(y) > vf32_abs(x), 1.57079633F - angle, angle);
    angle = vf32_copy_sign(vf32_select(x < 0, 3.14159265F - angle, angle), y);
    const vi32 unusual = ~((large > 0x1p-100F) & (large < 0x1p126F));
    if (vi32_any(unusual))
        for (size_t i = 0; i < TN_LANES; i++)
            angle[i] = unusual[i] ? atan2f(y[i], x[i]) : angle[i];
    return angle;
}

#endif
