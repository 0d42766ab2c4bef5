/* Products of bytes with weights packed in quads. Neither side is widened, which is quicker; cut.h
 * tells how that is kept from saturating. */
#ifndef TENON_CPU_INT8_NARROW_H
#define TENON_CPU_INT8_NARROW_H

#include "cpu/int8/layer.h"

#define tn_cpu_narrow_add_step TN_ISA(tn_cpu_narrow_add_step)
#define tn_cpu_row_add_step TN_ISA(tn_cpu_row_add_step)

/* These return what the caller must bind; NULL, with the error filled, if there is no memory. */
tn_cpu_int8_operands *tn_cpu_narrow_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                             const tn_value *input,
                                             const tn_cpu_layer_shape *shape);

/* For an input that is a single row. */
tn_cpu_int8_operands *tn_cpu_row_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                          const tn_value *input);

/* What a vector of a panel's sums starts from, if the inputs are `zero_point` too large. */
TN_INLINE vu32 tn_cpu_narrow_start(const tn_cpu_int8_layer *layer, size_t panel, size_t vector,
                                   uint32_t zero_point) {
    return vu32_load(layer->finisher.panels[panel].start + vector * TN_LANES) -
           vu32_load(layer->weight_sums + panel * TN_PANEL + vector * TN_LANES) * zero_point;
}

#endif
