/* The running side of a program. An executable has a frame for each plan: its running values,
 * its arena, and an instance of each unit. In all of these `err` must not be NULL. */
#ifndef TENON_RUNTIME_FRAME_H
#define TENON_RUNTIME_FRAME_H

#include "base/string_store.h"
#include "runtime/program.h"
#include "runtime/state.h"

typedef struct tn_frame tn_frame;

/* What all the frames of one executable share. */
typedef struct tn_runner {
    tn_program *program;
    tn_state *state;
    atomic_bool cancelled;
    uint64_t timeout; /* in nanoseconds; 0 for none */
    uint64_t run_start, step_start;
    tn_counter **counters;
    size_t counter_count;
    struct tn_device_arena *device_arenas;
#if TN_BUILD_OS
    tn_string_store text; /* of the strings that a run makes */
#endif
} tn_runner;

typedef struct tn_unit_instance {
    tn_call call; /* first, so that the host's services can find the instance */
    const tn_unit *unit;
    tn_frame *frame;     /* NULL while folding a constant */
    tn_blob_pool *blobs; /* for outputs that size themselves */
    void *instance;      /* the backend's */
    bool instantiated;
    tn_needs needs;
    struct tn_device_layout *layout; /* of a region on a device */
    tn_frame *subframes[2];
    tn_value *slots;       /* a loop's values */
    tn_counter **counters; /* its steps', in order */
    uint32_t counter_count, next_counter;
} tn_unit_instance;

/* A watched value as it was when its stage was last reshaped. */
typedef struct tn_snapshot {
    tn_shape shape;
    tn_blob *contents;
} tn_snapshot;

typedef struct tn_stage_instance {
    bool shaped;
    size_t arena_bytes, workspace_bytes;
} tn_stage_instance;

/* A device tensor that the caller bound to an input or an output. The executable's own tensor
 * stands in for it wherever the host needs the contents. */
typedef struct tn_resident {
    tn_tensor *tensor; /* NULL if none is bound */
    bool stays;        /* the host never needs the contents */
    bool written;      /* in this run, by the region that makes it */
    bool is_set_aside; /* an input that the run writes over, and so reads from `aside` */
    tn_buffer aside;
} tn_resident;

struct tn_frame {
    tn_runner *runner;
    const tn_plan *plan;
    tn_value **values; /* by id: a running value, or the graph's own value if that is constant */
    tn_value *running_values;
    tn_unit_instance *units;
    tn_stage_instance *stages;
    tn_snapshot *snapshots;
    uint8_t *changes;          /* by id, while a stage is reshaped */
    tn_block *blocks;          /* the planner's, for one stage at a time */
    char *arena;               /* shared by the stages */
    uintptr_t last_arena;      /* where that was, while another frame has it */
    uint64_t input_bytes;      /* in its latest run, if it has such a partner */
    tn_tensor *const *outputs; /* where the graph's outputs are written; NULL for a subgraph */
    tn_resident *residents;    /* by input, then output; NULL until one is bound */
};

tn_status tn_frame_create(tn_runner *runner, const tn_plan *plan, tn_frame **frame, tn_error *err);
void tn_frame_destroy(tn_frame *frame);

static inline tn_value *tn_frame_input(const tn_frame *frame, size_t index) {
    return frame->values[frame->plan->graph->inputs[index]->id];
}

static inline const tn_value *tn_frame_output(const tn_frame *frame, size_t index) {
    return frame->values[frame->plan->graph->outputs[index]->id];
}

/* Set the inputs, run, take the outputs, and then finish, even after a failure. That lets go of
 * what the frame borrowed, so that every run finds the same blobs spare. */
tn_status tn_frame_run(tn_frame *frame, tn_error *err);
void tn_frame_finish(tn_frame *frame);

/* Instead of a run: reshapes as far as the inputs' shapes tell. */
tn_status tn_frame_prepare(tn_frame *frame, tn_error *err);

/* Gives memory to a running value whose home is a blob or an output. */
tn_status tn_frame_provide(tn_frame *frame, tn_value *running, tn_error *err);

/* Of this frame and those below it. */
uint64_t tn_frame_memory(const tn_frame *frame, tn_memory_use use);

/* Passes the arena to another frame of the same plan, so that one serves both. */
void tn_frame_pass_arena(tn_frame *to, tn_frame *from);

/* Reshapes a stage, unless all that it watches is as it was the last time. */
tn_status tn_stage_reshape(tn_frame *frame, size_t index, tn_error *err);

/* ---- Units that a backend runs ---- */

tn_status tn_unit_instantiate(tn_unit_instance *instance, const tn_unit *unit,
                              tn_value *const *values, tn_error *err);
void tn_unit_release_instance(tn_unit_instance *instance);
tn_status tn_unit_reshape(tn_unit_instance *instance, tn_error *err);
tn_status tn_unit_run(tn_unit_instance *instance, tn_error *err);

/* Reshapes and runs a single node whose outputs are configured, giving them blobs. */
tn_status tn_unit_evaluate(tn_unit_instance *instance, tn_error *err);

/* ---- Units that the host runs ---- */

tn_status tn_host_node_run(tn_unit_instance *instance, tn_error *err);
tn_status tn_sequence_node_run(tn_unit_instance *instance, tn_error *err);

/* Reads a condition or a position: one integer, which must be there. */
tn_status tn_read_single(const tn_value *slot, const char *what, int64_t *number, tn_error *err);

/* ---- Watching a run ---- */

/* The first fails if the run is out of time, and the second also if it has been cancelled. */
tn_status tn_runner_check_time(const tn_runner *runner, tn_error *err);
tn_status tn_runner_poll(const tn_runner *runner, tn_error *err);

/* Runs a unit of one node between the program's observers. */
tn_status tn_observe(tn_unit_instance *instance,
                     tn_status (*run)(tn_unit_instance *instance, tn_error *err), tn_error *err);

/* Adds the time since the last step to this step's counter. */
tn_status tn_count_step(tn_unit_instance *instance, const tn_step *step, tn_error *err);

#endif
