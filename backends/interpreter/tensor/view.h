/* Copies between strided views of values of one element type, 4-bit types included. Offsets and
 * strides count elements. */
#ifndef TENON_INTERPRETER_TENSOR_VIEW_H
#define TENON_INTERPRETER_TENSOR_VIEW_H

#include "common/loops.h"
#include "tenon/graph.h"

typedef struct tn_view {
    const tn_value *value;
    ptrdiff_t offset;
    ptrdiff_t strides[TN_MAX_RANK];
} tn_view;

/* The whole value, in order. */
tn_view tn_view_of(const tn_value *value);

/* Makes index i of an axis stand for what was index start + i * step. */
static inline void tn_view_slice(tn_view *view, int32_t axis, int64_t start, int64_t step) {
    view->offset += (ptrdiff_t)start * view->strides[axis];
    view->strides[axis] *= (ptrdiff_t)step;
}

/* Copies a box of this shape. */
void tn_view_copy(const tn_view *to, const tn_view *from, const tn_shape *shape);

/* Copies from operand 1 of the nest to operand 0. */
void tn_copy_loops(const tn_loops *loops, const tn_value *to, ptrdiff_t to_offset,
                   const tn_value *from, ptrdiff_t from_offset);

/* Copies consecutive elements. */
void tn_copy_run(const tn_value *to, ptrdiff_t to_offset, const tn_value *from,
                 ptrdiff_t from_offset, ptrdiff_t count);

/* Sets every element to the first of `element`. */
void tn_fill(const tn_value *to, const tn_value *element);

/* Sets every element to the stored number that means 0 under `quant`, which may be NULL. */
void tn_fill_with_zero(const tn_value *to, const tn_quantization *quant);

#endif
