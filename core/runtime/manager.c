#include "runtime/manager.h"

#include "base/error.h"
#include "base/text.h"

#define FILE_PREFIX "libtenon_backend_"

typedef struct tn_shared_pool {
    uint32_t threads;
    tn_pool *pool;
    struct tn_shared_pool *next;
} shared_pool;

static tn_heap *heap_of(const tn_manager *manager) {
    return &manager->runtime->heap;
}

/* ---- Registration ---- */

static tn_registration *find_registered(const tn_manager *manager, const char *name) {
    tn_registration *entry = manager->registered;
    while (entry && !tn_equal_ignoring_case(entry->api.name, name))
        entry = entry->next;
    return entry;
}

static void forget_since(tn_manager *manager, const tn_registration *kept) {
    while (manager->registered != kept) {
        tn_registration *entry = manager->registered;
        manager->registered = entry->next;
        tn_free(heap_of(manager), entry);
    }
}

tn_status tn_manager_register(const tn_host *host, const tn_backend_api *api, tn_error *err) {
    tn_manager *manager = (tn_manager *)host;
    if (!manager->loading || !api)
        return tn_fail(err, TN_ERROR_BACKEND, "a backend must be registered by an entry point");
    if (api->major != TN_PLUGIN_MAJOR)
        return tn_fail(err, TN_ERROR_BACKEND,
                       "was built for version %d.%d of the plugin interface, and this is %d.%d",
                       api->major, api->minor, TN_PLUGIN_MAJOR, TN_PLUGIN_MINOR);
    if (api->size < offsetof(tn_backend_api, device) || !api->name || !api->supports || !api->run)
        return tn_fail(err, TN_ERROR_BACKEND, "its table lacks a size, a name, supports or run");
    const tn_device_api *device = api->size > offsetof(tn_backend_api, device) ? api->device : NULL;
    if (device && !(device->allocate && device->release && device->upload && device->download &&
                    device->copy && device->wait))
        return tn_fail(err, TN_ERROR_BACKEND, "its device table lacks a function");
    if (find_registered(manager, api->name))
        return tn_fail(err, TN_ERROR_BACKEND, "there is a backend called %s already", api->name);

    const size_t file_size = strlen(manager->loading) + 1;
    tn_registration *entry = tn_alloc(heap_of(manager), 1, sizeof *entry + file_size, err);
    if (!entry)
        return TN_ERROR_MEMORY;
    memcpy(&entry->api, api, api->size < sizeof *api ? api->size : sizeof *api);
    memcpy(entry->file, manager->loading, file_size);
    entry->next = manager->registered;
    manager->registered = entry;
    return TN_OK;
}

/* A plugin registers all its backends or none. */
static tn_status run_entry(tn_manager *manager, tn_plugin_entry *entry, const char *file,
                           tn_error *err) {
    const tn_registration *before = manager->registered;
    manager->loading = file;
    const tn_status status = entry(&manager->host, tn_blank(err));
    manager->loading = NULL;
    if (status == TN_OK && manager->registered != before)
        return TN_OK;
    forget_since(manager, before);
    if (status == TN_OK || !err->message[0])
        return tn_fail(err, TN_ERROR_BACKEND, "its entry point registered no backend");
    return status == TN_ERROR_MEMORY ? status : (err->code = TN_ERROR_BACKEND);
}

tn_status tn_runtime_add_plugin(tn_runtime *runtime, tn_plugin_entry *entry, tn_error *err) {
    tn_error unwanted;
    err = err ? err : &unwanted;
    tn_mutex_lock(runtime->manager->lock);
    const tn_status status = run_entry(runtime->manager, entry, "", err);
    tn_mutex_unlock(runtime->manager->lock);
    return tn_context(err, status, "linked plugin");
}

/* ---- Plugin files ---- */

static tn_status load_file(tn_manager *manager, const char *path, const char *name, tn_error *err) {
    char symbol[sizeof "tn_register__backend" + TN_LONGEST_BACKEND_NAME];
    void *library;
    TN_TRY(tn_library_open(path, &library, err));
    tn_format(symbol, sizeof symbol, "tn_register_%s_backend", name);
    tn_plugin_entry *entry = (tn_plugin_entry *)tn_library_symbol(library, symbol);
    const tn_status status =
        entry ? run_entry(manager, entry, path, err)
              : tn_fail(err, TN_ERROR_BACKEND, "is not a Tenon plugin: it lacks %s", symbol);
    tn_library_close(library);
    return status;
}

/* On the heap; NULL if there is no memory. */
static char *plugin_path(const tn_manager *manager, const char *folder, const char *name,
                         tn_error *err) {
    const size_t size = strlen(folder) + strlen(name) + sizeof "/" FILE_PREFIX TN_LIBRARY_SUFFIX;
    char *path = tn_alloc(heap_of(manager), size, 1, err);
    if (path)
        strcat(strcat(strcat(strcat(path, folder), "/" FILE_PREFIX), name), TN_LIBRARY_SUFFIX);
    return path;
}

/* A walk over the plugin files in the folders of the search path, in order. */
typedef struct search {
    tn_manager *manager;
    const char *wanted; /* the only name to load; NULL for all */
    void (*report)(void *context, const tn_backend_info *broken);
    void *context;
    const char *folder;
    tn_status status; /* the first failure that is not just a broken file among others */
    tn_error *err;
} search;

static void try_plugin(search *s, const char *name) {
    if (s->status != TN_OK || find_registered(s->manager, name))
        return;
    char *path = plugin_path(s->manager, s->folder, name, s->err);
    const tn_status status = path ? load_file(s->manager, path, name, s->err) : TN_ERROR_MEMORY;
    if (status == TN_ERROR_MEMORY || (status == TN_ERROR_BACKEND && s->wanted))
        s->status = tn_context(s->err, status, "%s", path ? path : name);
    else if (status == TN_ERROR_BACKEND && s->report)
        s->report(s->context, &(tn_backend_info){name, "", "", path, s->err->message});
    tn_free(heap_of(s->manager), path);
}

static void try_folder_entry(void *context, const char *file) {
    const size_t prefix = strlen(FILE_PREFIX), suffix = strlen(TN_LIBRARY_SUFFIX),
                 length = strlen(file);
    char name[TN_LONGEST_BACKEND_NAME + 1];
    if (length <= prefix + suffix || length - prefix - suffix > TN_LONGEST_BACKEND_NAME ||
        strncmp(file, FILE_PREFIX, prefix) != 0 ||
        strcmp(file + length - suffix, TN_LIBRARY_SUFFIX) != 0)
        return;
    tn_format(name, length - prefix - suffix + 1, "%s", file + prefix);
    try_plugin(context, name);
}

static tn_status run_search(search *s) {
    if (!TN_BUILD_OS)
        return TN_OK;
    const char *rest = s->manager->search_path, *item;
    for (size_t length;
         s->status == TN_OK && tn_next_item(&rest, *TN_LIST_SEPARATOR, &item, &length);) {
        char *folder = tn_alloc_string(heap_of(s->manager), item, length, s->err);
        if (!folder)
            return TN_ERROR_MEMORY;
        s->folder = folder;
        if (s->wanted)
            try_plugin(s, s->wanted);
        else
            tn_list_folder(folder, try_folder_entry, s);
        tn_free(heap_of(s->manager), folder);
    }
    return s->status;
}

static tn_status fail_not_found(const tn_manager *manager, const char *name, tn_error *err) {
    const char *rest = manager->search_path, *item, *separator = "; searched ";
    tn_fail(err, TN_ERROR_NOT_FOUND, "no backend is called \"%s\"; found %s", name,
            manager->registered ? "" : "none");
    for (const tn_registration *entry = manager->registered; entry; entry = entry->next)
        tn_error_append(err, "%s%s", entry->api.name, entry->next ? ", " : "");
    for (size_t length; tn_next_item(&rest, *TN_LIST_SEPARATOR, &item, &length); separator = ", ")
        tn_error_append(err, "%s%.*s", separator, (int)length, item);
    return TN_ERROR_NOT_FOUND;
}

static tn_status find_or_load(tn_manager *manager, const char *name, const tn_backend_api **api,
                              tn_error *err) {
    if (!find_registered(manager, name) && tn_folder_length(name) == 0)
        TN_TRY(run_search(&(search){manager, name, .err = err}));
    if (!find_registered(manager, name)) /* it may be a second name of some other plugin */
        TN_TRY(run_search(&(search){manager, .err = err}));
    const tn_registration *entry = find_registered(manager, name);
    *api = entry ? &entry->api : NULL;
    return entry ? TN_OK : fail_not_found(manager, name, err);
}

tn_status tn_manager_find(tn_manager *manager, const char *name, const tn_backend_api **api,
                          tn_error *err) {
    tn_mutex_lock(manager->lock);
    const tn_status status = find_or_load(manager, name, api, err);
    tn_mutex_unlock(manager->lock);
    return status;
}

/* Oldest first. */
static void describe(tn_runtime *runtime, const tn_registration *entry, const search *s) {
    if (!entry)
        return;
    describe(runtime, entry->next, s);
    const tn_backend_api *api = &entry->api;
    tn_backend *backend;
    const bool works = tn_backend_open(runtime, api, NULL, &backend, s->err) == TN_OK;
    tn_backend_release(backend);
    s->report(s->context, &(tn_backend_info){api->name, api->version ? api->version : "",
                                             api->description ? api->description : "", entry->file,
                                             works ? NULL : s->err->message});
}

tn_status tn_runtime_list_backends(tn_runtime *runtime,
                                   void (*visit)(void *context, const tn_backend_info *),
                                   void *context, tn_error *err) {
    tn_error problem;
    search s = {runtime->manager, NULL, visit, context, .err = &problem};
    tn_mutex_lock(s.manager->lock);
    const tn_status status = run_search(&s);
    const tn_registration *registered = s.manager->registered;
    tn_mutex_unlock(s.manager->lock);
    if (status != TN_OK)
        return tn_fail(err, status, "%s", problem.message);
    describe(runtime, registered, &s);
    return TN_OK;
}

/* ---- Lifetime ---- */

static tn_status add_folders(tn_manager *manager, const char *folders, const char *suffix,
                             tn_error *err) {
    if (!folders)
        return TN_OK;
    const size_t length = manager->search_path ? strlen(manager->search_path) : 0;
    const size_t size = length + strlen(folders) + strlen(suffix) + sizeof TN_LIST_SEPARATOR;
    TN_TRY(TN_RESERVE(heap_of(manager), manager->search_path, size, err));
    strcat(strcat(strcat(manager->search_path, TN_LIST_SEPARATOR), folders), suffix);
    return TN_OK;
}

static tn_status add_usual_folders(tn_manager *manager, tn_error *err) {
    char *listed, *home = NULL;
    TN_TRY(tn_environment(heap_of(manager), "TENON_BACKEND_PATH", &listed, err));
    tn_status status = add_folders(manager, listed, "", err);
    if (status == TN_OK)
        status = tn_library_folder(heap_of(manager), &home, err);
    if (status == TN_OK)
        status = add_folders(manager, home, "/tenon", err);
    if (status == TN_OK)
        status = add_folders(manager, home, "", err);
    tn_free(heap_of(manager), listed);
    tn_free(heap_of(manager), home);
    return status;
}

tn_status tn_manager_create(tn_runtime *runtime, const char *backend_path, tn_error *err) {
    tn_manager *manager = runtime->manager = tn_alloc(&runtime->heap, 1, sizeof *manager, err);
    if (!manager)
        return TN_ERROR_MEMORY;
    manager->runtime = runtime;
    tn_host_init(&manager->host);
    TN_TRY(tn_mutex_create(&runtime->heap, &manager->lock, err));
    TN_TRY(add_folders(manager, backend_path, "", err));
    return TN_BUILD_OS ? add_usual_folders(manager, err) : TN_OK;
}

void tn_manager_destroy(tn_manager *manager) {
    if (!manager)
        return;
    tn_heap *heap = heap_of(manager);
    for (shared_pool *shared = manager->pools, *next; shared; shared = next) {
        next = shared->next;
        tn_pool_destroy(heap, shared->pool);
        tn_free(heap, shared);
    }
    forget_since(manager, NULL);
    tn_mutex_destroy(heap, manager->lock);
    tn_free(heap, manager->search_path);
    tn_free(heap, manager);
}

static tn_status find_or_add_pool(tn_manager *manager, uint32_t threads, tn_pool **pool,
                                  tn_error *err) {
    shared_pool *shared = manager->pools;
    while (shared && shared->threads != threads)
        shared = shared->next;
    if (!shared) {
        shared = tn_alloc(heap_of(manager), 1, sizeof *shared, err);
        if (!shared)
            return TN_ERROR_MEMORY;
        *shared = (shared_pool){threads, NULL, manager->pools};
        manager->pools = shared;
    }
    if (!shared->pool)
        TN_TRY(tn_pool_create(heap_of(manager), threads, &shared->pool, err));
    *pool = shared->pool;
    return TN_OK;
}

tn_status tn_manager_pool(tn_manager *manager, uint32_t threads, tn_pool **pool, tn_error *err) {
    *pool = NULL;
    if (threads < 2)
        return TN_OK;
    tn_mutex_lock(manager->lock);
    const tn_status status = find_or_add_pool(manager, threads, pool, err);
    tn_mutex_unlock(manager->lock);
    return status;
}
