/* The f32 functions that kernels need and libm lacks. All keep NaN. */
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

static inline float tn_scalar_sigmoid(float x) {
    const float small = expf(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

#endif
