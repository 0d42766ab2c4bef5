/* The backend that stands behind an application's custom operators. */
#include "ops/custom.h"

#include "base/error.h"
#include "graph/graph.h"
#include "runtime/manager.h"

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    (void)backend;
    return node->op == TN_OP_CUSTOM ? TN_OK : tn_fail(reason, TN_ERROR_UNSUPPORTED, "not custom");
}

static tn_status run(void *instance, const tn_call *call, tn_error *err) {
    for (size_t i = 0; i < call->region->node_count; i++) {
        const tn_node *const *node = &call->region->nodes[i];
        const tn_custom_attrs *attrs = (*node)->attrs;
        const tn_custom_op *op = tn_find_custom_op(tn_host_runtime(instance), attrs->name);
        TN_TRY(tn_node_blame(err, tn_custom_invoke(op, op->run, *node, call->values, err), *node));
        TN_TRY(call->host->step_done(call, &(tn_step){op->name, node, 1}, err));
    }
    return TN_OK;
}

const tn_backend_api tn_custom_backend = {TN_BACKEND_API_HEADER, "custom", .supports = supports,
                                          .run = run};
