/* The forms of LSTM. The file has a tensor for each gate, where our LSTM stacks them. */
#include "base/number.h"
#include "formats/tflite/lower/recurrent.h"

/* The options that all forms start with. */
enum {
    ACTIVATION,
    CELL_CLIP,
    PROJECTION_CLIP
};

/* The file's order of gates. */
enum {
    INPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    OUTPUT_GATE,
    GATES
};

/* The inputs of a one-way LSTM. The peepholes leave out the cell gate. */
enum {
    WEIGHTS = 1,
    RECURRENT_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS = 17,
    STATES = 18,
    NORM_SCALES = 20,
    INPUT_COUNT = 24,
};

/* Where one direction's inputs are. `shift` moves those from the weights to the projection's bias.
 * The last two are 0 where the form has none. */
typedef struct lstm_inputs {
    size_t shift, states, norm_scales, second_weights;
} lstm_inputs;

static const lstm_inputs one_way = {0, STATES, NORM_SCALES, 0};

/* Joins hybrid matrices without widening them: each row keeps the scale of its own gate. NULL if
 * they do not allow that. */
static tn_value *stack_quantized(const tfl_operator *op, tn_value *const *parts) {
    tn_emitter *e = op->e;
    for (size_t i = 0; i < GATES; i++)
        if (!tn_is_constant(parts[i]) || parts[i]->dtype != parts[0]->dtype ||
            parts[i]->shape.rank != 2 || !tn_shape_equal(&parts[i]->shape, &parts[0]->shape) ||
            !parts[i]->quant || parts[i]->quant->count != 1 || parts[i]->quant->zero_points)
            return NULL;
    const size_t rows = (size_t)parts[0]->shape.dims[0];
    float *scales = tn_tfl_unpack_space(op->scope->reader, (int64_t)rows * GATES * 4);
    tn_quantization *quant = tn_emit_alloc(e, 1, sizeof *quant);
    if (!quant)
        return NULL;
    *quant = (tn_quantization){.scales = scales, .count = rows * GATES};
    tn_value *plain[GATES];
    for (size_t i = 0; i < GATES; i++) {
        for (size_t row = 0; row < rows; row++)
            scales[i * rows + row] = parts[i]->quant->scales[0];
        plain[i] = tn_tfl_relabel(e, parts[i], NULL);
    }
    return tn_tfl_relabel(e, tn_emit(e, TN_OP_CONCAT, NULL, NULL, plain, GATES), quant);
}

enum {
    VECTORS,
    PEEPHOLE_VECTORS,
    MATRICES
};

/* The tensors from input `first` on, joined in our order of gates; NULL if they are absent. A
 * coupled input gate has none, and its place is filled with the forget gate's. */
static tn_value *stack_gates(const tfl_operator *op, size_t first, int kind) {
    static const uint8_t order[] = {INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE};
    tn_emitter *e = op->e;
    if (first == 0 || !tn_tfl_optional(op, first + FORGET_GATE))
        return NULL;
    const size_t count = kind == PEEPHOLE_VECTORS ? GATES - 1 : GATES;
    tn_value *parts[GATES];
    for (size_t i = 0; i < count; i++) {
        size_t gate = order[i] < count ? order[i] : count - 1;
        if (gate == INPUT_GATE && !tn_tfl_optional(op, first))
            gate = FORGET_GATE;
        parts[i] = tn_tfl_hybrid_weights(op, tn_tfl_input(op, first + gate));
    }
    tn_value *stacked = kind == MATRICES ? stack_quantized(op, parts) : NULL;
    if (stacked)
        return stacked;
    for (size_t i = 0; i < count; i++) {
        parts[i] = tn_tfl_real(e, parts[i]);
        if (kind != MATRICES || parts[i]->shape.rank != 1)
            continue;
        /* Recurrent weights may be just a diagonal. */
        tn_value *length = tn_tfl_length(e, parts[i], 0);
        tn_value *mask = tn_tfl_diagonal(e, length, length);
        parts[i] = TN_EMIT(e, SELECT, NULL, mask, parts[i], tn_emit_scalar(e, TN_F32, 0));
    }
    return tn_emit(e, TN_OP_CONCAT, NULL, NULL, parts, count);
}

static void read_states(const tfl_operator *op, const lstm_inputs *at, tn_value **states) {
    states[0] = tn_tfl_state(op, at->states, at->shift + RECURRENT_WEIGHTS + OUTPUT_GATE, 1);
    states[1] = tn_tfl_state(op, at->states + 1, at->shift + WEIGHTS + OUTPUT_GATE, 0);
}

/* Takes a node's (y, h, c). */
static tn_value *keep_states(const tfl_operator *op, const lstm_inputs *at, tn_value **outputs) {
    tn_tfl_update_input(op, at->states, outputs[1]);
    tn_tfl_update_input(op, at->states + 1, outputs[2]);
    return outputs[0];
}

static tn_value *float_lstm(const tfl_operator *op, const lstm_inputs *at, tn_value *x,
                            bool batch_major, bool reverse) {
    const tn_lstm_attrs attrs = {
        .cell = tn_tfl_gate_function(op, ACTIVATION),
        .output = tn_tfl_gate_function(op, ACTIVATION),
        .cell_clip = tn_tfl_float(op, CELL_CLIP),
        .projection_clip = tn_tfl_float(op, PROJECTION_CLIP),
        .batch_major = batch_major,
        .reverse = reverse,
        .coupled = !tn_tfl_optional(op, at->shift + WEIGHTS + INPUT_GATE),
    };
    tn_value *inputs[11] = {x}, *outputs[3];
    inputs[1] = stack_gates(op, at->shift + WEIGHTS, MATRICES);
    tn_value *second_weights = stack_gates(op, at->second_weights, MATRICES);
    if (inputs[1] && second_weights)
        inputs[1] = tn_tfl_join_weights(op->e, inputs[1], second_weights);
    inputs[2] = stack_gates(op, at->shift + RECURRENT_WEIGHTS, MATRICES);
    inputs[3] = stack_gates(op, at->shift + BIASES, VECTORS);
    read_states(op, at, &inputs[4]);
    inputs[7] = stack_gates(op, at->shift + PEEPHOLES, PEEPHOLE_VECTORS);
    inputs[8] = stack_gates(op, at->norm_scales, VECTORS);
    inputs[9] = tn_tfl_weights(op, tn_tfl_optional(op, at->shift + PROJECTION), x);
    tn_value *projection_bias = tn_tfl_optional(op, at->shift + PROJECTION_BIAS);
    inputs[10] = inputs[9] ? projection_bias : NULL;
    tn_emit_node(op->e, TN_OP_LSTM, &attrs, inputs, TN_LENGTH(inputs), outputs, 3, NULL);
    return keep_states(op, at, outputs);
}

/* An intermediate tensor has no contents, and only carries a quantization. */
static float intermediate_scale(const tfl_operator *op, tn_flat_vector intermediates, size_t index,
                                int64_t *zero_point) {
    const tn_flat_table table = tn_flat_child(
        tn_flat_child_at(op->scope->tensors, tn_flat_integer_at(intermediates, (int64_t)index)),
        TENSOR_QUANTIZATION);
    const tn_flat_vector scales = tn_flat_list(table, QUANTIZATION_SCALES, TN_F32);
    const tn_flat_vector zero_points = tn_flat_list(table, QUANTIZATION_ZERO_POINTS, TN_I64);
    *zero_point = zero_points.count ? tn_flat_integer_at(zero_points, 0) : 0;
    return scales.count ? (float)tn_load_number(TN_F32, scales.items, 0) : 1;
}

static tn_value *integer_lstm(const tfl_operator *op, tn_value *x, bool batch_major) {
    const tn_flat_vector intermediates = tn_flat_list(op->table, OPERATOR_INTERMEDIATES, TN_I32);
    if (intermediates.count != GATES + 1)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED,
                           "it has %u intermediate tensors, and only the integer form with 5 is "
                           "supported",
                           (unsigned)intermediates.count);
    tn_tfl_dismiss(op, ACTIVATION); /* the integer form always has tanh */
    tn_integer_lstm_attrs attrs = {.cell_clip = tn_tfl_float(op, CELL_CLIP),
                                   .projection_clip = tn_tfl_float(op, PROJECTION_CLIP),
                                   .batch_major = batch_major};
    float *const scales[] = {&attrs.input_gate_scale, &attrs.forget_gate_scale,
                             &attrs.cell_gate_scale, &attrs.output_gate_scale, &attrs.hidden_scale};
    for (size_t i = 0; i < TN_LENGTH(scales); i++)
        *scales[i] = intermediate_scale(op, intermediates, i, &attrs.hidden_zero_point);

    tn_value *inputs[INPUT_COUNT] = {x}, *outputs[3];
    for (size_t i = 1; i < INPUT_COUNT; i++)
        inputs[i] = tn_tfl_optional(op, i);
    read_states(op, &one_way, &inputs[STATES]);
    const tn_type types[] = {tn_tfl_output_type(op, 0), tn_value_type(inputs[STATES]),
                             tn_value_type(inputs[STATES + 1])};
    tn_emit_node(op->e, TN_OP_INTEGER_LSTM, &attrs, inputs, INPUT_COUNT, outputs, 3, types);
    return keep_states(op, &one_way, outputs);
}

static tn_value *one_way_lstm(const tfl_operator *op, tn_value *x, bool batch_major) {
    return x->quant ? integer_lstm(op, x, batch_major)
                    : float_lstm(op, &one_way, x, batch_major, false);
}

/* The oldest form: (x, h, weights, bias, c) -> (h, c, x and h joined, the gates' sums), with the
 * gates ordered input, cell, forget, output. */
static tn_value *basic_lstm(const tfl_operator *op) {
    enum {
        HIDDEN = 1,
        ALL_WEIGHTS,
        BIAS,
        CELL
    };
    tn_emitter *e = op->e;
    for (uint32_t slot = ACTIVATION; slot <= PROJECTION_CLIP; slot++)
        tn_tfl_dismiss(op, slot); /* this form always has tanh, and never clips */
    const tn_axis_attrs last = {-1};
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *hidden = tn_tfl_relabel(e, tn_tfl_input(op, HIDDEN), x->quant);
    tn_value *inputs[4] = {TN_EMIT(e, CONCAT, &last, x, hidden)}, *outputs[3];
    for (size_t i = ALL_WEIGHTS; i <= CELL; i++)
        inputs[i - 1] = tn_tfl_input(op, i);
    if (x->quant) {
        tn_emit_node(e, TN_OP_INTEGER_LSTM_CELL, NULL, inputs, 4, outputs, 3, NULL);
    } else {
        tn_value *gates[GATES];
        outputs[2] =
            tn_emit(e, TN_OP_MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, NULL, inputs, 3);
        tn_emit_node(e, TN_OP_SPLIT, &last, &outputs[2], 1, gates, GATES, NULL);
        for (size_t i = 0; i < GATES; i++)
            gates[i] = tn_emit(e, i == 1 ? TN_OP_TANH : TN_OP_SIGMOID, NULL, NULL, &gates[i], 1);
        tn_value *kept = TN_EMIT(e, MUL, NULL, gates[2], inputs[3]);
        outputs[1] = TN_EMIT(e, ADD, NULL, TN_EMIT(e, MUL, NULL, gates[0], gates[1]), kept);
        outputs[0] = TN_EMIT(e, MUL, NULL, gates[3], TN_EMIT(e, TANH, NULL, outputs[1]));
    }
    tn_tfl_update_input(op, HIDDEN, outputs[0]);
    tn_tfl_update_input(op, CELL, outputs[1]);
    tn_tfl_set_output(op, 1, outputs[1]);
    tn_tfl_set_output(op, 2, inputs[0]);
    tn_tfl_set_output(op, 3, outputs[2]);
    return outputs[0];
}

static tn_value *lower_lstm_step(const tfl_operator *op) {
    enum {
        IS_BASIC = 3,
        HYBRID_MODE
    };
    tn_tfl_dismiss_hybrid_mode(op, HYBRID_MODE);
    if (tn_tfl_byte(op, IS_BASIC))
        return basic_lstm(op);
    tn_value *y = one_way_lstm(op, tn_tfl_unsqueeze(op->e, tn_tfl_input(op, 0), 0), false);
    return TN_EMIT(op->e, SQUEEZE, NULL, y, TFL_INTS(op->e, 0));
}

static tn_value *lower_lstm(const tfl_operator *op) {
    enum {
        TIME_MAJOR = 3,
        HYBRID_MODE,
        IS_DIAGONAL
    };
    tn_tfl_dismiss_hybrid_mode(op, HYBRID_MODE);
    tn_tfl_dismiss(op, IS_DIAGONAL); /* the rank of the weights tells */
    return one_way_lstm(op, tn_tfl_input(op, 0), !tn_tfl_byte(op, TIME_MAJOR));
}

static tn_value *lower_bidirectional_lstm(const tfl_operator *op) {
    enum {
        MERGE_OUTPUTS = 3,
        TIME_MAJOR = 4,
        HYBRID_MODE,
        SECOND_INPUT = 39
    };
    tn_tfl_dismiss_hybrid_mode(op, HYBRID_MODE);
    static const lstm_inputs directions[] = {{0, 35, 0, 40}, {PROJECTION_BIAS, 37, 0, 44}};
    const bool batch_major = !tn_tfl_option(op, TIME_MAJOR, TN_BOOL, true);
    tn_value *y[2];
    for (size_t backward = 0; backward < 2; backward++) {
        const lstm_inputs *at = &directions[backward];
        const bool has_weights = tn_tfl_optional(op, at->second_weights + FORGET_GATE);
        tn_value *x = tn_tfl_direction_input(op, SECOND_INPUT, has_weights, backward);
        y[backward] = float_lstm(op, at, x, batch_major, backward);
    }
    return tn_tfl_both_directions(op, y, tn_tfl_byte(op, MERGE_OUTPUTS));
}

const tfl_builtin tn_tfl_lstm[] = {
    TFL_BUILTIN(16, LSTM, lower_lstm_step, 0),
    TFL_BUILTIN(44, UNIDIRECTIONAL_SEQUENCE_LSTM, lower_lstm, 0),
    TFL_BUILTIN(52, BIDIRECTIONAL_SEQUENCE_LSTM, lower_bidirectional_lstm, 0),
    {0},
};
