/* LSTM, GRU and RNN: a node for each direction. */
#include "base/text.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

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

typedef struct direction {
    int64_t index;
    bool reverse, batch_major;
    float clip;
    tn_value *weights, *recurrence, *input_bias, *hidden_bias, *hidden;
    tn_value *out[3];
} direction;

/* Entry `index` of the first axis. Of a constant, that is a constant at the same place in the file.
 */
static tn_value *entry(tn_emitter *e, tn_value *x, int64_t index) {
    if (!x)
        return NULL;
    if (!tn_is_constant(x) || x->shape.rank < 1 || index >= x->shape.dims[0] ||
        !tn_dtype_is_float(x->dtype))
        return item_of(e, x, index);
    tn_type type = {x->dtype, .shape.rank = x->shape.rank - 1};
    memcpy(type.shape.dims, x->shape.dims + 1, (size_t)type.shape.rank * sizeof(int64_t));
    return tn_onnx_view_constant(e, x, &type,
                                 (size_t)(index * tn_shape_bytes(&type.shape, x->dtype)));
}

static tn_value *first_state(const tn_onnx_node *n, const direction *d, size_t input) {
    return tn_onnx_optional(n, input)
               ? gather(n->e, n->in[input], integer(n->e, d->index), d->batch_major)
               : NULL;
}

static bool has_default_coefficients(const tn_onnx_node *n) {
    static const char *const names[] = {"activation_alpha", "activation_beta"};
    static const float defaults[] = {0.2F, 0.5F};
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        const tn_value *list = tn_onnx_float_vector(n, names[i]);
        for (size_t k = 0; tn_is_constant(list) && k < tn_value_count(list); k++)
            if (((const float *)list->data)[k] != defaults[i])
                return false;
    }
    return true;
}

/* Activation `place` of the `count` that each direction has. */
static tn_gate_function activation(const tn_onnx_node *n, const direction *d, int64_t count,
                                   int64_t place, tn_gate_function usual) {
    static const struct {
        char name[12];
        tn_gate_function function;
    } known[] = {{"Sigmoid", TN_GATE_SIGMOID},
                 {"Tanh", TN_GATE_TANH},
                 {"Relu", TN_GATE_RELU},
                 {"HardSigmoid", TN_GATE_HARD_SIGMOID}};
    tn_proto rest = tn_onnx_attribute(n, "activations");
    tn_proto text = {0};
    for (int64_t i = 0; i <= d->index * count + place; i++)
        if (!tn_proto_next_child(&rest, ATTRIBUTE_STRINGS, &text))
            return TN_GATE_USUAL;
    char name[32];
    tn_format(name, sizeof name, "%.*s", TN_PROTO_TEXT(text));
    for (size_t i = 0; i < TN_LENGTH(known); i++)
        if (tn_equal_ignoring_case(name, known[i].name) &&
            (known[i].function != TN_GATE_HARD_SIGMOID || has_default_coefficients(n)))
            return known[i].function == usual ? TN_GATE_USUAL : known[i].function;
    tn_onnx_unsupported(n, "activation %s is not supported with these coefficients", name);
    return TN_GATE_USUAL;
}

static tn_value *summed_bias(tn_emitter *e, const direction *d) {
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

static void run_lstm(const tn_onnx_node *n, direction *d) {
    tn_emitter *e = n->e;
    const tn_lstm_attrs attrs = {.gate = activation(n, d, 3, 0, TN_GATE_SIGMOID),
                                 .cell = activation(n, d, 3, 1, TN_GATE_TANH),
                                 .output = activation(n, d, 3, 2, TN_GATE_TANH),
                                 .clip = d->clip,
                                 .batch_major = d->batch_major,
                                 .reverse = d->reverse};
    tn_value *inputs[] = {n->in[INPUT],
                          d->weights,
                          d->recurrence,
                          summed_bias(e, d),
                          d->hidden,
                          first_state(n, d, FIRST_CELL),
                          tn_onnx_optional(n, LENGTHS),
                          entry(e, tn_onnx_optional(n, PEEPHOLES), d->index)};
    if (tn_onnx_flag(n, "input_forget", false)) {
        if (attrs.gate != TN_GATE_USUAL && attrs.gate != TN_GATE_HARD_SIGMOID)
            tn_onnx_unsupported(n, "input_forget needs sigmoid gates");
        for (size_t i = WEIGHTS; i <= BIASES; i++)
            inputs[i] = couple_gates(e, inputs[i], 4);
        inputs[PEEPHOLES] = couple_gates(e, inputs[PEEPHOLES], 3);
    }
    tn_emit_node(e, TN_OP_LSTM, &attrs, inputs, TN_LENGTH(inputs), d->out, 3, NULL);
}

static void run_gru(const tn_onnx_node *n, direction *d) {
    const tn_gru_attrs attrs = {.gate = activation(n, d, 2, 0, TN_GATE_SIGMOID),
                                .cell = activation(n, d, 2, 1, TN_GATE_TANH),
                                .clip = d->clip,
                                .batch_major = d->batch_major,
                                .reverse = d->reverse,
                                .reset_after = tn_onnx_flag(n, "linear_before_reset", false)};
    tn_value *inputs[] = {n->in[INPUT],
                          d->weights,
                          d->recurrence,
                          d->input_bias,
                          d->hidden_bias,
                          d->hidden,
                          tn_onnx_optional(n, LENGTHS)};
    tn_emit_node(n->e, TN_OP_GRU, &attrs, inputs, TN_LENGTH(inputs), d->out, 2, NULL);
}

static void run_rnn(const tn_onnx_node *n, direction *d) {
    const tn_rnn_attrs attrs = {activation(n, d, 1, 0, TN_GATE_TANH), d->clip, d->batch_major,
                                d->reverse};
    tn_value *inputs[] = {n->in[INPUT],         d->weights, d->recurrence,
                          summed_bias(n->e, d), d->hidden,  tn_onnx_optional(n, LENGTHS)};
    tn_emit_node(n->e, TN_OP_RNN, &attrs, inputs, TN_LENGTH(inputs), d->out, 2, NULL);
}

static void run_direction(const tn_onnx_node *n, direction *d) {
    tn_emitter *e = n->e;
    d->weights = entry(e, n->in[WEIGHTS], d->index);
    d->recurrence = entry(e, n->in[RECURRENCE], d->index);
    d->hidden = first_state(n, d, FIRST_HIDDEN);
    tn_value *biases = entry(e, tn_onnx_optional(n, BIASES), d->index);
    if (biases) {
        const int64_t halves[] = {2,
                                  tn_is_constant(biases) ? tn_shape_count(&biases->shape) / 2 : -1};
        biases = tn_onnx_reshape_to(e, biases, 2, halves);
        d->input_bias = entry(e, biases, 0);
        d->hidden_bias = entry(e, biases, 1);
    }
    if (n->variant == TN_OP_LSTM)
        run_lstm(n, d);
    else if (n->variant == TN_OP_GRU)
        run_gru(n, d);
    else
        run_rnn(n, d);
}

void tn_onnx_lower_recurrent(tn_onnx_node *n) {
    const int32_t way = tn_onnx_choice(n, "direction", "forward,reverse,bidirectional");
    const bool batch_major = tn_onnx_flag(n, "layout", false);
    /* The weights have the size, the outputs say what is wanted, and an activation that has
     * coefficients reads them. */
    tn_onnx_dismiss(n, "hidden_size,output_sequence,activation_alpha,activation_beta");
    for (int64_t index = 0; index <= (way == BIDIRECTIONAL); index++) {
        direction d = {index, way == REVERSE || index, batch_major, tn_onnx_float(n, "clip", 0)};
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
