#include "interpreter/network/sums.h"

#include "common/scalar.h"
#include "common/weights.h"

/* Reads along whichever of the two directions is contiguous. */
void tn_panel_fill(tn_lanes *panel, const tn_value *weights, const int64_t starts[TN_LANES],
                   int64_t stride, int64_t depth) {
    bool adjacent = true;
    for (int lane = 0; lane < TN_LANES; lane++)
        adjacent = adjacent && starts[lane] == starts[0] + lane;
    if (adjacent) {
        for (int64_t d = 0; d < depth; d++)
            tn_weights_read(weights, starts[0] + d * stride, 1, TN_LANES, panel[d].of);
        return;
    }
    float chunk[64];
    const int64_t most = TN_LENGTH(chunk);
    for (int64_t first = 0; first < depth; first += most) {
        const int64_t count = depth - first < most ? depth - first : most;
        for (int lane = 0; lane < TN_LANES; lane++) {
            tn_weights_read(weights, starts[lane] + first * stride, stride, count, chunk);
            for (int64_t d = 0; d < count; d++)
                panel[first + d].of[lane] = chunk[d];
        }
    }
}

void tn_panel_multiply(tn_lanes *sums, const float *x, int64_t stride, const tn_lanes *panel,
                       int64_t depth) {
    tn_lanes local = *sums; /* which nothing can alias */
    for (int64_t d = 0; d < depth; d++)
        for (int lane = 0; lane < TN_LANES; lane++)
            local.of[lane] += x[d * stride] * panel[d].of[lane];
    *sums = local;
}

void tn_panel_store(const tn_kernel_call *k, const tn_lanes *sums, int64_t row,
                    int64_t first_channel, int64_t channels) {
    const tn_value *bias = tn_kernel_input(k, 2);
    const tn_bounds bounds = tn_activation_bounds(tn_node_activation(k->node));
    float *y = k->outputs[0]->data;
    for (int64_t lane = 0, c = first_channel; lane < TN_LANES && c < channels; lane++, c++) {
        const float sum = sums->of[lane] + (bias ? ((const float *)bias->data)[c] : 0);
        y[row + c] = tn_scalar_clamp(sum, bounds.min, bounds.max);
    }
}

void tn_wide_multiply(const tn_kernel_call *k, tn_wide_sum *sum, int64_t x_index,
                      int64_t weight_index) {
    const tn_value *x = k->inputs[0], *weights = k->inputs[1];
    if (x->dtype == TN_F64)
        sum->real += tn_real_load(x, x_index) * tn_real_load(weights, weight_index);
    else
        sum->whole += (uint64_t)tn_value_integer(x, (size_t)x_index) *
                      (uint64_t)tn_value_integer(weights, (size_t)weight_index);
}

void tn_wide_store(const tn_kernel_call *k, tn_wide_sum sum, int64_t index, int64_t channel) {
    const tn_value *bias = tn_kernel_input(k, 2);
    tn_value *y = k->outputs[0];
    if (y->dtype == TN_F64) {
        const tn_bounds bounds = tn_activation_bounds(tn_node_activation(k->node));
        sum.real += bias ? tn_real_load(bias, channel) : 0;
        tn_real_store(y, index, tn_real_clamp(sum.real, bounds));
    } else {
        sum.whole += bias ? (uint64_t)tn_value_integer(bias, (size_t)channel) : 0;
        tn_whole_store(y, index, sum.whole);
    }
}
