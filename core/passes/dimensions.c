#include "passes/dimensions.h"

#include "passes/match.h"
#include "passes/permutation.h"

enum {
    MOST_STEPS = 48
};

typedef struct dimension {
    const tn_value *value;
    int32_t axis;
} dimension;

static bool move_to(dimension *d, const tn_value *value, int32_t axis) {
    if (axis < 0 || axis >= value->shape.rank)
        return false;
    *d = (dimension){value, axis};
    return true;
}

/* To the one operand among the first `count` that is not broadcast along this axis. */
static bool step_through_broadcast(dimension *d, const tn_node *node, uint32_t count) {
    dimension found = {NULL, 0};
    for (uint32_t i = 0; i < count; i++) {
        const tn_value *input = node->inputs[i];
        const int32_t axis = d->axis - (d->value->shape.rank - input->shape.rank);
        if (input->shape.rank >= 0 && (axis < 0 || input->shape.dims[axis] == 1))
            continue;
        if (input->shape.rank < 0 || (found.value && found.value != input))
            return false;
        found = (dimension){input, axis};
    }
    return found.value && move_to(d, found.value, found.axis);
}

static bool step_through_mat_mul(dimension *d, const tn_node *node) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    const tn_value *a = node->inputs[0], *b = node->inputs[1];
    const int32_t from_end = d->value->shape.rank - d->axis;
    if (a->shape.rank < 2 || b->shape.rank < 2)
        return false;
    if (from_end == 1)
        return move_to(d, b, b->shape.rank - (attrs->transpose_b ? 2 : 1));
    if (from_end == 2)
        return move_to(d, a, a->shape.rank - (attrs->transpose_a ? 1 : 2));
    return step_through_broadcast(d, node, 2);
}

static bool step_through_reshape(dimension *d, const tn_node *node) {
    const tn_reshape_attrs *attrs = node->attrs;
    const tn_value *target = node->inputs[1];
    return attrs->copy_zeros && tn_is_constant(target) &&
           tn_value_integer(target, (size_t)d->axis) == 0 && move_to(d, node->inputs[0], d->axis);
}

static bool step_through_unsqueeze(dimension *d, const tn_node *node) {
    unsigned added;
    return tn_read_axes(node->inputs[1], d->value->shape.rank, &added) &&
           move_to(d, node->inputs[0], d->axis - __builtin_popcount(added & ((1U << d->axis) - 1)));
}

/* Moves to the operand's dimension that this unknown one copies, if there is one. */
static bool step_back(dimension *d) {
    const tn_node *node = tn_source(d->value);
    tn_permutation order;
    if (!node)
        return false;
    if (tn_has_trait(node, TN_TRAIT_ELEMENTWISE))
        return step_through_broadcast(d, node, node->input_count);
    const tn_value *x = tn_node_input(node, 0);
    const int32_t rank = d->value->shape.rank;
    switch (node->op) {
    case TN_OP_IDENTITY:
    case TN_OP_BITCAST:
    case TN_OP_SOFTMAX:
    case TN_OP_LOG_SOFTMAX:
    case TN_OP_LAYER_NORM:
    case TN_OP_RMS_NORM:
    case TN_OP_GROUP_NORM:
    case TN_OP_DYNAMIC_QUANTIZE:
    case TN_OP_ATTENTION:
        return (node->op != TN_OP_ATTENTION || d->axis < rank - 1) && move_to(d, x, d->axis);
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
    case TN_OP_POOL:
        return d->axis == 0 && move_to(d, x, 0);
    case TN_OP_REDUCE:
        return x->shape.rank == rank && tn_has_constant_parameters(node) && move_to(d, x, d->axis);
    case TN_OP_CONCAT:
    case TN_OP_SPLIT:
        return d->axis != tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, rank) &&
               move_to(d, x, d->axis);
    case TN_OP_TRANSPOSE:
        return tn_read_permutation(node, &order) && move_to(d, x, order.axes[d->axis]);
    case TN_OP_MAT_MUL:
        return step_through_mat_mul(d, node);
    case TN_OP_RESHAPE:
        return step_through_reshape(d, node);
    case TN_OP_UNSQUEEZE:
        return step_through_unsqueeze(d, node);
    default:
        return false;
    }
}

static dimension origin_of(const tn_value *value, int32_t axis) {
    dimension d = {value, axis};
    for (int steps = 0; steps < MOST_STEPS && step_back(&d);)
        steps++;
    return d;
}

bool tn_same_dimension(const tn_value *a, int32_t a_axis, const tn_value *b, int32_t b_axis) {
    if (a->shape.dims[a_axis] >= 0 || b->shape.dims[b_axis] >= 0)
        return a->shape.dims[a_axis] == b->shape.dims[b_axis];
    const dimension first = origin_of(a, a_axis), second = origin_of(b, b_axis);
    return first.value == second.value && first.axis == second.axis;
}

bool tn_same_shape(const tn_value *a, const tn_value *b) {
    if (a->shape.rank < 0 || a->shape.rank != b->shape.rank)
        return a == b;
    for (int32_t axis = 0; axis < a->shape.rank; axis++)
        if (!tn_same_dimension(a, axis, b, axis))
            return false;
    return true;
}

bool tn_term_is_dimension(const tn_term *term, const tn_value *value, int32_t axis) {
    if (axis >= value->shape.rank)
        return false;
    if (term->known)
        return term->number >= 0 && term->number == value->shape.dims[axis];
    return term->of && tn_same_dimension(term->of, (int32_t)term->number, value, axis);
}

static bool is_index_vector(const tn_value *value) {
    const int64_t count = tn_shape_count(&value->shape);
    return (value->dtype == TN_I32 || value->dtype == TN_I64) && value->kind == TN_KIND_TENSOR &&
           !value->quant && value->shape.rank <= 1 && count >= 0 && count <= TN_MAX_RANK;
}

/* Moves to the operand's element that this one copies; NULL if there is none. */
static const tn_value *element_source(const tn_node *node, int64_t *index) {
    const tn_value *x = tn_node_input(node, 0);
    if (!x || !is_index_vector(x))
        return NULL;
    if (node->op == TN_OP_CAST || tn_is_reshaping(node))
        return x;
    if (node->op == TN_OP_GATHER && tn_is_constant(node->inputs[1])) {
        *index = tn_value_integer(node->inputs[1], (size_t)*index);
        *index += *index < 0 ? (int64_t)tn_value_count(x) : 0;
        return x;
    }
    if (node->op == TN_OP_SLICE && tn_has_constant_parameters(node)) {
        const tn_slice slice = tn_slice_of(node);
        *index = slice.start[0] + *index * slice.step[0];
        return x;
    }
    for (uint32_t i = 0; node->op == TN_OP_CONCAT && i < node->input_count; i++) {
        if (!is_index_vector(node->inputs[i]))
            return NULL;
        if (*index < (int64_t)tn_value_count(node->inputs[i]))
            return node->inputs[i];
        *index -= (int64_t)tn_value_count(node->inputs[i]);
    }
    return NULL;
}

static bool trace(const tn_value *value, int64_t index, int *steps, tn_term *term);

static bool trace_arithmetic(const tn_node *node, int64_t index, int *steps, tn_term *term) {
    for (size_t i = 0; i < 2; i++) {
        const tn_value *input = node->inputs[i];
        if (!trace(input, tn_shape_count(&input->shape) == 1 ? 0 : index, steps, term))
            return false;
    }
    *term = (tn_term){0};
    return true;
}

static bool trace(const tn_value *value, int64_t index, int *steps, tn_term *term) {
    bool narrowed = false;
    for (; value && (*steps)-- > 0; value = element_source(value->producer, &index)) {
        if (!is_index_vector(value) || index < 0 || index >= (int64_t)tn_value_count(value))
            return false;
        narrowed |= value->dtype == TN_I32;
        const tn_node *node = tn_source(value);
        if (node && (node->op == TN_OP_MUL || node->op == TN_OP_DIV || node->op == TN_OP_ADD ||
                     node->op == TN_OP_FLOOR_DIV))
            return trace_arithmetic(node, index, steps, term);
        if (node && node->op != TN_OP_SHAPE)
            continue;
        if (node ? node->inputs[0]->shape.rank <= index : !tn_is_constant(value))
            return false;
        const int64_t number =
            node ? node->inputs[0]->shape.dims[index] : tn_value_integer(value, (size_t)index);
        *term = node && number < 0 ? (tn_term){false, index, node->inputs[0]}
                                   : (tn_term){true, number, NULL};
        return !narrowed || (number >= INT32_MIN && number <= INT32_MAX);
    }
    return false;
}

bool tn_trace_terms(const tn_value *value, tn_term terms[TN_MAX_RANK], size_t *count) {
    if (!is_index_vector(value))
        return false;
    *count = tn_value_count(value);
    for (size_t i = 0; i < *count; i++) {
        int steps = MOST_STEPS;
        if (!trace(value, (int64_t)i, &steps, &terms[i]))
            return false;
    }
    return true;
}

bool tn_reshapes_to(const tn_node *node, const tn_value *x) {
    tn_term terms[TN_MAX_RANK];
    size_t count;
    if (node->op != TN_OP_RESHAPE || !tn_trace_terms(node->inputs[1], terms, &count) ||
        (int32_t)count != x->shape.rank)
        return false;
    for (int32_t i = 0; i < x->shape.rank; i++)
        if (!tn_term_is_dimension(&terms[i], x, i))
            return false;
    return true;
}
