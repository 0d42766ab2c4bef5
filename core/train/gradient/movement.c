/* Gradients of the operators that move elements: each goes back to where its element came from. */
#include "train/gradient/rule.h"

static tn_value *scatter_sum(tn_emitter *e, const tn_shape *shape, int64_t axis, tn_value *indices,
                             tn_value *updates) {
    const tn_scatter_elements_attrs attrs = {axis, TN_SCATTER_ADD};
    return TN_EMIT(e, SCATTER_ELEMENTS, &attrs, tn_zeros(e, TN_F32, shape), indices, updates);
}

/* Works for any such operator: runs it on the input's positions, counted from 1, to learn where
 * each element came from. Those from elsewhere get 0, and their gradients are thrown away. */
static tn_value *by_positions(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    const tn_node *node = b->node;
    const tn_shape *shape = &node->inputs[input]->shape;
    const int64_t end = tn_shape_count(shape) + 1;
    const tn_dtype dtype = end < INT32_MAX ? TN_I32 : TN_I64;
    tn_value *one = tn_emit_scalar(e, dtype, 1);
    tn_value *positions = APPLY(e, RANGE, one, tn_emit_scalar(e, dtype, (double)end), one);
    tn_value **inputs = tn_emit_alloc(e, node->input_count, sizeof *inputs);
    if (!inputs)
        return tn_emit_placeholder(e);
    for (size_t i = 0; i < node->input_count; i++) {
        tn_value *given = node->inputs[i];
        inputs[i] = i == input         ? tn_reshape_to(e, positions, shape)
                    : tn_is_f32(given) ? tn_zeros(e, dtype, &given->shape)
                                       : given;
    }
    tn_value *sources =
        RESHAPE(e, tn_emit(e, node->op, node->attrs, NULL, inputs, node->input_count), -1);
    tn_value *sums = scatter_sum(e, &(tn_shape){1, {end}}, 0, sources, RESHAPE(e, b->dy, -1));
    return tn_slice_along(e, sums, 0, 1, end);
}

/* For a view or an Expand, the tape's own reshaping and summing do all that is needed. */
static tn_value *as_it_is(const tn_backward *b, size_t input) {
    (void)input;
    return b->dy;
}

static tn_value *of_transpose(const tn_backward *b, size_t input) {
    const tn_value *order = tn_node_input(b->node, 1);
    tn_shape inverse = {b->x->shape.rank};
    (void)input;
    for (int32_t i = 0; order && i < inverse.rank; i++)
        inverse.dims[tn_axis_resolve(tn_value_integer(order, (size_t)i), inverse.rank)] = i;
    return APPLY(b->e, TRANSPOSE, b->dy, order ? dims_of(b->e, &inverse) : NULL);
}

static tn_value *of_concat(const tn_backward *b, size_t input) {
    const tn_axis_attrs *attrs = b->node->attrs;
    const int32_t axis = tn_axis_resolve(attrs->axis, b->y->shape.rank);
    int64_t start = 0;
    for (size_t i = 0; i < input; i++)
        start += b->node->inputs[i]->shape.dims[axis];
    return tn_slice_along(b->e, b->dy, axis, start,
                          start + b->node->inputs[input]->shape.dims[axis]);
}

static tn_value *of_split(const tn_backward *b, size_t input) {
    const tn_node *node = b->node;
    tn_value **parts = tn_emit_alloc(b->e, node->output_count, sizeof *parts);
    (void)input;
    for (size_t i = 0; parts && i < node->output_count; i++)
        parts[i] = b->dys[i] ? b->dys[i] : tn_zeros(b->e, TN_F32, &node->outputs[i]->shape);
    return tn_emit(b->e, TN_OP_CONCAT, node->attrs, NULL, parts, node->output_count);
}

static tn_value *pad(const tn_backward *b, const int64_t *pads) {
    const int64_t rank = b->x->shape.rank;
    return APPLY(b->e, PAD, b->dy,
                 RESHAPE(b->e, tn_emit_ints(b->e, pads, 2 * (size_t)rank), rank, 2));
}

static tn_value *of_slice(const tn_backward *b, size_t input) {
    const tn_slice slice = tn_slice_of(b->node);
    int64_t pads[2 * TN_MAX_RANK];
    for (size_t axis = 0; axis < (size_t)b->x->shape.rank; axis++) {
        if (slice.step[axis] != 1)
            return by_positions(b, input);
        pads[2 * axis] = slice.start[axis];
        pads[2 * axis + 1] = b->x->shape.dims[axis] - slice.start[axis] - slice.count[axis];
    }
    return pad(b, pads);
}

static tn_value *of_pad(const tn_backward *b, size_t input) {
    int64_t pads[2 * TN_MAX_RANK];
    if (input != 0 || ((const tn_pad_attrs *)b->node->attrs)->mode != TN_PAD_CONSTANT)
        return by_positions(b, input);
    for (size_t i = 0; i < 2 * (size_t)b->x->shape.rank; i++)
        pads[i] = -tn_value_integer(b->node->inputs[1], i);
    return pad(b, pads);
}

/* An embedding's rows go back whole. */
static tn_value *of_gather(const tn_backward *b, size_t input) {
    const tn_gather_attrs *attrs = b->node->attrs;
    tn_emitter *e = b->e;
    if (tn_axis_resolve(attrs->axis, b->x->shape.rank) != 0 || attrs->batch_dims != 0)
        return by_positions(b, input);
    tn_shape rows = b->x->shape;
    rows.dims[0] = tn_shape_count(&b->node->inputs[1]->shape);
    tn_value *zeros = tn_zeros(e, TN_F32, &b->x->shape);
    tn_value *indices = RESHAPE(e, b->node->inputs[1], rows.dims[0], 1);
    return TN_EMIT(e, SCATTER_ND, &(tn_scatter_nd_attrs){TN_SCATTER_ADD}, zeros, indices,
                   tn_reshape_to(e, b->dy, &rows));
}

static tn_value *of_gather_elements(const tn_backward *b, size_t input) {
    const tn_axis_attrs *attrs = b->node->attrs;
    (void)input;
    return scatter_sum(b->e, &b->x->shape, attrs->axis, b->node->inputs[1], b->dy);
}

static tn_value *of_top_k(const tn_backward *b, size_t input) {
    const tn_top_k_attrs *attrs = b->node->attrs;
    (void)input;
    return scatter_sum(b->e, &b->x->shape, attrs->axis, b->node->outputs[1], b->dy);
}

static tn_value *of_scatter(const tn_backward *b, size_t input) {
    const tn_scatter_elements_attrs *elements = b->node->attrs;
    const tn_scatter_nd_attrs *slices = b->node->attrs;
    const bool by_element = b->node->op == TN_OP_SCATTER_ELEMENTS;
    const int32_t mode = by_element ? elements->mode : slices->mode;
    tn_value *indices = b->node->inputs[1];
    if (mode != TN_SCATTER_ADD)
        return mode == TN_SCATTER_REPLACE ? by_positions(b, input) : NULL;
    if (input == 0)
        return b->dy;
    if (by_element)
        return TN_EMIT(b->e, GATHER_ELEMENTS, &(tn_axis_attrs){elements->axis}, b->dy, indices);
    return APPLY(b->e, GATHER_ND, b->dy, indices);
}

/* For an operator that another, with the same parameters, undoes. */
static tn_value *by_inverse(const tn_backward *b, size_t input) {
    static const tn_op pairs[] = {TN_OP_DEPTH_TO_SPACE, TN_OP_SPACE_TO_DEPTH, TN_OP_SPACE_TO_BATCH,
                                  TN_OP_BATCH_TO_SPACE};
    const tn_node *node = b->node;
    tn_op inverse = node->op;
    (void)input;
    for (size_t i = 0; i < TN_LENGTH(pairs); i++)
        inverse = pairs[i] == node->op ? pairs[i ^ 1] : inverse;
    return tn_emit(b->e, inverse, node->attrs, NULL,
                   TN_LIST(tn_value *, b->dy, tn_node_input(node, 1), tn_node_input(node, 2)));
}

const tn_gradient_row tn_movement_gradients[] = {
    TN_GRADIENT(IDENTITY, as_it_is),
    TN_GRADIENT(RESHAPE, as_it_is),
    TN_GRADIENT(SQUEEZE, as_it_is),
    TN_GRADIENT(UNSQUEEZE, as_it_is),
    TN_GRADIENT(EXPAND, as_it_is),
    TN_GRADIENT(TRANSPOSE, of_transpose),
    TN_GRADIENT(CONCAT, of_concat),
    TN_GRADIENT(SPLIT, of_split),
    TN_GRADIENT(SLICE, of_slice),
    TN_GRADIENT(PAD, of_pad),
    TN_GRADIENT(UPDATE_SLICE, by_positions),
    TN_GRADIENT(UPDATE_CACHE, by_positions),
    TN_GRADIENT(TILE, by_positions),
    TN_GRADIENT(GATHER, of_gather),
    TN_GRADIENT(GATHER_ELEMENTS, of_gather_elements),
    TN_GRADIENT(GATHER_ND, by_positions),
    TN_GRADIENT(TOP_K, of_top_k),
    TN_GRADIENT(SCATTER_ELEMENTS, of_scatter),
    TN_GRADIENT(SCATTER_ND, of_scatter),
    TN_GRADIENT(REVERSE_SEQUENCE, by_inverse),
    TN_GRADIENT(TRIANGLE, by_inverse),
    TN_GRADIENT(DEPTH_TO_SPACE, by_inverse),
    TN_GRADIENT(SPACE_TO_DEPTH, by_inverse),
    TN_GRADIENT(SPACE_TO_BATCH, by_inverse),
    TN_GRADIENT(BATCH_TO_SPACE, by_inverse),
    {0},
};
