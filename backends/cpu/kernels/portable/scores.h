/* What the kernels of softmax and attention both do to scores. */
#ifndef TENON_CPU_KERNELS_PORTABLE_SCORES_H
#define TENON_CPU_KERNELS_PORTABLE_SCORES_H

#include "cpu/kernels/portable/functions.h"

#define TN_CPU_WEIGHTS_AT_ONCE 4

/* Replaces each x <= 0 by e^x, for up to that many vectors. It is quicker than
 * vf32_exp_nonpositive, and a little less exact for large -x, where a weight counts for nothing.
 * Each stage goes through all the vectors, so that none waits for its last. */
TN_INLINE void vf32_weights(vf32 *x, size_t count) {
    static const float fit[] = {0.00132647313F, 0.00967153286F, 0.0555073393F,
                                0.240222418F,   0.693146977F,   1};
    const vf32 log2_e = vf32_splat(1.44269504F), rounder = vf32_splat(TN_ROUNDER + 127);
    vf32 shifted[TN_CPU_WEIGHTS_AT_ONCE], fractions[TN_CPU_WEIGHTS_AT_ONCE];
    TN_UNROLL
    for (size_t i = 0; i < count; i++) {
        x[i] = vf32_at_least(x[i], vf32_splat(-88));
        shifted[i] = vf32_fma(x[i], log2_e, rounder);
    }
    TN_UNROLL
    for (size_t i = 0; i < count; i++) {
        fractions[i] = vf32_fma(x[i], log2_e, rounder - shifted[i]);
        x[i] = vf32_splat(fit[0]);
    }
    TN_UNROLL
    for (size_t power = 1; power < TN_LENGTH(fit); power++) {
        TN_UNROLL
        for (size_t i = 0; i < count; i++)
            x[i] = vf32_fma(x[i], fractions[i], vf32_splat(fit[power]));
    }
    TN_UNROLL
    for (size_t i = 0; i < count; i++)
        x[i] *= (vf32)((vu32)shifted[i] << 23);
}

TN_INLINE vf32 vf32_weight(vf32 x) {
    vf32_weights(&x, 1);
    return x;
}

#endif
