#include "common/quant/requantizer.h"

static bool is_small_integer(const tn_value *value) {
    return tn_dtype_is_integer(value->dtype) && tn_dtype_describe(value->dtype)->bits <= 16;
}

static int32_t output_channel_axis(const tn_node *node) {
    const tn_shape *shape = &node->inputs[1]->shape;
    if (node->op != TN_OP_MAT_MUL)
        return tn_filter_resolve(node->attrs, shape).output_axis;
    if (shape->rank < 2)
        return TN_UNKNOWN;
    return shape->rank - (((const tn_mat_mul_attrs *)node->attrs)->transpose_b ? 2 : 1);
}

static bool accepts_weights(const tn_node *node) {
    const tn_value *weights = node->inputs[1];
    const tn_quantization *quant = weights->quant;
    for (size_t i = 0; i < quant->count && quant->zero_points; i++) {
        const tn_affine affine = tn_affine_at(weights, i);
        if (affine.zero_point < affine.min || affine.zero_point > affine.max)
            return false;
    }
    if (quant->count == 1)
        return true;
    return quant->block_size == 0 && weights->shape.rank > 0 &&
           tn_axis_resolve(quant->axis, weights->shape.rank) == output_channel_axis(node);
}

bool tn_requantizer_accepts(const tn_node *node) {
    const tn_value *input = node->inputs[0];
    const tn_value *weights = node->inputs[1];
    const tn_value *bias = tn_node_input(node, 2);
    const tn_value *output = node->outputs[0];
    if (!is_small_integer(weights) || (bias && bias->dtype != TN_I32 && bias->dtype != TN_I64))
        return false;
    if (weights->quant && !accepts_weights(node))
        return false;
    if (output->dtype == TN_I32)
        return input->quant ? tn_is_per_tensor(input) : tn_dtype_size(input->dtype) == 1;
    return tn_is_per_tensor(input) && weights->quant && tn_is_per_tensor(output);
}

tn_requantizer tn_requantizer_of(const tn_node *node) {
    const tn_value *input = node->inputs[0];
    const tn_value *weights = node->inputs[1];
    const tn_value *bias = tn_node_input(node, 2);
    tn_requantizer requantizer = {
        .input = tn_affine_of(input),
        .output = tn_affine_of_result(node),
        .weights = weights,
        .wide_sums = tn_dtype_size(input->dtype) == 2 && !(bias && bias->dtype == TN_I32),
        .scales_multiply_in_f32 = weights->quant && weights->quant->count == 1 &&
                                  (node->op == TN_OP_MAT_MUL || input->dtype == TN_U8),
    };
    if (node->outputs[0]->dtype == TN_I32)
        requantizer.rule = TN_SUM_AS_IS;
    else if (node->rounding == TN_ROUNDING_HALF_EVEN)
        requantizer.rule = TN_SUM_FLOAT;
    else
        requantizer.rule = requantizer.wide_sums ? TN_SUM_WIDE : TN_SUM_NARROW;
    return requantizer;
}

tn_channel_scale tn_requantizer_channel(const tn_requantizer *requantizer, size_t channel) {
    const tn_quantization *quant = requantizer->weights->quant;
    /* The scales of a filter whose output axis holds one group serve every group. */
    const tn_affine weight = tn_affine_at(requantizer->weights, quant ? channel % quant->count : 0);
    const float single = requantizer->input.scale * weight.scale;
    const double scale = requantizer->scales_multiply_in_f32
                             ? single
                             : (double)requantizer->input.scale * weight.scale;
    return (tn_channel_scale){
        .multiplier = tn_multiplier_from(scale / requantizer->output.scale),
        .scale = single / requantizer->output.scale,
        .weight_zero_point = weight.zero_point,
    };
}

int32_t tn_requantize(const tn_requantizer *requantizer, const tn_channel_scale *channel,
                      int64_t sum) {
    const tn_affine *output = &requantizer->output;
    const int32_t wrapped = (int32_t)(uint32_t)sum;
    switch (requantizer->rule) {
    case TN_SUM_AS_IS:
        return tn_saturate(wrapped, output->min, output->max);
    case TN_SUM_NARROW:
        return tn_affine_offset(output, tn_rescale(wrapped, channel->multiplier));
    case TN_SUM_WIDE:
        return tn_affine_offset(output, tn_rescale_wide(sum, channel->multiplier));
    default:
        return tn_affine_round(output,
                               (float)(requantizer->wide_sums ? sum : wrapped) * channel->scale,
                               TN_ROUNDING_HALF_EVEN);
    }
}
