/* Products of f32 runs, element by element, as recurrent gates and depthwise gradients need them.
 */
#ifndef TENON_CPU_KERNELS_PAIRWISE_H
#define TENON_CPU_KERNELS_PAIRWISE_H

#include "cpu/kernels/sizes.h"

typedef struct tn_cpu_pairwise_kernels {
    /* to = a * b + addend, which may be NULL. */
    void (*multiply_add)(float *to, const float *a, const float *b, const float *addend,
                         size_t count);
    /* state = keep * state + take * candidate. Without `take`, that is 1 - keep. */
    void (*mix)(float *state, const float *keep, const float *take, const float *candidate,
                size_t count);
    /* `sums` gains the products of that many runs of a, `stride` apart, with runs of b end to end.
     */
    void (*sum_products)(float *sums, const float *a, size_t stride, const float *b, size_t runs,
                         size_t count);
} tn_cpu_pairwise_kernels;

#endif
