/* The plugin's table, and its settings. */
#include "cpu/engine/engine.h"

static tn_status create(const tn_host *host, void **state, tn_error *err) {
    tn_cpu_backend *backend = host->allocate(host, sizeof *backend, err);
    if (!backend)
        return TN_ERROR_MEMORY;
    *backend = (tn_cpu_backend){.host = host, .target = tn_cpu_detect_target()};
    *state = backend;
    return TN_OK;
}

static void destroy(void *state) {
    tn_cpu_backend *backend = state;
    backend->host->release(backend->host, backend);
}

static tn_status set_config(void *state, const char *key, const char *value, tn_error *err) {
    tn_cpu_backend *backend = state;
    if (strcmp(key, "isa") == 0)
        return tn_cpu_select_isa(backend->host, value, &backend->target, err);
    if (strcmp(key, "precision") != 0)
        return backend->host->fail(err, TN_ERROR_ARGUMENT,
                                   "unknown setting \"%s\"; there are isa, precision and threads",
                                   key);
    if (strcmp(value, "f32") != 0 && strcmp(value, "bf16") != 0)
        return backend->host->fail(err, TN_ERROR_ARGUMENT, "precision is f32 or bf16, not \"%s\"",
                                   value);
    backend->target.allows_bf16 = strcmp(value, "bf16") == 0;
    return TN_OK;
}

static tn_status supports(void *state, const tn_node *node, tn_error *reason) {
    const tn_cpu_backend *backend = state;
    if (tn_cpu_find_operator(node))
        return TN_OK;
    const tn_value *first = tn_node_input(node, 0);
    return backend->host->fail(reason, TN_ERROR_UNSUPPORTED, "no kernel for this form on %s%s",
                               tn_node_is_quantized(node) ? "quantized " : "",
                               tn_dtype_name(first ? first->dtype : TN_DTYPE_NONE));
}

/* The tests build the backend again under another name, with the newer instructions emulated. */
#ifdef TN_CPU_EMULATED
#define NAME "cpu_emulated"
#define tn_register_cpu_backend tn_register_cpu_emulated_backend
#else
#define NAME "cpu"
#endif

TN_API tn_plugin_entry tn_register_cpu_backend;

tn_status tn_register_cpu_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {
        TN_BACKEND_API_HEADER,
        .name = NAME,
        .version = TN_VERSION,
        .description = "Vector kernels, packed weights, fusion and threads",
        .flags = TN_BACKEND_PLANS_VALUES | TN_BACKEND_UPDATES_IN_PLACE | TN_BACKEND_READS_UNALIGNED,
        .create = create,
        .destroy = destroy,
        .set_config = set_config,
        .supports = supports,
        .compile = tn_cpu_compile,
        .release_program = tn_cpu_release_program,
        .instantiate = tn_cpu_instantiate,
        .release_instance = tn_cpu_release_instance,
        .reshape = tn_cpu_reshape,
        .run = tn_cpu_run,
    };
    return tn_plugin_register(host, &api, err);
}
