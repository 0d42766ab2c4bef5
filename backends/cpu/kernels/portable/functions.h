/* Transcendental functions on vectors. Each is within a few parts in 10^7 of the true result, keeps
 * NaN, and has the right limits at the infinities. The polynomials are minimax fits. */
#ifndef TENON_CPU_KERNELS_PORTABLE_FUNCTIONS_H
#define TENON_CPU_KERNELS_PORTABLE_FUNCTIONS_H

#include "cpu/kernels/portable/vector.h"

/* The coefficients come highest first. */
TN_INLINE vf32 vf32_polynomial(vf32 x, const float *coefficients, size_t count) {
    vf32 sum = vf32_splat(coefficients[0]);
    TN_UNROLL
    for (size_t i = 1; i < count; i++)
        sum = vf32_fma(sum, x, vf32_splat(coefficients[i]));
    return sum;
}

/* e^x = 2^exponent * (1 + fraction). The exponent is in the low bits of its lane. */
typedef struct vf32_exp_parts {
    vu32 exponent;
    vf32 fraction;
} vf32_exp_parts;

#define TN_ROUNDER 0x1.8p23F /* adding it leaves no bits for a fraction */

/* x = exponent * ln 2 + `fraction`, as a first step. */
TN_INLINE vf32_exp_parts vf32_reduce_exp(vf32 x) {
    const vf32 shifted = vf32_fma(x, vf32_splat(1.44269504F), vf32_splat(TN_ROUNDER));
    const vf32 whole = shifted - TN_ROUNDER;
    /* ln 2 in two parts, the first so short that its product is exact. */
    const vf32 rest = vf32_fma(whole, vf32_splat(-0.693359375F), x);
    return (vf32_exp_parts){(vu32)shifted, vf32_fma(whole, vf32_splat(2.12194440e-4F), rest)};
}

TN_INLINE vf32_exp_parts vf32_split_exp(vf32 x) {
    static const float fit[] = {0.00139464595F, 0.00836659499F, 0.0416662819F, 0.166665429F, 0.5F};
    const vf32_exp_parts reduced = vf32_reduce_exp(x);
    const vf32 rest = reduced.fraction;
    return (vf32_exp_parts){reduced.exponent,
                            vf32_fma(vf32_polynomial(rest, fit, 5), rest * rest, rest)};
}

/* For exponents from -126 to 127; -127 gives 0, and 128 infinity. */
TN_INLINE vf32 vf32_power_of_two(vu32 exponent) {
    return (vf32)((exponent << 23) + 0x3f800000U);
}

/* The quicker form, for x <= 0. Results below about 1e-38 become 0. */
TN_INLINE vf32 vf32_exp_nonpositive(vf32 x) {
    const vf32_exp_parts parts = vf32_split_exp(vf32_at_least(x, vf32_splat(-88)));
    const vf32 scale = vf32_power_of_two(parts.exponent);
    return vf32_fma(parts.fraction, scale, scale);
}

/* e^x - 1 for x <= 0, which stays accurate near 0. */
TN_INLINE vf32 vf32_expm1_nonpositive(vf32 x) {
    const vf32_exp_parts parts = vf32_split_exp(vf32_at_least(x, vf32_splat(-88)));
    const vf32 scale = vf32_power_of_two(parts.exponent);
    return vf32_fma(parts.fraction, scale, scale - 1);
}

TN_INLINE vf32 vf32_exp(vf32 x) {
    const vf32_exp_parts parts = vf32_split_exp(vf32_clamp(x, vf32_splat(-105), vf32_splat(90)));
    /* Scaling in two halves overflows and underflows just where the result does. */
    const vu32 half = parts.exponent >> 1;
    const vf32 scale = vf32_power_of_two(half);
    return vf32_fma(parts.fraction, scale, scale) * vf32_power_of_two(parts.exponent - half);
}

/* 1 + e^-x: the sigmoid's denominator. */
TN_INLINE vf32 vf32_one_plus_decay(vf32 x) {
    static const float fit[] = {0.00829031078F, 0.041898052F, 0.16667637F,
                                0.499991487F,   0.999999707F, 1};
    const vf32_exp_parts reduced = vf32_reduce_exp(vf32_clamp(-x, vf32_splat(-80), vf32_splat(89)));
    return vf32_fma(vf32_polynomial(reduced.fraction, fit, 6), vf32_power_of_two(reduced.exponent),
                    vf32_splat(1));
}

TN_INLINE vf32 vf32_sigmoid(vf32 x) {
    return 1 / vf32_one_plus_decay(x);
}

TN_INLINE vf32 vf32_tanh(vf32 x) {
    const vf32 below_one = vf32_expm1_nonpositive(vf32_abs(x) * -2);
    return vf32_copy_sign(below_one / (below_one + 2), x);
}

/* ln(1 - erf(x)) for x >= 0. Beyond 4.2, where erf is 1 in f32, it only keeps falling. */
TN_INLINE vf32 vf32_log_erfc(vf32 x) {
    static const float fit[] = {-1.67706179e-05F, 0.000202807888F, -0.000758436885F,
                                -0.000847202746F, 0.0197269414F,   -0.10292952F,
                                -0.636604933F,    -1.12837939F};
    return vf32_polynomial(x, fit, 8) * x;
}

TN_INLINE vf32 vf32_erf(vf32 x) {
    return vf32_copy_sign(vf32_expm1_nonpositive(vf32_log_erfc(vf32_abs(x))), x);
}

/* The normal distribution's tail is the same fit as above, rescaled to give a power of two. */
TN_INLINE vf32 vf32_gelu(vf32 x) {
    static const float log_fit[] = {-1.51218045e-06F, 2.58615408e-05F, -0.000136774142F,
                                    -0.000216066235F, 0.00711499013F,  -0.0525012318F,
                                    -0.45921339F,     -1.15110433F,    -1};
    static const float power_fit[] = {0.00132647313F, 0.00967153286F, 0.0555073393F,
                                      0.240222418F,   0.693146977F,   1};
    const vf32 power = vf32_at_least(vf32_polynomial(vf32_abs(x), log_fit, 9), vf32_splat(-127));
    const vf32 shifted = power + TN_ROUNDER;
    const vf32 tail = vf32_polynomial(power - (shifted - TN_ROUNDER), power_fit, 6) *
                      vf32_power_of_two((vu32)shifted);
    return x * vf32_select(x < 0, tail, 1 - tail);
}

TN_INLINE vf32 vf32_gelu_tanh(vf32 x) {
    const vf32 slope = vf32_fma(x * x, vf32_splat(0.0713548163F), vf32_splat(1.59576912F));
    return x / vf32_one_plus_decay(x * slope);
}

TN_INLINE vf32 vf32_silu(vf32 x) {
    return x / vf32_one_plus_decay(x);
}

TN_INLINE vf32 vf32_hard_sigmoid(vf32 x, vf32 alpha, vf32 beta) {
    return vf32_clamp(vf32_fma(x, alpha, beta), vf32_zero(), vf32_splat(1));
}

TN_INLINE vf32 vf32_hard_swish(vf32 x) {
    return x * vf32_hard_sigmoid(x, vf32_splat(1.0F / 6), vf32_splat(0.5F));
}

TN_INLINE vf32 vf32_leaky_relu(vf32 x, vf32 slope) {
    return vf32_select(x < 0, x * slope, x);
}

TN_INLINE vf32 vf32_elu(vf32 x, vf32 alpha) {
    return vf32_select(x < 0, alpha * vf32_expm1_nonpositive(-vf32_abs(x)), x);
}

#endif
