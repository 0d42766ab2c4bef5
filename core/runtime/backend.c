#include "base/error.h"
#include "base/text.h"
#include "graph/value.h"
#include "runtime/manager.h"

tn_status tn_backend_result(const tn_backend *backend, tn_status status, tn_error *err) {
    if (status == TN_OK || status == TN_ERROR_CANCELLED || status == TN_ERROR_TIMEOUT)
        return status;
    if (!err->message[0])
        tn_fail(err, status, "failed, and gave no reason");
    return tn_context(err, status, "%s", backend->api->name);
}

static uint32_t default_threads(const tn_runtime *runtime) {
    const uint32_t cpus = tn_cpu_count(), most = runtime->manager->most_default_threads;
    return cpus < most ? cpus : most;
}

static tn_status set_threads(tn_backend *backend, const char *value, tn_error *err) {
    uint32_t threads;
    if (!tn_parse_count(value, strlen(value), &threads) || threads > TN_MAX_THREADS)
        return tn_fail(err, TN_ERROR_ARGUMENT, "threads is \"%s\", and must be a number up to %d",
                       value, TN_MAX_THREADS);
    backend->threads = threads ? threads : default_threads(backend->runtime);
    return TN_OK;
}

static tn_status set_config(tn_backend *backend, const char *key, const char *value,
                            tn_error *err) {
    if (strcmp(key, "threads") == 0)
        return set_threads(backend, value, err);
    if (!backend->api->set_config)
        return tn_fail(err, TN_ERROR_ARGUMENT, "there is no setting \"%s\", only threads", key);
    return backend->api->set_config(backend->state, key, value, tn_blank(err));
}

tn_status tn_backend_set_config(tn_backend *backend, const char *key, const char *value,
                                tn_error *err) {
    tn_error unwanted;
    err = err ? err : &unwanted;
    if (!key || !value)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a setting needs a key and a value");
    return tn_backend_result(backend, set_config(backend, key, value, err), err);
}

static tn_status apply_config(tn_backend *backend, const char *config, tn_error *err) {
    tn_heap *heap = &backend->runtime->heap;
    tn_status status = TN_OK;
    const char *item;
    for (size_t length; status == TN_OK && tn_next_item(&config, ',', &item, &length);) {
        char *key = tn_alloc_string(heap, item, length, err);
        if (!key)
            return TN_ERROR_MEMORY;
        char *equals = strchr(key, '=');
        if (equals) {
            *equals = '\0';
            status = set_config(backend, key, equals + 1, err);
        } else {
            status = tn_fail(err, TN_ERROR_ARGUMENT, "\"%s\" is not of the form key=value", key);
        }
        tn_free(heap, key);
    }
    return status;
}

static tn_status start(tn_backend *backend, const char *config, tn_error *err) {
    const tn_backend_api *api = backend->api;
    tn_host *host = &backend->runtime->manager->host;
    void *state = host;
    if (api->create)
        TN_TRY(api->create(host, &state, tn_blank(err)));
    backend->state = state;
    backend->created = true;
    TN_TRY(apply_config(backend, config, err));
    return api->open ? api->open(state, tn_blank(err)) : TN_OK;
}

tn_status tn_backend_open(tn_runtime *runtime, const tn_backend_api *api, const char *config,
                          tn_backend **backend, tn_error *err) {
    tn_backend *made = tn_alloc(&runtime->heap, 1, sizeof *made, err);
    *backend = NULL;
    if (!made)
        return TN_ERROR_MEMORY;
    atomic_init(&made->references, 1);
    made->runtime = tn_runtime_retain(runtime);
    made->api = api;
    made->threads = default_threads(runtime);
    const tn_status status = tn_backend_result(made, start(made, config, err), err);
    if (status == TN_OK)
        *backend = made;
    else
        tn_backend_release(made);
    return status;
}

tn_status tn_backend_open_named(tn_runtime *runtime, const char *spec, tn_backend **backend,
                                tn_error *err) {
    char name[TN_LONGEST_BACKEND_NAME + 1] = "";
    const tn_backend_api *api;
    *backend = NULL;
    if (!spec)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a backend needs a name");
    for (size_t i = 0; i < TN_LONGEST_BACKEND_NAME && spec[i] && spec[i] != ':'; i++)
        name[i] = tn_lower(spec[i]);
    TN_TRY(tn_manager_find(runtime->manager, name, &api, err));
    const char *colon = strchr(spec, ':');
    return tn_backend_open(runtime, api, colon ? colon + 1 : NULL, backend, err);
}

tn_status tn_backend_create(tn_runtime *runtime, const char *spec, tn_backend **backend,
                            tn_error *err) {
    tn_error unwanted;
    return tn_backend_open_named(runtime, spec, backend, err ? err : &unwanted);
}

tn_backend *tn_backend_retain(tn_backend *backend) {
    atomic_fetch_add(&backend->references, 1);
    return backend;
}

void tn_backend_release(tn_backend *backend) {
    if (!backend || atomic_fetch_sub(&backend->references, 1) != 1)
        return;
    tn_runtime *runtime = backend->runtime;
    if (backend->created && backend->api->destroy)
        backend->api->destroy(backend->state);
    tn_free(&runtime->heap, backend);
    tn_runtime_release(runtime);
}

const char *tn_backend_name(const tn_backend *backend) {
    return backend->api->name;
}

tn_status tn_backend_ask(tn_backend *backend, const tn_node *node, tn_error *reason) {
    const tn_op_info *info = tn_op_describe(node->op);
    if (info->traits & TN_TRAIT_HOST)
        return tn_fail(reason, TN_ERROR_UNSUPPORTED, "the host runs %s", info->name);
    if (backend->api->device && (info->traits & TN_TRAIT_SIZES_ITSELF))
        return tn_fail(reason, TN_ERROR_UNSUPPORTED, "a device cannot size its own outputs");
    if (backend->api->minor == 0 && tn_decodes_weights(node))
        return tn_fail(reason, TN_ERROR_UNSUPPORTED, "such weights are newer than the plugin");
    if (backend->api->supports(backend->state, node, tn_blank(reason)) == TN_OK)
        return TN_OK;
    if (!reason->message[0])
        tn_fail(reason, TN_ERROR_UNSUPPORTED, "has no %s", info->name);
    return reason->code = TN_ERROR_UNSUPPORTED;
}

tn_status tn_backend_supports(tn_backend *backend, const tn_node *node, tn_error *reason) {
    tn_error unwanted;
    return tn_backend_ask(backend, node, reason ? reason : &unwanted);
}
