/* LSTMs in integers. */
#include "common/quant/lstm.h"

#include "interpreter/mobile/mobile.h"

#include <math.h>

static int16_t saturate16(int64_t x) {
    return (int16_t)tn_saturate(x, INT16_MIN, INT16_MAX);
}

/* A row of a matrix of activations. */
typedef struct vector {
    tn_dtype dtype;
    const void *data;
    size_t start;
    int32_t zero_point;
} vector;

/* Row `row` of the i8 weights times the vector, plus a bias. */
static uint64_t weigh(const tn_value *weights, size_t row, const vector *x, const tn_value *bias) {
    const size_t columns = (size_t)weights->shape.dims[1];
    const int8_t *w = (const int8_t *)weights->data + row * columns;
    uint64_t sum = bias ? (uint64_t)tn_value_integer(bias, row) : 0;
    for (size_t i = 0; i < columns; i++)
        sum += (uint64_t)(w[i] * ((int64_t)tn_stored_get(x->dtype, x->data, x->start + i) -
                                  x->zero_point));
    return sum;
}

typedef struct layer {
    tn_integer_lstm lstm;
    size_t cells, outputs;
    int16_t *gates[TN_LSTM_GATES], *unprojected;
} layer;

static void run_gate(const layer *l, size_t index, const vector *x, const vector *hidden,
                     const int16_t *cell) {
    const tn_lstm_gate *g = &l->lstm.gates[index];
    int16_t *values = l->gates[index];
    if (!g->weights || l->cells == 0)
        return;
    for (size_t i = 0; i < l->cells; i++) {
        const uint64_t of_input = weigh(g->weights, i, x, g->norm_scales ? NULL : g->bias);
        const uint64_t of_hidden = weigh(g->recurrent_weights, i, hidden, NULL);
        int64_t sum = saturate16(tn_lstm_rescale(&l->lstm, of_input, g->from_input));
        sum = saturate16(sum + tn_lstm_rescale(&l->lstm, of_hidden, g->from_hidden));
        if (g->peephole)
            sum += tn_rescale((int32_t)tn_value_integer(g->peephole, i) * cell[i], g->from_cell);
        values[i] = saturate16(sum);
    }
    if (g->norm_scales)
        tn_lstm_normalize(g, values, l->cells);
    for (size_t i = 0; i < l->cells; i++)
        values[i] = index == TN_LSTM_CELL_GATE
                        ? tn_fixed_tanh16(values[i], TN_LSTM_GATE_INTEGER_BITS)
                        : tn_fixed_sigmoid16(values[i], TN_LSTM_GATE_INTEGER_BITS);
}

static void update_cell(const layer *l, int16_t *cell) {
    const tn_integer_lstm *lstm = &l->lstm;
    const bool is_coupled = !lstm->gates[TN_LSTM_INPUT_GATE].weights;
    for (size_t i = 0; i < l->cells; i++) {
        const int32_t forget = l->gates[TN_LSTM_FORGET_GATE][i];
        const int32_t admit = is_coupled ? INT16_MAX - forget : l->gates[TN_LSTM_INPUT_GATE][i];
        const int32_t kept = tn_shift_rounding(forget * cell[i], 15);
        const int32_t added =
            tn_shift_rounding(admit * l->gates[TN_LSTM_CELL_GATE][i], 30 + lstm->cell_exponent);
        cell[i] = (int16_t)tn_saturate(kept + added, lstm->cell_bounds.min, lstm->cell_bounds.max);
    }
}

static void update_hidden(const layer *l, const int16_t *cell, tn_value *hidden, size_t start) {
    const tn_integer_lstm *lstm = &l->lstm;
    for (size_t i = 0; i < l->cells; i++) {
        const int32_t product =
            l->gates[TN_LSTM_OUTPUT_GATE][i] * tn_fixed_tanh16(cell[i], 15 + lstm->cell_exponent);
        l->unprojected[i] = (int16_t)tn_affine_offset(&lstm->unprojected,
                                                      tn_rescale(product, lstm->to_unprojected));
    }
    const vector x = {TN_I16, l->unprojected, 0, lstm->unprojected.zero_point};
    for (size_t i = 0; i < l->outputs; i++)
        tn_stored_set(hidden->dtype, hidden->data, start + i,
                      lstm->projection ? tn_lstm_project(lstm, weigh(lstm->projection, i, &x,
                                                                     lstm->projection_bias))
                                       : l->unprojected[i]);
}

static void copy_contents(tn_value *to, const tn_value *from) {
    if (tn_value_count(from) > 0)
        memcpy(to->data, from->data, tn_value_bytes(from));
}

size_t tn_integer_lstm_scratch(const tn_kernel_call *k) {
    return (TN_LSTM_GATES + 1) * (size_t)k->inputs[TN_LSTM_CELL]->shape.dims[1] * sizeof(int16_t);
}

tn_status tn_run_integer_lstm(const tn_kernel_call *k) {
    const bool batch_major = ((const tn_integer_lstm_attrs *)k->attrs)->batch_major;
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0], *hidden = k->outputs[1], *cells = k->outputs[2];
    const size_t batch = (size_t)cells->shape.dims[0], steps = (size_t)x->shape.dims[batch_major];
    layer l = {.lstm = tn_integer_lstm_of(k->node, (const tn_value *const *)k->inputs),
               .cells = (size_t)cells->shape.dims[1],
               .outputs = (size_t)hidden->shape.dims[1]};
    l.unprojected = (int16_t *)k->scratch + TN_LSTM_GATES * l.cells;
    for (size_t i = 0; i < TN_LSTM_GATES; i++)
        l.gates[i] = (int16_t *)k->scratch + i * l.cells;
    copy_contents(hidden, k->inputs[TN_LSTM_HIDDEN]);
    copy_contents(cells, k->inputs[TN_LSTM_CELL]);

    for (size_t row = 0; row < batch * steps; row++) {
        const size_t entry = batch_major ? row / steps : row % batch;
        const vector input = {x->dtype, x->data, row * (size_t)x->shape.dims[2],
                              tn_zero_point(x->quant, 0)};
        const vector last = {x->dtype, hidden->data, entry * l.outputs,
                             tn_zero_point(k->inputs[TN_LSTM_HIDDEN]->quant, 0)};
        int16_t *cell = (int16_t *)cells->data + entry * l.cells;
        for (size_t i = 0; i < TN_LSTM_OUTPUT_GATE; i++)
            run_gate(&l, i, &input, &last, cell);
        update_cell(&l, cell);
        run_gate(&l, TN_LSTM_OUTPUT_GATE, &input, &last, cell);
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
    const tn_multiplier to_gate =
        tn_multiplier_from(ldexp(bias->quant->scales[0], TN_LSTM_GATE_FRACTION_BITS));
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
            (const int16_t *)k->outputs[2]->data + i / cells * TN_LSTM_GATES * cells + i % cells;
        const int32_t added = multiply16(tn_fixed_sigmoid16(sums[0], TN_LSTM_GATE_INTEGER_BITS),
                                         tn_fixed_tanh16(sums[cells], TN_LSTM_GATE_INTEGER_BITS));
        const int32_t kept = multiply16(
            tn_fixed_sigmoid16(sums[2 * cells], TN_LSTM_GATE_INTEGER_BITS), last_cell[i]);
        cell[i] = saturate16(tn_shift_rounding(added, CELL_INTEGER_BITS) + kept);
        const int32_t result = multiply16(
            tn_fixed_sigmoid16(sums[3 * cells], TN_LSTM_GATE_INTEGER_BITS),
            tn_fixed_tanh16(saturate16(2 * (int64_t)cell[i]), TN_LSTM_GATE_INTEGER_BITS));
        hidden[i] = (uint8_t)(128 + tn_saturate(tn_shift_rounding(result, 8), INT8_MIN, INT8_MAX));
    }
    return TN_OK;
}
