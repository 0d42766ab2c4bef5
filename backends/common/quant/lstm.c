#include "common/quant/lstm.h"

#include <math.h>

static float scale_of(const tn_value *value) {
    return value->quant->scales[0];
}

static tn_lstm_gate describe_gate(const tn_node *node, const tn_value *const *inputs, size_t index,
                                  int32_t cell_exponent) {
    const tn_integer_lstm_attrs *attrs = node->attrs;
    const float normalized[] = {attrs->input_gate_scale, attrs->forget_gate_scale,
                                attrs->cell_gate_scale, attrs->output_gate_scale};
    tn_lstm_gate g = {.weights = inputs[TN_LSTM_WEIGHTS + index]};
    if (!g.weights)
        return g;
    g.recurrent_weights = inputs[TN_LSTM_RECURRENT_WEIGHTS + index];
    if (index != TN_LSTM_CELL_GATE)
        g.peephole = inputs[TN_LSTM_PEEPHOLES + (index == TN_LSTM_OUTPUT_GATE ? 2 : index)];
    g.bias = inputs[TN_LSTM_BIASES + index];
    if (TN_LSTM_NORM_SCALES + index < node->input_count)
        g.norm_scales = inputs[TN_LSTM_NORM_SCALES + index];
    /* These are rounded to f32 before they become multipliers. */
    const float scale = g.norm_scales ? normalized[index] : ldexpf(1, -TN_LSTM_GATE_FRACTION_BITS);
    g.from_input = tn_multiplier_from(scale_of(g.weights) * scale_of(inputs[0]) / scale);
    g.from_hidden = tn_multiplier_from(scale_of(g.recurrent_weights) *
                                       scale_of(inputs[TN_LSTM_HIDDEN]) / scale);
    if (g.peephole)
        g.from_cell = tn_multiplier_from(ldexpf(scale_of(g.peephole), cell_exponent) / scale);
    return g;
}

/* The stored numbers that a clip truncates to. A clip of less than one step is none. */
static tn_lstm_bounds bounds_of(float clip, float scale, int32_t most) {
    const int32_t bound = (int32_t)fminf(fmaxf(clip / scale, 0), (float)most);
    return (tn_lstm_bounds){.min = bound > 0 ? -bound : -most - 1, .max = bound > 0 ? bound : most};
}

tn_integer_lstm tn_integer_lstm_of(const tn_node *node, const tn_value *const *inputs) {
    const tn_integer_lstm_attrs *attrs = node->attrs;
    const float cell_scale = scale_of(inputs[TN_LSTM_CELL]);
    tn_integer_lstm l = {
        .projection = inputs[TN_LSTM_PROJECTION],
        .projection_bias = inputs[TN_LSTM_PROJECTION_BIAS],
        .is_wide = inputs[0]->dtype == TN_I16,
        .cell_exponent = (int32_t)roundf(log2f(cell_scale)),
        .state = tn_affine_of(inputs[TN_LSTM_HIDDEN]),
        .to_unprojected = tn_multiplier_from((float)(0x1p-30 / attrs->hidden_scale)),
        .cell_bounds = bounds_of(attrs->cell_clip, cell_scale, INT16_MAX),
    };
    for (size_t i = 0; i < TN_LSTM_GATES; i++)
        l.gates[i] = describe_gate(node, inputs, i, l.cell_exponent);
    l.unprojected = l.state;
    /* On the way to a projection, the reference subtracts the zero point and then adds it back. */
    l.unprojected.zero_point = (int32_t)attrs->hidden_zero_point * (l.projection ? -1 : 1);
    if (l.projection)
        l.to_state =
            tn_multiplier_from(scale_of(l.projection) * attrs->hidden_scale / l.state.scale);
    l.projection_bounds =
        bounds_of(attrs->projection_clip, tn_affine_of(node->outputs[0]).scale, l.state.max);
    return l;
}

/* The mean is kept with 10 more bits, and the variance is worked out with 20. */
void tn_lstm_normalize(const tn_lstm_gate *gate, int16_t *sums, size_t count) {
    int64_t sum = 0;
    uint64_t squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += sums[i];
        squares += (uint64_t)(sums[i] * sums[i]);
    }
    const int64_t mean = sum * 1024 / (int64_t)count;
    int64_t variance = ((int64_t)(squares * ((1U << 20) / count)) - mean * mean) / (1 << 20);
    if (variance < 1)
        variance = (int64_t)fminf(fmaxf(10000 * scale_of(gate->norm_scales), 1), 1e9F);
    const tn_multiplier inverse_deviation = tn_fixed_inverse_sqrt((int32_t)variance);
    const tn_multiplier to_gate =
        tn_multiplier_from(ldexp(scale_of(gate->norm_scales), TN_LSTM_GATE_FRACTION_BITS));
    for (size_t i = 0; i < count; i++) {
        const int64_t standard =
            tn_rescale((int32_t)(1024 * (int64_t)sums[i] - mean), inverse_deviation);
        const int64_t scaled = standard * tn_value_integer(gate->norm_scales, i) +
                               tn_saturate(tn_value_integer(gate->bias, i), INT32_MIN, INT32_MAX);
        const int64_t rounded = (scaled > 0 ? scaled + 512 : scaled - 512) / 1024;
        const int32_t result = tn_rescale(tn_saturate(rounded, INT32_MIN, INT32_MAX), to_gate);
        sums[i] = (int16_t)tn_saturate(result, INT16_MIN, INT16_MAX);
    }
}
