/* LSTM, GRU and RNN: one walk through time, and a step for each. The states live in the outputs. */
#include "common/scalar.h"
#include "common/weights.h"
#include "interpreter/network/network.h"

enum {
    X,
    W,
    R,
    BIAS
};
enum {
    LSTM_H = 4,
    LSTM_C,
    LSTM_LENGTHS,
    PEEPHOLES,
    NORM_SCALES,
    PROJECTION,
    PROJECTION_BIAS
};
enum {
    GRU_R_BIAS = 4,
    GRU_H,
    GRU_LENGTHS
};
enum {
    RNN_H = 4,
    RNN_LENGTHS
};

enum {
    INPUT_GATE,
    OUTPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    LSTM_GATES
};
enum {
    UPDATE_GATE,
    RESET_GATE,
    CANDIDATE_GATE,
    GRU_GATES
};

#define NORM_EPSILON 1e-8

/* Moves one batch's states on by a step. `gates` starts as w x. Only an LSTM has `c`. */
typedef void step_fn(const tn_kernel_call *k, float *gates, float *h, float *c);

typedef struct layer {
    step_fn *step;
    size_t first_state_input, lengths_input;
    bool batch_major, reverse;
} layer;

static float element_or_zero(const tn_kernel_call *k, size_t input, int64_t index) {
    const tn_value *value = tn_kernel_input(k, input);
    return value ? ((const float *)value->data)[index] : 0;
}

/* A row of a matrix, which may be hybrid, times a vector. */
static float row_times(const tn_value *matrix, int64_t row, const float *vector) {
    float chunk[32], sum = 0;
    const int64_t columns = matrix->shape.dims[1], most = TN_LENGTH(chunk);
    for (int64_t first = 0; first < columns; first += most) {
        const int64_t count = columns - first < most ? columns - first : most;
        tn_weights_read(matrix, row * columns + first, 1, count, chunk);
        for (int64_t i = 0; i < count; i++)
            sum += chunk[i] * vector[first + i];
    }
    return sum;
}

static float clip(float x, float bound) {
    return bound > 0 ? tn_scalar_clamp(x, -bound, bound) : x;
}

static float apply(int32_t function, tn_gate_function usual, float x) {
    switch (function == TN_GATE_USUAL ? usual : (tn_gate_function)function) {
    case TN_GATE_SIGMOID:
        return tn_scalar_sigmoid(x);
    case TN_GATE_TANH:
        return tanhf(x);
    case TN_GATE_RELU:
        return tn_scalar_max(x, 0);
    case TN_GATE_RELU6:
        return tn_scalar_clamp(x, 0, 6);
    case TN_GATE_RELU1:
        return tn_scalar_clamp(x, -1, 1);
    case TN_GATE_HARD_SIGMOID:
        return tn_scalar_clamp(0.2F * x + 0.5F, 0, 1);
    default:
        return x;
    }
}

static void standardize(float *x, int64_t count) {
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < count; i++)
        mean += x[i] / (double)count;
    for (int64_t i = 0; i < count; i++)
        variance += (x[i] - mean) * (x[i] - mean) / (double)count;
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)((x[i] - mean) / sqrt(variance + NORM_EPSILON));
}

/* Takes one of an LSTM's gates from w x to its final value. */
static void finish_lstm_gate(const tn_kernel_call *k, float *gates, int gate, const float *h,
                             const float *c) {
    const tn_lstm_attrs *attrs = k->attrs;
    const int64_t units = k->inputs[W]->shape.dims[0] / LSTM_GATES, first = gate * units;
    for (int64_t i = first; i < first + units; i++) {
        gates[i] += row_times(k->inputs[R], i, h);
        if (gate != CELL_GATE && tn_kernel_input(k, PEEPHOLES))
            gates[i] += element_or_zero(k, PEEPHOLES, i) * c[i - first];
    }
    if (tn_kernel_input(k, NORM_SCALES)) {
        standardize(gates + first, units);
        for (int64_t i = first; i < first + units; i++)
            gates[i] *= element_or_zero(k, NORM_SCALES, i);
    }
    for (int64_t i = first; i < first + units; i++) {
        const float input = clip(gates[i] + element_or_zero(k, BIAS, i), attrs->clip);
        gates[i] = gate == CELL_GATE ? apply(attrs->cell, TN_GATE_TANH, input)
                                     : apply(attrs->gate, TN_GATE_SIGMOID, input);
    }
}

static void lstm_step(const tn_kernel_call *k, float *gates, float *h, float *c) {
    const tn_lstm_attrs *attrs = k->attrs;
    const tn_value *projection = tn_kernel_input(k, PROJECTION);
    const int64_t units = k->inputs[W]->shape.dims[0] / LSTM_GATES;
    if (!attrs->coupled)
        finish_lstm_gate(k, gates, INPUT_GATE, h, c);
    finish_lstm_gate(k, gates, FORGET_GATE, h, c);
    finish_lstm_gate(k, gates, CELL_GATE, h, c);
    for (int64_t i = 0; i < units; i++) {
        const float forget = gates[FORGET_GATE * units + i];
        const float input = attrs->coupled ? 1 - forget : gates[INPUT_GATE * units + i];
        c[i] = clip(forget * c[i] + input * gates[CELL_GATE * units + i], attrs->cell_clip);
    }
    finish_lstm_gate(k, gates, OUTPUT_GATE, h, c); /* its peephole sees the new cell */

    float *output = gates + OUTPUT_GATE * units;
    for (int64_t i = 0; i < units; i++)
        output[i] *= apply(attrs->output, TN_GATE_TANH, c[i]);
    for (int64_t i = 0; i < k->inputs[R]->shape.dims[1]; i++)
        h[i] = !projection
                   ? output[i]
                   : clip(row_times(projection, i, output) + element_or_zero(k, PROJECTION_BIAS, i),
                          attrs->projection_clip);
}

static void gru_step(const tn_kernel_call *k, float *gates, float *h, float *c) {
    const tn_gru_attrs *attrs = k->attrs;
    const int64_t units = k->inputs[W]->shape.dims[0] / GRU_GATES, first = CANDIDATE_GATE * units;
    float *update = gates + UPDATE_GATE * units, *reset = gates + RESET_GATE * units;
    (void)c;
    for (int64_t i = 0; i < first; i++) {
        const float sum = gates[i] + element_or_zero(k, BIAS, i) + row_times(k->inputs[R], i, h) +
                          element_or_zero(k, GRU_R_BIAS, i);
        gates[i] = apply(attrs->gate, TN_GATE_SIGMOID, clip(sum, attrs->clip));
    }
    for (int64_t i = 0; i < units && !attrs->reset_after; i++)
        reset[i] *= h[i];
    for (int64_t i = first; i < first + units; i++) {
        const float recurrent = row_times(k->inputs[R], i, attrs->reset_after ? h : reset) +
                                element_or_zero(k, GRU_R_BIAS, i);
        const float sum = gates[i] + element_or_zero(k, BIAS, i) +
                          (attrs->reset_after ? reset[i - first] * recurrent : recurrent);
        gates[i] = apply(attrs->cell, TN_GATE_TANH, clip(sum, attrs->clip));
    }
    for (int64_t i = 0; i < units; i++)
        h[i] = (1 - update[i]) * gates[first + i] + update[i] * h[i];
}

static void rnn_step(const tn_kernel_call *k, float *gates, float *h, float *c) {
    const tn_rnn_attrs *attrs = k->attrs;
    const int64_t units = k->inputs[W]->shape.dims[0];
    (void)c;
    for (int64_t i = 0; i < units; i++)
        gates[i] += row_times(k->inputs[R], i, h) + element_or_zero(k, BIAS, i);
    for (int64_t i = 0; i < units; i++)
        h[i] = apply(attrs->cell, TN_GATE_TANH, clip(gates[i], attrs->clip));
}

/* NULL if there is no such value, or it is empty. */
static float *row_of(const tn_value *value, int64_t row) {
    if (!value || tn_value_count(value) == 0)
        return NULL;
    return (float *)value->data + row * value->shape.dims[value->shape.rank - 1];
}

/* Zeroes y, and gives the states their first values. */
static void start_outputs(const tn_kernel_call *k, const layer *l) {
    for (size_t i = 0; i < k->node->output_count; i++) {
        const tn_value *initial = i > 0 ? tn_kernel_input(k, l->first_state_input + i - 1) : NULL;
        const size_t bytes = tn_value_bytes(k->outputs[i]);
        if (bytes > 0 && initial)
            memmove(k->outputs[i]->data, initial->data, bytes);
        else if (bytes > 0)
            memset(k->outputs[i]->data, 0, bytes);
    }
}

static tn_status run_layer(const tn_kernel_call *k, const layer *l) {
    const tn_value *x = k->inputs[X], *w = k->inputs[W];
    const tn_value *lengths = tn_kernel_input(k, l->lengths_input);
    const int64_t batches = x->shape.dims[l->batch_major ? 0 : 1];
    const int64_t steps = x->shape.dims[l->batch_major ? 1 : 0];
    const int64_t step_cost = tn_shape_count(&w->shape) + tn_shape_count(&k->inputs[R]->shape);
    float *gates = k->scratch;
    int64_t work = 0;
    start_outputs(k, l);
    for (int64_t batch = 0; batch < batches; batch++) {
        const int64_t length = lengths ? tn_value_integer(lengths, (size_t)batch) : steps;
        if (length < 0 || length > steps)
            return TN_KERNEL_FAIL(k, "length %lld is outside 0 to %lld", (long long)length,
                                  (long long)steps);
        float *h = row_of(k->outputs[1], batch), *c = row_of(tn_kernel_output(k, 2), batch);
        for (int64_t step = 0; step < length; step++) {
            const int64_t time = l->reverse ? length - 1 - step : step;
            const int64_t row = l->batch_major ? batch * steps + time : time * batches + batch;
            const float *features = row_of(x, row);
            for (int64_t i = 0; i < w->shape.dims[0]; i++)
                gates[i] = row_times(w, i, features);
            l->step(k, gates, h, c);
            if (h)
                memcpy(row_of(k->outputs[0], row), h, k->outputs[1]->shape.dims[1] * sizeof *h);
            TN_TRY(tn_pace(k, &work, step_cost + w->shape.dims[0]));
        }
    }
    return TN_OK;
}

tn_status tn_run_lstm(const tn_kernel_call *k) {
    const tn_lstm_attrs *a = k->attrs;
    return run_layer(k, &(layer){lstm_step, LSTM_H, LSTM_LENGTHS, a->batch_major, a->reverse});
}

tn_status tn_run_gru(const tn_kernel_call *k) {
    const tn_gru_attrs *a = k->attrs;
    return run_layer(k, &(layer){gru_step, GRU_H, GRU_LENGTHS, a->batch_major, a->reverse});
}

tn_status tn_run_rnn(const tn_kernel_call *k) {
    const tn_rnn_attrs *a = k->attrs;
    return run_layer(k, &(layer){rnn_step, RNN_H, RNN_LENGTHS, a->batch_major, a->reverse});
}

/* One more than the gates need, so that there is memory to point at even with none. */
size_t tn_recurrent_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(k->inputs[W]->shape.dims[0] + 1, sizeof(float));
}
