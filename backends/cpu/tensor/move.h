/* Strided copies of elements of any size, to which most operators that move data come down. */
#ifndef TENON_CPU_TENSOR_MOVE_H
#define TENON_CPU_TENSOR_MOVE_H

#include "common/loops.h"
#include "cpu/engine/plan.h"
#include "cpu/tensor/bytes.h"

#define tn_cpu_only_moves TN_ISA(tn_cpu_only_moves)
#define tn_cpu_same_encoding TN_ISA(tn_cpu_same_encoding)
#define tn_cpu_zero_pattern TN_ISA(tn_cpu_zero_pattern)
#define tn_cpu_start_from_input TN_ISA(tn_cpu_start_from_input)
#define tn_cpu_add_move TN_ISA(tn_cpu_add_move)
#define tn_cpu_add_fill TN_ISA(tn_cpu_add_fill)

/* Whether both are tensors of whole bytes, in which the same bytes mean the same numbers. */
bool tn_cpu_same_encoding(const tn_value *a, const tn_value *b);

/* Whether that holds of the node's first input and each of its outputs. */
bool tn_cpu_only_moves(const tn_node *node);

/* Real 0, as a value stores it. */
tn_pattern tn_cpu_zero_pattern(const tn_value *value);

/* Gives the node's output the contents of its first input, for later steps to change. */
tn_status tn_cpu_start_from_input(tn_cpu_plan *plan, const tn_node *node);

typedef struct tn_cpu_move {
    const tn_value *to, *from;
    ptrdiff_t to_offset, from_offset; /* in elements */
    tn_loops loops; /* over `to` and `from`, best in the order in which `to` lies in memory */
} tn_cpu_move;

/* Adds a step, unless there is nothing to copy, or `to` can be a view of `from`. */
tn_status tn_cpu_add_move(tn_cpu_plan *plan, const tn_cpu_move *move);

/* Adds a step that fills a value with the one element of another or, for NULL, with real 0. */
tn_status tn_cpu_add_fill(tn_cpu_plan *plan, const tn_value *value, const tn_value *element);

#endif
