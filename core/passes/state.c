/* The host reads and writes variables, and each of its nodes ends a backend's region. With the
 * reads first and the writes last, all that lies between is one region. */
#include "base/error.h"
#include "passes/rules.h"

static size_t variable_of(const tn_node *node) {
    return (size_t)((const tn_variable_attrs *)node->attrs)->variable;
}

static int place_of(const tn_node *node) {
    return node->op == TN_OP_READ_VARIABLE ? 0 : node->op == TN_OP_WRITE_VARIABLE ? 2 : 1;
}

/* Where the run of nodes that starts at `first` ends: before one that may use any variable, or a
 * read of what the run has written. `written` marks variables with the start of the run, plus 1. */
static uint32_t end_of_run(const tn_graph *graph, uint32_t first, uint32_t *written) {
    for (uint32_t i = first; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        if (tn_node_subgraph(node, 0))
            return i == first ? i + 1 : i;
        if (node->op == TN_OP_READ_VARIABLE && written[variable_of(node)] == first + 1)
            return i;
        if (node->op == TN_OP_WRITE_VARIABLE)
            written[variable_of(node)] = first + 1;
    }
    return graph->node_count;
}

static void sort_runs(tn_graph *graph, tn_node **sorted, uint32_t *written) {
    uint32_t count = 0;
    for (uint32_t first = 0; first < graph->node_count; first = count) {
        const uint32_t end = end_of_run(graph, first, written);
        for (int place = 0; place < 3; place++)
            for (uint32_t i = first; i < end; i++)
                if (place_of(graph->nodes[i]) == place)
                    sorted[count++] = graph->nodes[i];
    }
    memcpy(graph->nodes, sorted, count * sizeof *sorted);
    tn_graph_tidy(graph);
}

tn_status tn_order_state(tn_graph *graph, tn_error *err) {
    tn_heap *heap = graph->model->heap;
    size_t variables = 0;
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (place_of(graph->nodes[i]) != 1 && variable_of(graph->nodes[i]) >= variables)
            variables = variable_of(graph->nodes[i]) + 1;
    if (variables == 0)
        return TN_OK;
    tn_node **sorted = tn_alloc(heap, graph->node_count, sizeof *sorted, err);
    uint32_t *written = sorted ? tn_alloc(heap, variables, sizeof *written, err) : NULL;
    const tn_status status = written ? TN_OK : TN_ERROR_MEMORY;
    if (written)
        sort_runs(graph, sorted, written);
    tn_free(heap, sorted);
    tn_free(heap, written);
    return status;
}
