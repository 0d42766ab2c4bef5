#include "common/quant/binary.h"

#include "common/quant/real.h"

#include <math.h>

static int32_t through_reals(const tn_binary *binary, int32_t a, int32_t b) {
    const tn_node *node = binary->node;
    const float real =
        tn_real_binary(node->op, tn_dequantize(&binary->a, a), tn_dequantize(&binary->b, b));
    return tn_op_compares(node->op) ? real != 0
                                    : tn_quantize(&binary->output, real, node->rounding);
}

static int32_t common_a(const tn_binary *binary, int32_t a) {
    return tn_rescale((a - binary->a.zero_point) * (1 << binary->headroom), binary->a_multiplier);
}

static int32_t common_b(const tn_binary *binary, int32_t b) {
    return tn_rescale((b - binary->b.zero_point) * (1 << binary->headroom), binary->b_multiplier);
}

static int32_t finish(const tn_binary *binary, int64_t result) {
    const int32_t bounded = tn_saturate(result, INT32_MIN, INT32_MAX);
    return tn_affine_offset(&binary->output, tn_rescale(bounded, binary->output_multiplier));
}

static int32_t add(const tn_binary *binary, int32_t a, int32_t b) {
    return finish(binary, (int64_t)common_a(binary, a) + common_b(binary, b));
}

static int32_t subtract(const tn_binary *binary, int32_t a, int32_t b) {
    return finish(binary, (int64_t)common_a(binary, a) - common_b(binary, b));
}

static int32_t squared_difference(const tn_binary *binary, int32_t a, int32_t b) {
    const int64_t difference = (int64_t)common_a(binary, a) - common_b(binary, b);
    return finish(binary, difference * difference);
}

static int32_t multiply(const tn_binary *binary, int32_t a, int32_t b) {
    return finish(binary, (int64_t)(a - binary->a.zero_point) * (b - binary->b.zero_point));
}

static int32_t divide(const tn_binary *binary, int32_t a, int32_t b) {
    const int32_t sign = b < binary->b.zero_point ? -1 : 1;
    const int32_t dividend = sign * (a - binary->a.zero_point);
    const int32_t divisor = sign * (b - binary->b.zero_point);
    if (divisor == 0 || dividend == 0)
        return through_reals(binary, a, b);
    const tn_multiplier inverse = tn_fixed_reciprocal(divisor, 31);
    const int32_t room = tn_leading_zeros((uint32_t)(dividend < 0 ? ~dividend : dividend)) - 1;
    const int32_t quotient = tn_rescale(dividend, (tn_multiplier){inverse.value, room});
    const int32_t shift = binary->output_multiplier.shift + inverse.shift - room;
    const tn_multiplier scale = {binary->output_multiplier.value, shift < -62 ? -62 : shift};
    return shift > 0 ? through_reals(binary, a, b)
                     : tn_affine_offset(&binary->output, tn_rescale(quotient, scale));
}

static int32_t prelu(const tn_binary *binary, int32_t x, int32_t slope) {
    const int32_t steps = x - binary->a.zero_point;
    if (steps < 0)
        return multiply(binary, x, slope);
    return tn_affine_offset(&binary->output, tn_rescale(steps, binary->a_multiplier));
}

static int32_t compare(const tn_binary *binary, int32_t a, int32_t b) {
    const int32_t left = common_a(binary, a);
    const int32_t right = common_b(binary, b);
    return tn_real_binary(binary->node->op, (float)((left > right) - (left < right)), 0) != 0;
}

/* Returns the real size of a step of the common scale. */
static double prepare_common_scale(tn_binary *binary, int32_t headroom) {
    const double twice_larger =
        2.0 * (binary->a.scale > binary->b.scale ? binary->a.scale : binary->b.scale);
    binary->headroom = headroom;
    binary->a_multiplier = tn_multiplier_from(binary->a.scale / twice_larger);
    binary->b_multiplier = tn_multiplier_from(binary->b.scale / twice_larger);
    return twice_larger / (1 << headroom);
}

#define MOST_COMPARED_SCALE 0x1p15F /* from here on, rescaled steps would wrap */

/* Scales are multiplied and divided in f32 or in f64 just where TensorFlow Lite does so. */
static void prepare_fixed_point(tn_binary *binary, bool has_8_bits) {
    const tn_op op = binary->node->op;
    const float a_scale = binary->a.scale;
    const float b_scale = binary->b.scale;
    const float output_scale = binary->output.scale;
    if (op == TN_OP_ADD || op == TN_OP_SUB) {
        const double step = prepare_common_scale(binary, has_8_bits ? 20 : 15);
        binary->output_multiplier = tn_multiplier_from(step / output_scale);
        binary->apply = op == TN_OP_ADD ? add : subtract;
    } else if (op == TN_OP_MUL || op == TN_OP_PRELU) {
        binary->a_multiplier = tn_multiplier_from(a_scale / output_scale);
        binary->output_multiplier = tn_multiplier_from(a_scale * b_scale / output_scale);
        binary->apply = op == TN_OP_MUL ? multiply : prelu;
    } else if (has_8_bits && op == TN_OP_SQUARED_DIFFERENCE) {
        const double step = prepare_common_scale(binary, 7);
        binary->output_multiplier = tn_multiplier_from(step * step / output_scale);
        binary->apply = squared_difference;
    } else if (has_8_bits && op == TN_OP_DIV) {
        binary->output_multiplier = tn_multiplier_from(a_scale / (b_scale * output_scale));
        binary->apply = divide;
    } else if (has_8_bits && tn_op_compares(op) && fabsf(a_scale) < MOST_COMPARED_SCALE &&
               fabsf(b_scale) < MOST_COMPARED_SCALE) {
        binary->headroom = 8;
        binary->a_multiplier = tn_multiplier_from(a_scale);
        binary->b_multiplier = tn_multiplier_from(b_scale);
        binary->apply = compare;
    }
}

bool tn_binary_accepts(const tn_node *node) {
    return tn_real_has_binary(node->op) && tn_is_per_tensor(node->inputs[0]) &&
           tn_is_per_tensor(node->inputs[1]) &&
           (tn_op_compares(node->op) || tn_is_per_tensor(node->outputs[0]));
}

tn_binary tn_binary_of(const tn_node *node) {
    const tn_value *a = node->inputs[0];
    const tn_value *b = node->inputs[1];
    tn_binary binary = {
        .apply = through_reals, .node = node, .a = tn_affine_of(a), .b = tn_affine_of(b)};
    if (!tn_op_compares(node->op))
        binary.output = tn_affine_of_result(node);
    if (node->rounding == TN_ROUNDING_FIXED_POINT)
        prepare_fixed_point(&binary, tn_dtype_size(a->dtype) == 1 && tn_dtype_size(b->dtype) == 1);
    return binary;
}
