/* Reductions over any axes, which global pools come down to as well. */
#ifndef TENON_CPU_OPS_REDUCE_H
#define TENON_CPU_OPS_REDUCE_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/reduce.h"

/* A bit for each axis that a Reduce takes away. */
unsigned tn_cpu_reduced_axes(const tn_cpu_plan *plan, const tn_node *node);

/* Adds the steps that reduce `input` over the axes whose bits are set. There must be a kernel for
 * its type. */
tn_status tn_cpu_add_reduction(tn_cpu_plan *plan, tn_reduction kind, const tn_value *output,
                               const tn_value *input, unsigned axes);

#endif
