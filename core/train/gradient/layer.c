/* Gradients of convolutions, matrix products, pooling and resizing. */
#include "base/number.h"
#include "train/gradient/rule.h"

/* The bias has an element for each column, whatever its shape. */
static tn_value *of_bias(const tn_backward *b) {
    return tn_sum_to_shape(b->e, b->dy,
                           &(tn_shape){1, {tn_shape_count(&b->node->inputs[2]->shape)}});
}

/* ---- Convolutions ---- */

typedef struct convolution {
    bool transposed;
    bool inputs_grouped; /* the filter's axis of inputs spans all the groups, not that of outputs */
    size_t spatial;
    const tn_window_axis *axes;
    tn_shape
        order; /* the filter's axes: that which spans the groups, the other, the spatial ones */
    tn_conv_attrs attrs; /* with `pads` for its padding, and no activation */
    int64_t pads[2 * TN_MAX_SPATIAL];
    tn_window window;
} convolution;

static void describe(convolution *c, const tn_backward *b) {
    const tn_shape *filter = &b->node->inputs[1]->shape;
    const tn_filter f = tn_filter_resolve(b->node->attrs, filter);
    c->transposed = b->node->op == TN_OP_CONV_TRANSPOSE;
    c->attrs = *(const tn_conv_attrs *)b->node->attrs;
    c->inputs_grouped = c->attrs.filter_layout == TN_FILTER_IOHW;
    c->spatial = (size_t)filter->rank - 2;
    c->window = tn_window_resolve(b->node, &b->x->shape, filter, &b->y->shape);
    c->axes = c->window.axes + TN_MAX_SPATIAL - c->spatial;
    c->order = (tn_shape){filter->rank,
                          {c->inputs_grouped ? f.input_axis : f.output_axis,
                           c->inputs_grouped ? f.output_axis : f.input_axis}};
    for (size_t i = 0; i < c->spatial; i++) {
        c->order.dims[2 + i] = f.first_spatial_axis + (int64_t)i;
        c->pads[2 * i] = c->axes[i].before;
        c->pads[2 * i + 1] = c->axes[i].after;
    }
    c->attrs.pads = (tn_ints){c->pads, 2 * c->spatial};
    c->attrs.padding = TN_PADDING_EXPLICIT;
    c->attrs.activation = TN_ACTIVATION_NONE;
    c->attrs.a_bits = 0;
}

/* A Conv of dy, whose pads before are set, that gives the shape of the node's input. */
static tn_value *convolve_back(convolution *c, const tn_backward *b, tn_value *filter) {
    tn_emitter *e = b->e;
    int64_t crops[2 * (TN_MAX_SPATIAL + 2)] = {0};
    bool cropped = false;
    for (size_t i = 0; i < c->spatial; i++) {
        const tn_window_axis *axis = &c->axes[i];
        const int64_t reach = (axis->input - 1) * axis->stride + tn_window_span(axis);
        c->pads[2 * i + 1] = reach - axis->output - c->pads[2 * i];
    }
    for (size_t i = 0; i < 2 * c->spatial; i++) {
        if (c->pads[i] < 0) {
            crops[2 + i] = c->pads[i];
            c->pads[i] = 0;
            cropped = true;
        }
    }
    tn_value *dy = b->dy;
    if (cropped)
        dy = APPLY(e, PAD, dy, RESHAPE(e, tn_emit_ints(e, crops, 2 * c->spatial + 4), -1, 2));
    return TN_EMIT(e, CONV, &c->attrs, dy, filter);
}

static tn_value *of_conv_input(convolution *c, const tn_backward *b) {
    tn_emitter *e = b->e;
    tn_value *filter = tn_real_weights(e, b->node->inputs[1]);
    filter = APPLY(e, TRANSPOSE, filter, dims_of(e, &c->order));
    c->attrs.filter_layout = c->inputs_grouped ? TN_FILTER_OIHW : TN_FILTER_IOHW;
    if (c->transposed)
        return convolve_back(c, b, filter);
    for (size_t i = 0; i < c->spatial; i++)
        if (c->axes[i].stride != 1)
            return TN_EMIT(e, CONV_TRANSPOSE, &c->attrs, b->dy, filter, NULL,
                           tn_emit_ints(e, b->x->shape.dims + 1, c->spatial));

    /* Without strides it is a Conv by the mirrored filter, for which backends have faster ways. */
    int64_t backwards[TN_MAX_SPATIAL], ends[TN_MAX_SPATIAL], axes[TN_MAX_SPATIAL];
    for (size_t i = 0; i < c->spatial; i++) {
        backwards[i] = -1;
        ends[i] = -c->axes[i].kernel - 1;
        axes[i] = 2 + (int64_t)i;
        c->pads[2 * i] = tn_window_span(&c->axes[i]) - 1 - c->axes[i].before;
    }
    tn_value *minus_ones = tn_emit_ints(e, backwards, c->spatial);
    return convolve_back(c, b,
                         APPLY(e, SLICE, filter, minus_ones, tn_emit_ints(e, ends, c->spatial),
                               tn_emit_ints(e, axes, c->spatial), minus_ones));
}

static tn_value *of_conv_filter(convolution *c, const tn_backward *b) {
    tn_emitter *e = b->e;
    const tn_shape *filter = &b->node->inputs[1]->shape;
    tn_shape made = {filter->rank}, order = {filter->rank};
    for (int32_t i = 0; i < filter->rank; i++) {
        const int32_t place = i < 2 ? filter->rank - 1 - i : i - 2;
        made.dims[place] = filter->dims[c->order.dims[i]];
        order.dims[c->order.dims[i]] = place;
    }
    c->attrs.filter_layout = TN_FILTER_HWIO;
    tn_value *gradient =
        TN_EMIT(e, FILTER_GRADIENT, &c->attrs, c->transposed ? b->dy : b->x,
                c->transposed ? b->x : b->dy, tn_emit_ints(e, made.dims, c->spatial));
    if (c->transposed != c->inputs_grouped) { /* the wrong one of its axes spans the groups */
        const int64_t groups = c->attrs.groups, *channels = made.dims + c->spatial;
        gradient = RESHAPE(e, gradient, -1, channels[1] / groups, groups, channels[0]);
        gradient = tn_reshape_to(e, TRANSPOSE(e, gradient, 0, 3, 2, 1), &made);
    }
    return APPLY(e, TRANSPOSE, gradient, dims_of(e, &order));
}

static tn_value *of_conv(const tn_backward *b, size_t input) {
    convolution c;
    describe(&c, b);
    return input == 0 ? of_conv_input(&c, b) : input == 1 ? of_conv_filter(&c, b) : of_bias(b);
}

/* ---- Matrix products ---- */

static tn_value *of_mat_mul(const tn_backward *b, size_t input) {
    const tn_mat_mul_attrs *attrs = b->node->attrs;
    tn_emitter *e = b->e;
    if (input == 2)
        return of_bias(b);
    tn_value *left = b->x, *right = tn_real_weights(e, b->node->inputs[1]), *dy = b->dy;
    const bool left_turned = attrs->transpose_a && left->shape.rank > 1;
    const bool right_turned = attrs->transpose_b && right->shape.rank > 1;
    if (right->shape.rank == 1) {
        right = RESHAPE(e, right, -1, 1);
        dy = APPLY(e, UNSQUEEZE, dy, TN_EMIT_INTS(e, -1));
    }
    if (left->shape.rank == 1) {
        left = RESHAPE(e, left, 1, -1);
        dy = APPLY(e, UNSQUEEZE, dy, TN_EMIT_INTS(e, -2));
    }
    if (right->shape.rank == 2 && !left_turned) { /* one product serves the whole batch */
        left = RESHAPE(e, left, -1, right->shape.dims[right_turned]);
        dy = RESHAPE(e, dy, -1, right->shape.dims[!right_turned]);
    }
    tn_value *gradient;
    if (input == 0)
        gradient = left_turned ? mat_mul(e, right, right_turned, dy, true)
                               : mat_mul(e, dy, false, right, !right_turned);
    else
        gradient = right_turned ? mat_mul(e, dy, true, left, left_turned)
                                : mat_mul(e, left, !left_turned, dy, false);
    return tn_sum_to_shape(e, gradient, input == 0 ? &left->shape : &right->shape);
}

/* ---- Pooling and resizing ---- */

static tn_value *of_pool(const tn_backward *b, size_t input) {
    tn_pool_attrs attrs = *(const tn_pool_attrs *)b->node->attrs;
    (void)input;
    attrs.activation = TN_ACTIVATION_NONE;
    return TN_EMIT(b->e, POOL_GRADIENT, &attrs, b->x, b->dy);
}

/* Items `first`, `first + step` and so on of one of a Resize's lists; NULL if it is absent. */
static tn_value *pick(const tn_backward *b, size_t input, size_t first, size_t step) {
    tn_value *list = tn_node_input(b->node, input);
    const int64_t indices[] = {(int64_t)first, (int64_t)(first + step)};
    if (!list)
        return NULL;
    return APPLY(b->e, GATHER, RESHAPE(b->e, list, -1),
                 tn_emit_ints(b->e, indices, input == 3 ? 2 : 1));
}

/* Along each axis a Resize is a matrix product, and resizing the identity gives that matrix. */
static tn_value *of_resize(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    tn_resize_attrs attrs = *(const tn_resize_attrs *)b->node->attrs;
    const tn_ints axes = attrs.axes;
    const int32_t rank = b->x->shape.rank;
    const size_t count = axes.count ? axes.count : (size_t)rank;
    const tn_value *scales = tn_node_input(b->node, 2);
    tn_value *dy = b->dy;
    tn_shape shape = b->y->shape;
    (void)input;
    attrs.axes = (tn_ints){(const int64_t[]){1}, 1};
    attrs.outside = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t axis = tn_axis_resolve(tn_ints_at(axes, i, (int64_t)i), rank);
        const int64_t length = b->x->shape.dims[axis];
        if (length == shape.dims[axis] && attrs.coordinates != TN_COORDINATES_CROP &&
            (!scales || tn_load_number(TN_F32, scales->data, i) == 1))
            continue;
        tn_value *identity = tn_zeros(e, TN_F32, &(tn_shape){2, {length, length}});
        for (int64_t k = 0; e->status == TN_OK && k < length; k++)
            ((float *)identity->data)[k * length + k] = 1;
        tn_value *matrix = TN_EMIT(e, RESIZE, &attrs, identity, pick(b, 1, i, count),
                                   pick(b, 2, i, count), pick(b, 3, i, count));
        dy = RESHAPE(e, dy, count_between(&shape, 0, axis), shape.dims[axis],
                     count_between(&shape, axis + 1, rank));
        dy = mat_mul(e, matrix, false, dy, false);
        shape.dims[axis] = length;
    }
    return dy;
}

const tn_gradient_row tn_layer_gradients[] = {
    TN_GRADIENT(CONV, of_conv),       TN_GRADIENT(CONV_TRANSPOSE, of_conv),
    TN_GRADIENT(MAT_MUL, of_mat_mul), TN_GRADIENT(POOL, of_pool),
    TN_GRADIENT(RESIZE, of_resize),   {0},
};
