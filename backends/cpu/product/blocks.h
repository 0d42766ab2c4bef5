/* The driver of products with block weights: c = epilogue(a * matrix). */
#ifndef TENON_CPU_PRODUCT_BLOCKS_H
#define TENON_CPU_PRODUCT_BLOCKS_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/activation.h"
#include "cpu/product/block_matrix.h"

/* Adds the steps, and returns the last one's epilogue for the caller to fill and bind. The values
 * are resolved. NULL, with the error filled, if there is no memory. */
tn_cpu_epilogue *tn_cpu_blocks_add_steps(tn_cpu_plan *plan, const tn_cpu_block_matrix *matrix,
                                         const tn_value *a, const tn_value *c);

#endif
