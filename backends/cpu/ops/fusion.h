/* Finds the element-wise nodes after an f32 layer that fit an epilogue (kernels/activation.h).
 * `compile` absorbs them, `reshape` binds the epilogue, and a kernel applies it while the layer's
 * results are still in cache. */
#ifndef TENON_CPU_OPS_FUSION_H
#define TENON_CPU_OPS_FUSION_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/activation.h"

/* Whether the node is an f32 activation of its first input, and which. A PRelu is one if its slope
 * is a constant that varies along the last axis at most. */
bool tn_cpu_activation_of(const tn_node *node, tn_cpu_activation *activation);

/* The activation that a node of one operand is, whatever its type; the identity if it is none. */
tn_cpu_activation tn_cpu_unary_activation(const tn_node *node);

/* The clamp that a node's `activation` attribute asks for, if any. */
tn_cpu_activation tn_cpu_own_activation(const tn_node *node);

/* The rough cost of activating `count` elements. */
size_t tn_cpu_activation_cycles(const tn_cpu_activation *activation, size_t count);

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
    tn_shape rows = tn_cpu_resolved(plan, fusion->residual)->shape;
    const tn_shape *addend = &tn_cpu_resolved(plan, fusion->addend)->shape;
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

#endif
