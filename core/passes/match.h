/* What rules ask about nodes and values, and the pieces that they build from. The questions accept
 * a NULL value or node and answer no, so a pattern can be followed without a check at each step. */
#ifndef TENON_PASSES_MATCH_H
#define TENON_PASSES_MATCH_H

#include "passes/rewriter.h"

/* ---- Nodes ---- */

bool tn_has_trait(const tn_node *node, unsigned trait);

/* The producer, unless it is doubtful. */
tn_node *tn_source(const tn_value *value);
tn_node *tn_source_if(const tn_value *value, tn_op op);

/* As tn_source_if, for an operator that also has no activation and no quantized operand. */
tn_node *tn_plain_source(const tn_value *value, tn_op op);
bool tn_is_plain(const tn_node *node);

/* The input of the plain `op` that made this value. */
tn_value *tn_argument_of(const tn_value *value, tn_op op);

/* Where the operator's attributes hold an activation; NULL if they have none. */
int32_t *tn_activation_field(tn_op op, const void *attrs);
tn_activation tn_activation_of(const tn_node *node);

/* An activation's range, and the activation with this range, if there is one. */
tn_clip_attrs tn_range_of(tn_activation activation);
tn_activation tn_activation_for(const tn_clip_attrs *range);

/* The range of a Relu or a Clip, if it is not empty. */
bool tn_read_clamp(const tn_node *node, tn_clip_attrs *range);

/* Whether it is a Reshape, Squeeze or Unsqueeze that keeps its input's quantization. */
bool tn_is_reshaping(const tn_node *node);

/* Whether every input but the first is constant or absent. */
bool tn_has_constant_parameters(const tn_node *node);

/* Of a Slice with constant parameters and a known rank. */
tn_slice tn_slice_of(const tn_node *node);

/* Weight i of a Conv, ConvTranspose or MatMul belongs to output channel
 * i / group_stride * count + i / stride % count. */
typedef struct tn_channel_map {
    int64_t stride, count, group_stride;
} tn_channel_map;

/* The weights' shape must be full, not empty, and of rank 2 or more. */
tn_channel_map tn_map_channels(const tn_node *layer, const tn_shape *weights);

/* ---- Values ---- */

/* Whether element type, kind and quantization are equal. */
bool tn_same_elements(const tn_value *a, const tn_value *b);
bool tn_shapes_may_agree(const tn_shape *a, const tn_shape *b);
bool tn_is_f32(const tn_value *value);

/* The set of axes whose length is 1. */
unsigned tn_unit_axes(const tn_shape *shape);

/* The number of elements if each unknown dimension is 1. */
int64_t tn_least_count(const tn_shape *shape);

/* Whether it is quantized with more than one scale, which ties it to its axes. */
bool tn_has_many_scales(const tn_value *value);

/* The input of the Dequantize that made this f32 value. */
tn_value *tn_dequantized(const tn_value *value);

/* Whether it is a constant, or is dequantized from one. */
bool tn_is_weight(const tn_value *value);

/* Whether it is a constant with no NaN and no infinity. */
bool tn_is_finite_constant(const tn_value *value);

/* Whether every dimension but the last is 1. */
bool tn_is_along_last_axis(const tn_value *value);

/* The number in an unquantized real constant of one element. */
bool tn_read_scalar(const tn_value *value, double *number);

/* If one operand of this binary node is such a constant, and cannot raise the other's rank, gives
 * the other. */
tn_value *tn_beside_scalar(const tn_node *node, double *number);

/* Whether a factor or a term may move to another place in a formula. An extreme one overflows,
 * vanishes or swallows its neighbour where it stands, and models count on that: they mask with
 * -1e9, and round by adding 2^23 and taking it off again. */
bool tn_is_moderate_factor(double number);
bool tn_is_moderate_term(double number);

/* The x of a plain x * c or x / c, where c is such a constant and a moderate factor, and what x is
 * multiplied by. */
tn_value *tn_scaled_operand(const tn_node *node, double *factor);

/* The elements of an integer constant, if they are no more than `capacity`. */
bool tn_read_ints(const tn_value *value, int64_t *items, size_t capacity, size_t *count);

/* A constant list of axes as a set of bits. */
bool tn_read_axes(const tn_value *value, int32_t rank, unsigned *axes);

/* The axes that a Reduce removes. */
bool tn_reduced_axes(const tn_node *node, unsigned *axes);

/* Whether broadcasting `operand` against `value` is sure to leave the latter's shape as it is. */
bool tn_broadcasts_into(const tn_rewriter *r, const tn_value *operand, const tn_value *value);

/* ---- Emitting ---- */

/* The node again, with the same element types, and with `first` for its first input. NULL keeps
 * that input, or the attributes. Returns the first output. */
tn_value *tn_emit_again(tn_rewriter *r, const tn_node *node, const void *attrs, tn_value *first);

/* The same, with all of its inputs given. */
tn_value *tn_emit_like(tn_rewriter *r, const tn_node *node, const void *attrs,
                       tn_value *const *inputs, size_t input_count);

/* A copy of the node's list of inputs, or of its attributes, to edit; NULL after a failure. */
tn_value **tn_copy_inputs(tn_rewriter *r, const tn_node *node);
void *tn_copy_attrs(tn_rewriter *r, const tn_node *node);

/* A constant of the emitter's graph that shares another's bytes. */
tn_value *tn_emit_alias(tn_emitter *e, const tn_value *constant, const tn_type *type);

tn_value *tn_emit_axes(tn_rewriter *r, unsigned axes);

/* NULL if no constant can spell `shape`, whose unknown dimensions only -1 can stand for. */
tn_value *tn_emit_reshape(tn_rewriter *r, tn_value *x, const tn_shape *shape);

#endif
