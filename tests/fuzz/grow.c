#include "fuzz/grow.h"

#include "conform/layers.h"

enum {
    MOST_ELEMENTS = 4000, /* a larger value is cut down before anything else reads it */
    MOST_CHANNELS = 200
};

typedef struct grower {
    conform_draw *d;
    const tn_value *values[GROW_MOST_STEPS + 1];
    size_t count;
} grower;

/* A step that does not suit its operand returns it. */
typedef const tn_value *step(grower *g, const tn_value *x);

static int64_t channels_of(const tn_value *x) {
    return x->shape.dims[x->shape.rank - 1];
}

static int32_t some_axis(grower *g, const tn_value *x) {
    return (int32_t)draw_between(g->d, 0, x->shape.rank - 1);
}

static bool is_quantized(const grower *g) {
    return g->d->flavor->quantized;
}

/* An earlier value of this shape and, if asked, this quantization; or else `x`. */
static const tn_value *partner(grower *g, const tn_value *x, bool same_scale) {
    for (size_t i = (size_t)draw_between(g->d, 1, (int64_t)g->count); i-- > 0;) {
        const tn_value *other = g->values[i];
        if (tn_shape_equal(&other->shape, &x->shape) && (!same_scale || other->quant == x->quant))
            return other;
    }
    return x;
}

/* ---- Layers ---- */

static bool fit_window(grower *g, const tn_value *x, conform_window *w) {
    if (x->shape.rank < 3 || x->shape.rank > 5 || channels_of(x) > MOST_CHANNELS)
        return false;
    do
        *w = draw_window(g->d);
    while (w->rank != x->shape.rank - 2);
    for (int32_t i = 0; i < w->rank; i++)
        if ((w->kernel[i] - 1) * w->dilations[i] >= x->shape.dims[1 + i]) {
            w->padding = TN_PADDING_SAME;
            memset(w->pads, 0, sizeof w->pads);
        }
    return true;
}

static const tn_value *conv(grower *g, const tn_value *x) {
    conform_window w;
    if (!fit_window(g, x, &w))
        return x;
    const int64_t groups = channels_of(x) % 2 == 0 && draw_chance(g->d, 6) ? 2 : 1;
    const bool transposed = draw_chance(g->d, 6) && tn_value_count(x) < MOST_ELEMENTS / 8;
    return draw_conv(g->d, transposed ? TN_OP_CONV_TRANSPOSE : TN_OP_CONV, x, &w, groups,
                     channels_of(x) / groups, draw_channels(g->d));
}

static const tn_value *usual_conv(grower *g, const tn_value *x) {
    if (x->shape.rank != 4 || channels_of(x) > MOST_CHANNELS)
        return x;
    const conform_window *w = draw_chance(g->d, 2) ? &conform_pointwise : &conform_three_by_three;
    const int64_t outputs = draw_chance(g->d, 2) ? channels_of(partner(g, g->values[0], false))
                                                 : 8 * draw_between(g->d, 1, 8);
    return draw_conv(g->d, TN_OP_CONV, x, w, 1, channels_of(x), outputs);
}

static const tn_value *depthwise(grower *g, const tn_value *x) {
    conform_window w;
    if (!fit_window(g, x, &w))
        return x;
    const bool usual = w.rank == 2 && draw_chance(g->d, 2);
    return draw_conv(g->d, TN_OP_CONV, x, usual ? &conform_three_by_three : &w, channels_of(x), 1,
                     1 + draw_chance(g->d, 8));
}

static const tn_value *pool(grower *g, const tn_value *x) {
    conform_window w;
    return fit_window(g, x, &w) ? draw_pool(g->d, x, &w) : x;
}

static const tn_value *dense(grower *g, const tn_value *x) {
    return x->shape.rank < 2 ? x : draw_dense(g->d, x, channels_of(x), draw_channels(g->d));
}

static const tn_value *product(grower *g, const tn_value *x) {
    if (x->shape.rank < 2 || x->shape.dims[x->shape.rank - 2] > 40)
        return x;
    return NODE(g->d, TN_OP_MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, 40, x,
                partner(g, x, false));
}

static const tn_value *norm(grower *g, const tn_value *x) {
    static const tn_op ops[] = {TN_OP_SOFTMAX,    TN_OP_L2_NORM,  TN_OP_LOG_SOFTMAX,
                                TN_OP_LAYER_NORM, TN_OP_RMS_NORM, TN_OP_GROUP_NORM};
    const tn_op op = ops[draw_between(g->d, 0, is_quantized(g) ? 1 : x->shape.rank < 3 ? 4 : 5)];
    const bool scaled = tn_op_describe(op)->max_inputs > 1 && draw_chance(g->d, 2);
    const tn_shape row = {1, {channels_of(x)}};
    return NODE(g->d, op, NULL, 4, x, scaled ? draw_constant(g->d, &row, ANY_NUMBER) : NULL);
}

static const tn_value *resize(grower *g, const tn_value *x) {
    if (x->shape.rank != 4 || tn_value_count(x) > MOST_ELEMENTS / 3)
        return x;
    tn_resize_attrs attrs = {{(int64_t[]){1, 2}, 2},
                             (int32_t)draw_between(g->d, 0, TN_RESIZE_LINEAR)};
    attrs.coordinates = (int32_t)draw_between(g->d, 0, TN_COORDINATES_ALIGN_CORNERS);
    attrs.nearest = TN_NEAREST_FLOOR;
    const int64_t more = draw_chance(g->d, 3);
    return NODE(g->d, TN_OP_RESIZE, &attrs, 0, x,
                INTS(g->d, 2 * x->shape.dims[1], 2 * x->shape.dims[2] + more));
}

static const tn_value *reduce(grower *g, const tn_value *x) {
    static const int32_t kinds[] = {TN_REDUCE_MEAN, TN_REDUCE_SUM, TN_REDUCE_MAX};
    const tn_reduce_attrs attrs = {kinds[draw_between(g->d, 0, is_quantized(g) ? 1 : 2)],
                                   x->shape.rank < 3 || !draw_chance(g->d, 3)};
    const int64_t axis = some_axis(g, x);
    return NODE(g->d, TN_OP_REDUCE, &attrs, 6, x, INTS(g->d, axis, some_axis(g, x)));
}

/* ---- Element-wise ---- */

static const tn_value *unary(grower *g, const tn_value *x) {
    static const tn_op ops[] = {TN_OP_RELU, TN_OP_TANH,       TN_OP_SIGMOID,      TN_OP_LEAKY_RELU,
                                TN_OP_ABS,  TN_OP_HARD_SWISH, TN_OP_GELU,         TN_OP_CLIP,
                                TN_OP_NEG,  TN_OP_SILU,       TN_OP_HARD_SIGMOID, TN_OP_ERF,
                                TN_OP_ELU,  TN_OP_SQUARE};
    const tn_op op = ops[draw_between(g->d, 0, is_quantized(g) ? 7 : LENGTH(ops) - 1)];
    if (is_quantized(g) && draw_chance(g->d, 8))
        return NODE(g->d, TN_OP_QUANTIZE, NULL, 4, x);
    return NODE(g->d, op, (op == TN_OP_CLIP ? &(tn_clip_attrs){0, 6} : NULL), 4, x);
}

static const tn_value *binary(grower *g, const tn_value *x) {
    static const tn_op ops[] = {TN_OP_ADD, TN_OP_ADD, TN_OP_MUL, TN_OP_SUB, TN_OP_PRELU, TN_OP_MAX};
    const tn_op op = ops[draw_between(g->d, 0, LENGTH(ops) - 1 - is_quantized(g))];
    const tn_value *other = partner(g, x, false);
    if (draw_chance(g->d, 2)) {
        tn_shape shape = {(int32_t)draw_between(g->d, 0, x->shape.rank)};
        for (int32_t i = 1; i <= shape.rank; i++)
            shape.dims[shape.rank - i] =
                draw_chance(g->d, i == 1 ? 1 : 3) ? x->shape.dims[x->shape.rank - i] : 1;
        other = draw_constant(g->d, &shape, ANY_NUMBER);
    }
    const tn_arithmetic_attrs attrs = {draw_chance(g->d, 4) ? TN_ACTIVATION_RELU
                                                            : TN_ACTIVATION_NONE};
    const bool swaps = draw_chance(g->d, 3);
    return NODE(g->d, op, tn_op_describe(op)->attrs_size ? &attrs : NULL, 8, swaps ? other : x,
                swaps ? x : other);
}

/* Squeeze and excitation: a value is scaled by something made of its own means. */
static const tn_value *excite(grower *g, const tn_value *x) {
    if (x->shape.rank != 4)
        return x;
    const tn_value *means = NODE(g->d, TN_OP_REDUCE, (&(tn_reduce_attrs){TN_REDUCE_MEAN, true}), 4,
                                 x, INTS(g->d, 1, 2));
    return NODE(g->d, TN_OP_MUL, NULL, 4, x, NODE(g->d, TN_OP_SIGMOID, NULL, 1, means));
}

/* ---- Movement ---- */

static const tn_value *transpose(grower *g, const tn_value *x) {
    int64_t order[TN_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < x->shape.rank; axis++) {
        const int64_t other = draw_between(g->d, 0, axis);
        order[axis] = order[other];
        order[other] = axis;
    }
    return NODE(g->d, TN_OP_TRANSPOSE, NULL, 0, x,
                draw_ints(g->d, &(tn_shape){1, {x->shape.rank}}, order));
}

/* Merges two axes, or splits one. */
static const tn_value *reshape(grower *g, const tn_value *x) {
    tn_shape shape = x->shape;
    const int32_t axis = some_axis(g, x);
    int64_t *dims = &shape.dims[axis];
    if (axis + 1 < shape.rank && (shape.rank > 4 || draw_chance(g->d, 2))) {
        memmove(dims, dims + 1, (size_t)(--shape.rank - axis) * sizeof *dims);
    } else if (shape.rank < 5) {
        memmove(dims + 1, dims, (size_t)(shape.rank++ - axis) * sizeof *dims);
        dims[1] = dims[0] % 2 ? 1 : 2;
    }
    dims[0] = -1;
    return NODE(g->d, TN_OP_RESHAPE, NULL, 0, x,
                draw_ints(g->d, &(tn_shape){1, {shape.rank}}, shape.dims));
}

static const tn_value *concat(grower *g, const tn_value *x) {
    const tn_axis_attrs attrs = {draw_chance(g->d, 2) ? -1 : some_axis(g, x)};
    const tn_value *other = partner(g, x, draw_chance(g->d, 2));
    return NODE(g->d, TN_OP_CONCAT, &attrs, 0, other, x);
}

static const tn_value *slice_along(grower *g, const tn_value *x, int32_t axis, int64_t stride) {
    const int64_t start = draw_between(g->d, 0, x->shape.dims[axis] / 2);
    const int64_t end =
        draw_chance(g->d, 2) ? 999 : draw_between(g->d, start + 1, x->shape.dims[axis]);
    return NODE(g->d, TN_OP_SLICE, NULL, 0, x, INTS(g->d, start),
                INTS(g->d, stride < 0 ? -999 : end), INTS(g->d, axis), INTS(g->d, stride));
}

static const tn_value *slice(grower *g, const tn_value *x) {
    const int32_t axis = some_axis(g, x);
    return slice_along(g, x, axis, (int64_t[]){1, 1, 1, 2, -1}[draw_between(g->d, 0, 4)]);
}

static const tn_value *shrink(grower *g, const tn_value *x) {
    int32_t longest = 0;
    for (int32_t axis = 1; axis < x->shape.rank; axis++)
        longest = x->shape.dims[axis] > x->shape.dims[longest] ? axis : longest;
    return slice_along(g, x, longest, 3);
}

/* The halves meet again, as in a gated unit. */
static const tn_value *split(grower *g, const tn_value *x) {
    const tn_axis_attrs attrs = {some_axis(g, x)};
    if (x->shape.dims[attrs.axis] % 2)
        return x;
    const tn_node *node = draw_node_as(g->d, TN_OP_SPLIT, &attrs, NULL, 2, &x, 1)->producer;
    return node ? NODE(g->d, TN_OP_MUL, NULL, 8, unary(g, node->outputs[1]), node->outputs[0]) : x;
}

static const tn_value *pad(grower *g, const tn_value *x) {
    int64_t pads[2 * TN_MAX_RANK] = {0};
    const bool spatial = draw_chance(g->d, 2);
    for (int32_t i = 0; i < 2 * x->shape.rank; i++)
        pads[i] = spatial ? i >= 2 && i / 2 + 1 < x->shape.rank : draw_chance(g->d, 4);
    const tn_pad_attrs attrs = {draw_chance(g->d, 4) ? TN_PAD_EDGE : TN_PAD_CONSTANT};
    return NODE(g->d, TN_OP_PAD, &attrs, 0, x,
                draw_ints(g->d, &(tn_shape){2, {x->shape.rank, 2}}, pads));
}

static const tn_value *gather(grower *g, const tn_value *x) {
    const tn_gather_attrs attrs = {some_axis(g, x)};
    const int64_t index = draw_between(g->d, 0, x->shape.dims[attrs.axis] - 1);
    return NODE(g->d, TN_OP_GATHER, &attrs, 0, x,
                draw_chance(g->d, 2) ? INTS(g->d, index) : INTS(g->d, index, 0, -1));
}

static const tn_value *depth_to_space(grower *g, const tn_value *x) {
    if (x->shape.rank != 4 || channels_of(x) % 4)
        return x;
    return NODE(g->d, TN_OP_DEPTH_TO_SPACE, (&(tn_depth_attrs){2, draw_chance(g->d, 2)}), 0, x);
}

static uint64_t seed_from(const uint8_t *bytes) {
    return (uint64_t)tn_load_integer(TN_U32, bytes, 0);
}

static tn_shape draw_first_shape(conform_draw *d) {
    tn_shape shape = {draw_chance(d, 3) ? (int32_t)draw_between(d, 2, 5) : 4,
                      {1 + draw_chance(d, 4)}};
    for (int32_t axis = 1; axis + 1 < shape.rank; axis++)
        shape.dims[axis] = draw_between(d, 1, shape.rank == 5 ? 5 : 14);
    shape.dims[shape.rank - 1] = draw_channels(d);
    return shape;
}

void grow_graph(conform_draw *d, tn_bytes script) {
    static step *const steps[] = {conv,    usual_conv, usual_conv, depthwise,     pool,   dense,
                                  product, norm,       resize,     reduce,        unary,  binary,
                                  binary,  excite,     transpose,  reshape,       concat, slice,
                                  split,   pad,        gather,     depth_to_space};
    const tn_shape shape = draw_first_shape(d);
    grower g = {d, {draw_input(d, &shape, ANY_NUMBER)}, 1};
    for (size_t at = 0; at + GROW_BYTES_PER_STEP <= script.size && g.count <= GROW_MOST_STEPS;
         at += GROW_BYTES_PER_STEP) {
        const uint8_t *bytes = (const uint8_t *)script.data + at;
        d->fixed = seed_from(bytes);
        const tn_value *x =
            g.values[draw_chance(d, 6) ? (size_t)draw_between(d, 0, (int64_t)g.count - 1)
                                       : g.count - 1];
        step *chosen = tn_value_count(x) > MOST_ELEMENTS ? shrink : steps[bytes[0] % LENGTH(steps)];
        const tn_value *y = chosen(&g, x);
        if (tn_builder_status(d->builder, NULL) != TN_OK || tn_value_count(y) == 0)
            break;
        g.values[g.count++] = y;
        if (draw_chance(d, 8))
            tn_builder_output(d->builder, NULL, y);
    }
    tn_builder_output(d->builder, NULL, g.values[g.count - 1]);
}
