/* Lowerings that other families build on. */
#ifndef TENON_ONNX_LOWER_SHARED_H
#define TENON_ONNX_LOWER_SHARED_H

#include "formats/onnx/node.h"

/* ---- activations.c ---- */

/* An operator, or a formula with up to two coefficients, which its own node has as `attributes`. */
typedef struct tn_onnx_activation {
    const char *name;
    tn_value *(*formula)(tn_emitter *e, tn_value *x, const float *coefficients);
    const char *attributes[2];
    float coefficients[2];
    tn_op op;
} tn_onnx_activation;

/* By its operator's name in any case, with its default coefficients. */
tn_onnx_activation tn_onnx_find_activation(const tn_onnx_node *n, tn_proto name);

/* From the node's attributes whose names start with `prefix`. */
void tn_onnx_read_coefficients(const tn_onnx_node *n, const char *prefix, tn_onnx_activation *f);

tn_value *tn_onnx_activate(tn_emitter *e, const tn_onnx_activation *f, tn_value *x);
tn_value *tn_onnx_swish(tn_emitter *e, tn_value *x, float alpha);

/* ---- window.c ---- */

/* The node's `pads` for this many spatial axes, as a pair for each; NULL after a failure. */
int64_t *tn_onnx_pad_pairs(const tn_onnx_node *n, size_t spatial);

/* With the node's attributes, from and to ONNX's order of axes. `declared` may be NULL. */
tn_value *tn_onnx_conv(const tn_onnx_node *n, tn_value *x, tn_value *filter, tn_value *bias,
                       const tn_type *declared);
tn_value *tn_onnx_integer_conv(const tn_onnx_node *n, tn_value *x, tn_value *x_zero,
                               tn_value *filter, tn_value *filter_zero);
tn_value *tn_onnx_average_pool(const tn_onnx_node *n, tn_value *x);

/* ---- image.c, patches.c ---- */

/* From positions counted in elements to those of a grid, from -1 to 1. */
tn_value *tn_onnx_to_grid(tn_emitter *e, tn_value *places, tn_value *length, bool align_corners);

/* The spatial axes that a vector of sizes stands for, after its first `skipped`. */
int64_t tn_onnx_spatial_count(const tn_onnx_node *n, const tn_value *sizes, int64_t skipped);

/* ---- matrix.c, einsum.c ---- */

/* alpha * a * b + beta * c, with the node's attributes. `c` may be NULL. */
tn_value *tn_onnx_gemm(const tn_onnx_node *n, tn_value *a, tn_value *b, tn_value *c);
void tn_onnx_lower_einsum(tn_onnx_node *n);

/* ---- recurrent.c ---- */

/* The node's variant is the operator. */
void tn_onnx_lower_recurrent(tn_onnx_node *n);

/* ---- norm.c ---- */

/* Softmax, LogSoftmax, or with OneHot the hardmax. Before opset 13 they work over the axis and all
 * later ones together. */
tn_value *tn_onnx_softmax(tn_emitter *e, tn_op op, tn_value *x, int64_t axis, int64_t opset);

/* ---- attention.c, group_query.c, linear_attention.c ---- */

/* Between [B, S, H * D] and [B, H, S, D]. */
tn_value *tn_onnx_split_heads(tn_emitter *e, tn_value *x, int64_t heads);
tn_value *tn_onnx_join_heads(tn_emitter *e, tn_value *x);

/* Rotates the first features of x [B, H, S, D]: as many as the node's rotary_embedding_dim, or as
 * the tables of cosines and sines have pairs for. `positions` [B, S] picks their rows; without it
 * the tables are [B, S, pairs]. */
tn_value *tn_onnx_rotate(const tn_onnx_node *n, tn_value *x, tn_value *const tables[2],
                         tn_value *positions, bool interleaved);

enum {
    TN_ONNX_SCORES,
    TN_ONNX_CAPPED_SCORES,
    TN_ONNX_BIASED_SCORES,
    TN_ONNX_WEIGHTS,
    TN_ONNX_STAGES
};

/* What all the attention operators come down to. Zeros and NULL leave a step out. */
typedef struct tn_onnx_attention {
    tn_value *q, *k, *v; /* [B, H, steps, D] */
    tn_value *bias;      /* added to the scores */
    tn_value *starts,
        *ends;       /* of the keys that each query sees: i64 that broadcast to [B, H, S, 1] */
    tn_value *sinks; /* a logit for each head, which joins the softmax's sum */
    float scale;     /* 0 means 1 / sqrt(D) */
    float cap;       /* the scores are squashed into this bound by a tanh */
    bool causal;     /* query s sees keys 0 to s */
    bool gives_stages;
    tn_value *stages[TN_ONNX_STAGES];
} tn_onnx_attention;

/* Lets each query see at most that many keys before and after its own position; a negative number
 * sets no bound. The first query's position broadcasts to [B, 1, 1, 1], and is 0 if NULL. */
void tn_onnx_set_window(tn_emitter *e, tn_onnx_attention *a, tn_value *first, int64_t before,
                        int64_t after);

tn_value *tn_onnx_attend(tn_emitter *e, tn_onnx_attention *a);

void tn_onnx_lower_group_query_attention(tn_onnx_node *n);
void tn_onnx_lower_linear_attention(tn_onnx_node *n);

/* ---- quantized.c ---- */

/* The operands that say how integers stand for real numbers. */
typedef struct tn_onnx_scaling {
    tn_value *scale;
    tn_value *zero_point; /* may be NULL */
    int64_t axis;         /* if there is more than one scale */
    int64_t block_size;
} tn_onnx_scaling;

tn_value *tn_onnx_quantize(const tn_onnx_node *n, tn_value *x, tn_onnx_scaling scaling,
                           tn_dtype dtype);
tn_value *tn_onnx_dequantize(const tn_onnx_node *n, tn_value *x, tn_onnx_scaling scaling,
                             tn_dtype dtype);
void tn_onnx_lower_quantize(tn_onnx_node *n);
void tn_onnx_lower_dequantize(tn_onnx_node *n);

/* The elements of a float constant as aligned f32; NULL after a failure. */
const float *tn_onnx_scales(tn_emitter *e, const tn_value *constant);

/* ---- microsoft_quantized.c ---- */

/* Each of `a` and `b` is a tensor, its scale and its zero point. That and the bias may be NULL. */
tn_value *tn_onnx_scaled_product(tn_emitter *e, tn_value *const a[3], tn_value *const b[3],
                                 tn_value *bias);

/* ---- block_weights.c ---- */

/* A matrix [rows, depth] of codes packed into bytes, whose rows are padded to whole blocks. */
typedef struct tn_onnx_blocks {
    tn_value *codes, *scales;
    tn_value
        *zero_points; /* packed as the codes are, or floats; NULL for the middle of the range */
    tn_value *groups; /* the block of each column; NULL if they are in order */
    int64_t rows, depth, block_size, bits;
    bool allows_8_bits; /* for the other operand */
} tn_onnx_blocks;

/* a times the transposed matrix, plus the bias, which may be NULL. */
tn_value *tn_onnx_block_product(const tn_onnx_node *n, tn_value *a, const tn_onnx_blocks *w,
                                tn_value *bias);

#endif
