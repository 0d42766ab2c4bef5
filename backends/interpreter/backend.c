#include "tenon/plugin.h"

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    (void)node;
    return ((const tn_host *)backend)->fail(reason, TN_ERROR_UNSUPPORTED, "not built yet");
}

static tn_status run(void *instance, const tn_call *call, tn_error *err) {
    (void)instance;
    return call->host->fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}

TN_API tn_plugin_entry tn_register_interpreter_backend;

tn_status tn_register_interpreter_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {TN_BACKEND_API_HEADER, .name = "interpreter", .version = TN_VERSION,
                                       .supports = supports, .run = run};
    return tn_plugin_register(host, &api, err);
}
