#include "common/quant/average.h"

#include <math.h>

bool tn_average_accepts(const tn_node *node) {
    return node->output_count == 1 && tn_is_per_tensor(node->inputs[0]) &&
           tn_is_per_tensor(node->outputs[0]);
}

tn_average tn_average_of(const tn_node *node) {
    tn_average average = {
        .input = tn_affine_of(node->inputs[0]),
        .output = tn_affine_of_result(node),
        .rounding = node->rounding,
    };
    /* Converters leave scales that are meant to be equal a few bits apart. */
    const float slack = node->rounding == TN_ROUNDING_FIXED_POINT ? 1e-4F * average.input.scale : 0;
    average.keeps_scale = average.input.zero_point == average.output.zero_point &&
                          fabsf(average.input.scale - average.output.scale) <= slack;
    return average;
}

static int32_t through_reals(const tn_average *average, int64_t sum, int64_t count) {
    const float real = (float)sum * average->input.scale / (float)count;
    return tn_quantize(&average->output, real, average->rounding);
}

int32_t tn_average_pool(const tn_average *average, int64_t sum, int64_t count) {
    if (count == 0)
        return tn_affine_offset(&average->output, 0);
    if (!average->keeps_scale || (average->rounding == TN_ROUNDING_HALF_EVEN && count > 1))
        return through_reals(average, sum, count);
    /* Halves go away from the stored 0, not from the zero point. */
    const int64_t stored = sum + count * average->input.zero_point;
    const int64_t mean = (stored > 0 ? stored + count / 2 : stored - count / 2) / count;
    return tn_saturate(mean, average->output.min, average->output.max);
}

tn_multiplier tn_average_multiplier(const tn_average *average, int64_t count) {
    tn_multiplier m = tn_multiplier_from((double)average->input.scale / average->output.scale);
    int32_t shift = 0;
    while (count >> (shift + 1) != 0 && shift < 32 && shift < 31 + m.shift)
        shift++;
    m.value = count == 0 ? 0 : (int32_t)(m.value * ((int64_t)1 << shift) / count);
    m.shift -= shift;
    return m;
}

int32_t tn_average_reduce(const tn_average *average, tn_multiplier multiplier, int64_t sum,
                          int64_t count) {
    if (count > 0 &&
        (average->rounding == TN_ROUNDING_HALF_EVEN || sum < INT32_MIN || sum > INT32_MAX))
        return through_reals(average, sum, count);
    return tn_affine_offset(&average->output, tn_rescale((int32_t)sum, multiplier));
}
