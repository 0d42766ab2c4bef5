/* Reductions over any axes, which global pools come down to as well. */
#ifndef TENON_CPU_OPS_REDUCE_H
#define TENON_CPU_OPS_REDUCE_H

#include "cpu/kernels/reduce.h"
#include "cpu/ops/fused_loop.h"
#include "tenon/geometry.h"

/* NULL if there is none. */
tn_cpu_reducer *tn_cpu_find_reducer(const tn_cpu_kernels *kernels, tn_dtype dtype,
                                    tn_reduction kind);

/* A bit for each axis that a Reduce or a global Pool takes away. */
unsigned tn_cpu_reduced_axes(const tn_cpu_plan *plan, const tn_node *node);

/* Whether it is a Reduce that has a kernel, or an f32 Pool that is sure to be a plain reduction. */
bool tn_cpu_is_reduction(const tn_node *node);

/* Whether such a node can take its terms from a fused loop, as they are made. */
bool tn_cpu_reduction_streams(const tn_cpu_plan *plan, const tn_node *node);

/* Adds the steps of such a node, or of any Pool that has turned out global. `source` is NULL, or
 * the step of a fused loop that streams the terms, which is not to be added itself. */
tn_status tn_cpu_add_reduction(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_step *source);

/* Whether there is one window, which is the whole input. */
bool tn_cpu_window_is_global(const tn_window *window);

#endif
