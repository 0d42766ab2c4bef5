/* A program is a compiled model: immutable, and shared by an executable and its clones.
 *
 * Each graph becomes a plan, which is a list of stages. Within a stage every shape follows from
 * what is known as it begins, so its memory can be planned ahead. A stage therefore ends after a
 * node that sizes its own outputs, and before one whose shape needs something that the stage
 * computes. A host node (control flow, a variable, a sequence) is a stage by itself. */
#ifndef TENON_RUNTIME_PROGRAM_H
#define TENON_RUNTIME_PROGRAM_H

#include "base/name_map.h"
#include "graph/graph.h"
#include "runtime/manager.h"
#include "tenon/executable.h"

typedef struct tn_program tn_program;
typedef struct tn_plan tn_plan;

typedef enum tn_unit_kind {
    TN_UNIT_REGION, /* nodes that a backend runs */
    TN_UNIT_SHAPE,  /* one node of shape arithmetic, which the interpreter runs at reshape */
    TN_UNIT_HOST,   /* one node that the host runs */
} tn_unit_kind;

typedef struct tn_unit {
    tn_region region; /* first, so that the host's services can find the unit */
    tn_unit_kind kind;
    bool compiled;
    tn_plan *plan;
    tn_backend *backend;
    tn_pool *pool;
    void *program; /* the backend's */
    tn_plan *subplans[2];
} tn_unit;

/* A value from before a stage, on which that stage's shapes or kernels depend. */
typedef struct tn_watch {
    uint32_t id;
    bool contents; /* these matter too, not only the shape */
} tn_watch;

typedef struct tn_stage {
    uint32_t first_node, node_count; /* the same range of the graph's nodes and of `order` */
    uint32_t first_unit, unit_count; /* shape units come first */
    uint32_t first_watch, watch_count;
} tn_stage;

/* Where a value's memory comes from. */
enum {
    TN_HOME_NONE,   /* it is given from outside, or a backend keeps it to itself */
    TN_HOME_ARENA,  /* it lives within one stage */
    TN_HOME_BLOB,   /* it outlasts its stage, or its size is not known ahead */
    TN_HOME_OUTPUT, /* plus the index of the graph output that it is */
};

typedef struct tn_home {
    uint32_t place;
    uint32_t first, last; /* its lifetime, as positions in `order` */
    uint32_t update;      /* 1 + the index of the update in place that makes it; 0 for none */
} tn_home;

/* A node whose output may take its input's memory; see in_place.h. */
typedef struct tn_update {
    const tn_node *node;
    const tn_value *root; /* the state that it changes, perhaps after other updates */
    /* 1 + the index of the graph output, and of the variable, that it ends in; 0 for none. */
    uint32_t port, variable;
} tn_update;

struct tn_plan {
    tn_program *program;
    tn_graph *graph;
    const tn_node **order; /* the nodes, unit by unit */
    tn_unit *units;
    tn_stage *stages;
    tn_watch *watches;
    tn_home *homes; /* by value id, from `first_made` on */
    tn_update *updates;
    uint32_t unit_count, stage_count, watch_count, update_count;
    uint32_t first_made;   /* inputs and constants have lower ids */
    const char **reasons;  /* for tn_placement, by position in `order`; NULL if there are none */
    uint32_t *packed_uses; /* while compiling: for each constant, the uses that were packed */
    tn_plan *next;         /* in the program's list */
};

struct tn_program {
    atomic_uint references;
    tn_runtime *runtime;
    tn_heap *heap;
    tn_model *model;               /* the rewritten copy, whose arena holds the plans too */
    const tn_graph *source;        /* the graph that was copied */
    const tn_signature *signature; /* NULL if none was asked for */
    tn_compile_options options;    /* with its own copies of the lists */
    tn_backend *interpreter;       /* private: for folding, shape arithmetic and fallback */
    tn_backend *custom;
    tn_name_map ports_by_name[2]; /* the inputs and the outputs, if they are many */
    tn_plan *main;
    tn_plan *plans;
    uint32_t last_version;  /* given to a constant */
    uint64_t compile_start; /* by tn_clock */
};

/* In all of these `err` must not be NULL, since plugins are called with it. */

tn_status tn_program_create(const tn_model *model, const tn_compile_options *options,
                            tn_program **program, tn_error *err);
tn_program *tn_program_retain(tn_program *program);
void tn_program_release(tn_program *program);

/* While compiling: fails once that is out of time. */
tn_status tn_program_poll(const tn_program *program, tn_error *err);

/* The error lists the keys that there are. */
tn_status tn_model_find_signature(const tn_model *model, const char *key,
                                  const tn_signature **signature, tn_error *err);

/* Fills `ports_by_name`. */
tn_status tn_program_index_ports(tn_program *program, tn_error *err);

/* Loads the private interpreter the first time. */
tn_status tn_program_interpreter(tn_program *program, tn_backend **interpreter, tn_error *err);

static inline bool tn_program_is_observed(const tn_program *program) {
    return program->options.before_node || program->options.after_node;
}

/* Cuts a graph into stages and units, and plans its subgraphs likewise. Compiles nothing. */
tn_status tn_partition(tn_program *program, tn_graph *graph, tn_plan **plan, tn_error *err);

/* Finds the regions' inputs and outputs, the values' homes, and the stages' watches. */
tn_status tn_plan_connect(tn_plan *plan, tn_error *err);

static inline tn_home *tn_plan_home(const tn_plan *plan, uint32_t id) {
    return &plan->homes[id - plan->first_made];
}

static inline uint32_t tn_unit_position(const tn_unit *unit) {
    return (uint32_t)(unit->region.nodes - unit->plan->order);
}

/* What was decided for a node. */
typedef struct tn_choice {
    tn_backend *backend; /* NULL unless it goes in a region */
    const char *reason;  /* NULL if there is none */
    bool requested;      /* by the placement option */
    bool opens_region;   /* even after a node of the same backend */
} tn_choice;

/* Chooses a backend for each of the graph's nodes that goes in a region. If some have none, fails
 * with all that is unsupported in the whole model. */
tn_status tn_choose_backends(tn_program *program, const tn_graph *graph, tn_choice *choices,
                             tn_error *err);

/* Sets `known` for the values that follow from shapes and constants alone. */
void tn_mark_shape_arithmetic(tn_graph *graph);

/* A decoder that keeps a cache may be given a mask that grows with each token, and only add that
 * up. The host then does the sum first, so that no region sees the mask's shape change. This marks
 * those nodes and moves them to the front. */
void tn_hoist_token_counts(tn_graph *graph);

static inline bool tn_counts_tokens(const tn_node *node) {
    return TN_BUILD_OP_UPDATE_CACHE && TN_BUILD_OS && (node->flags & TN_NODE_COUNTS_TOKENS);
}

static inline tn_unit_kind tn_node_unit_kind(const tn_node *node) {
    if ((tn_op_describe(node->op)->traits & TN_TRAIT_HOST) || tn_counts_tokens(node))
        return TN_UNIT_HOST;
    return node->output_count && node->outputs[0]->known == TN_KNOWN_AT_RESHAPE ? TN_UNIT_SHAPE
                                                                                : TN_UNIT_REGION;
}

static inline bool tn_is_shape_input(const tn_node *node, size_t index) {
    return index < 16 && (tn_op_describe(node->op)->shape_inputs >> index & 1);
}

tn_status tn_unit_compile(tn_unit *unit, tn_error *err);
void tn_unit_release(tn_unit *unit);

/* The host's constant_packed. */
void tn_unit_constant_packed(const tn_region *region, const tn_value *constant);

/* The passes' `evaluate`; the evaluator is the program. */
tn_status tn_fold_node(void *evaluator, tn_graph *graph, const tn_node *node, tn_error *err);

#endif
