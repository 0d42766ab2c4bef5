/* Turns the attributes of windowed and slicing operators into plain numbers. The host's shape
 * inference and every backend share these, so that they cannot disagree. The functions expect a
 * node that the host has verified. */
#ifndef TENON_GEOMETRY_H
#define TENON_GEOMETRY_H

#include "tenon/graph.h"

TN_BEGIN_DECLS

#define TN_MAX_SPATIAL 3

static inline int64_t tn_ints_at(tn_ints list, size_t index, int64_t fallback) {
    return index < list.count ? list.items[index] : fallback;
}

static inline int32_t tn_axis_resolve(int64_t axis, int32_t rank) {
    return (int32_t)(axis < 0 ? axis + rank : axis);
}

/* A convolution's filter, whatever its layout. With `o` and `i` counted within group `g`, and taps
 * in row-major order, a weight is at
 * g * group_stride + o * output_stride + i * input_stride + tap * tap_stride. */
typedef struct tn_filter {
    int64_t groups, outputs, inputs; /* channels of one group */
    int64_t taps;
    int64_t group_stride, output_stride, input_stride, tap_stride;
    int32_t output_axis, input_axis, first_spatial_axis;
} tn_filter;

/* Sets only the axes if the shape is partial, or has too few of them. */
static inline tn_filter tn_filter_resolve(const tn_conv_attrs *attrs, const tn_shape *shape) {
    static const int8_t axes[][3] = {{0, -1, 1}, {-1, -2, 0}, {0, 1, 2}, {1, 0, 2}, {-2, -1, 0}};
    const int8_t *layout = axes[attrs->filter_layout];
    const bool inputs_grouped = attrs->filter_layout == TN_FILTER_IOHW;
    tn_filter f;
    memset(&f, 0, sizeof f);
    f.output_axis = tn_axis_resolve(layout[0], shape->rank);
    f.input_axis = tn_axis_resolve(layout[1], shape->rank);
    f.first_spatial_axis = tn_axis_resolve(layout[2], shape->rank);
    if (shape->rank < 3 || tn_shape_count(shape) < 0)
        return f;
    f.groups = attrs->groups;
    f.outputs = shape->dims[f.output_axis] / (inputs_grouped ? 1 : f.groups);
    f.inputs = shape->dims[f.input_axis] / (inputs_grouped ? f.groups : 1);
    f.taps = 1;
    int64_t stride = 1;
    for (int32_t axis = shape->rank - 1; axis >= 0; stride *= shape->dims[axis--]) {
        if (axis == f.output_axis) {
            f.output_stride = stride;
        } else if (axis == f.input_axis) {
            f.input_stride = stride;
        } else {
            f.tap_stride = f.tap_stride ? f.tap_stride : stride;
            f.taps *= shape->dims[axis];
        }
    }
    f.group_stride = inputs_grouped ? f.inputs * f.input_stride : f.outputs * f.output_stride;
    return f;
}

/* One spatial axis of a sliding window: tap k of output o reads input
 * o * stride + k * dilation - before. For ConvTranspose the roles are swapped: tap k of input i
 * adds to output i * stride + k * dilation - before. */
typedef struct tn_window_axis {
    int64_t input, output;
    int64_t kernel, stride, dilation;
    int64_t before, after;
} tn_window_axis;

/* Always three axes: an operator with fewer has leading ones of length 1. */
typedef struct tn_window {
    tn_window_axis axes[TN_MAX_SPATIAL];
} tn_window;

static inline int64_t tn_window_span(const tn_window_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* Spatial axis `index` of a Conv, ConvTranspose or Pool, as far as its attributes tell: without
 * the lengths, and with the explicit pads. `filter` is NULL for a Pool. */
static inline tn_window_axis tn_window_axis_declared(const tn_node *node, const tn_shape *filter,
                                                     size_t index) {
    const tn_conv_attrs *conv = (const tn_conv_attrs *)node->attrs;
    const tn_pool_attrs *pool = (const tn_pool_attrs *)node->attrs;
    const tn_ints pads = filter ? conv->pads : pool->pads;
    tn_window_axis axis;
    axis.input = axis.output = TN_UNKNOWN;
    axis.kernel = filter ? filter->dims[tn_filter_resolve(conv, filter).first_spatial_axis + index]
                         : pool->kernel.items[index];
    axis.stride = tn_ints_at(filter ? conv->strides : pool->strides, index, 1);
    axis.dilation = tn_ints_at(filter ? conv->dilations : pool->dilations, index, 1);
    axis.before = tn_ints_at(pads, 2 * index, 0);
    axis.after = tn_ints_at(pads, 2 * index + 1, 0);
    return axis;
}

/* The window of a Conv, ConvTranspose or Pool with these full shapes. */
static inline tn_window tn_window_resolve(const tn_node *node, const tn_shape *input,
                                          const tn_shape *filter, const tn_shape *output) {
    const tn_window_axis unit = {1, 1, 1, 1, 1, 0, 0};
    const int32_t padding = filter ? ((const tn_conv_attrs *)node->attrs)->padding
                                   : ((const tn_pool_attrs *)node->attrs)->padding;
    const size_t spatial = (size_t)input->rank - 2;
    tn_window window = {{unit, unit, unit}};
    for (size_t i = 0; i < spatial; i++) {
        tn_window_axis *axis = &window.axes[TN_MAX_SPATIAL - spatial + i];
        *axis = tn_window_axis_declared(node, filter, i);
        axis->input = input->dims[1 + i];
        axis->output = output->dims[1 + i];
        if (padding == TN_PADDING_EXPLICIT)
            continue;
        const bool transposed = node->op == TN_OP_CONV_TRANSPOSE;
        const int64_t windows = transposed ? axis->input : axis->output;
        const int64_t length = transposed ? axis->output : axis->input;
        const int64_t excess = (windows - 1) * axis->stride + tn_window_span(axis) - length;
        const int64_t total = excess > 0 ? excess : 0;
        axis->before = padding == TN_PADDING_SAME ? total / 2 : total - total / 2;
        axis->after = total - axis->before;
    }
    return window;
}

/* Along each axis, output index i reads input index start + i * step. */
typedef struct tn_slice {
    int64_t start[TN_MAX_RANK], step[TN_MAX_RANK], count[TN_MAX_RANK];
} tn_slice;

static inline int64_t tn_slice_clamp(int64_t index, int64_t length, int64_t step) {
    const int64_t low = step > 0 ? 0 : -1;
    index = index < 0 ? index + length : index;
    return index < low ? low : index > length + low ? length + low : index;
}

/* Takes Slice's inputs with their contents; `axes` and `steps` may be NULL. An unknown dimension
 * gives an unknown count. */
static inline tn_slice tn_slice_resolve(const tn_shape *shape, const tn_value *starts,
                                        const tn_value *ends, const tn_value *axes,
                                        const tn_value *steps) {
    tn_slice slice;
    for (int32_t axis = 0; axis < TN_MAX_RANK; axis++) {
        slice.start[axis] = 0;
        slice.step[axis] = 1;
        slice.count[axis] = axis < shape->rank ? shape->dims[axis] : 1;
    }
    for (size_t i = 0; i < tn_value_count(starts); i++) {
        const int32_t axis =
            tn_axis_resolve(axes ? tn_value_integer(axes, i) : (int64_t)i, shape->rank);
        const int64_t length = shape->dims[axis];
        if (length < 0)
            continue;
        int64_t step = steps ? tn_value_integer(steps, i) : 1;
        const int64_t start = tn_slice_clamp(tn_value_integer(starts, i), length, step);
        const int64_t distance = tn_slice_clamp(tn_value_integer(ends, i), length, step) - start;
        const bool empty = step > 0 ? distance <= 0 : distance >= 0;
        slice.count[axis] = empty ? 0 : (distance - (step > 0 ? 1 : -1)) / step + 1;
        slice.start[axis] = empty ? 0 : start;
        slice.step[axis] = slice.count[axis] > 1 ? step : 1;
    }
    return slice;
}

/* The order of Lookup's keys, each of which is `length` aligned strings, i64 or f64: negative, 0 or
 * positive. Strings go by their bytes. NaN comes last, and is equal to NaN. */
static inline int tn_key_order(tn_dtype dtype, const void *a, const void *b, size_t length) {
    int order = 0;
    for (size_t i = 0; order == 0 && i < length; i++) {
        if (dtype == TN_STRING) {
            const tn_string x = ((const tn_string *)a)[i], y = ((const tn_string *)b)[i];
            const size_t shared = x.size < y.size ? x.size : y.size;
            order = shared ? memcmp(x.data, y.data, shared) : 0;
            order = order ? order : (x.size > y.size) - (x.size < y.size);
        } else if (dtype == TN_F64) {
            const double x = ((const double *)a)[i], y = ((const double *)b)[i];
            order = (x > y) - (x < y) + (x != x) - (y != y);
        } else {
            const int64_t x = ((const int64_t *)a)[i], y = ((const int64_t *)b)[i];
            order = (x > y) - (x < y);
        }
    }
    return order;
}

TN_END_DECLS

#endif
