/* The element-wise work that follows an f32 layer, done while its results are still in cache:
 *
 *     result = after(before(sum + bias) + residual)
 *
 * `compile` absorbs the nodes that fit this form, `reshape` binds it, and a kernel applies it. */
#ifndef TENON_CPU_EPILOGUE_H
#define TENON_CPU_EPILOGUE_H

#include "cpu/plan.h"
#include "cpu/vector/vector.h"

#include <math.h>

#define tn_cpu_activation_of TN_ISA(tn_cpu_activation_of)
#define tn_cpu_activation_cycles TN_ISA(tn_cpu_activation_cycles)
#define tn_cpu_own_activation TN_ISA(tn_cpu_own_activation)
#define tn_cpu_activate TN_ISA(tn_cpu_activate)
#define tn_cpu_fuse_epilogue TN_ISA(tn_cpu_fuse_epilogue)
#define tn_cpu_fuse_hopefully TN_ISA(tn_cpu_fuse_hopefully)
#define tn_cpu_add_late_residual TN_ISA(tn_cpu_add_late_residual)
#define tn_cpu_bind_epilogue TN_ISA(tn_cpu_bind_epilogue)
#define tn_cpu_finish TN_ISA(tn_cpu_finish)

typedef enum tn_cpu_function {
    TN_CPU_IDENTITY,
    TN_CPU_CLAMP, /* from alpha to beta */
    TN_CPU_LEAKY_RELU,
    TN_CPU_PRELU,
    TN_CPU_HARD_SIGMOID,
    TN_CPU_HARD_SWISH,
    TN_CPU_SIGMOID,
    TN_CPU_SILU,
    TN_CPU_TANH,
    TN_CPU_ELU,
    TN_CPU_GELU,
    TN_CPU_GELU_TANH,
} tn_cpu_function;

typedef struct tn_cpu_activation {
    tn_cpu_function function;
    float alpha, beta;
    const void *slopes; /* PRelu's: f32 for each column, with any alignment */
} tn_cpu_activation;

/* Whether the node is an f32 activation of its first input, and which. A PRelu is one if its slope
 * is a constant that varies along the last axis at most. */
bool tn_cpu_activation_of(const tn_node *node, tn_cpu_activation *activation);

/* The clamp that a node's `activation` attribute asks for, if any. */
tn_cpu_activation tn_cpu_own_activation(const tn_node *node);

/* The rough cost of activating `count` elements. */
size_t tn_cpu_activation_cycles(const tn_cpu_activation *activation, size_t count);

/* Activates `count` elements of a row, the first of them in `column`. `to` may be `from`. */
void tn_cpu_activate(const tn_cpu_activation *activation, float *to, const float *from,
                     size_t column, size_t count);

/* All zeros does nothing. */
typedef struct tn_cpu_epilogue {
    const float *bias; /* one for each column, or NULL */
    tn_cpu_activation before;
    const float *residual; /* laid out as the result is, or NULL */
    size_t residual_stride;
    tn_cpu_activation after;
    size_t residual_columns; /* if not 0, the residual has only these, and zeros follow */
} tn_cpu_epilogue;

/* An epilogue as `compile` knows it. `before` is used only if there is a residual. */
typedef struct tn_cpu_fusion {
    tn_cpu_activation before, after;
    const tn_value *residual;
    const tn_value *addend; /* what that is added to */
    size_t residual_columns;
} tn_cpu_fusion;

/* Starts from the `activation` of the operation's last node, and absorbs what follows that node for
 * as long as it fits. The kernel must then write tn_cpu_result. */
void tn_cpu_fuse_epilogue(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                          tn_cpu_fusion *fusion);

/* As that, but also takes a Pad that widens the residual, and an Add whose shapes are partial, and
 * may turn out to broadcast. If they do, the kernel must write `addend` with `before` alone, and
 * leave the rest to a late residual. */
void tn_cpu_fuse_hopefully(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                           tn_cpu_fusion *fusion);

static inline bool tn_cpu_residual_is_late(const tn_cpu_plan *plan, const tn_cpu_fusion *fusion) {
    if (!fusion->residual)
        return false;
    tn_shape rows = tn_cpu_twin(plan, fusion->residual)->shape;
    const tn_shape *addend = &tn_cpu_twin(plan, fusion->addend)->shape;
    if (fusion->residual_columns)
        rows.dims[rows.rank - 1] = addend->dims[addend->rank - 1];
    return !tn_shape_equal(&rows, addend);
}

/* Adds the step that makes `result` from the addend and the residual. */
tn_status tn_cpu_add_late_residual(tn_cpu_plan *plan, const tn_cpu_fusion *fusion,
                                   const tn_value *result);

/* Fills an epilogue within the latest step's arguments. `bias` may be NULL. */
void tn_cpu_bind_epilogue(tn_cpu_plan *plan, tn_cpu_epilogue *epilogue, const tn_cpu_fusion *fusion,
                          const tn_value *bias);

/* A rectangle of a result, and where it lies within the whole. */
typedef struct tn_cpu_patch {
    float *data; /* its first element */
    size_t stride;
    size_t row, column;
    size_t rows, columns;
} tn_cpu_patch;

/* An epilogue, divided between what a kernel does in registers and what is left for
 * tn_cpu_finish: result = rest(clamp(sum + bias + addend)). */
typedef struct tn_cpu_split {
    const float *addend; /* the residual, or NULL */
    bool clamps_low, clamps_high;
    float low, high;
    bool has_rest;
    tn_cpu_epilogue rest;
} tn_cpu_split;

/* `adds` says whether the kernel can take an addend. */
static inline tn_cpu_split tn_cpu_split_epilogue(const tn_cpu_epilogue *epilogue, bool adds) {
    tn_cpu_split split = {.low = -INFINITY, .high = INFINITY, .rest = *epilogue};
    tn_cpu_epilogue *rest = &split.rest;
    if (adds && !rest->before.function) {
        split.addend = rest->residual;
        rest->residual = NULL;
    }
    tn_cpu_activation *next = rest->residual ? &rest->before : &rest->after;
    if (next->function == TN_CPU_CLAMP) {
        next->function = TN_CPU_IDENTITY;
        split.low = next->alpha;
        split.high = next->beta;
        split.clamps_low = split.low != -INFINITY;
        split.clamps_high = split.high != INFINITY;
    }
    split.has_rest = rest->residual || rest->after.function;
    return split;
}

/* Applies all but the bias to a patch, in place. */
void tn_cpu_finish(const tn_cpu_epilogue *epilogue, const tn_cpu_patch *patch);

#endif
