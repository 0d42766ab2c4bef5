/* What an operator's `reshape` uses to lay out a run: a flat list of steps, each a function and its
 * arguments, and a place in memory for every value that a step touches.
 *
 * Addresses are not known until the run, so a step's arguments name values by binding: the engine
 * keeps a bound pointer up to date. A value that is never bound gets no memory. Wherever these
 * functions take a value, the graph's and the resolved one are alike. */
#ifndef TENON_CPU_ENGINE_PLAN_H
#define TENON_CPU_ENGINE_PLAN_H

#include "cpu/engine/operator.h"

/* A function that its callers specialize, by passing constants. */
#define TN_TEMPLATE static inline __attribute__((always_inline))

struct tn_cpu_plan {
    const tn_host *host;
    const tn_call *call;
    tn_error *err;
    size_t threads;
    const tn_cpu_target *target;
    const tn_cpu_kernels *kernels; /* the target's; a step keeps what it needs in its arguments */
};

/* The value with the shape that it has in this run. NULL for NULL. */
static inline const tn_value *tn_cpu_resolved(const tn_cpu_plan *plan, const tn_value *value) {
    return value ? plan->call->values[value->id] : NULL;
}

static inline const tn_value *tn_cpu_input(const tn_cpu_plan *plan, const tn_node *node, size_t i) {
    return tn_call_input(plan->call, node, i);
}

/* ---- Steps ---- */

/* Does items `begin` up to `end` of a step; the range is never empty. Threads get consecutive
 * ranges in order, so numbering the items as the output lies in memory keeps each thread on the
 * same rows from layer to layer. `scratch` is the thread's own, aligned to TN_ALIGNMENT. */
typedef void tn_cpu_task(const void *arguments, size_t begin, size_t end, void *scratch);

typedef struct tn_cpu_step {
    const char *kernel; /* for the profile; static */
    tn_cpu_task *task;
    size_t count;      /* of items, which must not depend on each other */
    size_t cycles;     /* a rough cost of all the items on one core, which decides on threads */
    size_t scratch;    /* bytes for each thread */
    bool costly_start; /* each range has a fixed cost, so a thread should get only one */
    /* Optional. Runs first, on one thread, and can refuse the data, such as a bad index. */
    tn_status (*check)(const void *arguments, const tn_host *host, tn_error *err);
    /* Optional. The step is skipped while this value keeps a version that is not 0. It must write
     * to memory from the plan. */
    const tn_value *watched;
    /* The operation's nodes that it covers; all of them if the count is 0. */
    uint32_t first_node, node_count;
    void *arguments; /* optional: already made, with tn_cpu_plan_allocate */
    /* Optional. The items form this many equal groups, each of which ends before the next begins.
     * Every item is then a range of its own, whatever the cycles. */
    uint32_t phases;
    bool checks_last; /* `check` runs after the task, which must be safe on any data */
    /* Instead of a task, for work on one thread that polls the host or sizes its own outputs. */
    tn_status (*run)(const void *arguments, const tn_call *call, void *scratch, tn_error *err);
} tn_cpu_step;

/* Adds a step, and returns its arguments: `size` bytes of zeros for the caller to fill. NULL, with
 * the error filled, if there is no memory. */
void *tn_cpu_add_step(tn_cpu_plan *plan, const tn_cpu_step *step, size_t size);

/* Aligned zeros that keep their contents from run to run, until the next reshape. NULL as above. */
void *tn_cpu_plan_allocate(tn_cpu_plan *plan, size_t count, size_t size);

/* Planning must not touch a table that grows with the shapes, or a tiny model could take any amount
 * of memory to compile. So it is reserved, which is as above but for the zeros, and a setup fills
 * it when the plan first runs. Setups go in order, before any step. Their arguments come as a
 * step's do. */
void *tn_cpu_plan_reserve(tn_cpu_plan *plan, size_t count, size_t size);
void *tn_cpu_add_setup(tn_cpu_plan *plan, void (*setup)(const void *arguments), size_t size);

/* A value of the operation's own, through which its steps can hand over data. NULL as above. */
const tn_value *tn_cpu_temporary(tn_cpu_plan *plan, size_t bytes);

/* ---- Binding ----
 * These cannot fail for the caller: the engine remembers a lack of memory, and reports it. */

/* The latest step reads or writes `value` through the pointer at `pointer`, which lies in memory
 * from the plan. Does nothing if the value is NULL. The memory is aligned to its elements only, and
 * has no slack at either end. */
void tn_cpu_bind(tn_cpu_plan *plan, void *pointer, const tn_value *value);

/* As that, for a step that can work on rows (runs along the last axis) that lie apart. `stride` is
 * set to the elements from one row to the next, and may still change after `reshape`. */
void tn_cpu_bind_rows(tn_cpu_plan *plan, void *pointer, size_t *stride, const tn_value *value);

/* ---- Sharing memory ----
 * Call these before adding the step. Each returns whether it could be done. */

/* Makes `output` the bytes of `input` from `offset` on. If not, the caller must copy them. */
bool tn_cpu_view(tn_cpu_plan *plan, const tn_value *output, const tn_value *input, size_t offset);

/* Puts `output` over `input`, if they have one size and nothing needs the input afterwards. The
 * step must then read each element before it writes the one at the same index. */
bool tn_cpu_in_place(tn_cpu_plan *plan, const tn_value *output, const tn_value *input);

/* Makes the steps that produced `part` write it into `whole`, at `offset` bytes. With a `stride`
 * that is not 0, its rows lie that many elements apart. If not, the caller must copy it. */
bool tn_cpu_embed(tn_cpu_plan *plan, const tn_value *part, const tn_value *whole, size_t offset,
                  size_t stride);

/* Adds a step that copies all of `output` from `input`, starting `offset` bytes in. */
tn_status tn_cpu_add_copy(tn_cpu_plan *plan, const tn_value *output, const tn_value *input,
                          size_t offset);

/* Makes `output` the bytes of `input` from `offset` on: a view if it can be, or else a copy. */
static inline tn_status tn_cpu_share(tn_cpu_plan *plan, const tn_value *output,
                                     const tn_value *input, size_t offset) {
    return tn_cpu_view(plan, output, input, offset) ? TN_OK
                                                    : tn_cpu_add_copy(plan, output, input, offset);
}

#endif
