/* The sums of products in Conv and MatMul. Each is taken in order, and its bias is added last.
 *
 * In f32, a few output channels are summed side by side, from a panel: a copy of their weights as
 * real numbers. So one loop, which compilers vectorize, serves every layout and stored type. */
#ifndef TENON_INTERPRETER_NETWORK_SUMS_H
#define TENON_INTERPRETER_NETWORK_SUMS_H

#include "interpreter/network/network.h"

#define TN_LANES 8

/* A number for each channel of a panel. */
typedef struct tn_lanes {
    float of[TN_LANES];
} tn_lanes;

/* Fills `depth` rows of a panel. Row d of lane l is weight number starts[l] + d * stride. */
void tn_panel_fill(tn_lanes *panel, const tn_value *weights, const int64_t starts[TN_LANES],
                   int64_t stride, int64_t depth);

/* Adds x[d * stride] times row d of the panel to the sums, for each of `depth` rows. */
void tn_panel_multiply(tn_lanes *sums, const float *x, int64_t stride, const tn_lanes *panel,
                       int64_t depth);

/* Adds the bias and applies the activation. `row` is the flat index of the output's channel 0, and
 * lanes beyond its `channels` are dropped. */
void tn_panel_store(const tn_kernel_call *k, const tn_lanes *sums, int64_t row,
                    int64_t first_channel, int64_t channels);

/* The channel that a lane works on. Spare lanes repeat the last one. */
static inline int64_t tn_lane_channel(int64_t first_channel, int lane, int64_t channels) {
    return first_channel + lane < channels ? first_channel + lane : channels - 1;
}

/* One sum, of f64 or of integers, which wrap. */
typedef struct tn_wide_sum {
    double real;
    uint64_t whole;
} tn_wide_sum;

/* Adds the product of an element of input 0 and one of input 1. */
void tn_wide_multiply(const tn_kernel_call *k, tn_wide_sum *sum, int64_t x_index,
                      int64_t weight_index);

void tn_wide_store(const tn_kernel_call *k, tn_wide_sum sum, int64_t index, int64_t channel);

#endif
