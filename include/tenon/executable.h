/* An executable is a compiled model, with its own input and output tensors and its own state.
 * It serves one thread at a time; give each thread a clone. */
#ifndef TENON_EXECUTABLE_H
#define TENON_EXECUTABLE_H

#include "tenon/graph.h"

TN_BEGIN_DECLS

/* A node, as it runs. The values have full shapes and host memory, and last until the callback
 * returns. Absent inputs are NULL, and so is `outputs` before the node has run. */
typedef struct tn_observation {
    const tn_node *node;
    const char *backend;
    const tn_value *const *inputs;
    const tn_value *const *outputs;
} tn_observation;

/* Anything but TN_OK ends the run with that status, and the message in err->message. */
typedef tn_status tn_observer_fn(void *context, const tn_observation *seen, tn_error *err);

typedef struct tn_compile_options {
    size_t size;
    /* Best first; none means `cpu`. Each node goes to the first that supports it, and the
     * interpreter takes the rest. */
    tn_backend *const *backends;
    size_t backend_count;
    const char *signature; /* default: the main graph */
    /* Shapes to compile for instead of those that the model declares, one for each input, or NULL
     * to keep it. A fuller shape allows more folding. A looser or different one works if the
     * model's operators allow it. */
    const tn_shape *const *input_shapes;
    size_t input_shape_count;
    /* Overrides of the order of preference: "Conv=opencl,#7=cpu,block2/dw=interpreter" names an
     * operator, a node's index in its file, and a node's name. */
    const char *placement;
    /* An executable of the same model, whose variables the new one shares. The two then serve one
     * thread at a time between them. Default: fresh variables. */
    tn_executable *share_state;
    const char *disabled_passes; /* names separated by commas, or "all" */
    /* Either observer makes each node a region of its own, so that nothing is fused. */
    tn_observer_fn *before_node;
    tn_observer_fn *after_node;
    void *observer_context;
    uint32_t threads; /* if not 0, overrides that setting of every backend */
    bool no_fallback; /* fail, rather than use an interpreter that is not among `backends` */
    bool profile;     /* keep performance counters */
    double timeout;   /* in seconds, for compiling and then for each run; default: none */
} tn_compile_options;

/* `options` may be NULL. If some nodes have no backend, the error names them all. */
TN_API tn_status tn_compile(const tn_model *model, const tn_compile_options *options,
                            tn_executable **executable, tn_error *err);

/* Another executable that shares the compiled programs and packed weights, with fresh tensors and
 * fresh state. Any thread may call this, even during a run. */
TN_API tn_status tn_executable_clone(const tn_executable *executable, tn_executable **clone,
                                     tn_error *err);

/* Compiles another signature of the same model, with the same settings and `share_state`. */
TN_API tn_status tn_executable_open_signature(tn_executable *executable, const char *key,
                                              tn_executable **sibling, tn_error *err);

TN_API void tn_executable_release(tn_executable *executable);

/* ---- Inputs and outputs ---- */

/* In the order of the model's file. The tensors are borrowed; NULL beyond the last. */
TN_API size_t tn_executable_input_count(const tn_executable *executable);
TN_API size_t tn_executable_output_count(const tn_executable *executable);
TN_API tn_tensor *tn_executable_input(tn_executable *executable, size_t index);
TN_API tn_tensor *tn_executable_output(tn_executable *executable, size_t index);

/* By its name in a signature or in the graph. The error lists the names that there are. */
TN_API tn_status tn_executable_find_input(const tn_executable *executable, const char *name,
                                          size_t *index, tn_error *err);
TN_API tn_status tn_executable_find_output(const tn_executable *executable, const char *name,
                                           size_t *index, tn_error *err);

/* Uses the caller's tensor in place of the executable's own, with no copy, and holds a reference
 * to it. NULL undoes that.
 *
 * An input and an output may be one tensor, or start at one address; any other overlap is an error.
 * The run then replaces the input's contents with the output's. That takes no copy if the output
 * only updates parts of the input, as with a key/value cache, and one copy otherwise. */
TN_API tn_status tn_executable_bind_input(tn_executable *executable, size_t index,
                                          tn_tensor *tensor, tn_error *err);
TN_API tn_status tn_executable_bind_output(tn_executable *executable, size_t index,
                                           tn_tensor *tensor, tn_error *err);

/* ---- Running ---- */

/* Plans for the inputs' present shapes, and resizes the outputs whose shapes follow from them. It
 * stops at control flow, sequences and shapes that depend on data. A run does this by itself when
 * it has to. */
TN_API tn_status tn_executable_prepare(tn_executable *executable, tn_error *err);

/* Leaves the inputs as they were, but for those that are outputs too. Allocates only when something
 * outgrows its earlier size. After a failure the outputs are undefined, and the variables keep the
 * writes and the updates in place that were made so far. */
TN_API tn_status tn_executable_run(tn_executable *executable, tn_error *err);

/* Ends the run in progress with TN_ERROR_CANCELLED, or the next run if there is none. Any thread
 * may call this, and so may a signal handler. */
TN_API void tn_executable_cancel(tn_executable *executable);

/* Ends each later run with TN_ERROR_TIMEOUT once it has taken this long. 0 means never. */
TN_API void tn_executable_set_timeout(tn_executable *executable, double seconds);

/* ---- State ---- */

/* Returns every variable to its first value. */
TN_API tn_status tn_executable_reset_state(tn_executable *executable, tn_error *err);

/* Writes the variables to `data` in a versioned, portable form, and their size to `size`. With a
 * NULL `data`, only tells the size. */
TN_API tn_status tn_executable_save_state(const tn_executable *executable, void *data,
                                          size_t capacity, size_t *size, tn_error *err);

/* Changes nothing if the state is damaged or belongs to a model with other variables. */
TN_API tn_status tn_executable_restore_state(tn_executable *executable, const void *data,
                                             size_t size, tn_error *err);

/* ---- Looking inside ---- */

/* Where a node of the compiled graph runs. */
typedef struct tn_placement {
    const tn_node *node;
    const tn_graph *graph; /* the compiled graph or subgraph that holds it */
    const char *backend;   /* a backend's name, or "host" */
    const char *reason;    /* why the backends preferred to that one did not get it; may be empty */
    int32_t region;        /* counted over the whole model; -1 for the host */
    bool on_device;        /* values are copied on their way into and out of its region */
} tn_placement;

/* Tells `visit` of each node, in the order of running, with subgraphs after their node. Nodes and
 * graphs last as long as the executable, and the rest until `visit` returns. */
TN_API void tn_executable_list_placements(const tn_executable *executable,
                                          void (*visit)(void *context, const tn_placement *),
                                          void *context);

/* The time spent in one step, which covers several nodes if they were fused. */
typedef struct tn_counter {
    const char *backend;
    const char *kernel;
    const tn_node *const *nodes; /* the main one first */
    size_t node_count;
    uint64_t calls;
    uint64_t nanoseconds;   /* over all calls */
    uint64_t multiply_adds; /* over all calls, as the plain algorithm would need them */
    uint64_t last_start;    /* of the latest call, in nanoseconds from the start of its run */
    uint64_t last_duration;
} tn_counter;

/* With the `profile` option: the steps in the order in which they first ran; NULL beyond the last.
 * A counter lasts until the next run or reset. */
TN_API const tn_counter *tn_executable_counter(const tn_executable *executable, size_t index);
TN_API void tn_executable_reset_counters(tn_executable *executable);

typedef enum tn_memory_use {
    TN_MEMORY_ARENA = 0,     /* values between nodes */
    TN_MEMORY_WORKSPACE = 1, /* kernels' scratch space */
    TN_MEMORY_TENSORS = 2,   /* inputs and outputs */
    TN_MEMORY_DYNAMIC = 3,   /* variables, and values whose size or lifetime is not planned */
} tn_memory_use;

/* The bytes of one kind that the executable needs at the present shapes. */
TN_API uint64_t tn_executable_memory(const tn_executable *executable, tn_memory_use use);

TN_END_DECLS

#endif
