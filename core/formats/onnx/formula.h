/* The vocabulary in which lowerings are written. Dimensions are i64 values, worked out from shapes
 * when the model is compiled or resized. Axes may be negative. */
#ifndef TENON_ONNX_FORMULA_H
#define TENON_ONNX_FORMULA_H

#include "ops/emit.h"

/* A node with default attributes. `b` is NULL for an operator with one input. */
tn_value *tn_onnx_apply(tn_emitter *e, tn_op op, tn_value *a, tn_value *b);

#define UNARY(e, OP, x) tn_onnx_apply(e, TN_OP_##OP, x, NULL)
#define BINARY(e, OP, a, b) tn_onnx_apply(e, TN_OP_##OP, a, b)
#define CONCAT(e, along, ...) TN_EMIT(e, CONCAT, &(tn_axis_attrs){along}, __VA_ARGS__)

/* Combines x with a number of x's type. */
tn_value *tn_onnx_apply_number(tn_emitter *e, tn_op op, tn_value *x, double number);

#define BY_NUMBER(e, OP, x, number) tn_onnx_apply_number(e, TN_OP_##OP, x, number)

/* To another type. Either may be strings. */
tn_value *tn_onnx_cast(tn_emitter *e, tn_value *x, tn_dtype dtype);

/* The stored numbers, without quantization. NULL stays NULL. */
tn_value *tn_onnx_plain(tn_emitter *e, tn_value *x);

/* With another shape of the same size. A constant stays one. */
tn_value *tn_onnx_reshape_to(tn_emitter *e, tn_value *x, int32_t rank, const int64_t *dims);

tn_value *tn_onnx_slice(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end);

/* The axes from `first` to the last of x. */
tn_value *tn_onnx_axes_from(tn_emitter *e, tn_value *x, int64_t first);

/* Shapes a vector so that it broadcasts along one axis of x. */
tn_value *tn_onnx_along_axis(tn_emitter *e, tn_value *vector, tn_value *x, int64_t axis);

/* Makes x a matrix, whose rows are the axes before `axis`. */
tn_value *tn_onnx_to_matrix(tn_emitter *e, tn_value *x, int64_t axis);

/* Makes x [the axes before, that axis, those after], and gives a result of that form the other
 * axes of x again. */
tn_value *tn_onnx_isolate_axis(tn_emitter *e, tn_value *x, int64_t axis);
tn_value *tn_onnx_restore_axes(tn_emitter *e, tn_value *result, tn_value *x, int64_t axis);

/* Entry `index` of the first axis. Of a constant, that is a constant at the same place in the file.
 * NULL stays NULL. */
tn_value *tn_onnx_entry(tn_emitter *e, tn_value *x, int64_t index);

/* Between ONNX's [batch, channels, spatial...] and Tenon's order. `rank` may be TN_UNKNOWN. */
tn_value *tn_onnx_channels_last(tn_emitter *e, tn_value *x, int32_t rank);
tn_value *tn_onnx_channels_first(tn_emitter *e, tn_value *x, int32_t rank);

/* ---- Numbers ---- */

static inline tn_value *number_like(tn_emitter *e, const tn_value *x, double number) {
    return tn_emit_scalar(e, x->dtype, number);
}

static inline tn_value *integer(tn_emitter *e, int64_t number) {
    return tn_emit_scalar(e, TN_I64, (double)number);
}

static inline tn_value *cast(tn_emitter *e, tn_value *x, tn_dtype dtype) {
    return !x || x->dtype == dtype ? x : tn_onnx_cast(e, x, dtype);
}

/* In a float type that is precise enough for the steps of a formula. */
static inline tn_value *widen(tn_emitter *e, tn_value *x) {
    return cast(e, x, x->dtype == TN_F64 || x->dtype == TN_I64 ? TN_F64 : TN_F32);
}

static inline tn_value *choose(tn_emitter *e, tn_value *condition, tn_value *yes, tn_value *no) {
    return TN_EMIT(e, SELECT, NULL, condition, yes, no);
}

/* Adds `b` if there is one. */
static inline tn_value *add_optional(tn_emitter *e, tn_value *a, tn_value *b) {
    return b ? BINARY(e, ADD, a, b) : a;
}

static inline tn_value *reduce(tn_emitter *e, tn_reduction kind, tn_value *x, tn_value *axes,
                               bool keep_dims) {
    return TN_EMIT(e, REDUCE, (&(tn_reduce_attrs){kind, keep_dims}), x, axes);
}

/* ---- Shapes ---- */

static inline tn_value *reshape(tn_emitter *e, tn_value *x, tn_value *shape) {
    return BINARY(e, RESHAPE, x, shape);
}

/* A 0 in the shape keeps that dimension. */
static inline tn_value *regroup(tn_emitter *e, tn_value *x, tn_value *shape) {
    return TN_EMIT(e, RESHAPE, &(tn_reshape_attrs){true}, x, shape);
}

static inline tn_value *flatten(tn_emitter *e, tn_value *x) {
    return x->shape.rank == 1 ? x : reshape(e, x, TN_EMIT_INTS(e, -1));
}

/* These two mend operands that exporters give with one axis too many or too few. */
static inline tn_value *as_scalar(tn_emitter *e, tn_value *x) {
    return !x || x->shape.rank == 0 ? x : tn_onnx_reshape_to(e, x, 0, NULL);
}

static inline tn_value *as_vector(tn_emitter *e, tn_value *x) {
    return !x || x->shape.rank != 0 ? x : tn_onnx_reshape_to(e, x, 1, (const int64_t[]){1});
}

static inline tn_value *unsqueeze(tn_emitter *e, tn_value *x, int64_t axis) {
    return BINARY(e, UNSQUEEZE, x, TN_EMIT_INTS(e, axis));
}

static inline tn_value *squeeze(tn_emitter *e, tn_value *x, int64_t axis) {
    return BINARY(e, SQUEEZE, x, TN_EMIT_INTS(e, axis));
}

static inline tn_value *gather(tn_emitter *e, tn_value *x, tn_value *indices, int64_t axis) {
    return TN_EMIT(e, GATHER, &(tn_gather_attrs){axis}, x, indices);
}

static inline tn_value *item_of(tn_emitter *e, tn_value *x, int64_t index) {
    return gather(e, x, integer(e, index), 0);
}

/* Puts a vector on a negative axis, with axes of length 1 after it. */
static inline tn_value *from_end(tn_emitter *e, tn_value *vector, int64_t axis) {
    return tn_onnx_along_axis(e, vector, vector, axis);
}

static inline tn_value *shape_of(tn_emitter *e, tn_value *x) {
    return UNARY(e, SHAPE, x);
}

static inline tn_value *dims_of(tn_emitter *e, tn_value *x, int64_t start, int64_t end) {
    return tn_onnx_slice(e, shape_of(e, x), 0, start, end);
}

/* A scalar. */
static inline tn_value *length_of(tn_emitter *e, tn_value *x, int64_t axis) {
    return item_of(e, shape_of(e, x), axis);
}

static inline tn_value *rank_of(tn_emitter *e, tn_value *x) {
    return x->shape.rank >= 0 ? integer(e, x->shape.rank) : length_of(e, shape_of(e, x), 0);
}

/* A vector of one element. */
static inline tn_value *product_of(tn_emitter *e, tn_value *dims) {
    return reduce(e, TN_REDUCE_PRODUCT, dims, NULL, true);
}

/* 0, 1, ... count - 1, for a scalar count. */
static inline tn_value *count_to(tn_emitter *e, tn_value *count) {
    return TN_EMIT(e, RANGE, NULL, number_like(e, count, 0), count, number_like(e, count, 1));
}

#endif
