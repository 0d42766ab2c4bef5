#include "layers.h"

#include <math.h>

const conform_window conform_pointwise = {2, {1, 1}, {1, 1}, {1, 1}, .taps = 1};
const conform_window conform_three_by_three = {
    2, {3, 3}, {1, 1}, {1, 1}, .padding = TN_PADDING_SAME, .taps = 9};

conform_window draw_window(conform_draw *d) {
    static const int64_t kernels[] = {1, 1, 2, 3, 3, 3, 5};
    conform_window w = {draw_chance(d, 4) ? (int32_t)draw_between(d, 1, 3) : 2, .taps = 1};
    const bool square = !draw_chance(d, 3);
    w.padding = (int32_t)draw_between(d, 0, TN_PADDING_SAME_LOWER);
    for (int32_t i = 0; i < w.rank; i++) {
        const bool copies = square && i > 0;
        w.kernel[i] =
            copies ? w.kernel[0] : kernels[draw_between(d, 0, LENGTH(kernels) - 1 - (w.rank == 3))];
        w.strides[i] = copies ? w.strides[0] : 1 + draw_chance(d, 3);
        w.dilations[i] = 1 + draw_chance(d, 8);
        for (int side = 0; side < 2 && w.padding == TN_PADDING_EXPLICIT; side++)
            w.pads[2 * i + side] = draw_between(d, 0, w.kernel[i] / 2);
        w.taps *= w.kernel[i];
    }
    return w;
}

static int32_t draw_activation(conform_draw *d) {
    return draw_chance(d, 2) ? TN_ACTIVATION_NONE
                             : (int32_t)draw_between(d, 1, TN_ACTIVATION_RELU1);
}

const tn_value *draw_conv(conform_draw *d, tn_op op, const tn_value *x, const conform_window *w,
                          int64_t groups, int64_t inputs, int64_t outputs) {
    const size_t rank = (size_t)w->rank;
    tn_conv_attrs attrs = {{w->strides, rank},  {w->dilations, rank},
                           {w->pads, 2 * rank}, groups,
                           w->padding,          (int32_t)draw_between(d, 0, TN_FILTER_OIHW)};
    attrs.activation = draw_activation(d);
    tn_shape shape = {w->rank + 2, {TN_UNKNOWN}};
    const tn_filter axes = tn_filter_resolve(&attrs, &shape);
    shape.dims[axes.output_axis] = groups * outputs;
    shape.dims[axes.input_axis] = inputs;
    memcpy(&shape.dims[axes.first_spatial_axis], w->kernel, rank * sizeof *w->kernel);
    const tn_value *filter = draw_weights(d, &shape, axes.output_axis);
    const tn_value *bias = draw_bias(d, x, filter, groups * outputs);
    return NODE(d, op, &attrs, 3 * sqrt((double)(w->taps * inputs)), x, filter, bias);
}

const tn_value *draw_pool(conform_draw *d, const tn_value *x, const conform_window *w) {
    const size_t rank = (size_t)w->rank;
    tn_pool_attrs attrs = {{w->kernel, rank},
                           {w->strides, rank},
                           {w->dilations, rank},
                           {w->pads, 2 * rank},
                           (int32_t)draw_between(d, 0, TN_POOL_AVERAGE),
                           w->padding};
    attrs.activation = draw_activation(d);
    attrs.ceil_mode = draw_chance(d, 6);
    attrs.count_pads = draw_chance(d, 4);
    return NODE(d, TN_OP_POOL, &attrs, 0, x);
}

const tn_value *draw_dense(conform_draw *d, const tn_value *x, int64_t depth, int64_t columns) {
    tn_mat_mul_attrs attrs = {draw_activation(d)};
    attrs.transpose_b = draw_chance(d, 2);
    const tn_shape shape =
        attrs.transpose_b ? (tn_shape){2, {columns, depth}} : (tn_shape){2, {depth, columns}};
    const tn_value *weights = draw_weights(d, &shape, !attrs.transpose_b);
    const tn_value *bias = draw_bias(d, x, weights, columns);
    return NODE(d, TN_OP_MAT_MUL, &attrs, 3 * sqrt((double)depth), x, weights, bias);
}
