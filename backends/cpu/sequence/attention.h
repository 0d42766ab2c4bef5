/* What attention's two kernels share. */
#ifndef TENON_CPU_SEQUENCE_ATTENTION_H
#define TENON_CPU_SEQUENCE_ATTENTION_H

#include "cpu/linear/gemm.h"
#include "cpu/sequence/rows.h"

#define tn_cpu_head_at TN_ISA(tn_cpu_head_at)
#define tn_cpu_attend_by_panels TN_ISA(tn_cpu_attend_by_panels)

/* q, k, v or the result, as [batches, heads, length, depth] in either order of the middle two. */
typedef struct tn_cpu_sequence {
    float *data;
    size_t heads, length, depth;
    size_t head_stride, time_stride;
    size_t batch_strides[TN_MAX_RANK - 3]; /* 0 along an axis that broadcasts */
} tn_cpu_sequence;

typedef struct tn_cpu_attention {
    tn_cpu_sequence q, k, v, y;
    const float *mask;
    const tn_shape *shape;            /* the result's */
    size_t mask_strides[TN_MAX_RANK]; /* along [..., H, S, T] */
    float scale;
    bool causal;
    tn_masking masking;
} tn_cpu_attention;

TN_INLINE vf32 vf32_masked(vf32 scores, vf32 mask, tn_masking masking) {
    return masking == TN_MASKING_SELECTED ? vf32_select(mask <= TN_HIDING_MASK, mask, scores + mask)
                                          : scores + mask;
}

/* What a query's weights are multiplied by. Their sum is 0 only if it may see no key. */
TN_INLINE vf32 vf32_normalizer(vf32 sums, tn_masking masking) {
    return masking == TN_MASKING_GUARDED ? vf32_select(sums == 0, sums, 1 / sums) : 1 / sums;
}

/* The matrices of one head, with the floats between their rows. */
typedef struct tn_cpu_head {
    const float *q, *k, *v, *mask;
    float *y;
    size_t k_stride, v_stride;
    size_t mask_query_stride, mask_key_stride;
} tn_cpu_head;

/* Heads are numbered through all the batches. */
tn_cpu_head tn_cpu_head_at(const tn_cpu_attention *attention, size_t index);

/* The step for many queries. Its arguments are the attention. */
tn_cpu_step tn_cpu_attend_by_panels(const tn_cpu_attention *attention, size_t heads);

#endif
