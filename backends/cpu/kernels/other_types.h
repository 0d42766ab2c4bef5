/* Element-wise loops and reductions on what is not f32. Models spend little of their time here, so
 * the widest sets borrow these from a narrower one. */
#ifndef TENON_CPU_KERNELS_OTHER_TYPES_H
#define TENON_CPU_KERNELS_OTHER_TYPES_H

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/reduce.h"

/* Every set has the same loops. */
typedef struct tn_cpu_other_types_kernels {
    const tn_cpu_map_row *rows;
    size_t row_count;
    tn_cpu_reducer *reducers[TN_BOOL + 1][TN_REDUCE_MIN + 1]; /* with the product of f32 */
} tn_cpu_other_types_kernels;

#endif
