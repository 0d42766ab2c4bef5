#include "common/support.h"

#include <math.h>

tn_bounds tn_activation_bounds(int32_t activation) {
    static const tn_bounds bounds[] = {
        [TN_ACTIVATION_NONE] = {-INFINITY, INFINITY},
        [TN_ACTIVATION_RELU] = {0, INFINITY},
        [TN_ACTIVATION_RELU6] = {0, 6},
        [TN_ACTIVATION_RELU1] = {-1, 1},
    };
    return bounds[activation];
}

tn_activation tn_node_activation(const tn_node *node) {
    switch (node->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
    case TN_OP_DIV:
        return ((const tn_arithmetic_attrs *)node->attrs)->activation;
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
        return ((const tn_conv_attrs *)node->attrs)->activation;
    case TN_OP_POOL:
        return ((const tn_pool_attrs *)node->attrs)->activation;
    case TN_OP_MAT_MUL:
        return ((const tn_mat_mul_attrs *)node->attrs)->activation;
    default:
        return TN_ACTIVATION_NONE;
    }
}

bool tn_node_is_quantized(const tn_node *node) {
    const bool has_weights = node->op == TN_OP_MAT_MUL || node->op == TN_OP_GATHER;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            (node->inputs[i]->quant || (has_weights && tn_dtype_is_block(node->inputs[i]->dtype))))
            return true;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]->quant)
            return true;
    return false;
}
