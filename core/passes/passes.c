#include "passes/passes.h"

tn_status tn_passes_run(tn_graph *graph, const tn_pass_options *options, tn_error *err) {
    (void)options, (void)err;
    tn_graph_tidy(graph);
    return TN_OK;
}
