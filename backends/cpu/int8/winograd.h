/* Winograd's F(4x4, 3x3) in integers: a quarter of the multiplications, and the same sums. */
#ifndef TENON_CPU_INT8_WINOGRAD_H
#define TENON_CPU_INT8_WINOGRAD_H

#include "cpu/int8/layer.h"

#define tn_cpu_int8_winograd_is_exact TN_ISA(tn_cpu_int8_winograd_is_exact)
#define tn_cpu_int8_winograd_fits TN_ISA(tn_cpu_int8_winograd_fits)
#define tn_cpu_int8_winograd_pays TN_ISA(tn_cpu_int8_winograd_pays)
#define tn_cpu_int8_winograd_add_step TN_ISA(tn_cpu_int8_winograd_add_step)

/* Whether the window has that shape. */
bool tn_cpu_int8_winograd_fits(const tn_node *node);

/* Whether these weights, of such a window, can overflow nothing with any input. */
bool tn_cpu_int8_winograd_is_exact(const tn_node *node, const tn_cpu_int8_layer *layer);

bool tn_cpu_int8_winograd_pays(const tn_cpu_int8_layer *layer, const tn_cpu_layer_shape *shape);

tn_status tn_cpu_int8_winograd_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                        const tn_cpu_layer_shape *shape, const tn_value *input,
                                        const tn_value *output);

#endif
