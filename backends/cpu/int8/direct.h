/* Slides a window over bands of an image, and multiplies what it covers by packed weights. A
 * product of matrices is the case of an image one pixel wide and a window of one tap. */
#ifndef TENON_CPU_INT8_DIRECT_H
#define TENON_CPU_INT8_DIRECT_H

#include "cpu/int8/layer.h"

#define tn_cpu_direct_add_step TN_ISA(tn_cpu_direct_add_step)

/* Returns what the caller must bind; NULL, with the error filled, if there is no memory. */
tn_cpu_int8_operands *tn_cpu_direct_add_step(tn_cpu_plan *plan, const char *kernel,
                                             const tn_cpu_int8_layer *layer, const tn_value *input,
                                             tn_cpu_layer_shape shape);

#endif
