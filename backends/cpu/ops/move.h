/* Strided copies of elements of any size, to which most operators that move data come down. */
#ifndef TENON_CPU_OPS_MOVE_H
#define TENON_CPU_OPS_MOVE_H

#include "common/loops.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/copy.h"

/* Whether both are tensors of whole bytes, in which the same bytes mean the same numbers. */
bool tn_cpu_same_encoding(const tn_value *a, const tn_value *b);

/* Whether that holds of the node's first input and each of its outputs. */
bool tn_cpu_only_moves(const tn_node *node);

/* Room for one element of any type. */
typedef struct tn_cpu_element {
    int64_t little_endian[2];
} tn_cpu_element;

/* Real 0, as a value stores it. */
static inline tn_cpu_element tn_cpu_zero_of(const tn_value *value) {
    return (tn_cpu_element){.little_endian = {value->quant ? tn_zero_point(value->quant, 0) : 0}};
}

/* Gives the node's output the contents of its first input, for later steps to change. */
tn_status tn_cpu_start_from_input(tn_cpu_plan *plan, const tn_node *node);

typedef struct tn_cpu_move {
    const tn_value *to, *from;
    ptrdiff_t to_offset, from_offset; /* in elements */
    tn_loops loops; /* over `to` and `from`, best in the order in which `to` lies in memory */
} tn_cpu_move;

/* Adds a step, unless there is nothing to copy, or `to` can be a view of `from`. */
tn_status tn_cpu_add_move(tn_cpu_plan *plan, const tn_cpu_move *move);

/* Adds a step between a value and its `count` planes, which have elements of `size` bytes. */
tn_status tn_cpu_add_interleaving(tn_cpu_plan *plan, tn_cpu_interleaver *interleaver,
                                  const tn_value *pixels, tn_value *const *planes, size_t count,
                                  size_t size);

/* Adds a step that fills a value with the one element of another or, for NULL, with real 0. */
tn_status tn_cpu_add_fill(tn_cpu_plan *plan, const tn_value *value, const tn_value *element);

#endif
