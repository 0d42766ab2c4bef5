/* Passes over a row of adjacent floats, from which softmax, the norms and attention are made.
 * Wherever there is a `to`, it may be `from`. */
#ifndef TENON_CPU_SEQUENCE_ROWS_H
#define TENON_CPU_SEQUENCE_ROWS_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/functions.h"

#define tn_cpu_row_peak TN_ISA(tn_cpu_row_peak)
#define tn_cpu_row_exp TN_ISA(tn_cpu_row_exp)
#define tn_cpu_row_sum TN_ISA(tn_cpu_row_sum)
#define tn_cpu_row_squares TN_ISA(tn_cpu_row_squares)
#define tn_cpu_row_rescale TN_ISA(tn_cpu_row_rescale)
#define tn_cpu_all_f32 TN_ISA(tn_cpu_all_f32)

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

/* The largest element that is not NaN; minus infinity if there is none. */
float tn_cpu_row_peak(const float *from, size_t count);

/* Writes e^(x - peak), and returns the sum. No element may be above the peak. */
float tn_cpu_row_exp(float *to, const float *from, size_t count, float peak);

float tn_cpu_row_sum(const float *from, size_t count);

/* The sum of (x - centre)^2. */
float tn_cpu_row_squares(const float *from, size_t count, float centre);

/* Writes (x - centre) * factor. */
void tn_cpu_row_rescale(float *to, const float *from, size_t count, float centre, float factor);

/* Whether every input and output is plain f32. */
bool tn_cpu_all_f32(const tn_node *node);

/* A tensor as [outer, length, inner]. */
typedef struct tn_cpu_lines {
    size_t outer, length, inner;
} tn_cpu_lines;

/* `length` spans axes `first` up to, but not including, `end`. */
static inline tn_cpu_lines tn_cpu_lines_of(const tn_shape *shape, int32_t first, int32_t end) {
    tn_cpu_lines lines = {1, 1, 1};
    for (int32_t axis = 0; axis < shape->rank; axis++)
        *(axis < first ? &lines.outer
          : axis < end ? &lines.length
                       : &lines.inner) *= (size_t)shape->dims[axis];
    return lines;
}

/* A vector's worth of neighbouring lines, when `inner` is more than 1. */
typedef struct tn_cpu_bundle {
    size_t start, lanes;
} tn_cpu_bundle;

static inline size_t tn_cpu_bundle_count(const tn_cpu_lines *lines) {
    return lines->outer * tn_cpu_divide_up(lines->inner, TN_LANES);
}

static inline tn_cpu_bundle tn_cpu_bundle_at(const tn_cpu_lines *lines, size_t index) {
    const size_t across = tn_cpu_divide_up(lines->inner, TN_LANES);
    const size_t first = index % across * TN_LANES;
    return (tn_cpu_bundle){index / across * lines->length * lines->inner + first,
                           tn_cpu_min(lines->inner - first, TN_LANES)};
}

#endif
