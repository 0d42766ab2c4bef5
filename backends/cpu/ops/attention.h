/* What attention's two methods share. */
#ifndef TENON_CPU_OPS_ATTENTION_H
#define TENON_CPU_OPS_ATTENTION_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/attention.h"
#include "cpu/kernels/cache.h"

/* q, k, v or the result, as [batches, heads, length, depth] in either order of the middle two. */
typedef struct tn_cpu_sequence {
    char *data;
    tn_dtype type; /* f32, but for k and v */
    size_t heads, length, depth;
    size_t head_stride, time_stride;       /* like the next, in elements */
    size_t batch_strides[TN_MAX_RANK - 3]; /* 0 along an axis that broadcasts */
} tn_cpu_sequence;

/* The mask, the starts, the ends, the sinks or the bias. */
typedef struct tn_cpu_score_operand {
    const void *data;            /* NULL if there is none */
    size_t strides[TN_MAX_RANK]; /* along [..., H, S, T] */
} tn_cpu_score_operand;

typedef struct tn_cpu_attention {
    const tn_cpu_kernels *kernels;
    tn_cpu_sequence q, k, v, y;
    tn_cpu_score_operand mask, starts, ends, sinks, bias;
    const float *cap;      /* NULL if there is none */
    const tn_shape *shape; /* the result's */
    size_t block_keys;     /* whose scores stay in the first cache */
    float scale;
    bool causal, clears_nan;
    bool masks_outside; /* keys outside a query's band are read, and only they meet the mask */
    tn_masking masking;
} tn_cpu_attention;

/* The operands of one head. */
typedef struct tn_cpu_head {
    const float *q;
    float *y;
    tn_cpu_cache_rows k, v;
    tn_cpu_attention_operand mask, bias;
    const int64_t *starts, *ends;
    const float *sinks;
} tn_cpu_head;

/* Heads are numbered through all the batches. */
tn_cpu_head tn_cpu_head_at(const tn_cpu_attention *attention, size_t index);

/* The keys from `start` up to, but not including, `end`. */
typedef struct tn_cpu_key_range {
    size_t start, end;
} tn_cpu_key_range;

static inline size_t tn_cpu_band_edge(int64_t edge, size_t most) {
    return edge < 0 ? 0 : (uint64_t)edge > most ? most : (size_t)edge;
}

/* A query's band. */
static inline tn_cpu_key_range tn_cpu_keys_of(const tn_cpu_attention *a, const tn_cpu_head *head,
                                              size_t query) {
    const int32_t axis = a->shape->rank - 2;
    tn_cpu_key_range keys = {.end = a->causal ? tn_cpu_min(query + 1, a->k.length) : a->k.length};
    if (head->ends)
        keys.end = tn_cpu_band_edge(head->ends[query * a->ends.strides[axis]], keys.end);
    if (head->starts)
        keys.start = tn_cpu_band_edge(head->starts[query * a->starts.strides[axis]], keys.end);
    return keys;
}

/* The keys that have a part in a query's result. */
static inline tn_cpu_key_range tn_cpu_keys_read(const tn_cpu_attention *a, const tn_cpu_head *head,
                                                size_t query) {
    return a->masks_outside ? (tn_cpu_key_range){0, a->k.length} : tn_cpu_keys_of(a, head, query);
}

/* What a query's weights are multiplied by. Their sum is 0 only if it may see no key. */
static inline float tn_cpu_normalizer(const tn_cpu_attention *a, float sum) {
    return (a->masking == TN_MASKING_GUARDED || a->clears_nan) && sum == 0 ? 0 : 1 / sum;
}

/* Gives a query, whose weights came out as NaN, the result of weights of zero. */
void tn_cpu_clear_query(const tn_cpu_attention *a, const tn_cpu_head *head, size_t query, float *y);

/* Some of the rows. With `room`, those of a narrower type become floats there. */
tn_cpu_cache_rows tn_cpu_take_rows(const tn_cpu_attention *a, tn_cpu_cache_rows rows, size_t first,
                                   size_t count, float *room);

static inline bool tn_cpu_attention_widens(const tn_cpu_attention *a) {
    return a->k.type != TN_F32 || a->v.type != TN_F32;
}

/* Binds the operands, for the latest step. */
void tn_cpu_bind_attention(tn_cpu_plan *plan, const tn_node *node, tn_cpu_attention *a);

/* These add the steps of the method for many queries, and of that for few. `queries` counts those
 * of all heads and batches. */
tn_status tn_cpu_attend_by_panels(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_attention *a,
                                  size_t queries);
tn_status tn_cpu_attend_by_bundles(tn_cpu_plan *plan, const tn_node *node,
                                   const tn_cpu_attention *a, size_t queries);

#endif
