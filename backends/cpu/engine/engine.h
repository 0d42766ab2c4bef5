/* The engine's own view of programs and instances. Operators see operator.h and plan.h instead. */
#ifndef TENON_CPU_ENGINE_ENGINE_H
#define TENON_CPU_ENGINE_ENGINE_H

#include "cpu/engine/plan.h"
#include "cpu/engine/pool.h"

typedef struct tn_cpu_backend {
    const tn_host *host;
    tn_cpu_target target;
} tn_cpu_backend;

/* The first operator that accepts the node, or NULL (ops/table.c). */
const tn_cpu_operator *tn_cpu_find_operator(const tn_node *node);

/* ---- Programs (compile.c) ---- */

typedef struct tn_cpu_aligned_copy {
    uint32_t id;
    void *data;
    const struct tn_cpu_aligned_copy *next;
} tn_cpu_aligned_copy;

typedef struct tn_cpu_entry {
    tn_cpu_operation operation;
    const tn_cpu_aligned_copy *copies; /* of its misaligned constants */
} tn_cpu_entry;

typedef struct tn_cpu_program {
    const tn_host *host;
    const tn_region *region;
    tn_cpu_target target;
    tn_cpu_pool pool;
    tn_cpu_pool large_pool; /* so that no shared chunk is left nearly empty for a large block */
    tn_cpu_entry *entries;  /* in the order in which they run */
    uint32_t entry_count;
    uint32_t *last_reader; /* for each of the region's values, an index into `entries` */
} tn_cpu_program;

tn_status tn_cpu_compile(void *state, const tn_region *region, void **result, tn_error *err);
void tn_cpu_release_program(void *state);

/* A value's index among those that the region produces; `value_count` or more if it is not one. */
static inline uint32_t tn_cpu_value_index(const tn_region *region, const tn_value *value) {
    return value->id - region->first_value_id;
}

/* ---- Instances (plan.c, places.c, run.c) ---- */

#define TN_CPU_NONE UINT32_MAX

/* Where a value lies. Places that share memory form a tree, whose root owns it. */
typedef struct tn_cpu_place {
    uint32_t parent;      /* TN_CPU_NONE for a root */
    size_t offset;        /* within the parent; for a root, within the workspace */
    size_t stride;        /* between rows, if they were embedded apart; else 0 */
    size_t size;          /* the rest describes roots only */
    void *const *outside; /* where the address is kept, if this is not in the workspace */
    uint32_t first, last; /* the steps that touch it; `first` is TN_CPU_NONE if none do */
    uint32_t last_reader; /* the last operation that needs anything in it */
    bool dense;           /* something relies on its rows being adjacent */
} tn_cpu_place;

typedef struct tn_cpu_binding {
    void *pointer;
    size_t *stride; /* or NULL */
    uint32_t place;
    /* Once planned: the address is `offset` past *outside, or past the workspace. */
    void *const *outside;
    size_t offset;
} tn_cpu_binding;

typedef struct tn_cpu_planned_step {
    tn_cpu_task *task;
    void *arguments;
    size_t count;
    uint32_t parts;    /* the ranges that it is cut into, for threads */
    uint32_t rounds;   /* between which a long step polls for cancellation */
    size_t first_part; /* of the present round */
    bool checks_last;
    char *scratch;
    size_t scratch_size; /* of each thread's */
    tn_status (*check)(const void *arguments, const tn_host *host, tn_error *err);
    tn_status (*run)(const void *arguments, const tn_call *call, void *scratch, tn_error *err);
    const tn_value *watched;
    uint32_t version; /* of `watched`, when the step last ran */
    tn_step report;
} tn_cpu_planned_step;

typedef struct tn_cpu_setup {
    void (*function)(const void *arguments);
    const void *arguments;
} tn_cpu_setup;

typedef struct tn_cpu_instance {
    tn_cpu_plan plan; /* first, so that the plan leads back to the instance */
    const tn_cpu_program *program;
    tn_cpu_pool pool;
    tn_cpu_list steps, places, bindings, blocks;
    tn_cpu_list setups;   /* that have yet to run */
    uint32_t entry;       /* the one being reshaped */
    tn_status status;     /* a failure that has yet to be reported */
    size_t outside_count; /* the bindings outside the workspace, which come first */
    bool threaded;        /* some step is split */
    size_t scratch_offset, scratch_size;
    const void *bound_workspace; /* what the other bindings point into; NULL if nothing yet */
} tn_cpu_instance;

tn_status tn_cpu_instantiate(void *state, void **result, tn_error *err);
void tn_cpu_release_instance(void *state);
tn_status tn_cpu_reshape(void *state, const tn_call *call, tn_needs *needs, tn_error *err);
tn_status tn_cpu_run(void *state, const tn_call *call, tn_error *err);

/* Before the operations are reshaped, and after; the latter gives the bytes that values need. */
tn_status tn_cpu_start_places(tn_cpu_instance *instance);
tn_status tn_cpu_finish_places(tn_cpu_instance *instance, size_t *bytes);

#endif
