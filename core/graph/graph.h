/* Making and editing graphs, with no knowledge of what operators mean. To add a node with its
 * checks and its inferred types, use ops/emit.h. */
#ifndef TENON_GRAPH_GRAPH_H
#define TENON_GRAPH_GRAPH_H

#include "graph/model.h"

enum {
    /* Its operands did not fit, but it lies in a subgraph that may never run. It is checked again
     * if it does. Passes and tuned backends keep away from it. */
    TN_NODE_DOUBTFUL = 1,
    /* A cast that the pass `halves` added, whose rounding the model did not ask for. */
    TN_NODE_NARROWS = 2,
    /* The host runs it, to add up a decoder's mask. */
    TN_NODE_COUNTS_TOKENS = 4,
};

/* Unlike tn_op_describe, knows the operators that this build left out. NULL for no operator. */
const char *tn_op_name(tn_op op);

/* Names are borrowed, and may be NULL. Each of these returns NULL if there is no memory. */
tn_graph *tn_graph_create(tn_model *model, const char *name, tn_error *err);
tn_value *tn_graph_add_value(tn_graph *graph, const char *name, const tn_type *type, tn_error *err);

/* A node whose operands are all NULL yet, and which is in no graph. */
tn_node *tn_node_create(tn_model *model, tn_op op, size_t input_count, size_t output_count,
                        tn_error *err);

/* Puts a node last, counts its uses of its inputs, and makes it its outputs' producer. */
tn_status tn_graph_append(tn_graph *graph, tn_node *node, tn_error *err);
tn_status tn_graph_add_input(tn_graph *graph, tn_value *value, tn_error *err);
tn_status tn_graph_add_output(tn_graph *graph, tn_value *value, tn_error *err);

/* After edits: counts uses afresh, sets producers, drops the values that nothing mentions, with
 * their storage, and numbers the rest: inputs, constants, then node outputs in order. */
void tn_graph_tidy(tn_graph *graph);

/* After ids were reassigned: puts each value at its id. */
void tn_graph_sort_values(tn_graph *graph);

/* Copies a graph and its subgraphs into `model`, borrowing names, attributes and constants from
 * the graph's own model, which must outlive it. Values keep their ids. */
tn_status tn_graph_copy(tn_model *model, const tn_graph *graph, tn_graph **copy, tn_error *err);

/* A node's subgraph; NULL beyond the last. Only a copy's may be edited. */
tn_graph *tn_node_subgraph(const tn_node *node, size_t index);
const tn_graph **tn_node_subgraph_field(const tn_node *node, size_t index);

/* Fails once a model has made more nodes than its runtime allows. */
tn_status tn_model_check_size(const tn_model *model, tn_error *err);

/* Puts "node 7 (Conv "name"): " in front of a failure's message. Returns `status`. */
tn_status tn_node_blame(tn_error *err, tn_status status, const tn_node *node);

#endif
