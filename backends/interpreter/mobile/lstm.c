/* LSTMs in integers. A gate's sum has 3 integer bits in 16, and its result has none. */
#include "common/quant/affine.h"
#include "interpreter/mobile/mobile.h"

#include <math.h>

enum {
    INPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    OUTPUT_GATE,
    GATES
};
enum {
    WEIGHTS = 1,
    RECURRENT_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS = 17,
    HIDDEN = 18,
    CELL = 19,
    NORM_SCALES = 20,
};
enum {
    GATE_INTEGER_BITS = 3,
    GATE_FRACTION_BITS = 12
};

static int16_t saturate16(int64_t x) {
    return (int16_t)tn_saturate(x, INT16_MIN, INT16_MAX);
}

static float scale_of(const tn_value *value) {
    return value->quant->scales[0];
}

/* A row of a matrix of activations. */
typedef struct vector {
    tn_dtype dtype;
    const void *data;
    size_t start;
    int32_t zero_point;
} vector;

/* Row `row` of the i8 weights times the vector, plus a bias, rescaled. */
static int32_t weigh(const tn_value *weights, size_t row, const vector *x, const tn_value *bias,
                     tn_multiplier multiplier, bool wide) {
    const size_t columns = (size_t)weights->shape.dims[1];
    const int8_t *w = (const int8_t *)weights->data + row * columns;
    uint64_t sum = bias ? (uint64_t)tn_value_integer(bias, row) : 0;
    for (size_t i = 0; i < columns; i++)
        sum += (uint64_t)(w[i] * ((int64_t)tn_stored_get(x->dtype, x->data, x->start + i) -
                                  x->zero_point));
    return wide ? tn_rescale_wide((int64_t)sum, multiplier)
                : tn_rescale((int32_t)(uint32_t)sum, multiplier);
}

typedef struct gate {
    const tn_value *weights, *recurrent_weights, *peephole, *bias, *norm_scales;
    tn_multiplier from_input, from_hidden, from_cell;
    int16_t *values;
} gate;

typedef struct layer {
    const tn_kernel_call *k;
    size_t cells, outputs;
    bool wide;
    int32_t cell_exponent;
    gate gates[GATES];
    int16_t *unprojected;
} layer;

static gate describe_gate(const layer *l, size_t index) {
    const tn_kernel_call *k = l->k;
    const tn_integer_lstm_attrs *attrs = k->attrs;
    const float normalized[] = {attrs->input_gate_scale, attrs->forget_gate_scale,
                                attrs->cell_gate_scale, attrs->output_gate_scale};
    gate g = {k->inputs[WEIGHTS + index], k->inputs[RECURRENT_WEIGHTS + index]};
    g.values = (int16_t *)k->scratch + index * l->cells;
    if (!g.weights)
        return g;
    if (index != CELL_GATE)
        g.peephole = k->inputs[PEEPHOLES + (index == OUTPUT_GATE ? 2 : index)];
    g.bias = k->inputs[BIASES + index];
    g.norm_scales = tn_kernel_input(k, NORM_SCALES + index);
    /* These are rounded to f32 before they become multipliers. */
    const float scale = g.norm_scales ? normalized[index] : ldexpf(1, -GATE_FRACTION_BITS);
    g.from_input = tn_multiplier_from(scale_of(g.weights) * scale_of(k->inputs[0]) / scale);
    g.from_hidden =
        tn_multiplier_from(scale_of(g.recurrent_weights) * scale_of(k->inputs[HIDDEN]) / scale);
    if (g.peephole)
        g.from_cell = tn_multiplier_from(ldexpf(scale_of(g.peephole), l->cell_exponent) / scale);
    return g;
}

/* The mean is kept with 10 more bits, and the variance is worked out with 20. */
static void normalize(const gate *g, size_t count) {
    int64_t sum = 0;
    uint64_t squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += g->values[i];
        squares += (uint64_t)(g->values[i] * g->values[i]);
    }
    const int64_t mean = sum * 1024 / (int64_t)count;
    int64_t variance = ((int64_t)(squares * ((1U << 20) / count)) - mean * mean) / (1 << 20);
    if (variance < 1)
        variance = (int64_t)fminf(fmaxf(10000 * scale_of(g->norm_scales), 1), 1e9F);
    const tn_multiplier inverse_deviation = tn_fixed_inverse_sqrt((int32_t)variance);
    const tn_multiplier to_gate =
        tn_multiplier_from(ldexp(scale_of(g->norm_scales), GATE_FRACTION_BITS));
    for (size_t i = 0; i < count; i++) {
        const int64_t standard =
            tn_rescale((int32_t)(1024 * (int64_t)g->values[i] - mean), inverse_deviation);
        const int64_t scaled = standard * tn_value_integer(g->norm_scales, i) +
                               tn_saturate(tn_value_integer(g->bias, i), INT32_MIN, INT32_MAX);
        const int64_t rounded = (scaled > 0 ? scaled + 512 : scaled - 512) / 1024;
        g->values[i] = saturate16(tn_rescale(tn_saturate(rounded, INT32_MIN, INT32_MAX), to_gate));
    }
}

static void run_gate(const layer *l, size_t index, const vector *x, const vector *hidden,
                     const int16_t *cell) {
    const gate *g = &l->gates[index];
    if (!g->weights || l->cells == 0)
        return;
    for (size_t i = 0; i < l->cells; i++) {
        int64_t sum = saturate16(
            weigh(g->weights, i, x, g->norm_scales ? NULL : g->bias, g->from_input, l->wide));
        sum =
            saturate16(sum + weigh(g->recurrent_weights, i, hidden, NULL, g->from_hidden, l->wide));
        if (g->peephole)
            sum += tn_rescale((int32_t)tn_value_integer(g->peephole, i) * cell[i], g->from_cell);
        g->values[i] = saturate16(sum);
    }
    if (g->norm_scales)
        normalize(g, l->cells);
    for (size_t i = 0; i < l->cells; i++)
        g->values[i] = index == CELL_GATE ? tn_fixed_tanh16(g->values[i], GATE_INTEGER_BITS)
                                          : tn_fixed_sigmoid16(g->values[i], GATE_INTEGER_BITS);
}

/* Clamps to the stored number that a clip truncates to. A clip of less than one step is none. */
static int32_t clip(int32_t x, float real_bound, float scale, int32_t most) {
    const int32_t bound = (int32_t)fminf(fmaxf(real_bound / scale, 0), (float)most);
    return bound > 0 ? tn_saturate(x, -bound, bound) : x;
}

static void update_cell(const layer *l, int16_t *cell) {
    const tn_integer_lstm_attrs *attrs = l->k->attrs;
    const gate *input = &l->gates[INPUT_GATE];
    for (size_t i = 0; i < l->cells; i++) {
        const int32_t forget = l->gates[FORGET_GATE].values[i];
        const int32_t admit = input->weights ? input->values[i] : INT16_MAX - forget;
        const int32_t kept = tn_shift_rounding(forget * cell[i], 15);
        const int32_t added =
            tn_shift_rounding(admit * l->gates[CELL_GATE].values[i], 30 + l->cell_exponent);
        cell[i] = (int16_t)clip(saturate16(kept + added), attrs->cell_clip,
                                scale_of(l->k->inputs[CELL]), INT16_MAX);
    }
}

static void update_hidden(const layer *l, const int16_t *cell, tn_value *hidden, size_t start) {
    const tn_kernel_call *k = l->k;
    const tn_integer_lstm_attrs *attrs = k->attrs;
    const tn_value *projection = k->inputs[PROJECTION];
    const tn_affine state = tn_affine_of(k->inputs[HIDDEN]);
    const tn_multiplier to_hidden = tn_multiplier_from((float)(0x1p-30 / attrs->hidden_scale));
    /* On the way to a projection, the reference subtracts the zero point and then adds it back. */
    const int32_t zero_point = (int32_t)attrs->hidden_zero_point * (projection ? -1 : 1);
    for (size_t i = 0; i < l->cells; i++) {
        const int32_t product =
            l->gates[OUTPUT_GATE].values[i] * tn_fixed_tanh16(cell[i], 15 + l->cell_exponent);
        l->unprojected[i] = (int16_t)tn_saturate(
            (int64_t)tn_rescale(product, to_hidden) + zero_point, state.min, state.max);
    }
    if (!projection) {
        for (size_t i = 0; i < l->cells; i++)
            tn_stored_set(hidden->dtype, hidden->data, start + i, l->unprojected[i]);
        return;
    }
    const vector x = {TN_I16, l->unprojected, 0, zero_point};
    const tn_multiplier to_state =
        tn_multiplier_from(scale_of(projection) * attrs->hidden_scale / state.scale);
    for (size_t i = 0; i < l->outputs; i++) {
        const int32_t stored = tn_affine_offset(
            &state, weigh(projection, i, &x, k->inputs[PROJECTION_BIAS], to_state, l->wide));
        tn_stored_set(
            hidden->dtype, hidden->data, start + i,
            clip(stored, attrs->projection_clip, tn_affine_of(k->outputs[0]).scale, state.max));
    }
}

static void copy_contents(tn_value *to, const tn_value *from) {
    if (tn_value_count(from) > 0)
        memcpy(to->data, from->data, tn_value_bytes(from));
}

size_t tn_integer_lstm_scratch(const tn_kernel_call *k) {
    return (GATES + 1) * (size_t)k->inputs[CELL]->shape.dims[1] * sizeof(int16_t);
}

tn_status tn_run_integer_lstm(const tn_kernel_call *k) {
    const bool batch_major = ((const tn_integer_lstm_attrs *)k->attrs)->batch_major;
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0], *hidden = k->outputs[1], *cells = k->outputs[2];
    const size_t batch = (size_t)cells->shape.dims[0], steps = (size_t)x->shape.dims[batch_major];
    layer l = {k, (size_t)cells->shape.dims[1], (size_t)hidden->shape.dims[1], x->dtype == TN_I16};
    l.cell_exponent = (int32_t)roundf(log2f(scale_of(k->inputs[CELL])));
    l.unprojected = (int16_t *)k->scratch + GATES * l.cells;
    for (size_t i = 0; i < GATES; i++)
        l.gates[i] = describe_gate(&l, i);
    copy_contents(hidden, k->inputs[HIDDEN]);
    copy_contents(cells, k->inputs[CELL]);

    for (size_t row = 0; row < batch * steps; row++) {
        const size_t entry = batch_major ? row / steps : row % batch;
        const vector input = {x->dtype, x->data, row * (size_t)x->shape.dims[2],
                              tn_zero_point(x->quant, 0)};
        const vector last = {x->dtype, hidden->data, entry * l.outputs,
                             tn_zero_point(k->inputs[HIDDEN]->quant, 0)};
        int16_t *cell = (int16_t *)cells->data + entry * l.cells;
        for (size_t i = 0; i < OUTPUT_GATE; i++)
            run_gate(&l, i, &input, &last, cell);
        update_cell(&l, cell);
        run_gate(&l, OUTPUT_GATE, &input, &last, cell);
        update_hidden(&l, cell, hidden, last.start);
        for (size_t i = 0; i < l.outputs; i++)
            tn_stored_set(y->dtype, y->data, row * l.outputs + i,
                          tn_stored_get(y->dtype, hidden->data, last.start + i));
        TN_TRY(k->call->host->step_done(k->call, NULL, k->err));
    }
    return TN_OK;
}

/* ---- IntegerLSTMCell ---- */

/* a * b / 2^15, to nearest with halves up. */
static int32_t multiply16(int32_t a, int32_t b) {
    return saturate16((a * b + (1 << 14)) >> 15);
}

static void sum_cell_gates(const tn_kernel_call *k) {
    const tn_value *weights = k->inputs[1], *bias = k->inputs[2];
    const uint8_t *x = k->inputs[0]->data, *w = weights->data;
    const size_t rows = (size_t)weights->shape.dims[0], depth = (size_t)weights->shape.dims[1];
    const int64_t zero_point = tn_zero_point(weights->quant, 0);
    const tn_multiplier to_gate = tn_multiplier_from(ldexp(scale_of(bias), GATE_FRACTION_BITS));
    int16_t *gates = k->outputs[2]->data;
    for (size_t i = 0; i < tn_value_count(k->outputs[2]); i++) {
        uint32_t sum = (uint32_t)tn_value_integer(bias, i % rows);
        for (size_t d = 0; d < depth; d++)
            sum += (uint32_t)((x[i / rows * depth + d] - 128) *
                              (w[i % rows * depth + d] - zero_point));
        gates[i] = saturate16(tn_rescale((int32_t)sum, to_gate));
    }
}

tn_status tn_run_integer_lstm_cell(const tn_kernel_call *k) {
    enum {
        CELL_INTEGER_BITS = 4
    };
    const size_t cells = (size_t)k->inputs[3]->shape.dims[1];
    const int16_t *last_cell = k->inputs[3]->data;
    uint8_t *hidden = k->outputs[0]->data;
    int16_t *cell = k->outputs[1]->data;
    sum_cell_gates(k);
    for (size_t i = 0; i < tn_value_count(k->outputs[1]); i++) {
        const int16_t *sums =
            (const int16_t *)k->outputs[2]->data + i / cells * GATES * cells + i % cells;
        const int32_t added = multiply16(tn_fixed_sigmoid16(sums[0], GATE_INTEGER_BITS),
                                         tn_fixed_tanh16(sums[cells], GATE_INTEGER_BITS));
        const int32_t kept =
            multiply16(tn_fixed_sigmoid16(sums[2 * cells], GATE_INTEGER_BITS), last_cell[i]);
        cell[i] = saturate16(tn_shift_rounding(added, CELL_INTEGER_BITS) + kept);
        const int32_t result =
            multiply16(tn_fixed_sigmoid16(sums[3 * cells], GATE_INTEGER_BITS),
                       tn_fixed_tanh16(saturate16(2 * (int64_t)cell[i]), GATE_INTEGER_BITS));
        hidden[i] = (uint8_t)(128 + tn_saturate(tn_shift_rounding(result, 8), INT8_MIN, INT8_MAX));
    }
    return TN_OK;
}
