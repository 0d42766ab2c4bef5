/* Lowerings that other families build on. */
#ifndef TENON_ONNX_LOWER_SHARED_H
#define TENON_ONNX_LOWER_SHARED_H

#include "formats/onnx/node.h"

/* ---- window.c ---- */

/* The node's `pads` for this many spatial axes, as a pair for each; NULL after a failure. */
int64_t *tn_onnx_pad_pairs(const tn_onnx_node *n, size_t spatial);

/* With the node's attributes, from and to ONNX's order of axes. `declared` may be NULL. */
tn_value *tn_onnx_conv(const tn_onnx_node *n, tn_value *x, tn_value *filter, tn_value *bias,
                       const tn_type *declared);
tn_value *tn_onnx_average_pool(const tn_onnx_node *n, tn_value *x);

/* Whether the node's pads depend on its input's size. */
bool tn_onnx_pads_itself(const tn_onnx_node *n);

/* ---- image.c, patches.c ---- */

/* From positions counted in elements to those of a grid, from -1 to 1. */
tn_value *tn_onnx_to_grid(tn_emitter *e, tn_value *places, tn_value *length, bool align_corners);

/* The spatial axes that a vector of sizes stands for, after its first `skipped`. */
int64_t tn_onnx_spatial_count(const tn_onnx_node *n, const tn_value *sizes, int64_t skipped);

/* ConvInteger as MatMulInteger, for one group, explicit pads and 1 to 3 spatial axes. */
tn_value *tn_onnx_conv_as_product(const tn_onnx_node *n, tn_value *x, tn_value *x_zero,
                                  tn_value *filter, tn_value *filter_zero);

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

/* ---- attention.c, linear_attention.c ---- */

/* Between [B, S, H * D] and [B, H, S, D]. */
tn_value *tn_onnx_split_heads(tn_emitter *e, tn_value *x, int64_t heads);
tn_value *tn_onnx_join_heads(tn_emitter *e, tn_value *x);

/* Rotates the first `width` features of x [B, H, S, D], or all if that is NULL, by the angles whose
 * cosines and sines are [B, S, width / 2]. */
tn_value *tn_onnx_rotate(tn_emitter *e, tn_value *x, tn_value *cosines, tn_value *sines,
                         tn_value *width, bool interleaved);

/* A bool mask as one to be added to scores of this type. */
tn_value *tn_onnx_additive_mask(tn_emitter *e, tn_value *allowed, tn_dtype dtype);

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

#endif
