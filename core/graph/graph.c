#include "graph/graph.h"

#include "base/error.h"

tn_graph *tn_graph_create(tn_model *model, const char *name, tn_error *err) {
    if (TN_RESERVE(model->heap, model->graphs, model->graph_count + 1, err) != TN_OK)
        return NULL;
    tn_graph *graph = tn_arena_alloc(&model->arena, 1, sizeof *graph, err);
    if (!graph)
        return NULL;
    graph->name = name ? name : "";
    graph->model = model;
    return model->graphs[model->graph_count++] = graph;
}

tn_value *tn_graph_add_value(tn_graph *graph, const char *name, const tn_type *type,
                             tn_error *err) {
    if (TN_RESERVE(graph->model->heap, graph->values, graph->value_count + (size_t)1, err) != TN_OK)
        return NULL;
    tn_value *value = tn_arena_alloc(&graph->model->arena, 1, sizeof *value, err);
    if (!value)
        return NULL;
    *value = (tn_value){.shape = type->shape,
                        .dtype = type->dtype,
                        .kind = type->kind,
                        .id = graph->value_count,
                        .quant = type->quant,
                        .name = name ? name : ""};
    return graph->values[graph->value_count++] = value;
}

tn_node *tn_node_create(tn_model *model, tn_op op, size_t input_count, size_t output_count,
                        tn_error *err) {
    const size_t size = sizeof(tn_node) + (input_count + output_count) * sizeof(tn_value *);
    tn_node *node = tn_arena_alloc(&model->arena, 1, size, err);
    if (!node)
        return NULL;
    tn_value **operands = (tn_value **)(node + 1);
    *node = (tn_node){.op = op,
                      .input_count = (uint32_t)input_count,
                      .output_count = (uint32_t)output_count,
                      .inputs = operands,
                      .outputs = operands + input_count,
                      .name = ""};
    model->nodes_made++;
    return node;
}

static void connect(tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            node->inputs[i]->use_count++;
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->producer = node;
}

tn_status tn_graph_append(tn_graph *graph, tn_node *node, tn_error *err) {
    TN_TRY(TN_RESERVE(graph->model->heap, graph->nodes, graph->node_count + (size_t)1, err));
    graph->nodes[graph->node_count++] = node;
    connect(node);
    return TN_OK;
}

tn_status tn_graph_add_input(tn_graph *graph, tn_value *value, tn_error *err) {
    TN_TRY(TN_RESERVE(graph->model->heap, graph->inputs, graph->input_count + (size_t)1, err));
    graph->inputs[graph->input_count++] = value;
    return TN_OK;
}

tn_status tn_graph_add_output(tn_graph *graph, tn_value *value, tn_error *err) {
    TN_TRY(TN_RESERVE(graph->model->heap, graph->outputs, graph->output_count + (size_t)1, err));
    graph->outputs[graph->output_count++] = value;
    value->use_count++;
    return TN_OK;
}

#define UNNUMBERED UINT32_MAX

static void number(tn_value *value, uint32_t *count) {
    if (value && value->id == UNNUMBERED)
        value->id = (*count)++;
}

void tn_graph_tidy(tn_graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++) {
        tn_value *value = graph->values[i];
        value->use_count = 0;
        value->producer = NULL;
        value->id = UNNUMBERED;
    }
    for (size_t i = 0; i < graph->node_count; i++)
        connect(graph->nodes[i]);
    for (size_t i = 0; i < graph->output_count; i++)
        graph->outputs[i]->use_count++;

    uint32_t count = 0;
    for (size_t i = 0; i < graph->input_count; i++)
        number(graph->inputs[i], &count);
    for (size_t i = 0; i < graph->value_count; i++)
        if (graph->values[i]->use_count && !graph->values[i]->producer)
            number(graph->values[i], &count);
    for (size_t i = 0; i < graph->node_count; i++)
        for (size_t j = 0; j < graph->nodes[i]->output_count; j++)
            number(graph->nodes[i]->outputs[j], &count);

    tn_graph_sort_values(graph);
    for (size_t i = count; i < graph->value_count; i++) {
        tn_blob_release(graph->values[i]->storage);
        graph->values[i]->storage = NULL;
    }
    graph->value_count = count;
}

void tn_graph_sort_values(tn_graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++) {
        while (graph->values[i]->id != i && graph->values[i]->id != UNNUMBERED) {
            tn_value *misplaced = graph->values[i];
            graph->values[i] = graph->values[misplaced->id];
            graph->values[misplaced->id] = misplaced;
        }
    }
}

const tn_graph **tn_node_subgraph_field(const tn_node *node, size_t index) {
    for (const tn_attr_info *attr = tn_op_describe(node->op)->attrs; attr->name; attr++)
        if (attr->type == TN_ATTR_GRAPH && index-- == 0)
            return (const tn_graph **)((const char *)node->attrs + attr->offset);
    return NULL;
}

tn_graph *tn_node_subgraph(const tn_node *node, size_t index) {
    const tn_graph **field = tn_node_subgraph_field(node, index);
    return field ? (tn_graph *)*field : NULL;
}

tn_status tn_node_blame(tn_error *err, tn_status status, const tn_node *node) {
    const char *op = tn_op_describe(node->op)->name;
    if (node->name[0])
        return tn_context(err, status, "node %d (%s \"%s\")", (int)node->source_index, op,
                          node->name);
    return tn_context(err, status, "node %d (%s)", (int)node->source_index, op);
}
