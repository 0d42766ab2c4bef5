/* Products of bytes with weights packed in quads. Neither side is widened, which is quicker; cut.h
 * tells how that is kept from saturating. */
#ifndef TENON_CPU_INT8_NARROW_H
#define TENON_CPU_INT8_NARROW_H

#include "cpu/int8/layer.h"

#define tn_cpu_narrow_plan TN_ISA(tn_cpu_narrow_plan)
#define tn_cpu_narrow_multiply TN_ISA(tn_cpu_narrow_multiply)
#define tn_cpu_narrow_add_step TN_ISA(tn_cpu_narrow_add_step)
#define tn_cpu_row_add_step TN_ISA(tn_cpu_row_add_step)

typedef struct tn_cpu_narrow {
    tn_cpu_int8_operands operands;
    tn_cpu_widening widening;
    tn_cpu_layer_shape shape;
    tn_cpu_split split; /* whose rows are all the pixels of one long image */
    size_t quads;       /* in a row */
    bool gathers;       /* the rows are not simply the input */
    size_t fetches;     /* quads of the next panel that are fetched into cache with each row */
    size_t windows_at, rests_at, rest_capacity;
} tn_cpu_narrow;

/* Fills `n`, and describes a step that takes it as its arguments. */
tn_cpu_step tn_cpu_narrow_plan(tn_cpu_narrow *n, size_t threads, const tn_cpu_int8_layer *layer,
                               const tn_value *input, const tn_cpu_layer_shape *shape);

/* For up to `split.band_rows` pixels, whose inputs are at `rows`. */
void tn_cpu_narrow_multiply(const tn_cpu_narrow *n, const uint8_t *rows, tn_cpu_span pixels,
                            tn_cpu_span panels, void *scratch);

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
