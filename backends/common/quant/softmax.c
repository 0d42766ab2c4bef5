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

static double exponential(const void *unused, double x) {
    (void)unused;
    return exp(x);
}

static double one_over_one_plus(const void *unused, double x) {
    (void)unused;
    return 1 / (1 + x);
}

static const tn_curve weight_curve = {.function = exponential,
                                      .input_scale = 10.0 / 65535,
                                      .output_scale = 2.0 / 65535,
                                      .input_zero_point = INT16_MAX};
static const tn_curve inverse_curve = {.function = one_over_one_plus,
                                       .input_scale = 1.0 / 65535,
                                       .output_scale = 2.0 / 65535,
                                       .input_zero_point = INT16_MIN};

bool tn_wide_softmax_prepare(const tn_node *node, tn_wide_softmax *softmax) {
    const tn_softmax_attrs *attrs = node->attrs;
    const float scale = tn_affine_of(node->inputs[0]).scale * attrs->beta;
    const tn_affine output = tn_affine_of(node->outputs[0]);
    *softmax = (tn_wide_softmax){.to_curve = tn_multiplier_from(scale / weight_curve.input_scale)};
    return node->op == TN_OP_SOFTMAX && node->rounding == TN_ROUNDING_FIXED_POINT &&
           node->inputs[0]->dtype == TN_I16 && node->outputs[0]->dtype == TN_I16 &&
           output.zero_point == 0 && fabsf(output.scale * 32768 - 1) <= 1e-3F && scale > 0;
}

void tn_wide_softmax_tabulate(tn_wide_softmax *softmax, int32_t knots[2][TN_CURVE_KNOTS]) {
    tn_curve_tabulate(&weight_curve, knots[0]);
    tn_curve_tabulate(&inverse_curve, knots[1]);
    softmax->weight_knots = knots[0];
    softmax->inverse_knots = knots[1];
}

/* Weights are in Q0, and wait in the output for their total. */
void tn_wide_softmax_line(const tn_wide_softmax *softmax, int16_t *to, const int16_t *from,
                          size_t count, size_t stride) {
    const size_t end = count * stride;
    int32_t largest = INT16_MIN;
    for (size_t i = 0; i < end; i += stride)
        largest = from[i] > largest ? from[i] : largest;
    int64_t total = 0;
    for (size_t i = 0; i < end; i += stride) {
        const int64_t place = (int64_t)tn_rescale(from[i] - largest, softmax->to_curve) + INT16_MAX;
        to[i] = tn_curve_at(&weight_curve, softmax->weight_knots,
                            (int16_t)tn_saturate(place, INT16_MIN, INT16_MAX));
        total += to[i];
    }
    const int32_t bounded = tn_saturate(total, 2, INT32_MAX);
    const int32_t room = tn_leading_zeros((uint32_t)bounded) - 1;
    const int64_t above_one = ((((int64_t)bounded << room) + (1 << 13)) >> 14) - (3 << 15);
    const int32_t factor = tn_curve_at(&inverse_curve, softmax->inverse_knots,
                                       (int16_t)tn_saturate(above_one, INT16_MIN, INT16_MAX));
    for (size_t i = 0; i < end; i += stride)
        to[i] = (int16_t)tn_saturate((to[i] * factor + (1 << (29 - room))) >> (30 - room), 0,
                                     INT16_MAX);
}
