/* A dense tensor seen as the lines that run along one of its axes. */
#ifndef TENON_INTERPRETER_TENSOR_LINES_H
#define TENON_INTERPRETER_TENSOR_LINES_H

#include "common/loops.h"
#include "tenon/geometry.h"

typedef struct tn_lines {
    ptrdiff_t count, length, stride;
} tn_lines;

/* The axis may be negative. */
static inline tn_lines tn_lines_along(const tn_shape *shape, int64_t axis) {
    const int32_t resolved = tn_axis_resolve(axis, shape->rank);
    const size_t stride = tn_dims_product(shape, resolved + 1, shape->rank);
    return (tn_lines){tn_dims_product(shape, 0, resolved) * stride, shape->dims[resolved], stride};
}

/* Where element `index` of a line is in the tensor. */
static inline ptrdiff_t tn_line_element(const tn_lines *lines, ptrdiff_t line, ptrdiff_t index) {
    return (line / lines->stride * lines->length + index) * lines->stride + line % lines->stride;
}

#endif
