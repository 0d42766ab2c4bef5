/* The runtime holds the allocator, the log, the limits, the custom operators and the backend
 * manager. There is no global state: two runtimes share nothing. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include "tenon/graph.h"

TN_BEGIN_DECLS

/* The version of the library that is loaded, which may be later than TN_VERSION. */
TN_API const char *tn_version(void);

/* Works as malloc and free do, and may be called from any thread that uses the runtime. */
typedef struct tn_allocator {
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *memory);
    void *context;
} tn_allocator;

typedef struct tn_runtime_options {
    size_t size;
    tn_allocator allocator; /* default: malloc and free */
    void (*log)(void *context, tn_log_level level, const char *message);
    void *log_context;
    /* Folders to search for plugins, separated by ':', or on Windows by ';'. They come before
     * TENON_BACKEND_PATH and the library's own folder. The current directory is never searched. */
    const char *backend_path;
    uint64_t max_memory;  /* bytes allocated at once; default: the machine's or container's */
    uint32_t max_nodes;   /* in a model, subgraphs included; default: 4,000,000 */
    uint32_t max_nesting; /* of subgraphs; default: 64 */
    /* Instead of an allocator: one block, aligned as malloc's are, that holds everything. It must
     * last until the runtime and all that was made from it have been released. */
    void *block;
    size_t block_size;
} tn_runtime_options;

/* `options` may be NULL. */
TN_API tn_status tn_runtime_create(const tn_runtime_options *options, tn_runtime **runtime,
                                   tn_error *err);
TN_API void tn_runtime_release(tn_runtime *runtime);

/* The bytes that are allocated now, and the most that ever were. Either pointer may be NULL. */
TN_API void tn_runtime_memory(const tn_runtime *runtime, uint64_t *current, uint64_t *peak);

/* With a `block`: the size of the smallest one that would have served every call so far, the peak
 * during preparation included. After TN_ERROR_MEMORY, the least that gets further. Otherwise 0. */
TN_API size_t tn_runtime_block_needed(const tn_runtime *runtime);

/* Saves a file as the library saves its own. After a failure the path holds what it did before, and
 * whenever the process dies it holds that or the new bytes, whole. A file that is replaced keeps
 * its mode and, where the process may, its owner. A symbolic link is written through. */
TN_API tn_status tn_save_bytes(const char *path, const void *data, size_t size, tn_error *err);

/* ---- Backends ---- */

struct tn_host;

/* Registers the backends of a plugin that is linked into the program. */
TN_API tn_status tn_runtime_add_plugin(tn_runtime *runtime,
                                       tn_status (*entry)(const struct tn_host *, tn_error *),
                                       tn_error *err);

typedef struct tn_backend_info {
    const char *name;
    const char *version;
    const char *description;
    const char *file;    /* empty if it is linked in */
    const char *problem; /* why it cannot be used; NULL if it can */
} tn_backend_info;

/* Loads every plugin that can be found, tries each backend with its default settings, and tells
 * `visit` of each. The strings last until `visit` returns. */
TN_API tn_status tn_runtime_list_backends(tn_runtime *runtime,
                                          void (*visit)(void *context, const tn_backend_info *),
                                          void *context, tn_error *err);

/* Makes a backend from "NAME" or "NAME:key=value,key=value", loading its plugin if need be. Names
 * ignore letter case. Every backend takes `threads`, which defaults to the CPUs that the process
 * may use, within any CPU quota. Several threads may compile with one backend at once. */
TN_API tn_status tn_backend_create(tn_runtime *runtime, const char *spec, tn_backend **backend,
                                   tn_error *err);
TN_API void tn_backend_release(tn_backend *backend);
TN_API const char *tn_backend_name(const tn_backend *backend);

/* Affects what is compiled afterwards. */
TN_API tn_status tn_backend_set_config(tn_backend *backend, const char *key, const char *value,
                                       tn_error *err);

/* TN_OK if the backend can run the node; otherwise TN_ERROR_UNSUPPORTED, and the reason. */
TN_API tn_status tn_backend_supports(tn_backend *backend, const tn_node *node, tn_error *reason);

/* ---- Custom operators ---- */

/* A Custom node's operands. An absent input is NULL. */
typedef struct tn_custom_call {
    void *context;
    tn_bytes options; /* from the model's file */
    const tn_value *const *inputs;
    tn_value *const *outputs;
    size_t input_count, output_count;
} tn_custom_call;

/* Both callbacks may be called from several threads at once. One that fails writes its reason to
 * err->message. */
typedef struct tn_custom_op {
    size_t size;
    const char *name;
    /* Sets the shape of each output from the full shapes of the inputs. Only constant inputs have
     * `data` here. If NULL, every output has the shape of input 0. */
    tn_status (*shape)(const tn_custom_call *call, tn_error *err);
    /* Writes the outputs' `data`. */
    tn_status (*run)(const tn_custom_call *call, tn_error *err);
    void *context;
} tn_custom_op;

/* Copies `op`. Models that use the operator can be loaded afterwards. A name is registered once. */
TN_API tn_status tn_runtime_add_custom_op(tn_runtime *runtime, const tn_custom_op *op,
                                          tn_error *err);

TN_END_DECLS

#endif
