/* Drawing a layer, with its weights, on top of a value. */
#ifndef TENON_CLI_CONFORM_LAYERS_H
#define TENON_CLI_CONFORM_LAYERS_H

#include "draw.h"

#include "tenon/geometry.h"

typedef struct conform_window {
    int32_t rank;
    int64_t kernel[TN_MAX_SPATIAL], strides[TN_MAX_SPATIAL], dilations[TN_MAX_SPATIAL];
    int64_t pads[2 * TN_MAX_SPATIAL];
    int32_t padding;
    int64_t taps;
} conform_window;

extern const conform_window conform_pointwise, conform_three_by_three;

conform_window draw_window(conform_draw *d);

/* `inputs` and `outputs` are the channels of one group. */
const tn_value *draw_conv(conform_draw *d, tn_op op, const tn_value *x, const conform_window *w,
                          int64_t groups, int64_t inputs, int64_t outputs);
const tn_value *draw_pool(conform_draw *d, const tn_value *x, const conform_window *w);
const tn_value *draw_dense(conform_draw *d, const tn_value *x, int64_t depth, int64_t columns);

#endif
