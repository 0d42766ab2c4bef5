/* Operators that change a shape and leave the bytes alone. */
#include "cpu/engine/plan.h"

static bool accepts(const tn_node *node) {
    const bool view = node->op == TN_OP_IDENTITY || node->op == TN_OP_RESHAPE ||
                      node->op == TN_OP_SQUEEZE || node->op == TN_OP_UNSQUEEZE ||
                      node->op == TN_OP_BITCAST;
    return view && node->inputs[0]->kind == TN_KIND_TENSOR;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_value *input = operation->nodes[0]->inputs[0], *output = tn_cpu_result(operation);
    if (tn_dtype_size(output->dtype) > tn_dtype_size(input->dtype)) /* it might be misaligned */
        return tn_cpu_add_copy(plan, output, input, 0);
    return tn_cpu_share(plan, output, input, 0);
}

const tn_cpu_operator tn_cpu_view_operator = {.accepts = accepts, .reshape = reshape};
