/* The loops behind reductions and pooling. A maximum or minimum keeps NaN. */
#ifndef TENON_CPU_KERNELS_REDUCE_H
#define TENON_CPU_KERNELS_REDUCE_H

#include "cpu/kernels/sizes.h"

/* For each group g, and each i below `width`, to[g * to_step + i] is the sum (or product, maximum
 * or minimum) over t of from[g * from_step + t * term_step + i]. Steps count elements. */
typedef struct tn_cpu_reduction {
    double scale; /* of sums of floats alone; a mean is such a sum */
    size_t groups, to_step, from_step;
    size_t terms, term_step;
    size_t width;
} tn_cpu_reduction;

typedef void tn_cpu_reducer(const tn_cpu_reduction *reduction, void *to, const void *from);

/* One output row of a pool whose windows of 2 by 2 tile two dense rows. */
typedef struct tn_cpu_halving {
    bool maximum; /* or else the mean */
    size_t pixels, channels, to_step;
} tn_cpu_halving;

/* One window of a pool, by the offsets of its pixels, of which there is at least one. */
typedef struct tn_cpu_window_taps {
    const size_t *offsets;
    size_t count, channels;
} tn_cpu_window_taps;

typedef struct tn_cpu_reduce_kernels {
    tn_cpu_reducer *sum, *maximum, *minimum; /* of f32; other_types.h has the rest */
    void (*halve)(const tn_cpu_halving *halving, float *to, const float *from);
    /* For each channel, the first NaN or else the first of the largest, and which tap that is. */
    void (*find_largest)(const tn_cpu_window_taps *window, const float *x, float *largest,
                         uint32_t *taps);
    /* Adds dy to that tap of dx or, if `x` is NULL, dy / divisor to every tap. */
    void (*add_gradient)(const tn_cpu_window_taps *window, const float *x, const float *dy,
                         float divisor, float *dx);
} tn_cpu_reduce_kernels;

#endif
