/* The kernels of the element-wise, movement and reduction operators, by file. table.c says which
 * operator and which types each one serves. */
#ifndef TENON_INTERPRETER_TENSOR_KERNELS_H
#define TENON_INTERPRETER_TENSOR_KERNELS_H

#include "common/support.h"
#include "interpreter/kernel.h"

/* elementwise.c */
tn_status tn_tensor_run_formula(const tn_kernel_call *k);
tn_status tn_tensor_run_clamp(const tn_kernel_call *k);
tn_status tn_tensor_run_select(const tn_kernel_call *k);
tn_status tn_tensor_run_add_n(const tn_kernel_call *k);
tn_status tn_tensor_run_cast(const tn_kernel_call *k);

/* complex.c */
tn_status tn_tensor_run_complex(const tn_kernel_call *k);

/* movement.c */
tn_status tn_tensor_run_shape(const tn_kernel_call *k);
tn_status tn_tensor_run_view(const tn_kernel_call *k);
tn_status tn_tensor_run_transpose(const tn_kernel_call *k);
tn_status tn_tensor_run_concat(const tn_kernel_call *k);
tn_status tn_tensor_run_split(const tn_kernel_call *k);
tn_status tn_tensor_run_slice(const tn_kernel_call *k);
tn_status tn_tensor_run_update_slice(const tn_kernel_call *k);
tn_status tn_tensor_run_pad(const tn_kernel_call *k);
tn_status tn_tensor_run_tile(const tn_kernel_call *k);
tn_status tn_tensor_run_expand(const tn_kernel_call *k);
tn_status tn_tensor_run_depth(const tn_kernel_call *k);
tn_status tn_tensor_run_batch(const tn_kernel_call *k);

/* index.c */
tn_status tn_tensor_run_range(const tn_kernel_call *k);
tn_status tn_tensor_run_gather(const tn_kernel_call *k);
tn_status tn_tensor_run_elements(const tn_kernel_call *k);
tn_status tn_tensor_run_slices(const tn_kernel_call *k);
tn_status tn_tensor_run_one_hot(const tn_kernel_call *k);
tn_status tn_tensor_run_reverse_sequence(const tn_kernel_call *k);
tn_status tn_tensor_run_triangle(const tn_kernel_call *k);
/* TN_SCATTER_REPLACE for an operator that is no scatter. */
int32_t tn_scatter_mode_of(const tn_node *node);

/* reduce.c */
tn_status tn_tensor_run_reduce(const tn_kernel_call *k);
tn_status tn_tensor_run_arg_reduce(const tn_kernel_call *k);
tn_status tn_tensor_run_cumulate(const tn_kernel_call *k);

/* search.c */
tn_status tn_tensor_run_top_k(const tn_kernel_call *k);
tn_status tn_tensor_run_non_zero(const tn_kernel_call *k);
tn_status tn_tensor_run_unique(const tn_kernel_call *k);
size_t tn_top_k_scratch(const tn_kernel_call *k);
size_t tn_unique_scratch(const tn_kernel_call *k);

#endif
