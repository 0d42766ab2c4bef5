/* The kernels of a network's layers, on plain and hybrid operands, and what they all use. */
#ifndef TENON_INTERPRETER_NETWORK_H
#define TENON_INTERPRETER_NETWORK_H

#include "common/support.h"
#include "interpreter/kernel.h"

#include <math.h>

/* The bytes of `count` items; SIZE_MAX, which the interpreter refuses, if they are too many. */
static inline size_t tn_scratch_size(int64_t count, size_t item_size) {
    return (uint64_t)count > SIZE_MAX / item_size ? SIZE_MAX : (size_t)count * item_size;
}

/* Kernels that are not bound by multiplication work in double, and so serve f32, f64 and integers
 * of 8 to 32 bits alike. */
static inline double tn_real_load(const tn_value *value, int64_t index) {
    if (value->dtype == TN_F32)
        return ((const float *)value->data)[index];
    if (value->dtype == TN_F64)
        return ((const double *)value->data)[index];
    return (double)tn_value_integer(value, (size_t)index);
}

/* Stores the low bits. */
static inline void tn_whole_store(tn_value *value, int64_t index, uint64_t bits) {
    const size_t size = tn_dtype_size(value->dtype);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)value->data)[index * size + i] = (uint8_t)(bits >> (8 * i));
}

/* An integer is rounded to nearest, and saturates. */
static inline void tn_real_store(tn_value *value, int64_t index, double real) {
    if (value->dtype == TN_F32) {
        ((float *)value->data)[index] = (float)real;
    } else if (value->dtype == TN_F64) {
        ((double *)value->data)[index] = real;
    } else {
        const tn_dtype_info *type = tn_dtype_describe(value->dtype);
        const double range = (double)((int64_t)1 << type->bits);
        const double least = type->family == 'i' ? -range / 2 : 0;
        const double whole = fmin(fmax(rint(real), least), least + range - 1);
        tn_whole_store(value, index, (uint64_t)(int64_t)whole);
    }
}

/* Keeps NaN. */
static inline double tn_real_clamp(double real, tn_bounds bounds) {
    return real < bounds.min ? bounds.min : real > bounds.max ? bounds.max : real;
}

/* The larger, or NaN if either is. */
static inline double tn_real_max(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

/* Conv and ConvTranspose. */
tn_status tn_run_conv(const tn_kernel_call *k);
tn_status tn_run_wide_conv(const tn_kernel_call *k);
size_t tn_conv_scratch(const tn_kernel_call *k);

tn_status tn_run_mat_mul(const tn_kernel_call *k);
tn_status tn_run_wide_mat_mul(const tn_kernel_call *k);
size_t tn_mat_mul_scratch(const tn_kernel_call *k);

tn_status tn_run_pool(const tn_kernel_call *k);

tn_status tn_run_filter_gradient(const tn_kernel_call *k);
tn_status tn_run_pool_gradient(const tn_kernel_call *k);
tn_status tn_run_clip_gradient(const tn_kernel_call *k);

/* Softmax and LogSoftmax. */
tn_status tn_run_softmax(const tn_kernel_call *k);
/* LayerNorm and RmsNorm. */
tn_status tn_run_layer_norm(const tn_kernel_call *k);
tn_status tn_run_l2_norm(const tn_kernel_call *k);
tn_status tn_run_group_norm(const tn_kernel_call *k);
tn_status tn_run_lrn(const tn_kernel_call *k);

tn_status tn_run_attention(const tn_kernel_call *k);
size_t tn_attention_scratch(const tn_kernel_call *k);
tn_status tn_run_rotary(const tn_kernel_call *k);
tn_status tn_run_update_cache(const tn_kernel_call *k);

tn_status tn_run_resize(const tn_kernel_call *k);
size_t tn_resize_scratch(const tn_kernel_call *k);

tn_status tn_run_lstm(const tn_kernel_call *k);
tn_status tn_run_gru(const tn_kernel_call *k);
tn_status tn_run_rnn(const tn_kernel_call *k);
size_t tn_recurrent_scratch(const tn_kernel_call *k);

#endif
