/* What an operator of the cpu backend is made of. docs/cpu.md has the map.
 *
 *   accepts   says whether it can run a node at every shape that the node's partial shapes allow.
 *   compile   once for a model: absorbs neighbouring nodes and packs constants. The result is an
 *             operation, which is immutable and shared between threads.
 *   reshape   once for each set of shapes: chooses kernels and adds steps to the plan (plan.h).
 *
 * Each folder is a family, with a table of its operators. Its files are compiled once for each
 * instruction set, so a name that is not static must go through TN_ISA (vector/vector.h).
 * tensor/view.c is a small example. */
#ifndef TENON_CPU_OPERATOR_H
#define TENON_CPU_OPERATOR_H

#include "common/support.h"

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
    const struct tn_cpu_dot_tiles *dot_tiles; /* of the instruction set, if it has any */
    /* For layers that share weights: the latest packing of some constants, by the low bits of their
     * ids. */
    const struct tn_cpu_packing *packings[256];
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

/* Element `index` of f32 data with any alignment. */
static inline float tn_cpu_load_f32(const void *data, size_t index) {
    float number;
    memcpy(&number, (const char *)data + index * sizeof number, sizeof number);
    return number;
}

static inline size_t tn_cpu_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t tn_cpu_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t tn_cpu_divide_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit;
}

static inline size_t tn_cpu_round_up(size_t count, size_t unit) {
    return tn_cpu_divide_up(count, unit) * unit;
}

/* A product of sizes that saturates, at a size that no allocation will grant. */
static inline size_t tn_cpu_product(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) || product > SIZE_MAX / 4 ? SIZE_MAX / 4
                                                                            : product;
}

#endif
