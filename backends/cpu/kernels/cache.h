/* The loops of decoding: keys and values go into a cache, and a few queries read them where they
 * lie. Those queries are the heads that share the keys, so each key is fetched once. */
#ifndef TENON_CPU_KERNELS_CACHE_H
#define TENON_CPU_KERNELS_CACHE_H

#include "cpu/kernels/sizes.h"

/* The keys or the values of one head. */
typedef struct tn_cpu_cache_rows {
    const char *data;
    size_t stride; /* in bytes */
    size_t count, depth;
    tn_dtype type;
} tn_cpu_cache_rows;

/* A row of floats for each of a few queries. */
typedef struct tn_cpu_query_rows {
    float *data;
    size_t stride, count;
} tn_cpu_query_rows;

/* Adjacent rows of x, for Rotary. y may be x. */
typedef struct tn_cpu_rotation {
    float *y;
    const float *x, *cosines, *sines;
    size_t rows, depth, pairs;
    size_t table_stride;
    bool interleaved, per_feature;
} tn_cpu_rotation;

typedef struct tn_cpu_cache_kernels {
    /* Writes rows of any type as adjacent rows of floats. */
    void (*widen)(float *to, const tn_cpu_cache_rows *rows);
    /* As tn_cache_narrow. */
    void (*narrow)(tn_dtype type, void *to, const float *from, size_t count);

    /* The next two read f32, and with this also f16 whose depth is a whole number of vectors. */
    bool reads_halves;
    /* Each query's scaled product with each key. It may write a vector beyond each row of scores.
     */
    void (*score)(const tn_cpu_query_rows *scores, const tn_cpu_query_rows *queries,
                  const tn_cpu_cache_rows *keys, float scale);
    /* Adds each query's weighted sum of the values. */
    void (*mix)(const tn_cpu_query_rows *sums, const tn_cpu_query_rows *weights,
                const tn_cpu_cache_rows *values);

    void (*rotate)(const tn_cpu_rotation *rotation);
} tn_cpu_cache_kernels;

#endif
