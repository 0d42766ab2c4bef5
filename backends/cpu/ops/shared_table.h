/* A float embedding that is also the weights of a later product, and is kept only as that packs it.
 */
#ifndef TENON_CPU_OPS_SHARED_TABLE_H
#define TENON_CPU_OPS_SHARED_TABLE_H

#include "cpu/product/matrix.h"

typedef struct tn_cpu_shared_table {
    tn_cpu_matrix matrix; /* whose columns are the table's rows */
    const char *packed;
    const tn_node *product;
    const struct tn_cpu_packing *packing;
    const struct tn_cpu_shared_table *previous;
} tn_cpu_shared_table;

/* Packs the table of a Gather along axis 0 ahead of its product, and calls tn_cpu_packed for the
 * latter. Leaves `*table` NULL if there is no such product. It is defined in layer.c. */
tn_status tn_cpu_share_table(tn_cpu_compiler *compiler, const tn_node *gather,
                             const tn_cpu_shared_table **table);

#endif
