/* Constant weights of [columns, depth], packed for the kernels of kernels/blocks.h. */
#ifndef TENON_CPU_PRODUCT_BLOCK_MATRIX_H
#define TENON_CPU_PRODUCT_BLOCK_MATRIX_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/blocks.h"

typedef struct tn_cpu_block_matrix {
    tn_cpu_block_layout layout;
    const tn_cpu_block_kernels *kernels;
    size_t columns;
    char *panels;
    const tn_value *constant;
    const struct tn_cpu_block_matrix *previous, *next; /* in the order of their first uses */
} tn_cpu_block_matrix;

/* Whether the node is a MatMul that such a matrix can serve. Its b has a block type, or it is
 * unsigned, with a scale for whole runs, and the node allows an input of 8 bits. */
bool tn_cpu_multiplies_blocks(const tn_node *node);

/* How many such nodes of the region have this b. */
size_t tn_cpu_block_product_count(const tn_region *region, const tn_value *weights);

/* Packs such a b, once for all those nodes, and calls tn_cpu_packed for each. NULL, with the error
 * filled, if there is no memory. */
const tn_cpu_block_matrix *tn_cpu_block_matrix_of(tn_cpu_compiler *compiler,
                                                  const tn_value *weights);

/* The real values of one column of a matrix that had a block type. */
void tn_cpu_block_column_read(const tn_cpu_block_matrix *matrix, size_t column, float *to);

#endif
