/* Element-wise work on quantized numbers. Unless the elements grow, a result may be written over
 * an operand. */
#ifndef TENON_CPU_KERNELS_QUANTIZED_MAP_H
#define TENON_CPU_KERNELS_QUANTIZED_MAP_H

#include "cpu/kernels/storage.h"

/* A function of two straight pieces that meet at 0: a change of scale, Relu, Clip or LeakyRelu. */
typedef struct tn_cpu_ramp {
    tn_cpu_storage input, output;
    tn_rounding rounding;
    tn_multiplier above, below; /* under the fixed-point rule; neither is negative */
    float slope, low, high;     /* otherwise: below 0, and the result's bounds */
} tn_cpu_ramp;

/* The formulas of tn_binary. */
typedef enum tn_cpu_pair_formula {
    TN_CPU_PAIR_FIXED_SUM,     /* with Sub and SquaredDifference */
    TN_CPU_PAIR_FIXED_PRODUCT, /* with PRelu */
    TN_CPU_PAIR_REAL,          /* those five, Div, Max and Min */
    TN_CPU_PAIR_BYTE_PRODUCT,  /* a quicker Mul, where all three have 8 bits */
    TN_CPU_PAIR_FORMULAS
} tn_cpu_pair_formula;

/* Add and Sub of bytes, which every residual network is full of, in a third of the work that their
 * formulas take. With a and b as signed bytes times 256, and 16 bits of fraction,
 *
 *     estimate = (a, b) . high + ((a, b) . low >> 15) + offset
 *
 * is the unrounded result in steps, plus a half, plus the most that it can be wrong by. So its
 * whole part is the exact result, unless its fraction is below `doubt`, which is twice that error.
 */
typedef struct tn_cpu_sum_estimate {
    int16_t high[2], low[2];
    int32_t offset, doubt;
    uint8_t flips[2]; /* make the bytes signed */
    tn_cpu_storage output;
} tn_cpu_sum_estimate;

typedef struct tn_cpu_pair_function {
    tn_op op;
    tn_rounding rounding;
    tn_cpu_storage inputs[2], output;
    int32_t headroom;
    tn_multiplier input_multipliers[2], output_multiplier; /* none is negative */
    tn_cpu_fast_rescale byte_product; /* the output multiplier, for that formula */
} tn_cpu_pair_function;

typedef struct tn_cpu_quantized_map_kernels {
    void (*quantize)(const tn_cpu_storage *storage, tn_rounding rounding, void *to,
                     const float *from, size_t count);
    void (*dequantize)(const tn_cpu_storage *storage, float *to, const void *from, size_t count);
    /* Leaves NaN out, and takes 0 in. */
    tn_bounds (*range)(const float *from, size_t count);
    /* The first recodes a table in place, as the second wants it. */
    void (*prepare_table)(uint8_t table[256]);
    void (*look_up)(const uint8_t table[256], uint8_t *to, const uint8_t *from, size_t count);
    void (*ramp)(const tn_cpu_ramp *ramp, void *to, const void *from, size_t count);
    void (*pairs[TN_CPU_PAIR_FORMULAS])(const tn_cpu_pair_function *function, void *to,
                                        const void *const from[2], size_t count);
    /* Stops before the first vector with a result in doubt, and returns how many it has written. */
    size_t (*estimate_sums)(const tn_cpu_sum_estimate *estimate, uint8_t *to,
                            const void *const from[2], size_t count);
} tn_cpu_quantized_map_kernels;

#endif
