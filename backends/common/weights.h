/* Reading weights in any of their stored forms, and the layout of a product of matrices. */
#ifndef TENON_COMMON_WEIGHTS_H
#define TENON_COMMON_WEIGHTS_H

#include "tenon/plugin.h"

/* Whether tn_weights_read takes this value: f32, f16, bf16, blocks, or quantized in any way. */
bool tn_weights_readable(const tn_value *weights);

/* Writes the real values of `count` elements, at the flat indices first, first + stride and so
 * on, to `to`. The stride is at least 1. The value's data need not be aligned. */
void tn_weights_read(const tn_value *weights, int64_t first, int64_t stride, int64_t count,
                     float *to);

/* A MatMul or MatMulInteger as `batches` products of a [rows, depth] by a [depth, columns] matrix.
 * The results are dense, one after another. Strides count elements. */
typedef struct tn_product {
    int64_t batches, rows, columns, depth;
    int64_t a_row_stride, a_depth_stride;
    int64_t b_column_stride, b_depth_stride;
    int32_t batch_rank;
    int64_t batch_dims[TN_MAX_RANK];
    int64_t a_batch_strides[TN_MAX_RANK], b_batch_strides[TN_MAX_RANK]; /* 0 where broadcast */
} tn_product;

/* The shapes are full. */
tn_product tn_product_resolve(const tn_node *node, const tn_shape *a, const tn_shape *b);

/* If all batches share one b and a is not transposed, makes them the rows of a single product. */
void tn_product_merge_batches(tn_product *product);

/* The flat index at which a batch's matrix starts in a, and in b. */
int64_t tn_product_a_offset(const tn_product *product, int64_t batch);
int64_t tn_product_b_offset(const tn_product *product, int64_t batch);

#endif
