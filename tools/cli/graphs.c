#include "graphs.h"

static void add_once(cli_graphs *graphs, const tn_graph *graph) {
    for (size_t i = 0; i < graphs->count; i++)
        if (graphs->items[i] == graph)
            return;
    graphs->items = cli_resize(graphs->items, graphs->count + 1, sizeof *graphs->items);
    graphs->items[graphs->count++] = graph;
}

static void add_subgraphs(cli_graphs *graphs, const tn_node *node) {
    for (const tn_attr_info *attr = tn_op_describe(node->op)->attrs; attr->name; attr++)
        if (attr->type == TN_ATTR_GRAPH)
            add_once(graphs, *(const tn_graph *const *)((const char *)node->attrs + attr->offset));
}

void cli_graphs_add(cli_graphs *graphs, const tn_graph *graph) {
    size_t next = graphs->count;
    for (add_once(graphs, graph); next < graphs->count; next++)
        for (size_t i = 0; i < graphs->items[next]->node_count; i++)
            add_subgraphs(graphs, graphs->items[next]->nodes[i]);
}
