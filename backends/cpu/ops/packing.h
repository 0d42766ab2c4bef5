/* A layer's form, and its weights as that form wants them. */
#ifndef TENON_CPU_OPS_PACKING_H
#define TENON_CPU_OPS_PACKING_H

#include "cpu/product/layer.h"

/* Whether it is a convolution, or a product with one matrix, that has a form. */
bool tn_cpu_is_layer(const tn_node *node);

/* With the quickest method for these sizes. */
tn_cpu_form tn_cpu_form_of(const tn_cpu_target *target, const tn_node *node, tn_cpu_geometry sizes);

/* Quantized weights that the method cannot keep coded go through this many bytes of f32. */
size_t tn_cpu_widened_bytes(const tn_cpu_form *form, const tn_value *filter);
void tn_cpu_pack_filter(tn_cpu_form form, const tn_value *filter, float *widened, char *packed);

typedef struct tn_cpu_packing {
    tn_cpu_form form;
    const char *weights;
} tn_cpu_packing;

/* For constant weights. NULL, with the error filled, if there is no memory. */
const tn_cpu_packing *tn_cpu_pack_layer(tn_cpu_compiler *compiler, const tn_node *node);

/* A float embedding that is also the weights of a later product, and is kept only as packed. */
typedef struct tn_cpu_shared_table {
    tn_cpu_matrix matrix; /* whose columns are the table's rows */
    const tn_node *product;
    const tn_cpu_packing *packing;
    const struct tn_cpu_shared_table *previous;
} tn_cpu_shared_table;

/* Packs the table of a Gather along axis 0 ahead of its product, and calls tn_cpu_packed for the
 * latter. Leaves `*table` NULL if there is no such product. */
tn_status tn_cpu_share_table(tn_cpu_compiler *compiler, const tn_node *gather,
                             const tn_cpu_shared_table **table);

/* What that packed for this product; NULL if nothing. */
const tn_cpu_packing *tn_cpu_shared_packing(const tn_cpu_compiler *compiler,
                                            const tn_node *product);

#endif
