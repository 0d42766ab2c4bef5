/* Plugins that the manager must cope with. The build makes several files of this one source, and
 * each file's name picks its entry point. */
#include "tenon/plugin.h"

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    (void)backend, (void)node, (void)reason;
    return TN_ERROR_UNSUPPORTED;
}

static tn_status run(void *instance, const tn_call *call, tn_error *err) {
    (void)instance, (void)call, (void)err;
    return TN_ERROR_BACKEND;
}

TN_API tn_plugin_entry tn_register_future_backend, tn_register_twins_backend;

tn_status tn_register_future_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {sizeof api, TN_PLUGIN_MAJOR + 1, 0, "future"};
    return tn_plugin_register(host, &api, err);
}

tn_status tn_register_twins_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api twins[] = {
        {TN_BACKEND_API_HEADER, "twins", "1.2", .supports = supports, .run = run},
        {TN_BACKEND_API_HEADER, "Pollux", "1.2", .supports = supports, .run = run},
    };
    const tn_status status = tn_plugin_register(host, &twins[0], err);
    return status == TN_OK ? tn_plugin_register(host, &twins[1], err) : status;
}
