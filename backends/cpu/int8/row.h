/* The product of a single row of bytes with packed weights. No weight is used twice, so widening
 * them would be most of the work. Instead the row is split into its high and low four bits, whose
 * products with whole bytes can be summed eight pairs at a time in 16 bits. */
#ifndef TENON_CPU_INT8_ROW_H
#define TENON_CPU_INT8_ROW_H

#include "cpu/int8/layer.h"

#define tn_cpu_row_weight_sums TN_ISA(tn_cpu_row_weight_sums)
#define tn_cpu_row_add_step TN_ISA(tn_cpu_row_add_step)

static inline bool tn_cpu_row_takes(const tn_cpu_int8_layer *layer) {
    return layer->weights.form == TN_CPU_WEIGHTS_BYTES &&
           layer->finisher.method != TN_CPU_FINISH_WIDE;
}

/* Each column's total, with which the row's zero point is made up for. NULL if memory runs out. */
const uint32_t *tn_cpu_row_weight_sums(tn_cpu_compiler *compiler,
                                       const tn_cpu_int8_weights *weights);

/* Returns what the caller must bind; NULL, with the error filled, if there is no memory. */
tn_cpu_int8_operands *tn_cpu_row_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                          const uint32_t *weight_sums, const tn_value *input);

#endif
