/* For operators that work on each line of a tensor along some of its axes. */
#ifndef TENON_CPU_OPS_LINES_H
#define TENON_CPU_OPS_LINES_H

#include "common/loops.h"
#include "cpu/engine/plan.h"

/* Whether every input and the first output is plain f32. */
static inline bool tn_cpu_all_f32(const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !tn_cpu_is_f32(node->inputs[i]))
            return false;
    return tn_cpu_is_f32(node->outputs[0]);
}

/* A tensor as [outer, length, inner]. */
typedef struct tn_cpu_lines {
    size_t outer, length, inner;
} tn_cpu_lines;

/* `length` spans axes `first` up to, but not including, `end`. */
static inline tn_cpu_lines tn_cpu_lines_of(const tn_shape *shape, int32_t first, int32_t end) {
    return (tn_cpu_lines){.outer = tn_dims_product(shape, 0, first),
                          .length = tn_dims_product(shape, first, end),
                          .inner = tn_dims_product(shape, end, shape->rank)};
}

/* Up to `width` neighbouring lines, which a kernel takes side by side when `inner` is above 1. */
typedef struct tn_cpu_line_group {
    size_t start, count;
} tn_cpu_line_group;

static inline size_t tn_cpu_line_group_count(const tn_cpu_lines *lines, size_t width) {
    return lines->outer * tn_cpu_divide_up(lines->inner, width);
}

static inline tn_cpu_line_group tn_cpu_line_group_at(const tn_cpu_lines *lines, size_t width,
                                                     size_t index) {
    const size_t across = tn_cpu_divide_up(lines->inner, width), first = index % across * width;
    return (tn_cpu_line_group){.start = index / across * lines->length * lines->inner + first,
                               .count = tn_cpu_min(lines->inner - first, width)};
}

#endif
