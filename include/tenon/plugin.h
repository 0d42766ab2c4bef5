/* The interface between the host and a backend. docs/writing-a-backend.md walks through it.
 *
 * A plugin is a shared library called libtenon_backend_NAME.so, .dylib or .dll. It imports nothing
 * from libtenon, and exports one function, which a static build passes to tn_runtime_add_plugin
 * instead:
 *
 *     TN_API tn_status tn_register_NAME_backend(const tn_host *host, tn_error *err) {
 *         return tn_plugin_register(host, &table, err);
 *     }
 *
 * A backend has three levels of state, each made from the one before and released before it:
 *
 *     backend   settings and a device. `supports` and `compile` may come from several threads.
 *     program   a compiled region. Immutable, and shared by instances on any thread.
 *     instance  a program at particular shapes. One thread at a time.
 *
 * `err` is never NULL here. The host adds the backend's name to a message.
 */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include "tenon/geometry.h"

TN_BEGIN_DECLS

/* The majors must match. A minor adds fields at the end of structs, and new operators. */
#define TN_PLUGIN_MAJOR 1
#define TN_PLUGIN_MINOR 1

/* Workspaces, planned offsets and the host's allocations are multiples of this. A region's inputs
 * and outputs may be the application's memory: aligned only to their elements, with no slack. */
#define TN_ALIGNMENT 64

typedef struct tn_host tn_host;

/* A straight line of nodes, all of which the backend said that it supports. It lives as long as
 * the program. The values that its nodes produce have consecutive ids, in the nodes' order. */
typedef struct tn_region {
    const tn_node *const *nodes;
    const tn_value *const *inputs;  /* read here and made elsewhere, constants aside */
    const tn_value *const *outputs; /* made here and read elsewhere */
    uint32_t node_count, input_count, output_count;
    uint32_t first_value_id, value_count;
    uint32_t threads; /* the most that parallel_for will use */
} tn_region;

/* The context of one `reshape` or `run`, valid until it returns. */
typedef struct tn_call {
    const tn_host *host;
    const tn_region *region;
    /* The running form of each graph value, by id; the array and its values stay in place for
     * the life of the instance. In `reshape` they have full shapes, and `data` may be read if they
     * are constant, known at reshape, or a node's shape inputs. In `run` they have memory too,
     * whose address may differ in each run. */
    tn_value *const *values;
    void *workspace;                   /* in `run`; its contents do not last from run to run */
    const tn_buffer *device_workspace; /* instead, for a backend with a device */
} tn_call;

/* What `reshape` asks for. The workspace holds the sum; the split only serves reports. */
typedef struct tn_needs {
    size_t value_bytes;   /* for values that the backend keeps to itself */
    size_t scratch_bytes; /* for everything else */
} tn_needs;

/* A unit of work within a run, for the performance counters. */
typedef struct tn_step {
    const char *kernel;          /* lives as long as the program */
    const tn_node *const *nodes; /* those that it covers, the main one first */
    uint32_t node_count;
} tn_step;

/* Memory to be planned, which is in use from time `first` to time `last`, both included. */
typedef struct tn_block {
    size_t size;
    uint32_t first, last;
    size_t offset;        /* the result */
    uint32_t reserved[2]; /* the planner's own */
} tn_block;

/* `thread` is below the region's `threads`, and no two tasks have the same one at once. */
typedef void tn_task_fn(void *context, size_t task, size_t thread);

enum {
    /* Values that do not leave a region get no memory from the host. The backend fuses them away
     * or places them in its workspace. A region's outputs then never overlap its inputs. Without
     * this flag the backend must run the nodes in order, since dead values' memory is reused. */
    TN_BACKEND_PLANS_VALUES = 1,
    /* Constants may come straight from a model's file, with no alignment at all. */
    TN_BACKEND_READS_UNALIGNED = 2,
    /* Since 1.1. In any run, the output of a TN_TRAIT_UPDATES node may have the very `data` of its
     * input 0, or on a device its buffer's handle and offset, and then needs no copy. The host does
     * that only if the output leaves the region, no other node of the region reads that input, and
     * nothing reads it later. */
    TN_BACKEND_UPDATES_IN_PLACE = 4,
};

/* A backend with memory of its own. Its regions' values have a `buffer` instead of `data`, but for
 * constants, which it uploads as it compiles, and shape inputs, which stay on the host. Work is
 * done in the order in which it is asked for. These may be called from several threads. */
typedef struct tn_device_api {
    tn_status (*allocate)(void *backend, size_t size, void **handle, tn_error *err);
    void (*release)(void *backend, void *handle);
    /* These move the buffer's `size` bytes, and have finished with host memory on return. */
    tn_status (*upload)(void *backend, const tn_buffer *to, const void *from, tn_error *err);
    tn_status (*download)(void *backend, void *to, const tn_buffer *from, tn_error *err);
    tn_status (*copy)(void *backend, const tn_buffer *to, const tn_buffer *from, tn_error *err);
    /* Returns when all work is done, since `run` may return before that. */
    tn_status (*wait)(void *backend, tn_error *err);
} tn_device_api;

/* Only `supports` and `run` are required. Where a level of state has no maker, the state of the
 * level before stands in for it; the first is then the tn_host. The table must be static. */
typedef struct tn_backend_api {
    uint32_t size;
    uint16_t major, minor;
    const char *name;
    const char *version;
    const char *description;
    uint32_t flags;

    tn_status (*create)(const tn_host *host, void **backend, tn_error *err);
    void (*destroy)(void *backend);
    /* Affects later compiles only. The host keeps the key "threads" for itself. */
    tn_status (*set_config)(void *backend, const char *key, const char *value, tn_error *err);
    /* Called once, after the config string has been applied: the time to open a device. */
    tn_status (*open)(void *backend, tn_error *err);

    /* TN_OK promises to run the node at every shape that its partial shapes allow. Otherwise
     * return TN_ERROR_UNSUPPORTED with the reason. Decline operators that you do not know. */
    tn_status (*supports)(void *backend, const tn_node *node, tn_error *reason);

    /* Fuses nodes and packs constants. Shapes may be partial. */
    tn_status (*compile)(void *backend, const tn_region *region, void **program, tn_error *err);
    void (*release_program)(void *program);
    tn_status (*instantiate)(void *program, void **instance, tn_error *err);
    void (*release_instance)(void *instance);

    /* Comes before the first run, and whenever shapes or the contents known at reshape change.
     * That can be on every trip of a loop, so allocate only when something outgrows its size. */
    tn_status (*reshape)(void *instance, const tn_call *call, tn_needs *needs, tn_error *err);
    /* Allocates nothing, and calls the host's `step_done` after each step. */
    tn_status (*run)(void *instance, const tn_call *call, tn_error *err);

    const tn_device_api *device; /* NULL for a backend that works in host memory */
} tn_backend_api;

/* The host's services. The table outlives every backend made from it, and serves any thread. */
struct tn_host {
    /* These five are the same in every major version. */
    uint32_t size;
    uint16_t major, minor;
    tn_status (*register_backend)(const tn_host *host, const tn_backend_api *api, tn_error *err);
    /* Fills `err` and returns `code`. Knows %s, %c, %d, %u, %x and %g, with l, ll, z and ".*",
     * and two of its own: %pS for a tn_shape, and %pV for a tn_value's type and shape. */
    tn_status (*fail)(tn_error *err, tn_status code, const char *format, ...) TN_PRINTF(3);

    void (*log)(const tn_host *host, tn_log_level level, const char *format, ...) TN_PRINTF(3);
    const tn_op_info *(*describe_op)(tn_op op);
    /* Puts "node 7 (Conv "name"): " in front of the message, and returns its code. */
    tn_status (*blame)(tn_error *err, const tn_node *node);

    /* Uninitialized memory; NULL, with `err` filled, if there is none. */
    void *(*allocate)(const tn_host *host, size_t size, tn_error *err);
    void (*release)(const tn_host *host, void *memory);

    /* Gives each block an offset, so that no two overlap while in use, and returns the size of the
     * whole. Allocates nothing. */
    size_t (*plan)(tn_block *blocks, size_t count);

    /* In `compile`: one use of this constant has been packed, and will not be read again. Once
     * that is so for all its uses, the host frees it or lets the system drop its pages. */
    void (*constant_packed)(const tn_region *region, const tn_value *constant);

    /* Runs tasks 0 to count - 1 and returns when all are done. Each thread starts on its own run
     * of consecutive tasks. If the pool is busy, the caller does them all. Does not nest. */
    void (*parallel_for)(const tn_call *call, size_t count, tn_task_fn *task, void *context);

    /* Counts the time since the last step. Fails once the run is cancelled or out of time; `run`
     * should then return that status. A long step may poll by passing a NULL step. */
    tn_status (*step_done)(const tn_call *call, const tn_step *step, tn_error *err);

    /* Gives an output of a TN_TRAIT_SIZES_ITSELF node its shape and its memory. Such a node is the
     * last of its region, and must call this for each output before it writes it. */
    tn_status (*resize_output)(const tn_call *call, tn_value *output, const tn_shape *shape,
                               tn_error *err);

#ifndef TN_WITHOUT_STRINGS
    /* Since 1.1. In `run`, on its own thread: room for the bytes of new strings, which lasts until
     * the executable's run ends. NULL, with `err` filled, if there is none. */
    char *(*allocate_text)(const tn_call *call, size_t size, tn_error *err);
#endif
};

typedef tn_status tn_plugin_entry(const tn_host *host, tn_error *err);

/* The first three fields of a tn_backend_api. */
#define TN_BACKEND_API_HEADER sizeof(tn_backend_api), TN_PLUGIN_MAJOR, TN_PLUGIN_MINOR

/* May be called several times from one entry point. The host checks the table's version. */
static inline tn_status tn_plugin_register(const tn_host *host, const tn_backend_api *api,
                                           tn_error *err) {
    return host->register_backend(host, api, err);
}

/* The running values of a node's operands; NULL for one that is absent. */
static inline const tn_value *tn_call_input(const tn_call *call, const tn_node *node, size_t i) {
    const tn_value *input = tn_node_input(node, i);
    return input ? call->values[input->id] : NULL;
}

static inline tn_value *tn_call_output(const tn_call *call, const tn_node *node, size_t i) {
    return i < node->output_count ? call->values[node->outputs[i]->id] : NULL;
}

TN_END_DECLS

#endif
