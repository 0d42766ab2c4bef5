#include "common/cache.h"
#include "interpreter/network/network.h"

/* Plain or hybrid, in f32 arithmetic. */
static bool is_narrow_float(const tn_node *node) {
    return tn_dtype_is_float(node->inputs[0]->dtype) && node->inputs[0]->dtype != TN_F64;
}

static bool is_wide(const tn_node *node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    return dtype == TN_F64 || (tn_dtype_is_integer(dtype) && tn_dtype_size(dtype) > 0 &&
                               tn_node_activation(node) == TN_ACTIVATION_NONE);
}

/* What tn_real_load and tn_real_store take, once widened. */
static bool is_real(const tn_node *node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    const size_t size = tn_dtype_size(dtype);
    return tn_dtype_is_float(dtype) || (tn_dtype_is_integer(dtype) && size >= 1 && size <= 4);
}

/* An average of plain integers has no agreed rounding. */
static bool can_pool(const tn_node *node) {
    const tn_pool_attrs *attrs = node->attrs;
    return attrs->kind == TN_POOL_MAX ? is_real(node) : tn_dtype_is_float(node->inputs[0]->dtype);
}

static bool resize_only_moves(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    return attrs->mode == TN_RESIZE_NEAREST && attrs->coordinates != TN_COORDINATES_CROP &&
           tn_dtype_size(node->inputs[0]->dtype) > 0;
}

static bool has_f32_queries(const tn_node *node) {
    return node->inputs[0]->dtype == TN_F32;
}

enum {
    HYBRID = TN_KERNEL_WIDENS | TN_KERNEL_QUANTIZED
};

#define TN_KERNEL_IS_WANTED(flags) (TN_BUILD_FLOAT || (int)(flags) == TN_KERNEL_QUANTIZED)

const tn_kernel tn_network_kernels[] = {
    TN_KERNEL(CONV, HYBRID, is_narrow_float, tn_run_conv, tn_conv_scratch),
    TN_KERNEL(CONV, 0, is_wide, tn_run_wide_conv, NULL),
    TN_KERNEL(CONV_TRANSPOSE, HYBRID, is_narrow_float, tn_run_conv, tn_conv_scratch),
    TN_KERNEL(CONV_TRANSPOSE, 0, is_wide, tn_run_wide_conv, NULL),
    TN_KERNEL(MAT_MUL, HYBRID, is_narrow_float, tn_run_mat_mul, tn_mat_mul_scratch),
    TN_KERNEL(MAT_MUL, 0, is_wide, tn_run_wide_mat_mul, NULL),
    TN_KERNEL(POOL, TN_KERNEL_WIDENS, can_pool, tn_run_pool, NULL),
    TN_KERNEL(SOFTMAX, TN_KERNEL_WIDENS, NULL, tn_run_softmax, NULL),
    TN_KERNEL(LOG_SOFTMAX, TN_KERNEL_WIDENS, NULL, tn_run_softmax, NULL),
    TN_KERNEL(LAYER_NORM, TN_KERNEL_WIDENS, NULL, tn_run_layer_norm, NULL),
    TN_KERNEL(RMS_NORM, TN_KERNEL_WIDENS, NULL, tn_run_layer_norm, NULL),
    TN_KERNEL(L2_NORM, TN_KERNEL_WIDENS, NULL, tn_run_l2_norm, NULL),
    TN_KERNEL(GROUP_NORM, TN_KERNEL_WIDENS, NULL, tn_run_group_norm, NULL),
    TN_KERNEL(LRN, TN_KERNEL_WIDENS, NULL, tn_run_lrn, NULL),
    TN_KERNEL(ATTENTION, TN_KERNEL_WIDENS, NULL, tn_run_attention, tn_attention_scratch),
    TN_KERNEL(BANDED_ATTENTION, 0, has_f32_queries, tn_run_attention, tn_attention_scratch),
    TN_KERNEL(BANDED_ATTENTION, TN_KERNEL_WIDENS, NULL, tn_run_attention, tn_attention_scratch),
    TN_KERNEL(ROTARY, TN_KERNEL_WIDENS, NULL, tn_run_rotary, NULL),
    TN_KERNEL(UPDATE_CACHE, 0, tn_can_update_cache, tn_run_update_cache, NULL),
    TN_KERNEL(RESIZE, TN_KERNEL_QUANTIZED, resize_only_moves, tn_run_resize, tn_resize_scratch),
    TN_KERNEL(RESIZE, TN_KERNEL_WIDENS, is_real, tn_run_resize, tn_resize_scratch),
    TN_KERNEL(LSTM, HYBRID, is_narrow_float, tn_run_lstm, tn_recurrent_scratch),
    TN_KERNEL(GRU, HYBRID, is_narrow_float, tn_run_gru, tn_recurrent_scratch),
    TN_KERNEL(RNN, HYBRID, is_narrow_float, tn_run_rnn, tn_recurrent_scratch),
    TN_KERNEL(FILTER_GRADIENT, 0, NULL, tn_run_filter_gradient, NULL),
    TN_KERNEL(POOL_GRADIENT, 0, NULL, tn_run_pool_gradient, NULL),
    TN_KERNEL(CLIP_GRADIENT, 0, NULL, tn_run_clip_gradient, NULL),
    {0},
};
