/* LSTM, GRU and RNN: a node for each direction. */
#include "formats/onnx/lower/recurrent.h"
#include "formats/onnx/formula.h"

enum {
    INPUT,
    WEIGHTS,
    RECURRENCE,
    BIASES,
    LENGTHS,
    FIRST_HIDDEN,
    FIRST_CELL,
    PEEPHOLES
};
enum {
    FORWARD,
    REVERSE,
    BIDIRECTIONAL
};

/* What is left of the node's lists. Each activation takes the coefficients that it needs. */
typedef struct activation_lists {
    tn_proto names;
    const tn_value *coefficients[2];
    size_t taken[2];
} activation_lists;

static size_t function_count(tn_op op) {
    return op == TN_OP_LSTM ? 3 : op == TN_OP_GRU ? 2 : 1;
}

static bool is_gate(tn_op op, size_t function) {
    return op != TN_OP_RNN && function == 0;
}

static tn_onnx_activation next_activation(const tn_onnx_node *n, activation_lists *lists,
                                          bool for_gates) {
    tn_proto name;
    if (!tn_proto_next_child(&lists->names, ATTRIBUTE_STRINGS, &name))
        return for_gates ? (tn_onnx_activation){"Sigmoid", .op = TN_OP_SIGMOID}
                         : (tn_onnx_activation){"Tanh", .op = TN_OP_TANH};
    tn_onnx_activation f = tn_onnx_find_activation(n, name);
    for (size_t i = 0; i < TN_LENGTH(f.coefficients) && f.attributes[i]; i++)
        if (tn_is_constant(lists->coefficients[i]) &&
            lists->taken[i] < tn_value_count(lists->coefficients[i]))
            f.coefficients[i] = ((const float *)lists->coefficients[i]->data)[lists->taken[i]++];
    return f;
}

/* False if Tenon's recurrent operators lack one of the activations. */
static bool find_gate_functions(const tn_onnx_direction *d, tn_gate_function *functions) {
    static const struct {
        char name[12];
        float coefficients[2];
        tn_gate_function function;
    } known[] = {{"Sigmoid", {0}, TN_GATE_SIGMOID},
                 {"Tanh", {0}, TN_GATE_TANH},
                 {"Relu", {0}, TN_GATE_RELU},
                 {"Affine", {1, 0}, TN_GATE_LINEAR},
                 {"HardSigmoid", {0.2F, 0.5F}, TN_GATE_HARD_SIGMOID}};
    for (size_t i = 0; i < function_count(d->op); i++) {
        const tn_onnx_activation *f = &d->functions[i];
        size_t k = 0;
        while (k < TN_LENGTH(known) && (strcmp(f->name, known[k].name) != 0 ||
                                        f->coefficients[0] != known[k].coefficients[0] ||
                                        f->coefficients[1] != known[k].coefficients[1]))
            k++;
        if (k == TN_LENGTH(known))
            return false;
        const tn_gate_function usual = is_gate(d->op, i) ? TN_GATE_SIGMOID : TN_GATE_TANH;
        functions[i] = known[k].function == usual ? TN_GATE_USUAL : known[k].function;
    }
    /* Only a sigmoid can couple the gates as below. */
    return d->op != TN_OP_LSTM || !d->variation || functions[0] == TN_GATE_USUAL ||
           functions[0] == TN_GATE_HARD_SIGMOID;
}

static tn_value *summed_bias(tn_emitter *e, const tn_onnx_direction *d) {
    return d->input_bias ? BINARY(e, ADD, d->input_bias, d->hidden_bias) : NULL;
}

/* ONNX makes the forget gate 1 - input. A sigmoid gives that from the input gate's rows, negated.
 */
static tn_value *couple_gates(tn_emitter *e, tn_value *rows, size_t gate_count) {
    if (!rows)
        return NULL;
    tn_value *gates[4];
    tn_emit_node(e, TN_OP_SPLIT, NULL, &rows, 1, gates, gate_count, NULL);
    gates[2] = UNARY(e, NEG, gates[0]);
    return tn_emit(e, TN_OP_CONCAT, NULL, NULL, gates, gate_count);
}

static void run_lstm(tn_emitter *e, tn_onnx_direction *d, const tn_gate_function *functions) {
    const tn_lstm_attrs attrs = {
        functions[0],         functions[1], functions[2], d->clip, .batch_major = d->batch_major,
        .reverse = d->reverse};
    tn_value *inputs[] = {d->x,      d->weights, d->recurrence, summed_bias(e, d),
                          d->hidden, d->cell,    d->lengths,    d->peepholes};
    if (d->variation) {
        for (size_t i = WEIGHTS; i <= BIASES; i++)
            inputs[i] = couple_gates(e, inputs[i], 4);
        inputs[PEEPHOLES] = couple_gates(e, inputs[PEEPHOLES], 3);
    }
    tn_emit_node(e, TN_OP_LSTM, &attrs, inputs, TN_LENGTH(inputs), d->out, 3, NULL);
}

static void run_gru(tn_emitter *e, tn_onnx_direction *d, const tn_gate_function *functions) {
    const tn_gru_attrs attrs = {functions[0],   functions[1], d->clip,
                                d->batch_major, d->reverse,   d->variation};
    tn_value *inputs[] = {d->x,           d->weights, d->recurrence, d->input_bias,
                          d->hidden_bias, d->hidden,  d->lengths};
    tn_emit_node(e, TN_OP_GRU, &attrs, inputs, TN_LENGTH(inputs), d->out, 2, NULL);
}

static void run_rnn(tn_emitter *e, tn_onnx_direction *d, const tn_gate_function *functions) {
    const tn_rnn_attrs attrs = {functions[0], d->clip, d->batch_major, d->reverse};
    tn_value *inputs[] = {d->x,      d->weights, d->recurrence, summed_bias(e, d),
                          d->hidden, d->lengths};
    tn_emit_node(e, TN_OP_RNN, &attrs, inputs, TN_LENGTH(inputs), d->out, 2, NULL);
}

static void run_direction(const tn_onnx_node *n, tn_onnx_direction *d) {
    tn_gate_function functions[3] = {0};
    if (!find_gate_functions(d, functions))
        tn_onnx_spell_direction(n->reader, d);
    else if (d->op == TN_OP_LSTM)
        run_lstm(n->e, d, functions);
    else if (d->op == TN_OP_GRU)
        run_gru(n->e, d, functions);
    else
        run_rnn(n->e, d, functions);
}

static tn_value *first_state(const tn_onnx_node *n, size_t input, int64_t index, bool batch_major) {
    tn_value *states = tn_onnx_optional(n, input);
    return states ? gather(n->e, states, integer(n->e, index), batch_major) : NULL;
}

/* DynamicQuantizeLSTM runs in float on the weights' real values, as a hybrid layer does. They are
 * stored transposed, with a scale for each direction or for each of its columns. */
static tn_value *weights_of(const tn_onnx_node *n, size_t input, int64_t index) {
    enum {
        FIRST_SCALE = 8
    };
    tn_emitter *e = n->e;
    tn_value *weights = tn_onnx_entry(e, n->in[input], index);
    if (!weights || !tn_dtype_is_integer(weights->dtype))
        return weights;
    const size_t scale = FIRST_SCALE + 2 * (input - WEIGHTS);
    const tn_onnx_scaling scaling = {.scale = tn_onnx_entry(e, tn_onnx_required(n, scale), index),
                                     .zero_point =
                                         tn_onnx_entry(e, tn_onnx_required(n, scale + 1), index)};
    weights = BINARY(e, TRANSPOSE, weights, TN_EMIT_INTS(e, 1, 0));
    return tn_onnx_ok(n->reader) ? tn_onnx_dequantize(n, weights, scaling, TN_F32) : weights;
}

static void read_operands(const tn_onnx_node *n, int64_t index, tn_onnx_direction *d) {
    tn_emitter *e = n->e;
    d->x = n->in[INPUT];
    d->weights = weights_of(n, WEIGHTS, index);
    d->recurrence = weights_of(n, RECURRENCE, index);
    d->lengths = tn_onnx_optional(n, LENGTHS);
    d->hidden = first_state(n, FIRST_HIDDEN, index, d->batch_major);
    if (d->op == TN_OP_LSTM) {
        d->cell = first_state(n, FIRST_CELL, index, d->batch_major);
        d->peepholes = tn_onnx_entry(e, tn_onnx_optional(n, PEEPHOLES), index);
    }
    tn_value *biases = tn_onnx_entry(e, tn_onnx_optional(n, BIASES), index);
    if (biases) {
        const int64_t halves[] = {2,
                                  tn_is_constant(biases) ? tn_shape_count(&biases->shape) / 2 : -1};
        biases = tn_onnx_reshape_to(e, biases, 2, halves);
        d->input_bias = tn_onnx_entry(e, biases, 0);
        d->hidden_bias = tn_onnx_entry(e, biases, 1);
    }
}

void tn_onnx_lower_recurrent(tn_onnx_node *n) {
    const tn_op op = (tn_op)n->variant;
    const int32_t way = tn_onnx_choice(n, "direction", "forward,reverse,bidirectional");
    const bool batch_major = tn_onnx_flag(n, "layout", false);
    const bool variation =
        op != TN_OP_RNN &&
        tn_onnx_flag(n, op == TN_OP_LSTM ? "input_forget" : "linear_before_reset", false);
    /* The weights have the size, and the outputs say what is wanted. */
    tn_onnx_dismiss(n, "hidden_size,output_sequence");
    activation_lists lists = {
        tn_onnx_attribute(n, "activations"),
        {tn_onnx_float_vector(n, "activation_alpha"), tn_onnx_float_vector(n, "activation_beta")}};
    for (int64_t index = 0; index <= (way == BIDIRECTIONAL); index++) {
        tn_onnx_direction d = {op, way == REVERSE || index, batch_major, variation,
                               tn_onnx_float(n, "clip", 0)};
        for (size_t i = 0; i < function_count(op); i++)
            d.functions[i] = next_activation(n, &lists, is_gate(op, i));
        read_operands(n, index, &d);
        run_direction(n, &d);
        for (size_t i = 0; i < TN_LENGTH(d.out); i++) {
            if (!d.out[i] || !tn_onnx_wants(n, i))
                continue;
            const int64_t direction_axis = (i == 0) + batch_major;
            tn_value *part = unsqueeze(n->e, d.out[i], direction_axis);
            n->out[i] = index ? CONCAT(n->e, direction_axis, n->out[i], part) : part;
        }
    }
}

const tn_onnx_operator tn_onnx_recurrent_operators[] = {
    {"GRU", tn_onnx_lower_recurrent, 3, TN_OP_GRU},
    {"LSTM", tn_onnx_lower_recurrent, 3, TN_OP_LSTM},
    {"RNN", tn_onnx_lower_recurrent, 3, TN_OP_RNN},
    {0},
};
