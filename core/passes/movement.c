/* Data movement that moves nothing, or that a cheaper operator can do. */
#include "passes/rules.h"

static bool pass_through(tn_rewriter *r, tn_node *node) {
    return tn_replace(r, node, node->inputs[0]);
}

/* A view of x with the shape of `like`, which holds the same elements in the same order; NULL if
 * no constant spells that shape. */
static tn_value *emit_view_like(tn_rewriter *r, tn_value *x, const tn_value *like) {
    tn_shape target = like->shape;
    for (int32_t i = 0; i < target.rank; i++) {
        if (target.dims[i] == 0 ||
            (target.dims[i] < 0 && (i >= x->shape.rank || !tn_same_dimension(r, x, i, like, i))))
            return tn_emit_reshape(r, x, &like->shape);
        target.dims[i] = target.dims[i] < 0 ? 0 : target.dims[i];
    }
    const tn_reshape_attrs attrs = {.copy_zeros = true};
    return target.rank < 0 ? NULL
                           : TN_EMIT(&r->e, RESHAPE, &attrs, x,
                                     tn_emit_ints(&r->e, target.dims, (size_t)target.rank));
}

static bool simplify_reshaping(tn_rewriter *r, tn_node *node) {
    const tn_node *source = tn_source(node->inputs[0]);
    const tn_value *output = node->outputs[0];
    if (!tn_is_reshaping(node))
        return false;
    if (tn_same_shape(r, node->inputs[0], output) && tn_always_fits(r, node))
        return pass_through(r, node);
    if (!tn_is_reshaping(source))
        return false;
    tn_value *x = source->inputs[0];
    const bool source_fits = tn_always_fits(r, source);
    if (source_fits && tn_reshapes_to(r, node, x))
        return tn_replace(r, node, x);
    /* A full shape checks the number of elements as well as the two did. */
    const bool stays_checked = (source_fits || tn_shape_count(&node->inputs[0]->shape) >= 0) &&
                               (tn_shape_count(&output->shape) >= 0 || tn_always_fits(r, node));
    return stays_checked && tn_has_constant_parameters(node) &&
           tn_has_constant_parameters(source) && tn_replace(r, node, emit_view_like(r, x, output));
}

static bool simplify_bitcast(tn_rewriter *r, tn_node *node) {
    const tn_node *source = tn_source_if(node->inputs[0], TN_OP_BITCAST);
    const size_t bits = tn_dtype_describe(node->outputs[0]->dtype)->bits;
    if (pass_through(r, node))
        return true;
    return source && tn_dtype_describe(source->inputs[0]->dtype)->bits == bits &&
           tn_dtype_describe(node->inputs[0]->dtype)->bits == bits &&
           tn_replace(r, node, tn_emit_again(r, node, NULL, source->inputs[0]));
}

static bool transpose_as_view(tn_rewriter *r, tn_node *node) {
    tn_value *x = node->inputs[0], *view = emit_view_like(r, x, node->outputs[0]);
    if (!view) {
        x = TN_EMIT(&r->e, SQUEEZE, NULL, x, tn_emit_axes(r, tn_unit_axes(&x->shape)));
        view = TN_EMIT(&r->e, UNSQUEEZE, NULL, x,
                       tn_emit_axes(r, tn_unit_axes(&node->outputs[0]->shape)));
    }
    return tn_replace(r, node, view);
}

static bool simplify_transpose(tn_rewriter *r, tn_node *node) {
    tn_permutation order, earlier;
    tn_value *x = node->inputs[0];
    if (!tn_read_permutation(node, &order))
        return false;
    if (tn_permutation_is_identity(&order) || tn_untransposed(x, &earlier))
        return tn_replace(r, node, tn_emit_transpose(r, x, &order));
    /* Until the layout is settled, it may yet cancel another. */
    return (r->stage >= TN_STAGE_FUSE || tn_is_constant(x)) &&
           tn_moves_only_ones(&x->shape, &order) && transpose_as_view(r, node);
}

/* Exporters write "to the end" as some large number. No tensor has 2^44 elements. */
static int64_t longest_axis(const tn_shape *shape) {
    const int64_t count = tn_least_count(shape);
    return count > 0 ? (INT64_C(1) << 44) / count + 1 : INT64_MAX;
}

static bool slice_takes_all(const tn_node *node) {
    const tn_value *axes = tn_node_input(node, 3), *steps = tn_node_input(node, 4);
    const tn_shape *shape = &node->inputs[0]->shape;
    if (shape->rank < 0 || !tn_has_constant_parameters(node))
        return false;
    for (size_t i = 0; i < tn_value_count(node->inputs[1]); i++) {
        const int64_t axis = axes ? tn_value_integer(axes, i) : (int64_t)i;
        const int64_t length = shape->dims[tn_axis_resolve(axis, shape->rank)];
        const int64_t end = tn_value_integer(node->inputs[2], i);
        const bool to_the_end = length >= 0
                                    ? end >= length
                                    : end >= longest_axis(shape) ||
                                          (end == INT32_MAX && node->inputs[2]->dtype == TN_I32);
        if (tn_value_integer(node->inputs[1], i) != 0 ||
            (steps && tn_value_integer(steps, i) != 1) || !to_the_end)
            return false;
    }
    return true;
}

static bool is_filled_with(const tn_value *value, int64_t number) {
    int64_t items[2 * TN_MAX_RANK];
    size_t count;
    if (!tn_read_ints(value, items, TN_LENGTH(items), &count))
        return false;
    while (count > 0 && items[count - 1] == number)
        count--;
    return count == 0;
}

static int32_t axis_of(const tn_node *concat) {
    return tn_axis_resolve(((const tn_axis_attrs *)concat->attrs)->axis,
                           concat->outputs[0]->shape.rank);
}

/* What an input of a Concat stands for: nothing if it is empty, and the inputs of a Concat along
 * the same axis that nobody else reads. Lists stay short, so that a long chain takes linear time.
 */
static uint32_t parts_of(const tn_node *node, uint32_t index, tn_value *const **parts) {
    enum {
        MOST_PARTS = 32
    };
    const tn_value *input = node->inputs[index];
    const tn_node *inner = tn_source_if(input, TN_OP_CONCAT);
    *parts = &node->inputs[index];
    if (input->shape.rank < 0)
        return 1;
    if (input->shape.dims[axis_of(node)] == 0)
        return 0;
    if (!inner || input->use_count > 1 || axis_of(inner) != axis_of(node) ||
        inner->input_count + node->input_count > MOST_PARTS ||
        !tn_same_elements(input, node->outputs[0]) ||
        (input->quant && inner->rounding != node->rounding))
        return 1;
    *parts = inner->inputs;
    return inner->input_count;
}

static bool simplify_concat(tn_rewriter *r, tn_node *node) {
    tn_value *const *parts;
    size_t count = 0;
    bool differs = false;
    if (node->input_count == 1)
        return pass_through(r, node);
    for (uint32_t i = 0; i < node->input_count && node->outputs[0]->shape.rank > 0; i++) {
        const uint32_t part_count = parts_of(node, i, &parts);
        differs |= part_count != 1;
        count += part_count;
    }
    tn_value **inputs = differs && count > 0 ? tn_emit_alloc(&r->e, count, sizeof *inputs) : NULL;
    for (uint32_t i = 0, at = 0; inputs && i < node->input_count; i++)
        for (uint32_t left = parts_of(node, i, &parts); left > 0; left--)
            inputs[at++] = *parts++;
    return inputs && tn_replace(r, node, tn_emit_like(r, node, NULL, inputs, count));
}

static bool expands_to_own_shape(const tn_rewriter *r, const tn_node *node) {
    return tn_is_constant(node->inputs[1]) && tn_same_shape(r, node->inputs[0], node->outputs[0]);
}

/* Expand and Tile that repeat nothing, and a Gather of the only entry along its axis. */
static bool keep_all_elements(tn_rewriter *r, tn_node *node) {
    tn_value *x = node->inputs[0];
    const tn_value *output = node->outputs[0];
    const int64_t count = tn_shape_count(&x->shape);
    if (!tn_same_elements(x, output) || tn_has_many_scales(x))
        return false;
    if (node->op == TN_OP_GATHER) {
        if (!is_filled_with(node->inputs[1], 0) || tn_value_count(node->inputs[1]) != 1)
            return false;
    } else if (node->op == TN_OP_TILE ? is_filled_with(node->inputs[1], 1)
                                      : expands_to_own_shape(r, node)) {
        return pass_through(r, node);
    }
    return count > 0 && count == tn_shape_count(&output->shape) &&
           tn_replace(r, node, tn_emit_reshape(r, x, &output->shape));
}

/* A reduction of one element is that element. */
static bool simplify_reduce(tn_rewriter *r, tn_node *node) {
    unsigned axes;
    tn_value *x = node->inputs[0];
    if (x->quant || !tn_reduced_axes(node, &axes))
        return false;
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        if ((axes >> axis & 1) && x->shape.dims[axis] != 1)
            return false;
    if (axes == 0 || ((const tn_reduce_attrs *)node->attrs)->keep_dims)
        return pass_through(r, node);
    return tn_replace(r, node, TN_EMIT(&r->e, SQUEEZE, NULL, x, tn_emit_axes(r, axes)));
}

bool tn_simplify_movement(tn_rewriter *r, tn_node *node) {
    switch (node->op) {
    case TN_OP_IDENTITY:
    case TN_OP_FORWARD:
        return pass_through(r, node);
    case TN_OP_SPLIT:
        return (!tn_node_input(node, 1) || tn_same_shape(r, node->inputs[0], node->outputs[0])) &&
               tn_has_constant_parameters(node) && pass_through(r, node);
    case TN_OP_RESHAPE:
    case TN_OP_SQUEEZE:
    case TN_OP_UNSQUEEZE:
        return simplify_reshaping(r, node);
    case TN_OP_BITCAST:
        return simplify_bitcast(r, node);
    case TN_OP_TRANSPOSE:
        return simplify_transpose(r, node);
    case TN_OP_SLICE:
        return slice_takes_all(node) && pass_through(r, node);
    case TN_OP_PAD:
        return is_filled_with(node->inputs[1], 0) && pass_through(r, node);
    case TN_OP_CONCAT:
        return simplify_concat(r, node);
    case TN_OP_EXPAND:
    case TN_OP_TILE:
    case TN_OP_GATHER:
        return keep_all_elements(r, node);
    case TN_OP_REDUCE:
        return simplify_reduce(r, node);
    default:
        return false;
    }
}
