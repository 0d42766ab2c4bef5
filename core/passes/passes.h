/* Rewrites a copy of a model so that it computes the same, faster. Passes know no backend. */
#ifndef TENON_PASSES_PASSES_H
#define TENON_PASSES_PASSES_H

#include "graph/graph.h"

typedef struct tn_pass_options {
    const char *disabled; /* names separated by commas, or "all"; may be NULL */
    /* Runs a node whose inputs are all constant, and turns its outputs into constants with storage
     * from the graph's model and no producer. On failure they are as they were. */
    tn_status (*evaluate)(void *evaluator, tn_graph *graph, const tn_node *node, tn_error *err);
    void *evaluator;
    bool widens_halves;      /* f16 and bf16 are to be computed in f32 */
    bool keeps_half_weights; /* but the backend's f32 MatMul can read them */
} tn_pass_options;

/* Takes a freshly inferred copy. Leaves it and its subgraphs inferred and tidy, with the same
 * inputs and outputs in the same order. */
tn_status tn_passes_run(tn_graph *graph, const tn_pass_options *options, tn_error *err);

/* Whether the node does arithmetic in f16 or bf16, which `widens_halves` would move to f32. */
bool tn_computes_in_halves(const tn_node *node);

#endif
