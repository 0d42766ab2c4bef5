/* Checking nodes and inferring their outputs' types, for the layers above. */
#ifndef TENON_OPS_INFER_H
#define TENON_OPS_INFER_H

#include "graph/graph.h"

/* Verifies a node, and sets its outputs' types from what is known of its inputs. In a subgraph,
 * shapes that do not fit only make it doubtful. Failures name the node. */
tn_status tn_node_infer(const tn_model *model, tn_node *node, bool in_subgraph, tn_error *err);

/* Infers a whole graph again from its inputs, and its subgraphs from their nodes' operands. Only
 * for a copy, in which no subgraph is shared. */
tn_status tn_graph_infer(tn_graph *graph, tn_error *err);

/* Sets the full shapes of a verified node's outputs, among the running `values`. */
tn_status tn_node_configure(const tn_model *model, const tn_node *node, tn_value *const *values,
                            tn_error *err);

/* The multiply-adds of the plain algorithm, at the shapes of `values` or, if that is NULL, of the
 * graph. 0 for a light operator, or if a shape is partial. */
uint64_t tn_node_multiply_adds(const tn_node *node, tn_value *const *values);

/* Whether an attention node has this input, and it is a mask, a bias, or a band in a mask's place.
 */
static inline bool tn_masks_scores(const tn_node *node, size_t index) {
    const bool is_guarded =
        ((const tn_attention_attrs *)node->attrs)->masking == TN_MASKING_GUARDED;
    return tn_node_input(node, index) &&
           (index == 3 || index == 8 || (!is_guarded && (index == 4 || index == 5)));
}

#endif
