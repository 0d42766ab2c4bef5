/* The reference kernels for quantized operands. They loop; common/quant does the arithmetic. */
#ifndef TENON_INTERPRETER_QUANTIZED_KERNELS_H
#define TENON_INTERPRETER_QUANTIZED_KERNELS_H

#include "common/quant/affine.h"
#include "interpreter/kernel.h"

tn_status tn_quantized_conv(const tn_kernel_call *k);
tn_status tn_quantized_mat_mul(const tn_kernel_call *k);
tn_status tn_quantized_mat_mul_integer(const tn_kernel_call *k);

tn_status tn_quantized_unary(const tn_kernel_call *k);
tn_status tn_quantized_binary(const tn_kernel_call *k);
bool tn_quantized_add_n_accepts(const tn_node *node);
size_t tn_quantized_add_n_scratch(const tn_kernel_call *k);
tn_status tn_quantized_add_n(const tn_kernel_call *k);

tn_status tn_quantized_pool(const tn_kernel_call *k);
tn_status tn_quantized_reduce(const tn_kernel_call *k);
tn_status tn_quantized_bilinear(const tn_kernel_call *k);

tn_status tn_quantized_softmax(const tn_kernel_call *k);
tn_status tn_quantized_l2_norm(const tn_kernel_call *k);

bool tn_quantized_quantize_accepts(const tn_node *node);
tn_status tn_quantized_quantize(const tn_kernel_call *k);
bool tn_quantized_dequantize_accepts(const tn_node *node);
tn_status tn_quantized_dequantize(const tn_kernel_call *k);
tn_status tn_quantized_gather(const tn_kernel_call *k);
tn_status tn_quantized_dynamic_quantize(const tn_kernel_call *k);
bool tn_quantized_concat_accepts(const tn_node *node);
tn_status tn_quantized_concat(const tn_kernel_call *k);

static inline int32_t tn_stored(const tn_value *value, size_t index) {
    return tn_stored_get(value->dtype, value->data, index);
}

static inline void tn_store(tn_value *value, size_t index, int32_t stored) {
    tn_stored_set(value->dtype, value->data, index, stored);
}

#endif
