#include "common/quant/unary.h"

#include "common/quant/real.h"

#include <math.h>

static int32_t steps_of(const tn_unary *unary, int32_t stored) {
    return tn_saturate((int64_t)stored - unary->input.zero_point, INT32_MIN, INT32_MAX);
}

static int32_t through_reals(const tn_unary *unary, int32_t stored) {
    const float real = tn_real_unary(unary->node, tn_dequantize(&unary->input, stored));
    return tn_quantize(&unary->output, real, unary->node->rounding);
}

/* Where Log and Rsqrt are not defined, they give the end of the range that they tend to. */
static double saturating_function(const void *context, double x) {
    const tn_unary *unary = context;
    if (x <= 0 && unary->node->op == TN_OP_LOG)
        return tn_dequantize(&unary->output, unary->output.min);
    if (x <= 0 && unary->node->op == TN_OP_RSQRT)
        return tn_dequantize(&unary->output, unary->output.max);
    return tn_real_unary(unary->node, (float)x);
}

/* Unlike through_reals, multiplies by the inverse of the output's scale. */
static int32_t table_entry(const tn_unary *unary, int32_t stored) {
    const float real = (float)saturating_function(unary, tn_dequantize(&unary->input, stored));
    return tn_affine_round(&unary->output, real * (1 / unary->output.scale),
                           TN_ROUNDING_FIXED_POINT);
}

static tn_curve curve_of(const tn_unary *unary) {
    return (tn_curve){
        .function = saturating_function,
        .context = unary,
        .input_scale = unary->input.scale,
        .output_scale = unary->output.scale,
        .in_f32 = true,
    };
}

static int32_t along_curve(const tn_unary *unary, int32_t stored) {
    const tn_curve curve = curve_of(unary);
    return tn_curve_at(&curve, unary->knots, (int16_t)stored);
}

static int32_t rescale(const tn_unary *unary, int32_t stored) {
    return tn_affine_offset(&unary->output, tn_rescale(steps_of(unary, stored), unary->multiplier));
}

/* Has a second slope below zero. */
static int32_t bend(const tn_unary *unary, int32_t stored) {
    const int32_t steps = steps_of(unary, stored);
    if (steps >= 0)
        return rescale(unary, stored);
    return tn_affine_offset(&unary->output, tn_rescale(steps, unary->second_multiplier));
}

static int32_t absolute(const tn_unary *unary, int32_t stored) {
    const int32_t steps = steps_of(unary, stored);
    return tn_affine_offset(&unary->output,
                            tn_rescale(steps < 0 ? -steps : steps, unary->multiplier));
}

static int32_t inverse_sqrt(const tn_unary *unary, int32_t stored) {
    enum {
        FRACTION_BITS = 20
    };
    const int32_t steps = steps_of(unary, stored);
    if (steps <= 0)
        return unary->output.max;
    tn_multiplier root = tn_fixed_inverse_sqrt(steps);
    tn_multiplier scale = unary->multiplier;
    root.shift += FRACTION_BITS;
    scale.shift -= FRACTION_BITS;
    return tn_affine_offset(&unary->output, tn_rescale(tn_rescale(1, root), scale));
}

static int32_t saturate16(int64_t x) {
    return tn_saturate(x, INT16_MIN, INT16_MAX);
}

static int32_t times16(int32_t x, tn_multiplier m) {
    return saturate16((x * tn_multiplier_narrow(m) + (1 << 14)) >> 15);
}

/* In 16 bits throughout. The gate is x / 3 in Q0, which saturates where it should clamp. */
static int32_t hard_swish(const tn_unary *unary, int32_t stored) {
    const int32_t x = steps_of(unary, stored) * 128;
    const int32_t gate_shift = unary->second_multiplier.shift;
    int32_t gate = gate_shift > 0 ? saturate16(x * ((int64_t)1 << (gate_shift - 1))) : x;
    gate = times16(gate, unary->second_multiplier);
    gate = gate_shift > 0 ? saturate16(gate * 2) : tn_shift_rounding(gate, -gate_shift);
    const int32_t gated = ((gate + (1 << 15)) >> 1) * times16(x, unary->multiplier) / (1 << 15);
    return tn_affine_offset(&unary->output, tn_shift_rounding(gated, -unary->multiplier.shift));
}

/* Here the multiplier is value / 2^shift, to the steps that the curves take. */
static int32_t squash16(const tn_unary *unary, int32_t stored) {
    const tn_multiplier m = unary->multiplier;
    const int64_t x = ((int64_t)stored * m.value + (((int64_t)1 << m.shift) >> 1)) >> m.shift;
    const int32_t bounded = tn_saturate(x, -INT32_MAX, INT32_MAX);
    return unary->node->op == TN_OP_TANH ? tn_curve_tanh(unary->knots, bounded)
                                         : tn_curve_sigmoid(unary->knots, bounded);
}

static bool is_near(float scale, float power_of_two) {
    return fabsf(log2f(scale / power_of_two)) < 1e-3F;
}

static void prepare_squash16(tn_unary *unary) {
    if (!is_near(unary->output.scale, 0x1p-15F))
        return;
    float scale = unary->input.scale;
    if (is_near(scale, 0x1p-12F))
        scale = 0x1p-12F;
    else if (unary->node->op == TN_OP_TANH && is_near(scale, 0x1p-11F))
        scale = 0x1p-11F;
    double value = scale * 4096.0 * 3;
    int32_t shift = 0;
    for (; value <= 32767.0 / 2 && shift <= 30; shift++)
        value *= 2;
    unary->multiplier = (tn_multiplier){(int32_t)fmin(fmax(value, 0), INT32_MAX), shift};
    unary->apply = squash16;
}

static void prepare_16_bits(tn_unary *unary) {
    const tn_op op = unary->node->op;
    if (unary->input.zero_point != 0 || unary->output.zero_point != 0)
        return;
    if (op == TN_OP_SIGMOID || op == TN_OP_TANH)
        prepare_squash16(unary);
    else if (op == TN_OP_EXP || op == TN_OP_LOG || op == TN_OP_RSQRT)
        unary->apply = along_curve;
}

static void prepare_8_bits(tn_unary *unary) {
    const float input_scale = unary->input.scale;
    switch (unary->node->op) {
    case TN_OP_RSQRT:
        unary->multiplier = tn_multiplier_from(1.0 / (sqrtf(input_scale) * unary->output.scale));
        unary->apply = inverse_sqrt;
        break;
    case TN_OP_HARD_SWISH:
        unary->multiplier = tn_multiplier_from(input_scale / 128 / unary->output.scale);
        unary->second_multiplier = tn_multiplier_from(input_scale / 128 / (3.0F / 32768));
        unary->apply = unary->multiplier.shift <= 0 ? hard_swish : table_entry;
        break;
    default:
        unary->apply = table_entry;
    }
}

/* Operators that are straight lines have one formula for every width. */
static bool prepare_straight(tn_unary *unary) {
    const tn_node *node = unary->node;
    const tn_clip_attrs *clip = node->attrs;
    const tn_leaky_relu_attrs *leak = node->attrs;
    unary->multiplier = tn_multiplier_from(unary->input.scale / unary->output.scale);
    switch (node->op) {
    case TN_OP_QUANTIZE:
        unary->multiplier = tn_multiplier_from((double)unary->input.scale / unary->output.scale);
        unary->apply = rescale;
        return true;
    case TN_OP_RELU:
    case TN_OP_CLIP:
        unary->output =
            tn_affine_bounded(unary->output,
                              node->op == TN_OP_RELU ? tn_activation_bounds(TN_ACTIVATION_RELU)
                                                     : (tn_bounds){clip->min, clip->max},
                              node->rounding);
        unary->apply = rescale;
        return true;
    case TN_OP_LEAKY_RELU:
        unary->second_multiplier =
            tn_multiplier_from(unary->input.scale * leak->alpha / unary->output.scale);
        unary->apply = bend;
        return true;
    case TN_OP_ABS:
        unary->apply = absolute;
        return true;
    default:
        return false;
    }
}

static bool has_one_scale(const tn_value *value) {
    return tn_is_per_tensor(value) ||
           (value->dtype == TN_I32 && value->quant && value->quant->count == 1);
}

bool tn_unary_accepts(const tn_node *node) {
    if (node->op == TN_OP_QUANTIZE)
        return has_one_scale(node->inputs[0]) && has_one_scale(node->outputs[0]);
    return tn_real_has_unary(node->op) && tn_is_per_tensor(node->inputs[0]) &&
           tn_is_per_tensor(node->outputs[0]);
}

static tn_unary between(const tn_node *node, size_t input) {
    return (tn_unary){
        .apply = through_reals,
        .node = node,
        .input = tn_affine_of(node->inputs[input]),
        .output = tn_affine_of(node->outputs[0]),
    };
}

tn_unary tn_unary_of(const tn_node *node) {
    tn_unary unary = between(node, 0);
    if (node->rounding == TN_ROUNDING_HALF_EVEN || prepare_straight(&unary))
        return unary;
    if (tn_dtype_size(node->inputs[0]->dtype) == 1)
        prepare_8_bits(&unary);
    else if (node->inputs[0]->dtype == TN_I16 && node->outputs[0]->dtype == TN_I16)
        prepare_16_bits(&unary);
    return unary;
}

void tn_unary_tabulate(tn_unary *unary, int32_t knots[TN_CURVE_KNOTS]) {
    const tn_curve curve = curve_of(unary);
    if (unary->apply == along_curve)
        tn_curve_tabulate(&curve, knots);
    else if (unary->apply == squash16)
        tn_curve_tabulate_sigmoid(knots);
    unary->knots = knots;
}

static int32_t rescale_in_f32(const tn_unary *unary, int32_t stored) {
    const float scale = unary->input.scale * (1 / unary->output.scale);
    const float steps = (float)stored * scale + (float)-unary->input.zero_point * scale;
    return tn_affine_round(&unary->output, steps, TN_ROUNDING_FIXED_POINT);
}

tn_unary tn_unary_of_concat(const tn_node *node, size_t input) {
    tn_unary unary = between(node, input);
    if (node->rounding == TN_ROUNDING_FIXED_POINT)
        unary.apply = rescale_in_f32;
    return unary;
}
