/* The backend manager: the registered backends, the search for plugins, and the thread pools. */
#ifndef TENON_RUNTIME_MANAGER_H
#define TENON_RUNTIME_MANAGER_H

#include "base/platform/platform.h"
#include "base/runtime.h"
#include "tenon/plugin.h"

enum {
    TN_LONGEST_BACKEND_NAME = 63,
    TN_MAX_THREADS = 1024
};

/* Stays as it is until the runtime ends. */
typedef struct tn_registration {
    tn_backend_api api; /* the plugin's table, with zeros for fields that it is too old to have */
    struct tn_registration *next;
    char file[]; /* empty if it is linked in */
} tn_registration;

typedef struct tn_manager {
    tn_host host;
    tn_runtime *runtime;
    tn_mutex *lock;
    tn_registration *registered; /* newest first */
    const char *loading;         /* the file whose entry point is running */
    struct tn_shared_pool *pools;
    char *search_path;             /* folders, with TN_LIST_SEPARATOR between them */
    uint32_t most_default_threads; /* beyond a container's quota, threads are only throttled */
} tn_manager;

struct tn_backend {
    atomic_uint references;
    tn_runtime *runtime;
    const tn_backend_api *api;
    void *state;
    bool created; /* `state` is there to be destroyed */
    uint32_t threads;
};

static inline tn_runtime *tn_host_runtime(const tn_host *host) {
    return ((const tn_manager *)host)->runtime;
}

/* Fills in the services. */
void tn_host_init(tn_host *host);

tn_status tn_manager_create(tn_runtime *runtime, const char *backend_path, tn_error *err);
void tn_manager_destroy(tn_manager *manager);

/* The host's register_backend. */
tn_status tn_manager_register(const tn_host *host, const tn_backend_api *api, tn_error *err);

/* Loads the backend's plugin if need be. `name` is in lower case. */
tn_status tn_manager_find(tn_manager *manager, const char *name, const tn_backend_api **api,
                          tn_error *err);

/* Backends with the same number of threads share a pool. It is NULL for one thread. */
tn_status tn_manager_pool(tn_manager *manager, uint32_t threads, tn_pool **pool, tn_error *err);

/* Makes a backend and applies "key=value,key=value" to it. `err` must not be NULL. */
tn_status tn_backend_open(tn_runtime *runtime, const tn_backend_api *api, const char *config,
                          tn_backend **backend, tn_error *err);
tn_backend *tn_backend_retain(tn_backend *backend);

/* tn_backend_create and tn_backend_supports for an error that is not NULL, which spares the stack.
 */
tn_status tn_backend_open_named(tn_runtime *runtime, const char *spec, tn_backend **backend,
                                tn_error *err);
tn_status tn_backend_ask(tn_backend *backend, const tn_node *node, tn_error *reason);

/* Plugins always get an error to write to, and may leave it empty. So call one as
 * tn_backend_result(backend, function(..., tn_blank(err)), err), which adds the backend's name. */
static inline tn_error *tn_blank(tn_error *err) {
    err->message[0] = '\0';
    return err;
}

tn_status tn_backend_result(const tn_backend *backend, tn_status status, tn_error *err);

/* Runs the Custom nodes that no other backend wants. */
extern const tn_backend_api tn_custom_backend;

#endif
