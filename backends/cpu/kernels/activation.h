/* Activations, and the element-wise work that follows an f32 layer. */
#ifndef TENON_CPU_KERNELS_ACTIVATION_H
#define TENON_CPU_KERNELS_ACTIVATION_H

#include "cpu/kernels/sizes.h"

typedef enum tn_cpu_function {
    TN_CPU_IDENTITY,
    TN_CPU_CLAMP, /* from alpha to beta */
    TN_CPU_LEAKY_RELU,
    TN_CPU_PRELU,
    TN_CPU_HARD_SIGMOID,
    TN_CPU_HARD_SWISH,
    TN_CPU_SIGMOID,
    TN_CPU_SILU,
    TN_CPU_TANH,
    TN_CPU_ELU,
    TN_CPU_GELU,
    TN_CPU_GELU_TANH,
} tn_cpu_function;

typedef struct tn_cpu_activation {
    tn_cpu_function function;
    float alpha, beta;
    const void *slopes; /* PRelu's: f32 for each column, with any alignment */
} tn_cpu_activation;

/* result = after(before(sum + bias) + residual). All zeros does nothing. Integer sums are first
 * requantized, and the rest applies if that makes them f32. */
typedef struct tn_cpu_epilogue {
    const float *bias; /* one for each column, or NULL */
    tn_cpu_activation before;
    const float *residual; /* laid out as the result is, or NULL */
    size_t residual_stride;
    tn_cpu_activation after;
    size_t residual_columns; /* if not 0, the residual has only these, and zeros follow */
    const struct tn_cpu_requantization *requantization;
    const float *scales; /* for that, if they come with the run */
} tn_cpu_epilogue;

/* A rectangle of a result, and where it lies within the whole. */
typedef struct tn_cpu_patch {
    float *data; /* its first element */
    size_t stride;
    size_t row, column;
    size_t rows, columns;
} tn_cpu_patch;

typedef struct tn_cpu_activation_kernels {
    /* Activates `count` elements of a row, the first of them in `column`. `to` may be `from`. */
    void (*activate)(const tn_cpu_activation *activation, float *to, const float *from,
                     size_t column, size_t count);
    /* Applies all but the bias to a patch, in place. */
    void (*finish)(const tn_cpu_epilogue *epilogue, const tn_cpu_patch *patch);
} tn_cpu_activation_kernels;

#endif
