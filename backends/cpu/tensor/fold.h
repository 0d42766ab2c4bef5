/* The f32 kernel behind reductions and pooling. */
#ifndef TENON_CPU_TENSOR_FOLD_H
#define TENON_CPU_TENSOR_FOLD_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"

#define tn_cpu_run_fold TN_ISA(tn_cpu_run_fold)
#define tn_cpu_reduced_axes TN_ISA(tn_cpu_reduced_axes)
#define tn_cpu_add_reduction TN_ISA(tn_cpu_add_reduction)

/* For each group g, and each i below `width`, to[g * to_step + i] is `scale` times the sum (or
 * product, maximum or minimum) over t of from[g * from_step + t * term_step + i]. */
typedef struct tn_cpu_fold {
    tn_reduction kind; /* a mean is a sum with a scale */
    float scale;       /* of sums alone */
    size_t groups, to_step, from_step;
    size_t terms, term_step;
    size_t width;
} tn_cpu_fold;

void tn_cpu_run_fold(const tn_cpu_fold *fold, float *to, const float *from);

/* A bit for each axis that a Reduce folds. */
unsigned tn_cpu_reduced_axes(const tn_cpu_plan *plan, const tn_node *node);

/* Adds the steps that reduce `input` over the axes whose bits are set. */
tn_status tn_cpu_add_reduction(tn_cpu_plan *plan, tn_reduction kind, const tn_value *output,
                               const tn_value *input, unsigned axes);

#endif
