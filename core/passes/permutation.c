#include "passes/permutation.h"

#include "passes/match.h"

tn_permutation tn_permutation_identity(int32_t rank) {
    tn_permutation order = {rank, {0}};
    for (int32_t i = 0; i < rank; i++)
        order.axes[i] = (int8_t)i;
    return order;
}

tn_permutation tn_permutation_inverse(const tn_permutation *order) {
    tn_permutation inverse = {order->rank, {0}};
    for (int32_t i = 0; i < order->rank; i++)
        inverse.axes[order->axes[i]] = (int8_t)i;
    return inverse;
}

tn_permutation tn_permutation_then(const tn_permutation *first, const tn_permutation *second) {
    tn_permutation both = {first->rank, {0}};
    for (int32_t i = 0; i < first->rank; i++)
        both.axes[i] = first->axes[second->axes[i]];
    return both;
}

tn_permutation tn_permutation_swap(int32_t rank, int32_t axis) {
    tn_permutation order = tn_permutation_identity(rank);
    order.axes[axis] = (int8_t)(axis + 1);
    order.axes[axis + 1] = (int8_t)axis;
    return order;
}

bool tn_permutation_equal(const tn_permutation *a, const tn_permutation *b) {
    return a->rank == b->rank && memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

bool tn_permutation_is_identity(const tn_permutation *order) {
    const tn_permutation identity = tn_permutation_identity(order->rank);
    return tn_permutation_equal(order, &identity);
}

unsigned tn_permutation_source_axes(const tn_permutation *order, unsigned axes) {
    unsigned sources = 0;
    for (int32_t i = 0; i < order->rank; i++)
        sources |= (axes >> i & 1) << order->axes[i];
    return sources;
}

tn_shape tn_permute_shape(const tn_shape *shape, const tn_permutation *order) {
    tn_shape permuted = {order->rank, {0}};
    for (int32_t i = 0; i < order->rank; i++)
        permuted.dims[i] = shape->dims[order->axes[i]];
    return permuted;
}

bool tn_moves_only_ones(const tn_shape *shape, const tn_permutation *order) {
    int32_t previous = -1;
    for (int32_t i = 0; i < order->rank; i++) {
        if (shape->dims[order->axes[i]] == 1)
            continue;
        if (order->axes[i] < previous)
            return false;
        previous = order->axes[i];
    }
    return true;
}

bool tn_read_permutation(const tn_node *node, tn_permutation *order) {
    if (!node || node->op != TN_OP_TRANSPOSE || !tn_has_constant_parameters(node))
        return false;
    const tn_value *x = node->inputs[0], *axes = tn_node_input(node, 1);
    const int32_t rank = x->shape.rank;
    if (rank < 0 || tn_has_many_scales(x) || !tn_same_elements(x, node->outputs[0]))
        return false;
    *order = (tn_permutation){rank, {0}};
    for (int32_t i = 0; i < rank; i++)
        order->axes[i] = (int8_t)(axes ? tn_axis_resolve(tn_value_integer(axes, (size_t)i), rank)
                                       : rank - 1 - i);
    return true;
}

tn_value *tn_untransposed(const tn_value *value, tn_permutation *order) {
    const tn_node *node = tn_source(value);
    return tn_read_permutation(node, order) ? node->inputs[0] : NULL;
}

tn_value *tn_emit_transpose(tn_rewriter *r, tn_value *x, const tn_permutation *order) {
    int64_t axes[TN_MAX_RANK];
    if (!x || tn_permutation_is_identity(order))
        return x;
    for (int32_t i = 0; i < order->rank; i++)
        axes[i] = order->axes[i];
    return TN_EMIT(&r->e, TRANSPOSE, NULL, x, tn_emit_ints(&r->e, axes, (size_t)order->rank));
}
