/* Operators that change a shape and leave the bytes alone. */
#include "cpu/plan.h"
#include "cpu/vector/vector.h"

static bool accepts(const tn_node *node) {
    const bool view = node->op == TN_OP_IDENTITY || node->op == TN_OP_RESHAPE ||
                      node->op == TN_OP_SQUEEZE || node->op == TN_OP_UNSQUEEZE;
    return view && node->inputs[0]->kind == TN_KIND_TENSOR;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_value *input = operation->nodes[0]->inputs[0], *output = tn_cpu_result(operation);
    return tn_cpu_view(plan, output, input, 0) ? TN_OK : tn_cpu_add_copy(plan, output, input, 0);
}

const tn_cpu_operator TN_ISA(tn_cpu_view_operator) = {.accepts = accepts, .reshape = reshape};
