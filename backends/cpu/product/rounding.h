/* Hybrid layers whose `a_bits` is 8 become integer ones. Each sample of the input, which is a row
 * of a product or an image of a convolution, is first rounded to bytes over its own range. */
#ifndef TENON_CPU_PRODUCT_ROUNDING_H
#define TENON_CPU_PRODUCT_ROUNDING_H

#include "cpu/product/layer.h"

/* Replaces a chosen f32 form, if the node allows rounding and that is quicker. */
void tn_cpu_consider_rounding(const tn_node *node, tn_cpu_form *form);

/* From the weights' scales, in tn_cpu_requantization_bytes of zeros. */
tn_cpu_requantization *tn_cpu_rounded_requantization(const tn_cpu_form *form, void *memory);

/* Adds the steps that round the stage's input, which cover the operation's node `node`. The stage
 * then reads the bytes, and the requantization is replaced by one that has the samples. */
tn_status tn_cpu_add_rounding(tn_cpu_plan *plan, tn_cpu_stage *stage, uint32_t node,
                              const tn_cpu_requantization **requantization);

#endif
