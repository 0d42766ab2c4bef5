/* What the operators for Resize share. */
#ifndef TENON_CPU_OPS_RESIZE_H
#define TENON_CPU_OPS_RESIZE_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/blend.h"

/* Whether each output is a weighted sum of inputs. */
static inline bool tn_cpu_resize_blends(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    return attrs->mode != TN_RESIZE_NEAREST && attrs->coordinates != TN_COORDINATES_CROP;
}

/* Fills a map for each axis. */
void tn_cpu_resolve_resize(const tn_cpu_plan *plan, const tn_node *node, tn_resize_axis *maps);

tn_status tn_cpu_plan_resize_taps(tn_cpu_plan *plan, const tn_resize_axis *map,
                                  tn_cpu_blend_axis *taps);

#endif
