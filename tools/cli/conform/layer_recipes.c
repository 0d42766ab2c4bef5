/* Recipes for a network's layers, alone and in the small groups that backends like to fuse. */
#include "layers.h"

#include <math.h>

static const tn_value *draw_image(conform_draw *d, const conform_window *w, int64_t channels) {
    tn_shape shape = {w->rank + 2, {draw_free_length(d, 1, 1)}};
    for (int32_t i = 0; i < w->rank; i++)
        shape.dims[1 + i] = draw_free_length(d, 2, w->rank == 3 ? 1 : 10) +
                            (w->kernel[i] - 1) * w->dilations[i] - 1;
    shape.dims[w->rank + 1] = channels;
    return draw_input(d, &shape, ANY_NUMBER);
}

static const tn_value *conv(conform_draw *d) {
    const conform_window w = draw_window(d);
    const bool depthwise = draw_chance(d, 3);
    const int64_t groups = depthwise ? draw_channels(d) : 1 + draw_chance(d, 6);
    const int64_t inputs = depthwise ? 1 : draw_channels(d);
    const int64_t outputs = depthwise ? 1 + draw_chance(d, 5) : draw_channels(d);
    return draw_conv(d, d->op, draw_image(d, &w, groups * inputs), &w, groups, inputs, outputs);
}

static const tn_value *pool(conform_draw *d) {
    const conform_window w = draw_window(d);
    return draw_pool(d, draw_image(d, &w, draw_channels(d)), &w);
}

static const tn_value *mat_mul(conform_draw *d) {
    const int64_t batch = draw_free_length(d, 1, 2), rows = draw_free_length(d, 1, 12);
    const int64_t depth = draw_channels(d), columns = draw_channels(d);
    if (d->flavor->weights != d->flavor->dtype || !draw_chance(d, 3)) {
        const tn_shape shape =
            draw_chance(d, 3) ? (tn_shape){2, {1, depth}} : (tn_shape){3, {batch, rows, depth}};
        return draw_dense(d, draw_input(d, &shape, ANY_NUMBER), depth, columns);
    }
    tn_mat_mul_attrs attrs = {.transpose_a = draw_chance(d, 3)};
    attrs.transpose_b = draw_chance(d, 2);
    const tn_shape a = {
        3, {batch, attrs.transpose_a ? depth : rows, attrs.transpose_a ? rows : depth}};
    const tn_shape b = {3,
                        {draw_chance(d, 3) ? 1 : batch, attrs.transpose_b ? columns : depth,
                         attrs.transpose_b ? depth : columns}};
    const tn_value *x = draw_input(d, &a, ANY_NUMBER);
    return NODE(d, d->op, &attrs, 12 * sqrt((double)depth), x, draw_input(d, &b, ANY_NUMBER));
}

static const tn_value *mat_mul_integer(conform_draw *d) {
    const conform_range bytes = {-128, 255};
    const int64_t depth = draw_channels(d), columns = draw_channels(d);
    const tn_dtype dtype = d->flavor->dtype;
    const tn_value *a =
        draw_plain_input(d, dtype, &(tn_shape){2, {draw_free_length(d, 1, 9), depth}}, bytes);
    const tn_value *b = draw_plain_input(d, TN_I8, &(tn_shape){2, {depth, columns}}, bytes);
    return NODE(d, d->op, NULL, 0, a, b, draw_plain_input(d, dtype, &(tn_shape){0}, bytes));
}

static const tn_value *conv_integer(conform_draw *d) {
    const conform_range bytes = {-128, 255};
    const conform_window w = draw_window(d);
    const size_t rank = (size_t)w.rank;
    const bool depthwise = draw_chance(d, 3);
    const int64_t groups = depthwise ? draw_channels(d) : 1 + draw_chance(d, 6);
    const int64_t inputs = depthwise ? 1 : draw_channels(d);
    const int64_t outputs = groups * (depthwise ? 1 : draw_channels(d));
    const tn_conv_attrs attrs = {.strides = {w.strides, rank},
                                 .dilations = {w.dilations, rank},
                                 .pads = {w.pads, 2 * rank},
                                 .groups = groups,
                                 .padding = w.padding,
                                 .filter_layout = TN_FILTER_OIHW};
    tn_shape image = {w.rank + 2, {1}}, filter = {w.rank + 2, {outputs, inputs}};
    for (size_t i = 0; i < rank; i++) {
        image.dims[1 + i] = w.kernel[i] * w.dilations[i] + draw_between(d, 0, 4);
        filter.dims[2 + i] = w.kernel[i];
    }
    image.dims[1 + rank] = groups * inputs;
    const tn_value *x = draw_plain_input(d, d->flavor->dtype, &image, bytes);
    const tn_value *drawn = draw_weights(d, &filter, 0);
    const tn_type plain = {.dtype = drawn->dtype, .shape = filter};
    const tn_value *weights =
        tn_builder_constant(d->builder, NULL, &plain, drawn->data, tn_value_bytes(drawn));
    const tn_value *zero_point = draw_plain_input(d, d->flavor->dtype, &(tn_shape){0}, bytes);
    return NODE(d, d->op, &attrs, 0, x, weights, zero_point);
}

static const tn_value *softmax(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 1, 4);
    const tn_softmax_attrs attrs = {draw_chance(d, 3) ? draw_between(d, 0, shape.rank - 1) : -1, 1};
    return NODE(d, d->op, &attrs, 1, draw_input(d, &shape, ANY_NUMBER));
}

/* A few more channels than usual, since the variance of one or two numbers is too unstable. */
static const tn_value *norm(conform_draw *d) {
    tn_shape shape = draw_shape(d, 3, 4);
    const tn_shape channels = {1, {shape.dims[shape.rank - 1] += 4}};
    const bool scaled = tn_op_describe(d->op)->max_inputs > 1 && !draw_chance(d, 4);
    shape.dims[1] += 4;
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    const tn_value *scale = scaled ? draw_constant(d, &channels, ANY_NUMBER) : NULL;
    const tn_value *bias = scaled ? draw_constant(d, &channels, ANY_NUMBER) : NULL;
    const tn_lrn_attrs lrn = {5, 1, 0.1F, 0.75F};
    return NODE(d, d->op, d->op == TN_OP_LRN ? &lrn : NULL, 4, x, scale, bias);
}

static const tn_value *attention(conform_draw *d) {
    tn_attention_attrs attrs = {0, draw_chance(d, 3)};
    const int64_t groups = draw_between(d, 1, 2), heads = groups * draw_between(d, 1, 2);
    const int64_t width = draw_channels(d), queries = draw_free_length(d, 1, 12);
    const int64_t keys = draw_free_length(d, 2, 20);
    const conform_range small = {-1, 1};
    const tn_value *q = draw_input(d, &(tn_shape){4, {2, heads, queries, width}}, small);
    const tn_value *k = draw_input(d, &(tn_shape){4, {2, groups, keys, width}}, small);
    const tn_value *v = draw_input(d, &(tn_shape){4, {2, groups, keys, width}}, ANY_NUMBER);
    const tn_value *mask =
        draw_chance(d, 2) ? draw_input(d, &(tn_shape){1, {keys}}, ANY_NUMBER) : NULL;
    if (d->op == TN_OP_ATTENTION)
        return NODE(d, d->op, &attrs, 4, q, k, v, mask);
    const tn_value *start = draw_chance(d, 2) ? INTS(d, draw_between(d, -1, 3)) : NULL;
    const tn_value *end = INTS(d, draw_between(d, 0, 21));
    const tn_value *sinks =
        draw_chance(d, 3) ? draw_constant(d, &(tn_shape){3, {heads, 1, 1}}, ANY_NUMBER) : NULL;
    const tn_value *cap =
        draw_chance(d, 3) ? draw_constant(d, &(tn_shape){0}, (conform_range){0.5, 2}) : NULL;
    const tn_value *bias =
        draw_chance(d, 3) ? draw_input(d, &(tn_shape){2, {queries, keys}}, ANY_NUMBER) : NULL;
    if (mask && !attrs.causal && draw_chance(d, 2))
        attrs.masking = TN_MASKING_ADDED;
    return NODE(d, d->op, &attrs, 6, q, k, v, mask, start, end, sinks, cap, bias);
}

static const tn_value *rotary(conform_draw *d) {
    const tn_rotary_attrs attrs = {draw_chance(d, 2), draw_chance(d, 2)};
    const int64_t pairs = draw_channels(d), steps = draw_free_length(d, 1, 6);
    const tn_shape shape = {4, {2, 3, steps, 2 * pairs + draw_between(d, 0, 2)}};
    const tn_shape table = {
        4, {draw_between(d, 1, 2), 1, steps, attrs.per_feature ? 2 * pairs : pairs}};
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    const tn_value *cosines = draw_input(d, &table, (conform_range){-1, 1});
    return NODE(d, d->op, &attrs, 0, x, cosines, draw_input(d, &table, (conform_range){-1, 1}));
}

static const tn_value *update_cache(conform_draw *d) {
    const tn_update_cache_attrs attrs = {-2};
    const int64_t width = draw_channels(d), steps = draw_free_length(d, 1, 3);
    const tn_shape shape = {4, {2, 3, steps + draw_free_length(d, 2, 6), width}};
    const tn_value *cache = draw_input(d, &shape, ANY_NUMBER);
    const tn_value *x = draw_input(d, &(tn_shape){4, {2, 3, steps, width}}, ANY_NUMBER);
    const tn_value *starts = draw_chance(d, 2) ? INTS(d, 2, 0) : INTS(d, 1);
    return NODE(d, d->op, &attrs, 0, cache, x, starts, draw_chance(d, 3) ? INTS(d, 9) : NULL);
}

static const tn_value *resize(conform_draw *d) {
    tn_resize_attrs attrs = {{(int64_t[]){1, 2}, 2}, .cubic_a = -0.75F};
    attrs.mode =
        draw_chance(d, 8) ? TN_RESIZE_CUBIC : (int32_t)draw_between(d, 0, TN_RESIZE_LINEAR);
    attrs.coordinates = (int32_t)draw_between(d, 0, TN_COORDINATES_ALIGN_CORNERS);
    attrs.nearest = (int32_t)draw_between(d, 0, TN_NEAREST_FLOOR);
    const conform_window w = {2, {1, 1}};
    const tn_value *x = draw_image(d, &w, draw_channels(d));
    const int64_t height = draw_between(d, 1, 20);
    return NODE(d, d->op, &attrs, 0, x, INTS(d, height, draw_between(d, 1, 20)));
}

static const tn_value *recurrent(conform_draw *d) {
    const int64_t gates = d->op == TN_OP_LSTM ? 4 : d->op == TN_OP_GRU ? 3 : 1;
    const int64_t inputs = draw_channels(d), units = draw_channels(d);
    const int64_t steps = draw_free_length(d, 1, 2);
    const tn_value *x = draw_input(d, &(tn_shape){3, {steps, draw_free_length(d, 1, 2), inputs}},
                                   (conform_range){-1, 1});
    const tn_value *w = draw_weights(d, &(tn_shape){2, {gates * units, inputs}}, 0);
    const tn_value *r = draw_weights(d, &(tn_shape){2, {gates * units, units}}, 0);
    return NODE(d, d->op, NULL, 0, x, w, r, draw_bias(d, x, w, gates * units));
}

static const tn_value *dft(conform_draw *d) {
    const tn_shape shape = {3, {draw_free_length(d, 1, 2), draw_channels(d), 2}};
    return NODE(d, d->op, NULL, 0, draw_input(d, &shape, ANY_NUMBER));
}

static const tn_value *determinant(conform_draw *d) {
    return NODE(d, d->op, NULL, 0,
                draw_input(d, &(tn_shape){3, {draw_free_length(d, 2, 4), 3, 3}}, ANY_NUMBER));
}

static const tn_value *grid_sample(conform_draw *d) {
    const tn_value *x =
        draw_input(d, &(tn_shape){4, {2, draw_free_length(d, 2, 4), 5, 3}}, ANY_NUMBER);
    return NODE(d, d->op, &(tn_grid_sample_attrs){TN_RESIZE_LINEAR}, 0, x,
                draw_input(d, &(tn_shape){4, {2, 3, 4, 2}}, (conform_range){-1.2, 1.2}));
}

/* ---- Several operators ---- */

static const tn_value *inverted_residual(conform_draw *d) {
    const int64_t narrow = draw_channels(d), wide = draw_channels(d);
    const tn_value *x = draw_image(d, &conform_three_by_three, narrow);
    const tn_value *y = draw_conv(d, TN_OP_CONV, x, &conform_pointwise, 1, narrow, wide);
    y = draw_conv(d, TN_OP_CONV, y, &conform_three_by_three, wide, 1, 1);
    y = draw_conv(d, TN_OP_CONV, y, &conform_pointwise, 1, wide, narrow);
    return NODE(d, TN_OP_ADD, NULL, 16, y, x);
}

/* A value with two readers, whose results are joined. */
static const tn_value *branches(conform_draw *d) {
    const int64_t inputs = draw_channels(d), outputs = draw_channels(d);
    const tn_value *x = draw_conv(d, TN_OP_CONV, draw_image(d, &conform_three_by_three, inputs),
                                  &conform_three_by_three, 1, inputs, outputs);
    const tn_value *pooled = draw_pool(d, x, &conform_three_by_three);
    return NODE(d, TN_OP_CONCAT, &(tn_axis_attrs){-1}, 0, pooled, x);
}

static const tn_value *gated_dense(conform_draw *d) {
    const int64_t depth = draw_channels(d), hidden = draw_channels(d);
    const tn_value *x =
        draw_input(d, &(tn_shape){2, {draw_free_length(d, 1, 9), depth}}, ANY_NUMBER);
    const tn_value *y = draw_dense(d, x, depth, hidden);
    const tn_value *gate = NODE(d, TN_OP_SIGMOID, NULL, 1, y);
    tn_builder_output(d->builder, NULL,
                      gate); /* a value that must be written, even if it is fused */
    return draw_dense(d, NODE(d, TN_OP_MUL, NULL, 8, y, gate), hidden, draw_channels(d));
}

const conform_row conform_layer_rows[] = {
    {TN_OP_CONV, conv},
    {TN_OP_CONV_TRANSPOSE, conv},
    {TN_OP_CONV_INTEGER, conv_integer},
    {TN_OP_POOL, pool},
    {TN_OP_MAT_MUL, mat_mul},
    {TN_OP_MAT_MUL_INTEGER, mat_mul_integer},
    {TN_OP_SOFTMAX, softmax},
    {TN_OP_LOG_SOFTMAX, softmax},
    {TN_OP_LAYER_NORM, norm},
    {TN_OP_RMS_NORM, norm},
    {TN_OP_L2_NORM, norm},
    {TN_OP_GROUP_NORM, norm},
    {TN_OP_LRN, norm},
    {TN_OP_ATTENTION, attention},
    {TN_OP_BANDED_ATTENTION, attention},
    {TN_OP_ROTARY, rotary},
    {TN_OP_UPDATE_CACHE, update_cache},
    {TN_OP_RESIZE, resize},
    {TN_OP_LSTM, recurrent},
    {TN_OP_GRU, recurrent},
    {TN_OP_RNN, recurrent},
    {TN_OP_DFT, dft},
    {TN_OP_DETERMINANT, determinant},
    {TN_OP_GRID_SAMPLE, grid_sample},
    {TN_OP_CONV, inverted_residual, "inverted-residual"},
    {TN_OP_CONV, branches, "branches"},
    {TN_OP_MAT_MUL, gated_dense, "gated-dense"},
    {0},
};
