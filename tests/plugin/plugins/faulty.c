/* A backend that negates f32, using every level of state, with one fault that the setting `fault`
 * picks. It is built against the headers in ../version_1, as a plugin from that time would be. */
#include "tenon/plugin.h"

typedef struct state {
    const tn_host *host;
    char fault[16];
    size_t count; /* of an instance: the elements at its first reshape */
} state;

static bool has(const state *s, const char *fault) {
    return strcmp(s->fault, fault) == 0;
}

static tn_status fail_at(const state *s, const char *step, tn_error *err) {
    return has(s, step) ? s->host->fail(err, TN_ERROR_BACKEND, "broke in %s", step) : TN_OK;
}

static tn_status derive(const state *from, const char *step, void **made, tn_error *err) {
    if (fail_at(from, step, err) != TN_OK)
        return TN_ERROR_BACKEND;
    state *copy = *made = from->host->allocate(from->host, sizeof *copy, err);
    if (copy)
        *copy = *from;
    return copy ? TN_OK : TN_ERROR_MEMORY;
}

static void release(void *object) {
    const tn_host *host = ((state *)object)->host;
    host->release(host, object);
}

static tn_status create(const tn_host *host, void **backend, tn_error *err) {
    return derive(&(state){host, "", SIZE_MAX}, "create", backend, err);
}

static tn_status create_broken(const tn_host *host, void **backend, tn_error *err) {
    return derive(&(state){host, "create"}, "create", backend, err);
}

static tn_status set_config(void *backend, const char *key, const char *value, tn_error *err) {
    state *s = backend;
    if (strcmp(key, "fault") != 0 || strlen(value) >= sizeof s->fault)
        return s->host->fail(err, TN_ERROR_ARGUMENT, "no such setting");
    memcpy(s->fault, value, strlen(value) + 1);
    return TN_OK;
}

static tn_status open_device(void *backend, tn_error *err) {
    return fail_at(backend, "open", err);
}

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    (void)backend, (void)reason;
    return node->op == TN_OP_NEG && node->inputs[0]->dtype == TN_F32 ? TN_OK : TN_ERROR_UNSUPPORTED;
}

static tn_status compile(void *backend, const tn_region *region, void **program, tn_error *err) {
    (void)region;
    return derive(backend, "compile", program, err);
}

static tn_status instantiate(void *program, void **instance, tn_error *err) {
    return derive(program, "instantiate", instance, err);
}

enum {
    SCRATCH = 64
};

static tn_status reshape(void *instance, const tn_call *call, tn_needs *needs, tn_error *err) {
    state *s = instance;
    if (s->count == SIZE_MAX)
        s->count = tn_value_count(tn_call_input(call, call->region->nodes[0], 0));
    needs->scratch_bytes = SCRATCH;
    return fail_at(s, "reshape", err);
}

static tn_status run(void *instance, const tn_call *call, tn_error *err) {
    const state *s = instance;
    for (size_t n = 0; n < call->region->node_count; n++) {
        const tn_value *input = tn_call_input(call, call->region->nodes[n], 0);
        float *x = input->data, *y = tn_call_output(call, call->region->nodes[n], 0)->data;
        size_t count = tn_value_count(input);
        count = has(s, "stale") && s->count < count ? s->count : count;
        for (size_t i = 0; i < count; i++)
            y[i] = has(s, "value") && i == 2 ? x[i] : -x[i];
        if (has(s, "overrun"))
            y[count] = 0;
        if (has(s, "input") && count)
            x[0] += 1;
    }
    memset(call->workspace, 0, has(s, "workspace") ? 2 * SCRATCH : SCRATCH);
    return has(s, "silent") ? TN_ERROR_BACKEND : fail_at(s, "run", err);
}

TN_API tn_plugin_entry tn_register_faulty_backend;

tn_status tn_register_faulty_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api tables[] = {
        {TN_BACKEND_API_HEADER, "faulty", "1", "", 0, create, release, set_config, open_device,
         supports, compile, release, instantiate, release, reshape, run},
        {TN_BACKEND_API_HEADER, "unmakeable", .create = create_broken, .destroy = release,
         .supports = supports, .run = run},
    };
    const tn_status status = tn_plugin_register(host, &tables[0], err);
    return status == TN_OK ? tn_plugin_register(host, &tables[1], err) : status;
}
