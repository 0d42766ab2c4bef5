/* Depthwise convolution, one line of the output at a time. */
#ifndef TENON_CPU_LINEAR_DEPTHWISE_H
#define TENON_CPU_LINEAR_DEPTHWISE_H

#include "cpu/linear/layer.h"

#define tn_cpu_depthwise_kernel TN_ISA(tn_cpu_depthwise_kernel)

/* The channels are taken a vector at a time, and the weights lie as [vector][tap][lane]. A last
 * vector that would be partial is moved back to overlap the one before, if there is one. */
static inline size_t tn_cpu_depthwise_channel(size_t first, size_t channels) {
    return channels < TN_LANES ? 0 : tn_cpu_min(first, channels - TN_LANES);
}

typedef struct tn_cpu_depthwise_line {
    const tn_cpu_axis *x;
    size_t channels;
    /* The input lines that the filter's rows fall on, leaving out those in the padding, and the
     * weights of the first vector for each. */
    const float **inputs, **weights;
    size_t row_count;
    size_t vector_weights; /* floats from one vector's weights to the next */
    const float *bias;     /* or NULL */
    const tn_cpu_split *split;
    float *output;
    size_t output_stride;
} tn_cpu_depthwise_line;

/* Computes and clamps pixels `begin` up to `end`. Those must be at least 4, or the whole line. */
typedef void tn_cpu_depthwise_fn(const tn_cpu_depthwise_line *line, size_t begin, size_t end);

tn_cpu_depthwise_fn *tn_cpu_depthwise_kernel(const tn_cpu_axis *x, size_t channels);

#endif
