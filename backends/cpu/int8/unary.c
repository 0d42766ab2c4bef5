/* Quantized operators of one operand that is too wide for a table of results. */
#include "common/quant/unary.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"

typedef struct unary {
    tn_unary function;
    int32_t knots[TN_CURVE_KNOTS];
} unary;

typedef struct unary_arguments {
    const tn_unary *function;
    const void *input;
    void *output;
} unary_arguments;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const unary_arguments *a = arguments;
    const tn_node *node = a->function->node;
    (void)scratch;
    for (size_t i = begin; i < end; i++)
        tn_stored_set(
            node->outputs[0]->dtype, a->output, i,
            a->function->apply(a->function, tn_stored_get(node->inputs[0]->dtype, a->input, i)));
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    unary *u = operation->data;
    (void)compiler;
    u->function = tn_unary_of(operation->nodes[0]);
    tn_unary_tabulate(&u->function, u->knots);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t count = tn_value_count(tn_cpu_input(plan, node, 0));
    const tn_cpu_step step = {"int8_unary", run, count, tn_cpu_product(count, 15)};
    unary_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->function = &((const unary *)operation->data)->function;
    tn_cpu_bind(plan, &a->input, node->inputs[0]);
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_unary_operator) = {
    .accepts = tn_unary_accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(unary),
};
