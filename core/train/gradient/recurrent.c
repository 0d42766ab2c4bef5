/* LSTM, GRU and RNN, unrolled in time. */
#include "train/gradient/rule.h"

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
enum {
    HIDDEN,
    CELL,
    MOST_STATES
};

#define NORM_EPSILON 1e-8F

typedef struct layer {
    tn_emitter *e;
    const tn_node *node;
    /* Moves the states on, given this step's w x. */
    void (*step)(const struct layer *l, tn_value *from_input, tn_value **states);
    size_t first_state_input, lengths_input;
    bool batch_major, reverse;
    /* What every step uses, a gate at a time. A weight's gradient is then put together once. */
    tn_value *r, *r_gates[LSTM_GATES], *biases[LSTM_GATES], *r_biases[GRU_GATES];
    tn_value *peepholes[LSTM_GATES], *norm_scales[LSTM_GATES];
} layer;

/* Leaves the parts NULL if x is. */
static void split(tn_emitter *e, tn_value *x, int64_t axis, tn_value **parts, size_t count) {
    if (x)
        tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){axis}, &x, 1, parts, count, NULL);
}

static tn_value *vector_input(const layer *l, size_t input) {
    tn_value *value = tn_node_input(l->node, input);
    return value ? RESHAPE(l->e, value, -1) : NULL;
}

static tn_value *bounded(tn_emitter *e, tn_value *x, float bound) {
    return bound > 0 ? clamp(e, x, -bound, bound) : x;
}

static tn_value *activate(tn_emitter *e, int32_t function, tn_gate_function usual, tn_value *x) {
    switch (function == TN_GATE_USUAL ? usual : (tn_gate_function)function) {
    case TN_GATE_SIGMOID:
        return APPLY(e, SIGMOID, x);
    case TN_GATE_TANH:
        return APPLY(e, TANH, x);
    case TN_GATE_RELU:
        return APPLY(e, RELU, x);
    case TN_GATE_RELU6:
        return clamp(e, x, 0, 6);
    case TN_GATE_RELU1:
        return clamp(e, x, -1, 1);
    case TN_GATE_HARD_SIGMOID:
        return APPLY(e, HARD_SIGMOID, x);
    default:
        return x;
    }
}

static tn_value *times_rows(tn_emitter *e, tn_value *x, tn_value *rows) {
    return mat_mul(e, x, false, rows, true);
}

static tn_value *lstm_gate(const layer *l, tn_value *const *sums, int gate, tn_value *cell) {
    const tn_lstm_attrs *attrs = l->node->attrs;
    tn_emitter *e = l->e;
    tn_value *x = sums[gate];
    if (l->peepholes[gate])
        x = add(e, x, multiply(e, cell, l->peepholes[gate]));
    if (l->norm_scales[gate])
        x = TN_EMIT(e, LAYER_NORM, (&(tn_norm_attrs){-1, NORM_EPSILON}), x, l->norm_scales[gate]);
    x = bounded(e, add(e, x, l->biases[gate]), attrs->clip);
    return gate == CELL_GATE ? activate(e, attrs->cell, TN_GATE_TANH, x)
                             : activate(e, attrs->gate, TN_GATE_SIGMOID, x);
}

static void lstm_step(const layer *l, tn_value *from_input, tn_value **states) {
    const tn_lstm_attrs *attrs = l->node->attrs;
    tn_emitter *e = l->e;
    tn_value *sums[LSTM_GATES], *cell = states[CELL];
    split(e, add(e, times_rows(e, states[HIDDEN], l->r), from_input), 1, sums, LSTM_GATES);
    tn_value *forget = lstm_gate(l, sums, FORGET_GATE, cell);
    tn_value *input = attrs->coupled ? one_minus(e, forget) : lstm_gate(l, sums, INPUT_GATE, cell);
    tn_value *fresh = multiply(e, input, lstm_gate(l, sums, CELL_GATE, cell));
    cell = states[CELL] = bounded(e, add(e, fresh, multiply(e, forget, cell)), attrs->cell_clip);
    tn_value *output = lstm_gate(l, sums, OUTPUT_GATE, cell);
    output = multiply(e, output, activate(e, attrs->output, TN_GATE_TANH, cell));
    if (tn_node_input(l->node, PROJECTION)) {
        output = times_rows(e, output, tn_real_weights(e, l->node->inputs[PROJECTION]));
        output =
            bounded(e, add(e, output, vector_input(l, PROJECTION_BIAS)), attrs->projection_clip);
    }
    states[HIDDEN] = output;
}

static tn_value *gru_gate(const layer *l, tn_value *const *from_input, int gate, tn_value *hidden,
                          tn_value *factor) {
    const tn_gru_attrs *attrs = l->node->attrs;
    tn_emitter *e = l->e;
    tn_value *x =
        multiply(e, add(e, times_rows(e, hidden, l->r_gates[gate]), l->r_biases[gate]), factor);
    x = bounded(e, add(e, add(e, x, from_input[gate]), l->biases[gate]), attrs->clip);
    return gate == CANDIDATE_GATE ? activate(e, attrs->cell, TN_GATE_TANH, x)
                                  : activate(e, attrs->gate, TN_GATE_SIGMOID, x);
}

static void gru_step(const layer *l, tn_value *from_input, tn_value **states) {
    const tn_gru_attrs *attrs = l->node->attrs;
    tn_emitter *e = l->e;
    tn_value *parts[GRU_GATES], *hidden = states[HIDDEN];
    split(e, from_input, 1, parts, GRU_GATES);
    tn_value *update = gru_gate(l, parts, UPDATE_GATE, hidden, NULL);
    tn_value *reset = gru_gate(l, parts, RESET_GATE, hidden, NULL);
    tn_value *candidate =
        attrs->reset_after ? gru_gate(l, parts, CANDIDATE_GATE, hidden, reset)
                           : gru_gate(l, parts, CANDIDATE_GATE, multiply(e, reset, hidden), NULL);
    states[HIDDEN] = add(e, candidate, multiply(e, update, subtract(e, hidden, candidate)));
}

static void rnn_step(const layer *l, tn_value *from_input, tn_value **states) {
    const tn_rnn_attrs *attrs = l->node->attrs;
    tn_emitter *e = l->e;
    tn_value *sum = add(e, add(e, times_rows(e, states[HIDDEN], l->r), from_input), l->biases[0]);
    states[HIDDEN] = activate(e, attrs->cell, TN_GATE_TANH, bounded(e, sum, attrs->clip));
}

/* Takes one step, and gives its output. Rows whose length has run out keep their states. */
static tn_value *advance(const layer *l, int64_t time, tn_value *from_input, tn_value **states) {
    tn_emitter *e = l->e;
    tn_value *lengths = vector_input(l, l->lengths_input);
    tn_value *before[MOST_STATES] = {states[HIDDEN], states[CELL]};
    l->step(l, from_input, states);
    if (!lengths)
        return states[HIDDEN];
    tn_value *now = tn_emit_scalar(e, lengths->dtype, (double)time);
    tn_value *running = RESHAPE(e, APPLY(e, GREATER, lengths, now), -1, 1);
    for (size_t i = 0; i + 1 < l->node->output_count; i++)
        states[i] = APPLY(e, SELECT, running, states[i], before[i]);
    return only_if(e, running, states[HIDDEN]);
}

static void unroll(const layer *l, tn_value **outputs) {
    tn_emitter *e = l->e;
    const tn_node *node = l->node;
    tn_value *x = node->inputs[X], *states[MOST_STATES] = {NULL};
    const int64_t steps = x->shape.dims[l->batch_major], features = x->shape.dims[2];
    tn_value **sequence = tn_emit_alloc(e, (size_t)steps, sizeof *sequence);
    if (!sequence)
        return;
    for (size_t i = 0; i + 1 < node->output_count; i++) {
        tn_value *first = tn_node_input(node, l->first_state_input + i);
        states[i] = first ? first : tn_zeros(e, TN_F32, &node->outputs[1 + i]->shape);
    }
    x = RESHAPE(e, l->batch_major ? tn_swap_axes(e, x, 0, 1) : x, -1, features);
    split(e, times_rows(e, x, tn_real_weights(e, node->inputs[W])), 0, sequence, (size_t)steps);
    for (int64_t step = 0; step < steps && e->status == TN_OK; step++) {
        const int64_t time = l->reverse ? steps - 1 - step : step;
        sequence[time] = advance(l, time, sequence[time], states);
    }
    const int64_t *hidden = node->outputs[1]->shape.dims;
    tn_value *y = tn_emit(e, TN_OP_CONCAT, NULL, NULL, sequence, (size_t)steps);
    y = RESHAPE(e, y, steps, hidden[0], hidden[1]);
    outputs[0] = l->batch_major ? tn_swap_axes(e, y, 0, 1) : y;
    for (size_t i = 1; i < node->output_count; i++)
        outputs[i] = states[i - 1];
}

static void spell_lstm(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_lstm_attrs *attrs = node->attrs;
    layer l = {e, node, lstm_step, LSTM_H, LSTM_LENGTHS, attrs->batch_major, attrs->reverse};
    l.r = tn_real_weights(e, node->inputs[R]);
    split(e, vector_input(&l, BIAS), 0, l.biases, LSTM_GATES);
    split(e, vector_input(&l, PEEPHOLES), 0, l.peepholes, CELL_GATE);
    split(e, vector_input(&l, NORM_SCALES), 0, l.norm_scales, LSTM_GATES);
    unroll(&l, outputs);
}

static void spell_gru(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_gru_attrs *attrs = node->attrs;
    layer l = {e, node, gru_step, GRU_H, GRU_LENGTHS, attrs->batch_major, attrs->reverse};
    split(e, tn_real_weights(e, node->inputs[R]), 0, l.r_gates, GRU_GATES);
    split(e, vector_input(&l, BIAS), 0, l.biases, GRU_GATES);
    split(e, vector_input(&l, GRU_R_BIAS), 0, l.r_biases, GRU_GATES);
    unroll(&l, outputs);
}

static void spell_rnn(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_rnn_attrs *attrs = node->attrs;
    layer l = {e, node, rnn_step, RNN_H, RNN_LENGTHS, attrs->batch_major, attrs->reverse};
    l.r = tn_real_weights(e, node->inputs[R]);
    l.biases[0] = vector_input(&l, BIAS);
    unroll(&l, outputs);
}

const tn_gradient_row tn_recurrent_gradients[] = {
    TN_SPELLED_OUT(LSTM, spell_lstm),
    TN_SPELLED_OUT(GRU, spell_gru),
    TN_SPELLED_OUT(RNN, spell_rnn),
    {0},
};
