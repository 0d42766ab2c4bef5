/* What an operator of the cpu backend is made of. docs/cpu.md has the map.
 *
 *   accepts   says whether it can run a node at every shape that the node's partial shapes allow.
 *   compile   once for a model: absorbs neighbouring nodes and packs constants. The result is an
 *             operation, which is immutable and shared between threads.
 *   reshape   once for each set of shapes: chooses kernels and adds steps to the plan (plan.h).
 *
 * Operators are in ops/, and are compiled once. Their loops are in kernels/, and are reached
 * through the instruction set's table. ops/view.c is a small example. */
#ifndef TENON_CPU_ENGINE_OPERATOR_H
#define TENON_CPU_ENGINE_OPERATOR_H

#include "cpu/engine/machine.h"

typedef struct tn_cpu_operator tn_cpu_operator;

/* One node, or several that run as one. It runs in the place of its last node, so no other node
 * may need one of its results before that. */
typedef struct tn_cpu_operation {
    const tn_cpu_operator *kind;
    const tn_node *const *nodes; /* the accepted one, then those absorbed */
    uint32_t node_count;
    void *data; /* the operator's own: `data_size` bytes, which start as zeros */
} tn_cpu_operation;

typedef struct tn_cpu_compiler {
    const tn_host *host;
    const tn_region *region;
    tn_error *err;
    const tn_cpu_target *target;
    /* For layers that share weights: the latest packing of some constants, by the low bits of their
     * ids. */
    const struct tn_cpu_packing *packings[256];
    struct tn_cpu_block_matrix *block_matrix;       /* the latest */
    const struct tn_cpu_shared_table *shared_table; /* likewise */
} tn_cpu_compiler;

typedef struct tn_cpu_plan tn_cpu_plan;

struct tn_cpu_operator {
    tn_op op; /* the only one that `accepts` is asked about; TN_OP_NONE for all */
    bool (*accepts)(const tn_node *node);
    tn_status (*compile)(tn_cpu_compiler *compiler, tn_cpu_operation *operation); /* optional */
    /* Not called if the operation's results are all empty; its inputs still may be. */
    tn_status (*reshape)(tn_cpu_plan *plan, const tn_cpu_operation *operation);
    size_t data_size;
    /* In `compile` and `reshape` a constant's `data` may have any alignment. Steps get an aligned
     * copy of one that was not packed, unless this says that they need none. */
    bool reads_unaligned;
};

/* ---- For `compile` ---- */

/* Zeros, aligned to TN_ALIGNMENT, that last as long as the program. NULL, with the error filled,
 * if there is no memory. */
void *tn_cpu_allocate(tn_cpu_compiler *compiler, size_t count, size_t size);

/* As that, but not cleared: for packed weights, which are written in full. */
void *tn_cpu_allocate_raw(tn_cpu_compiler *compiler, size_t count, size_t size);

/* Says that one use of a constant by this operation has been packed. Its `data` is gone. */
void tn_cpu_packed(tn_cpu_compiler *compiler, const tn_value *constant);

/* The node that alone reads `value`, and only once. NULL if there is none, or if another operation
 * has taken it. Absorbing a chain of these is always safe. */
const tn_node *tn_cpu_sole_consumer(const tn_cpu_compiler *compiler, const tn_value *value);

/* The node after `node` in the region; NULL if there is none, or if it has been taken. Absorbing a
 * run of these is always safe, if the values that others read (see `use_count`) are written. */
const tn_node *tn_cpu_next_node(const tn_cpu_compiler *compiler, const tn_node *node);

/* The node that produces `value`, if only one node reads it and no operation has taken the
 * producer; else NULL. It may be absorbed just before that reader. */
const tn_node *tn_cpu_free_producer(const tn_cpu_compiler *compiler, const tn_value *value);

/* Appends `node` to the operation's nodes. */
void tn_cpu_absorb(tn_cpu_compiler *compiler, tn_cpu_operation *operation, const tn_node *node);

static inline const tn_value *tn_cpu_result(const tn_cpu_operation *operation) {
    return operation->nodes[operation->node_count - 1]->outputs[0];
}

/* ---- Small helpers ---- */

static inline bool tn_cpu_is_f32(const tn_value *value) {
    return value->dtype == TN_F32 && !value->quant;
}

static inline bool tn_cpu_is_constant(const tn_value *value) {
    return value->known == TN_KNOWN_CONSTANT;
}

#endif
