#include "common/quant/softmax.h"

#include <math.h>

bool tn_softmax_prepare(const tn_node *node, tn_softmax *softmax) {
    const tn_softmax_attrs *attrs = node->attrs;
    const double scale = (double)attrs->beta * tn_affine_of(node->inputs[0]).scale * (1 << 26);
    if (node->rounding != TN_ROUNDING_FIXED_POINT || tn_dtype_size(node->inputs[0]->dtype) != 1 ||
        !(scale > 1))
        return false;
    const tn_affine output = tn_affine_of(node->outputs[0]);
    softmax->output = output;
    softmax->output_bits = tn_dtype_describe(node->outputs[0]->dtype)->bits;
    softmax->multiplier = tn_multiplier_from(scale);
    softmax->reach = (int32_t)((int64_t)(31 << 26) >> softmax->multiplier.shift);
    if (node->op == TN_OP_LOG_SOFTMAX)
        return softmax->output_bits == 8 && output.zero_point == output.max &&
               output.scale == 1.0F / 16;
    /* Old uint8 models say 1/255 where they mean 1/256. */
    const float range = output.scale * (float)(1 << softmax->output_bits);
    return output.zero_point == output.min && fabsf(range - 1) < 0.005F;
}

int32_t tn_softmax_weight(const tn_softmax *softmax, int32_t distance) {
    return distance > softmax->reach ? 0 : tn_fixed_exp(tn_rescale(-distance, softmax->multiplier));
}

tn_multiplier tn_softmax_normalizer(const tn_softmax *softmax, int64_t total) {
    int32_t integer_bits = 12;
    for (; total > INT32_MAX; total /= 2)
        integer_bits++;
    tn_multiplier m = tn_fixed_reciprocal((int32_t)total, integer_bits);
    m.shift = tn_saturate(m.shift + softmax->output_bits - 31, -62, 0);
    return m;
}

int32_t tn_log_softmax_result(const tn_softmax *softmax, int32_t log_total, int32_t distance) {
    if (distance > softmax->reach)
        return softmax->output.min;
    const int64_t result = (int64_t)tn_rescale(-distance, softmax->multiplier) - log_total;
    return tn_affine_offset(&softmax->output,
                            tn_shift_rounding(tn_saturate(result, INT32_MIN, INT32_MAX), 22));
}

static double real_step(const tn_node *node) {
    const tn_softmax_attrs *attrs = node->attrs;
    return (double)attrs->beta * tn_affine_of(node->inputs[0]).scale;
}

bool tn_real_softmax_accepts(const tn_node *node) {
    return node->op == TN_OP_SOFTMAX && tn_dtype_size(node->inputs[0]->dtype) == 1 &&
           real_step(node) >= 0 && real_step(node) < INFINITY;
}

int32_t tn_real_softmax_weight(const tn_node *node, int32_t distance) {
    return (int32_t)round(exp(-real_step(node) * distance) * 0x1p24);
}
