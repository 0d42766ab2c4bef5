/* Operators that change a shape and leave the bytes alone. */
#include "cpu/engine/plan.h"

static bool accepts(const tn_node *node) {
    if (node->op == TN_OP_BITCAST) /* a wider type might find the bytes misaligned */
        return tn_dtype_size(node->outputs[0]->dtype) <= tn_dtype_size(node->inputs[0]->dtype);
    const bool view = node->op == TN_OP_IDENTITY || node->op == TN_OP_RESHAPE ||
                      node->op == TN_OP_SQUEEZE || node->op == TN_OP_UNSQUEEZE;
    return view && node->inputs[0]->kind == TN_KIND_TENSOR;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_value *input = operation->nodes[0]->inputs[0], *output = tn_cpu_result(operation);
    return tn_cpu_share(plan, output, input, 0);
}

const tn_cpu_operator tn_cpu_view_operator = {.accepts = accepts, .reshape = reshape};
