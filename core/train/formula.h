/* The vocabulary in which gradients and losses are written: f32 values with full shapes. After a
 * failure a result is the emitter's placeholder, whose shape must not be indexed. */
#ifndef TENON_TRAIN_FORMULA_H
#define TENON_TRAIN_FORMULA_H

#include "ops/emit.h"

#define APPLY(e, OP, ...) TN_EMIT(e, OP, NULL, __VA_ARGS__)
#define RESHAPE(e, x, ...) APPLY(e, RESHAPE, x, TN_EMIT_INTS(e, __VA_ARGS__))
#define TRANSPOSE(e, x, ...) APPLY(e, TRANSPOSE, x, TN_EMIT_INTS(e, __VA_ARGS__))

tn_value *tn_reshape_to(tn_emitter *e, tn_value *x, const tn_shape *shape);
tn_value *tn_zeros(tn_emitter *e, tn_dtype dtype, const tn_shape *shape);
tn_value *tn_slice_along(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end);
tn_value *tn_swap_axes(tn_emitter *e, tn_value *x, int32_t first, int32_t second);

/* Over a set of axes, as bits. They keep a length of 1. */
tn_value *tn_reduce_over(tn_emitter *e, tn_reduction kind, tn_value *x, unsigned axes);

/* The adjoint of broadcasting from `shape`. */
tn_value *tn_sum_to_shape(tn_emitter *e, tn_value *x, const tn_shape *shape);

/* Weights that may be hybrid, as f32. NULL stays NULL. */
tn_value *tn_real_weights(tn_emitter *e, tn_value *weights);

static inline tn_value *number(tn_emitter *e, double real) {
    return tn_emit_scalar(e, TN_F32, real);
}

/* `b` may be NULL. */
static inline tn_value *add(tn_emitter *e, tn_value *a, tn_value *b) {
    return b ? APPLY(e, ADD, a, b) : a;
}

static inline tn_value *subtract(tn_emitter *e, tn_value *a, tn_value *b) {
    return APPLY(e, SUB, a, b);
}

/* `b` may be NULL. */
static inline tn_value *multiply(tn_emitter *e, tn_value *a, tn_value *b) {
    return b ? APPLY(e, MUL, a, b) : a;
}

static inline tn_value *divide(tn_emitter *e, tn_value *a, tn_value *b) {
    return APPLY(e, DIV, a, b);
}

static inline tn_value *square(tn_emitter *e, tn_value *x) {
    return APPLY(e, SQUARE, x);
}

static inline tn_value *scale(tn_emitter *e, tn_value *x, double factor) {
    return factor == 1 ? x : multiply(e, x, number(e, factor));
}

static inline tn_value *shift(tn_emitter *e, tn_value *x, double term) {
    return add(e, x, number(e, term));
}

static inline tn_value *one_minus(tn_emitter *e, tn_value *x) {
    return subtract(e, number(e, 1), x);
}

static inline tn_value *clamp(tn_emitter *e, tn_value *x, float min, float max) {
    return TN_EMIT(e, CLIP, (&(tn_clip_attrs){min, max}), x);
}

/* x where the condition holds, and otherwise 0. */
static inline tn_value *only_if(tn_emitter *e, tn_value *condition, tn_value *x) {
    return APPLY(e, SELECT, condition, x, number(e, 0));
}

static inline tn_value *as_f32(tn_emitter *e, tn_value *x) {
    return x->dtype == TN_F32 ? x : APPLY(e, CAST, x);
}

static inline tn_value *mat_mul(tn_emitter *e, tn_value *a, bool transpose_a, tn_value *b,
                                bool transpose_b) {
    const tn_mat_mul_attrs attrs = {.transpose_a = transpose_a, .transpose_b = transpose_b};
    return TN_EMIT(e, MAT_MUL, &attrs, a, b);
}

static inline tn_value *dims_of(tn_emitter *e, const tn_shape *shape) {
    return tn_emit_ints(e, shape->dims, shape->rank > 0 ? (size_t)shape->rank : 0);
}

/* The product of the dimensions from `first` up to `end`. */
static inline int64_t count_between(const tn_shape *shape, int32_t first, int32_t end) {
    int64_t count = 1;
    for (int32_t axis = first; axis < end; axis++)
        count *= shape->dims[axis];
    return count;
}

#endif
