#include "ops/infer.h"

#include "ops/configure.h"

static uint64_t count_of(const tn_value *value) {
    const int64_t count = tn_shape_count(&value->shape);
    return count < 0 ? 0 : (uint64_t)count;
}

/* The rows of a value whose last axis is its columns. */
static uint64_t rows_of(const tn_value *value) {
    return tn_dim(value, -1) > 0 ? count_of(value) / (uint64_t)tn_dim(value, -1) : 0;
}

uint64_t tn_node_multiply_adds(const tn_node *node, tn_value *const *values) {
    const tn_configure c = {NULL, node, values, NULL};
    const tn_value *x = tn_in(&c, 0), *weights = tn_in(&c, 1);
    if (!weights || !(tn_op_describe(node->op)->traits & TN_TRAIT_HEAVY) || x->shape.rank < 1 ||
        count_of(tn_out(&c, 0)) == 0 || count_of(x) == 0)
        return 0;
    const tn_value *y = tn_out(&c, 0);
    switch (node->op) {
    case TN_OP_CONV:
    case TN_OP_CONV_INTEGER:
        return rows_of(y) * count_of(weights);
    case TN_OP_CONV_TRANSPOSE:
        return rows_of(x) * count_of(weights);
    case TN_OP_MAT_MUL:
    case TN_OP_MAT_MUL_INTEGER: {
        const bool transposed = node->op == TN_OP_MAT_MUL && x->shape.rank > 1 &&
                                ((const tn_mat_mul_attrs *)node->attrs)->transpose_a;
        return count_of(y) * (uint64_t)tn_dim(x, transposed ? -2 : -1);
    }
    case TN_OP_ATTENTION:
    case TN_OP_BANDED_ATTENTION: {
        if (values && tn_node_input(node, 5)) /* a run may have seen any share of the keys */
            return 0;
        const int64_t keys =
            tn_dim(weights, ((const tn_attention_attrs *)node->attrs)->heads_inside ? -3 : -2);
        return keys < 0 ? 0 : (count_of(x) + count_of(y)) * (uint64_t)keys;
    }
    case TN_OP_LSTM:
    case TN_OP_GRU:
    case TN_OP_RNN:
        return rows_of(x) * (count_of(weights) + count_of(tn_in(&c, 2)));
    default:
        return 0;
    }
}
