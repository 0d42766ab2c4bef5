/* An f32 activation that no layer has absorbed. */
#include "cpu/epilogue.h"

enum {
    BLOCK = 256
}; /* elements in one item of work */

typedef struct activation_arguments {
    tn_cpu_activation activation;
    const float *input;
    float *output;
    size_t count;
} activation_arguments;

static void activate_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const activation_arguments *a = arguments;
    const size_t start = begin * BLOCK, stop = tn_cpu_min(end * BLOCK, a->count);
    (void)scratch;
    tn_cpu_activate(&a->activation, a->output + start, a->input + start, 0, stop - start);
}

static bool accepts(const tn_node *node) {
    tn_cpu_activation activation;
    return tn_cpu_activation_of(node, &activation) && activation.function != TN_CPU_PRELU;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    (void)compiler;
    tn_cpu_activation_of(operation->nodes[0], operation->data);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_cpu_activation *activation = operation->data;
    const tn_value *input = tn_cpu_input(plan, operation->nodes[0], 0);
    const tn_value *output = tn_cpu_result(operation);
    const size_t count = tn_value_count(input);
    const tn_cpu_step step = {
        .kernel = "activation",
        .task = activate_blocks,
        .count = tn_cpu_divide_up(count, BLOCK),
        .cycles = tn_cpu_activation_cycles(activation, count),
    };
    tn_cpu_in_place(plan, output, input);
    activation_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->activation = *activation;
    a->count = count;
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->output, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_activation_operator) = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_activation),
};
