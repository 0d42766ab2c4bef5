/* The f32 functions of one number that libm lacks. All keep NaN, and reach their limits at
 * infinity. */
#ifndef TENON_COMMON_SCALAR_H
#define TENON_COMMON_SCALAR_H

#include <math.h>

/* If the bounds cross, `max` wins. */
static inline float tn_scalar_clamp(float x, float min, float max) {
    x = x < min ? min : x;
    return x > max ? max : x;
}

static inline float tn_scalar_max(float a, float b) {
    return a > b || isnan(a) ? a : b;
}

static inline float tn_scalar_min(float a, float b) {
    return a < b || isnan(a) ? a : b;
}

static inline float tn_scalar_sigmoid(float x) {
    const float small = expf(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static inline float tn_scalar_softplus(float x) {
    return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x)));
}

/* x * gate, but 0 rather than NaN where x is -infinity and the gate is shut. */
static inline float tn_scalar_gate(float x, float gate) {
    return gate == 0 ? 0 : x * gate;
}

static inline float tn_scalar_silu(float x) {
    return tn_scalar_gate(x, tn_scalar_sigmoid(x));
}

static inline float tn_scalar_hard_swish(float x) {
    return tn_scalar_gate(x, tn_scalar_clamp(x + 3, 0, 6) / 6);
}

static inline float tn_scalar_elu(float x, float alpha) {
    return x < 0 ? alpha * expm1f(x) : x;
}

static inline float tn_scalar_gelu(float x) {
    return tn_scalar_gate(x, 0.5F * erfcf(-0.70710678F * x));
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which loses no digits for negative x. */
static inline float tn_scalar_gelu_tanh(float x) {
    return tn_scalar_gate(x, tn_scalar_sigmoid(1.59576912F * (x + 0.044715F * x * x * x)));
}

#endif
