/* Unique, of a list of numbers. Sorting brings equals together, the earliest first. */
#include "cpu/ops/move.h"
#include "cpu/ops/order.h"

typedef struct unique_arguments {
    const tn_node *node;
    const char *input;
    size_t count;
} unique_arguments;

static tn_status size_outputs(const unique_arguments *a, const tn_call *call, size_t groups,
                              tn_error *err) {
    for (size_t i = 0; i < 4; i++) {
        const tn_shape shape = {.rank = 1, .dims = {(int64_t)(i == 2 ? a->count : groups)}};
        TN_TRY(call->host->resize_output(call, tn_call_output(call, a->node, i), &shape, err));
    }
    return TN_OK;
}

static tn_status find_unique(const void *arguments, const tn_call *call, void *scratch,
                             tn_error *err) {
    const unique_arguments *a = arguments;
    const tn_dtype dtype = a->node->inputs[0]->dtype;
    const size_t size = tn_dtype_size(dtype);
    /* A run of equals is listed by its rank among the outputs, and by where it starts in `sorted`.
     */
    tn_cpu_ranked *sorted = scratch, *runs = sorted + a->count;
    size_t groups = 0;
    for (size_t i = 0; i < a->count; i++)
        sorted[i] = (tn_cpu_ranked){.order = tn_cpu_order_of(dtype, a->input, i), .index = i};
    qsort(sorted, a->count, sizeof *sorted, tn_cpu_compare_ranked);
    for (size_t i = 0; i < a->count; i++)
        if (i == 0 || sorted[i].order != sorted[i - 1].order)
            runs[groups++] = (tn_cpu_ranked){.order = sorted[i].index, .index = i};
    if (!((const tn_unique_attrs *)a->node->attrs)->sorted)
        qsort(runs, groups, sizeof *runs, tn_cpu_compare_ranked);
    TN_TRY(size_outputs(a, call, groups, err));
    char *values = tn_call_output(call, a->node, 0)->data;
    int64_t *firsts = tn_call_output(call, a->node, 1)->data;
    int64_t *members = tn_call_output(call, a->node, 2)->data;
    int64_t *counts = tn_call_output(call, a->node, 3)->data;
    for (size_t group = 0; group < groups; group++) {
        const tn_cpu_ranked *first = &sorted[runs[group].index], *next = first;
        for (; next < sorted + a->count && next->order == first->order; next++)
            members[next->index] = (int64_t)group;
        memcpy(values + group * size, a->input + first->index * size, size);
        firsts[group] = (int64_t)first->index;
        counts[group] = next - first;
    }
    return TN_OK;
}

static bool accepts(const tn_node *node) {
    return node->inputs[0]->shape.rank == 1 && tn_cpu_is_ordered(node->inputs[0]) &&
           tn_cpu_same_encoding(node->inputs[0], node->outputs[0]);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t count = tn_value_count(tn_cpu_input(plan, node, 0));
    const tn_cpu_step step = {.kernel = "unique",
                              .run = find_unique,
                              .scratch = tn_cpu_product(count + 1, 2 * sizeof(tn_cpu_ranked))};
    unique_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (unique_arguments){.node = node, .count = count};
    tn_cpu_bind(plan, &a->input, node->inputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_unique_operator = {
    .op = TN_OP_UNIQUE,
    .accepts = accepts,
    .reshape = reshape,
};
