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

tn_permutation tn_permutation_of_keys(const int32_t *keys, int32_t rank) {
    tn_permutation order = {rank, {0}};
    for (int32_t i = 0; i < rank; i++)
        for (int32_t other = 0; other < rank; other++)
            order.axes[i] += keys[other] < keys[i] || (keys[other] == keys[i] && other < i);
    return order;
}

enum {
    STAND_IN = 1000003
};

/* Lets a prime stand for the one unknown dimension of `from`, and works out that of `to`. */
static bool fill_in_unknown(tn_shape *from, tn_shape *to) {
    int64_t *unknown[2] = {NULL, NULL};
    for (size_t side = 0; side < 2; side++) {
        tn_shape *shape = side ? to : from;
        for (int32_t i = 0; i < shape->rank; i++) {
            if (shape->dims[i] >= 0 && shape->dims[i] % STAND_IN != 0)
                continue;
            if (unknown[side] || shape->dims[i] >= 0)
                return false;
            unknown[side] = &shape->dims[i];
            shape->dims[i] = side ? 1 : STAND_IN;
        }
    }
    const int64_t count = tn_shape_count(from), known = tn_shape_count(to);
    if (count <= 0 || known <= 0 || count % known != 0 || !unknown[0] != !unknown[1])
        return false;
    if (unknown[1])
        *unknown[1] = count / known;
    return true;
}

/* Gives each output axis the source axis at which its elements start. False if the Reshape merges
 * axes that are not neighbours in the source. */
static bool find_reshape_keys(const tn_shape *source, const tn_permutation *order,
                              const tn_shape *from, const tn_shape *to, int32_t *keys) {
    int64_t read = 1, written = 1;
    int32_t next = 0, key = -1, previous = -1;
    for (int32_t i = 0; i < to->rank; i++) {
        const bool starts_group = read == written;
        written *= to->dims[i];
        for (bool first = starts_group; read < written; next++) {
            if (from->dims[next] == 1)
                continue;
            const int32_t axis = order->axes[next];
            int32_t neighbour = previous + 1;
            while (neighbour < axis && source->dims[neighbour] == 1)
                neighbour++;
            if (!first && neighbour != axis)
                return false;
            key = first ? axis : key;
            previous = axis;
            first = false;
            read *= from->dims[next];
        }
        keys[i] = key;
    }
    return true;
}

bool tn_permutation_past_reshape(const tn_shape *source, const tn_permutation *order,
                                 const tn_shape *reshaped, tn_permutation *after) {
    tn_shape from = tn_permute_shape(source, order), to = *reshaped;
    int32_t keys[TN_MAX_RANK];
    if (!fill_in_unknown(&from, &to) || !find_reshape_keys(source, order, &from, &to, keys))
        return false;
    *after = tn_permutation_of_keys(keys, to.rank);
    return true;
}

bool tn_permutation_across_reshape(const tn_shape *source, const tn_permutation *first,
                                   const tn_shape *reshaped, const tn_permutation *second,
                                   tn_shape *split, tn_permutation *both) {
    tn_shape from = tn_permute_shape(source, first), to = *reshaped, pieces = {0};
    const tn_permutation places = tn_permutation_inverse(second);
    int32_t source_keys[TN_MAX_RANK] = {0}, result_keys[TN_MAX_RANK] = {0};
    if (!fill_in_unknown(&from, &to))
        return false;
    for (int32_t i = 0, j = 0; i < from.rank && j < to.rank;) {
        const int64_t piece = from.dims[i] < to.dims[j] ? from.dims[i] : to.dims[j];
        if (piece == 1) {
            j += to.dims[j] == 1;
            i += from.dims[i] == 1;
            continue;
        }
        if (from.dims[i] % piece != 0 || to.dims[j] % piece != 0 || pieces.rank == TN_MAX_RANK)
            return false;
        from.dims[i] /= piece;
        to.dims[j] /= piece;
        source_keys[pieces.rank] = first->axes[i];
        result_keys[pieces.rank] = places.axes[j];
        pieces.dims[pieces.rank++] = piece % STAND_IN == 0 ? TN_UNKNOWN : piece;
    }
    const tn_permutation from_source = tn_permutation_of_keys(source_keys, pieces.rank);
    const tn_permutation from_result = tn_permutation_of_keys(result_keys, pieces.rank);
    const tn_permutation to_source = tn_permutation_inverse(&from_source);
    const tn_permutation to_result = tn_permutation_inverse(&from_result);
    *split = tn_permute_shape(&pieces, &to_source);
    *both = tn_permutation_then(&from_source, &to_result);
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
    tn_permutation both = *order, earlier;
    tn_value *source = tn_untransposed(x, &earlier);
    if (source && earlier.rank == order->rank) {
        both = tn_permutation_then(&earlier, order);
        x = source;
    }
    if (!x || tn_permutation_is_identity(&both))
        return x;
    for (int32_t i = 0; i < both.rank; i++)
        axes[i] = both.axes[i];
    return TN_EMIT(&r->e, TRANSPOSE, NULL, x, tn_emit_ints(&r->e, axes, (size_t)order->rank));
}
