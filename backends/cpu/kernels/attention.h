/* The loops of attention, for many queries at once and for one.
 *
 * Many queries form a panel, with a query in each lane. Its matrices (queries, scores and result)
 * are thus transposed: each has rows of `vectors` whole vectors. The keys and values then need no
 * packing, and the softmax needs nothing across lanes. */
#ifndef TENON_CPU_KERNELS_ATTENTION_H
#define TENON_CPU_KERNELS_ATTENTION_H

#include "cpu/kernels/kernels.h"

enum {
    TN_CPU_QUERY_VECTORS = 3, /* the most in a panel */
    TN_CPU_MOST_QUERIES = TN_CPU_QUERY_VECTORS * TN_CPU_MOST_LANES,
    TN_CPU_ATTENTION_ROWS = 8, /* a product fills its result up to a multiple of this, at most */
};

/* A matrix of the panel. */
typedef struct tn_cpu_query_panel {
    float *data;
    size_t rows, vectors;
    size_t queries; /* the lanes in use */
} tn_cpu_query_panel;

/* A matrix in a tensor, whose element (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct tn_cpu_attention_operand {
    const float *data;
    size_t row_stride, column_stride;
} tn_cpu_attention_operand;

/* Each query's softmax over the keys so far. */
typedef struct tn_cpu_running_softmax {
    float peaks[TN_CPU_MOST_QUERIES];  /* the largest score; minus infinity at first */
    float sums[TN_CPU_MOST_QUERIES];   /* of the weights; 0 at first */
    float decays[TN_CPU_MOST_QUERIES]; /* what the latest keys did to the earlier weights */
} tn_cpu_running_softmax;

typedef struct tn_cpu_attention_kernels {
    /* These two copy between a panel and a row of adjacent floats for each query, times a factor.
     */
    void (*pack)(const tn_cpu_query_panel *panel, const float *from, size_t stride, float factor);
    void (*unpack)(const tn_cpu_query_panel *panel, float *to, size_t stride, const float *factors);
    /* c = a b, plus c times each query's decay if there are any. Neither panel is empty. */
    void (*multiply)(const tn_cpu_query_panel *c, const tn_cpu_attention_operand *a,
                     const tn_cpu_query_panel *b, const float *decays);
    /* The mask has a row for each query, and a column stride of 0 or 1. */
    void (*mask)(const tn_cpu_query_panel *scores, const tn_cpu_attention_operand *mask,
                 tn_masking masking);
    /* Applies a mask of one row, but not to each query's scores from its start up to its end. */
    void (*mask_outside)(const tn_cpu_query_panel *scores, const int32_t *starts,
                         const int32_t *ends, const tn_cpu_attention_operand *mask,
                         tn_masking masking);
    /* Whether all of a matrix with adjacent columns lies within these bounds. NaN does not. */
    bool (*is_within)(const tn_cpu_attention_operand *matrix, size_t rows, size_t columns,
                      float least, float most);
    /* Turns scores into weights that have yet to be divided by their sums. */
    void (*weigh)(const tn_cpu_query_panel *scores, tn_cpu_running_softmax *softmax);

    /* For one query, whose other loops are in cache.h. */
    void (*mask_query)(float *scores, const tn_cpu_attention_operand *mask, size_t count,
                       tn_masking masking);
    /* Each score becomes limit * tanh(score / limit). */
    void (*cap)(float *scores, size_t count, float limit);
} tn_cpu_attention_kernels;

#endif
