/* Plain recurrent layers, and SVDF. Their states are variable tensors, which they update. */
#include "formats/tflite/lower/recurrent.h"

tn_gate_function tn_tfl_gate_function(const tfl_operator *op, uint32_t slot) {
    static const tn_gate_function functions[] = {
        [TN_ACTIVATION_NONE] = TN_GATE_LINEAR,
        [TN_ACTIVATION_RELU] = TN_GATE_RELU,
        [TN_ACTIVATION_RELU6] = TN_GATE_RELU6,
        [TN_ACTIVATION_RELU1] = TN_GATE_RELU1,
    };
    return tn_tfl_byte(op, slot) == FUSED_TANH ? TN_GATE_TANH
                                               : functions[tn_tfl_activation(op, slot)];
}

tn_value *tn_tfl_state(const tfl_operator *op, size_t index, size_t weights, int32_t axis) {
    tn_value *state = tn_tfl_input(op, index);
    const tn_shape shape = tn_tfl_input_shape(op, weights);
    if (state->shape.rank == 2 || shape.rank != 2)
        return state;
    return TN_EMIT(op->e, RESHAPE, NULL, state, TFL_INTS(op->e, -1, shape.dims[axis]));
}

tn_value *tn_tfl_direction_input(const tfl_operator *op, size_t second_input, bool has_weights,
                                 bool backward) {
    tn_value *first = tn_tfl_input(op, 0);
    tn_value *second =
        has_weights ? tn_tfl_input(op, second_input) : tn_tfl_optional(op, second_input);
    if (has_weights)
        return TN_EMIT(op->e, CONCAT, &(tn_axis_attrs){-1}, first, second);
    return second && backward ? second : first;
}

tn_value *tn_tfl_join_weights(tn_emitter *e, tn_value *first, tn_value *second) {
    first = tn_tfl_real(e, first);
    return TN_EMIT(e, CONCAT, &(tn_axis_attrs){-1}, first, tn_tfl_real(e, second));
}

tn_value *tn_tfl_both_directions(const tfl_operator *op, tn_value *const *y, bool merged) {
    if (merged)
        return TN_EMIT(op->e, CONCAT, &(tn_axis_attrs){-1}, y[0], y[1]);
    tn_tfl_set_output(op, 1, y[1]);
    return y[0];
}

/* One direction, whose inputs from `first` on are these. `second_weights` may be NULL. */
enum {
    WEIGHTS,
    RECURRENT_WEIGHTS,
    BIAS,
    STATE,
    INPUTS_PER_DIRECTION
};

static tn_value *run_rnn(const tfl_operator *op, const tn_rnn_attrs *attrs, tn_value *x,
                         size_t first, tn_value *second_weights) {
    tn_value *inputs[5] = {x}, *outputs[2];
    inputs[1] = tn_tfl_weights(op, tn_tfl_input(op, first + WEIGHTS), x);
    if (second_weights)
        inputs[1] = tn_tfl_join_weights(op->e, inputs[1], tn_tfl_weights(op, second_weights, x));
    inputs[2] = tn_tfl_weights(op, tn_tfl_input(op, first + RECURRENT_WEIGHTS), x);
    inputs[3] = tn_tfl_optional(op, first + BIAS);
    inputs[4] = tn_tfl_state(op, first + STATE, first + WEIGHTS, 0);
    tn_emit_node(op->e, TN_OP_RNN, attrs, inputs, 5, outputs, 2, NULL);
    tn_tfl_update_input(op, first + STATE, outputs[1]);
    return outputs[0];
}

static tn_value *lower_rnn_step(const tfl_operator *op) {
    tn_tfl_dismiss_hybrid_mode(op, 1);
    const tn_rnn_attrs attrs = {tn_tfl_gate_function(op, 0)};
    tn_value *y = run_rnn(op, &attrs, tn_tfl_unsqueeze(op->e, tn_tfl_input(op, 0), 0), 1, NULL);
    return TN_EMIT(op->e, SQUEEZE, NULL, y, TFL_INTS(op->e, 0));
}

enum {
    TIME_MAJOR,
    ACTIVATION,
    MERGE_OUTPUTS
};

static tn_value *lower_rnn(const tfl_operator *op) {
    tn_tfl_dismiss_hybrid_mode(op, 2);
    const tn_rnn_attrs attrs = {tn_tfl_gate_function(op, ACTIVATION),
                                .batch_major = !tn_tfl_byte(op, TIME_MAJOR)};
    return run_rnn(op, &attrs, tn_tfl_input(op, 0), 1, NULL);
}

static tn_value *lower_bidirectional_rnn(const tfl_operator *op) {
    enum {
        SECOND_INPUT = 9,
        SECOND_WEIGHTS
    };
    tn_tfl_dismiss_hybrid_mode(op, 3);
    tn_value *y[2];
    for (size_t backward = 0; backward < 2; backward++) {
        const tn_rnn_attrs attrs = {tn_tfl_gate_function(op, ACTIVATION),
                                    .batch_major = !tn_tfl_byte(op, TIME_MAJOR),
                                    .reverse = backward};
        tn_value *second_weights = tn_tfl_optional(op, SECOND_WEIGHTS + backward);
        tn_value *x = tn_tfl_direction_input(op, SECOND_INPUT, second_weights, backward);
        y[backward] = run_rnn(op, &attrs, x, 1 + backward * INPUTS_PER_DIRECTION, second_weights);
    }
    return tn_tfl_both_directions(op, y, tn_tfl_byte(op, MERGE_OUTPUTS));
}

enum {
    SVDF_FEATURE_WEIGHTS = 1,
    SVDF_TIME_WEIGHTS,
    SVDF_BIAS,
    SVDF_STATE
};

/* The integer form has no activation, whatever its options say. */
static tn_value *integer_svdf(const tfl_operator *op, int64_t rank) {
    static const uint8_t sources[] = {0, SVDF_FEATURE_WEIGHTS, SVDF_TIME_WEIGHTS, SVDF_STATE};
    tn_tfl_dismiss(op, 1);
    tn_value *inputs[5], *outputs[2];
    for (size_t i = 0; i < TN_LENGTH(sources); i++)
        inputs[i] = tn_tfl_input(op, sources[i]);
    inputs[4] = tn_tfl_optional(op, SVDF_BIAS);
    const tn_type types[] = {tn_tfl_output_type(op, 0), tn_value_type(inputs[3])};
    tn_emit_node(op->e, TN_OP_INTEGER_SVDF, &(tn_svdf_attrs){rank}, inputs, 5, outputs, 2, types);
    tn_tfl_update_input(op, SVDF_STATE, outputs[1]);
    return outputs[0];
}

/* Each filter remembers its latest features, and weighs them over time. */
static tn_value *lower_svdf(const tfl_operator *op) {
    tn_tfl_dismiss_hybrid_mode(op, 2);
    tn_emitter *e = op->e;
    const int64_t rank = tn_tfl_int(op, 0, 0);
    tn_value *x = tn_tfl_input(op, 0);
    if (x->quant)
        return integer_svdf(op, rank);
    const tn_shape time = tn_tfl_input_shape(op, SVDF_TIME_WEIGHTS);
    if (time.rank != 2 || tn_shape_count(&time) <= 0 || rank <= 0 || time.dims[0] % rank != 0)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "time weights %pS do not suit rank %lld",
                           (const void *)&time, (long long)rank);
    const int64_t filters = time.dims[0], memory = time.dims[1];

    tn_value *weights = tn_tfl_weights(op, tn_tfl_input(op, SVDF_FEATURE_WEIGHTS), x);
    tn_value *features = TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x, weights);
    tn_value *state = tn_tfl_input(op, SVDF_STATE);
    state = TN_EMIT(e, RESHAPE, NULL, state, TFL_INTS(e, -1, filters, memory));
    state = tn_tfl_slice(e, state, 2, 1, memory);
    state = TN_EMIT(e, CONCAT, &(tn_axis_attrs){2}, state, tn_tfl_unsqueeze(e, features, 2));
    tn_tfl_update_input(op, SVDF_STATE, state);

    weights = tn_tfl_real(e, tn_tfl_weights(op, tn_tfl_input(op, SVDF_TIME_WEIGHTS), x));
    tn_value *y = TN_EMIT(e, MUL, NULL, state, weights);
    y = TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, -1, filters / rank, rank * memory));
    y = TN_EMIT(e, REDUCE, NULL, y, TFL_INTS(e, 2));
    tn_value *bias = tn_tfl_optional(op, SVDF_BIAS);
    return tn_tfl_activate(op, 1, bias ? TN_EMIT(e, ADD, NULL, y, bias) : y);
}

const tfl_builtin tn_tfl_recurrent[] = {
    TFL_BUILTIN(24, RNN, lower_rnn_step, 0),
    TFL_BUILTIN(35, UNIDIRECTIONAL_SEQUENCE_RNN, lower_rnn, 0),
    TFL_BUILTIN(46, BIDIRECTIONAL_SEQUENCE_RNN, lower_bidirectional_rnn, 0),
    TFL_BUILTIN(27, SVDF, lower_svdf, 0),
    {0},
};
