/* Copying a graph for the compiler to rewrite. A subgraph is copied once for each use. */
#include "base/error.h"
#include "graph/allowance.h"
#include "graph/graph.h"
#include "graph/spans.h"
#include "graph/value.h"

static tn_status copy_graph(tn_model *model, const tn_graph *graph, uint32_t depth, tn_graph **copy,
                            tn_error *err);

tn_status tn_model_check_size(const tn_model *model, tn_error *err) {
    const uint32_t limit = model->runtime->options.max_nodes;
    if (model->nodes_made > limit)
        return tn_fail(err, TN_ERROR_LIMIT, "the model has more than the limit of %u nodes",
                       (unsigned)limit);
    return TN_OK;
}

static tn_status copy_subgraphs(tn_model *model, tn_node *node, uint32_t depth, tn_error *err) {
    if (!tn_node_subgraph(node, 0))
        return TN_OK;
    node->attrs =
        tn_arena_copy(&model->arena, node->attrs, tn_op_describe(node->op)->attrs_size, err);
    if (!node->attrs)
        return TN_ERROR_MEMORY;
    const tn_graph **field;
    for (size_t i = 0; (field = tn_node_subgraph_field(node, i)); i++) {
        tn_graph *copy;
        TN_TRY(copy_graph(model, *field, depth + 1, &copy, err));
        *field = copy;
    }
    return TN_OK;
}

static tn_status copy_node(tn_graph *graph, const tn_node *from, uint32_t depth, tn_error *err) {
    TN_TRY(tn_model_check_size(graph->model, err));
    tn_node *node =
        tn_node_create(graph->model, from->op, from->input_count, from->output_count, err);
    if (!node)
        return TN_ERROR_MEMORY;
    node->rounding = from->rounding;
    node->attrs = from->attrs;
    node->name = from->name;
    node->source_index = from->source_index;
    node->flags = from->flags;
    for (size_t i = 0; i < from->input_count; i++)
        node->inputs[i] = from->inputs[i] ? graph->values[from->inputs[i]->id] : NULL;
    for (size_t i = 0; i < from->output_count; i++)
        node->outputs[i] = graph->values[from->outputs[i]->id];
    TN_TRY(copy_subgraphs(graph->model, node, depth, err));
    return tn_graph_append(graph, node, err);
}

/* What a copy only borrows is still scanned once for each copy, in compiling. */
static uint64_t borrowed_bytes(const tn_graph *graph) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        bytes += strlen(value->name) + (value->quant ? value->quant->count : 0);
    }
    for (size_t i = 0; i < graph->node_count; i++)
        bytes += strlen(graph->nodes[i]->name) + tn_node_scanned_bytes(graph->nodes[i]);
    return bytes;
}

static tn_status copy_graph(tn_model *model, const tn_graph *graph, uint32_t depth, tn_graph **copy,
                            tn_error *err) {
    const uint32_t limit = model->runtime->options.max_nesting;
    if (depth > limit)
        return tn_fail(err, TN_ERROR_LIMIT, "subgraphs nest deeper than the limit of %u",
                       (unsigned)limit);
    if (TN_BUILD_OS && depth > 0)
        TN_TRY(tn_model_spend(model, graph->model, borrowed_bytes(graph), err));
    tn_graph *made = *copy = tn_graph_create(model, graph->name, err);
    if (!made)
        return TN_ERROR_MEMORY;
    TN_TRY(TN_RESERVE(model->heap, made->values, graph->value_count, err));
    TN_TRY(TN_RESERVE(model->heap, made->nodes, graph->node_count, err));
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *from = graph->values[i];
        const tn_type type = tn_value_type(from);
        tn_value *value = tn_graph_add_value(made, from->name, &type, err);
        if (!value)
            return TN_ERROR_MEMORY;
        value->known = from->known;
        value->data = from->data;
        if (TN_BUILD_OS && value->data)
            TN_TRY(tn_constant_hold(model, value, err));
    }
    for (size_t i = 0; i < graph->input_count; i++)
        TN_TRY(tn_graph_add_input(made, made->values[graph->inputs[i]->id], err));
    for (size_t i = 0; i < graph->node_count; i++)
        TN_TRY(copy_node(made, graph->nodes[i], depth, err));
    for (size_t i = 0; i < graph->output_count; i++)
        TN_TRY(tn_graph_add_output(made, made->values[graph->outputs[i]->id], err));
    return TN_OK;
}

tn_status tn_graph_copy(tn_model *model, const tn_graph *graph, tn_graph **copy, tn_error *err) {
    return copy_graph(model, graph, 0, copy, err);
}
