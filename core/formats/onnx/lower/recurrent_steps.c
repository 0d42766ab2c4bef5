/* Recurrent layers with any activations, a step at a time. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/recurrent.h"
#include "formats/onnx/subgraph.h"

enum {
    HIDDEN,
    CELL
};

static tn_value *project(tn_emitter *e, tn_value *x, tn_value *weights, tn_value *bias) {
    return TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x, weights, bias);
}

static void split(tn_emitter *e, tn_value *x, int64_t axis, tn_value **parts, size_t count) {
    if (x)
        tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){axis}, &x, 1, parts, count, NULL);
}

static tn_value *gate(tn_emitter *e, const tn_onnx_direction *d, size_t function, tn_value *sum) {
    if (d->clip > 0)
        sum = TN_EMIT(e, CLIP, (&(tn_clip_attrs){-d->clip, d->clip}), sum);
    return tn_onnx_activate(e, &d->functions[function], sum);
}

static tn_value *complement(tn_emitter *e, tn_value *x) {
    return BINARY(e, SUB, number_like(e, x, 1), x);
}

static tn_value *peep(tn_emitter *e, tn_value *sum, tn_value *peephole, tn_value *cell) {
    return peephole ? BINARY(e, ADD, sum, BINARY(e, MUL, peephole, cell)) : sum;
}

static void step_lstm(tn_emitter *e, const tn_onnx_direction *d, tn_value *news, tn_value **state) {
    enum {
        INPUT,
        OUTPUT,
        FORGET,
        CANDIDATE
    };
    tn_value *sums[4] = {0};
    tn_value *holes[3] = {0};
    split(e, BINARY(e, ADD, news, project(e, state[HIDDEN], d->recurrence, d->hidden_bias)), -1,
          sums, 4);
    split(e, d->peepholes, 0, holes, 3);
    tn_value *input = gate(e, d, 0, peep(e, sums[INPUT], holes[INPUT], state[CELL]));
    tn_value *forget = d->variation
                           ? complement(e, input)
                           : gate(e, d, 0, peep(e, sums[FORGET], holes[FORGET], state[CELL]));
    state[CELL] = BINARY(e, ADD, BINARY(e, MUL, forget, state[CELL]),
                         BINARY(e, MUL, input, gate(e, d, 1, sums[CANDIDATE])));
    tn_value *output = gate(e, d, 0, peep(e, sums[OUTPUT], holes[OUTPUT], state[CELL]));
    state[HIDDEN] = BINARY(e, MUL, output, tn_onnx_activate(e, &d->functions[2], state[CELL]));
}

static tn_value *step_gru(tn_emitter *e, const tn_onnx_direction *d, tn_value *news,
                          tn_value *hidden) {
    enum {
        UPDATE,
        RESET,
        CANDIDATE
    };
    tn_value *sums[3] = {0};
    tn_value *weights[3] = {0};
    tn_value *biases[3] = {0};
    split(e, news, -1, sums, 3);
    split(e, d->recurrence, 0, weights, 3);
    split(e, d->hidden_bias, 0, biases, 3);
    tn_value *gates[2];
    for (size_t i = UPDATE; i <= RESET; i++)
        gates[i] =
            gate(e, d, 0, BINARY(e, ADD, sums[i], project(e, hidden, weights[i], biases[i])));
    tn_value *recalled = project(e, d->variation ? hidden : BINARY(e, MUL, gates[RESET], hidden),
                                 weights[CANDIDATE], biases[CANDIDATE]);
    if (d->variation)
        recalled = BINARY(e, MUL, gates[RESET], recalled);
    tn_value *candidate = gate(e, d, 1, BINARY(e, ADD, sums[CANDIDATE], recalled));
    return BINARY(e, ADD, BINARY(e, MUL, complement(e, gates[UPDATE]), candidate),
                  BINARY(e, MUL, gates[UPDATE], hidden));
}

/* `news` is the step's input, projected. */
static void step(tn_emitter *e, const tn_onnx_direction *d, tn_value *news, tn_value **state) {
    if (d->op == TN_OP_LSTM)
        step_lstm(e, d, news, state);
    else if (d->op == TN_OP_GRU)
        state[HIDDEN] = step_gru(e, d, news, state[HIDDEN]);
    else
        state[HIDDEN] =
            gate(e, d, 0,
                 BINARY(e, ADD, news, project(e, state[HIDDEN], d->recurrence, d->hidden_bias)));
}

static tn_value *captured(tn_onnx_reader *reader, tn_value *value) {
    return value ? tn_onnx_capture(reader, value) : NULL;
}

void tn_onnx_spell_direction(tn_onnx_reader *reader, tn_onnx_direction *d) {
    tn_emitter *e = &reader->e;
    tn_value *swap = TN_EMIT_INTS(e, 1, 0, 2);
    tn_value *x = d->batch_major ? BINARY(e, TRANSPOSE, d->x, swap) : d->x;
    tn_value *news = project(e, x, d->weights, d->input_bias);
    tn_value *shape = CONCAT(e, 0, dims_of(e, x, 0, 2), dims_of(e, d->recurrence, 1, 2));
    tn_value *zeros = BINARY(e, EXPAND, number_like(e, x, 0), tn_onnx_slice(e, shape, 0, 1, 3));
    tn_value *times = count_to(e, length_of(e, x, 0));
    if (d->reverse)
        times = BINARY(e, SUB, BY_NUMBER(e, SUB, length_of(e, x, 0), 1), times);
    tn_value *lengths = d->lengths ? unsqueeze(e, cast(e, d->lengths, TN_I64), 1) : NULL;
    const size_t count = 1 + (d->op == TN_OP_LSTM);
    tn_value *values[3] = {d->hidden ? d->hidden : zeros, d->cell ? d->cell : zeros};
    tn_onnx_loop loop;
    if (!tn_onnx_begin_loop(reader, &loop, length_of(e, x, 0), NULL, values, count))
        return;
    tn_onnx_direction inner = *d;
    inner.recurrence = captured(reader, d->recurrence);
    inner.hidden_bias = captured(reader, d->hidden_bias);
    inner.peepholes = captured(reader, d->peepholes);
    tn_value *const *before = loop.inputs + TN_LOOP_CARRIED;
    tn_value *time = gather(e, captured(reader, times), loop.inputs[TN_LOOP_TRIP], 0);
    memcpy(values, before, count * sizeof *values);
    step(e, &inner, gather(e, captured(reader, news), time, 0), values);
    values[count] = values[HIDDEN];
    /* Steps beyond an entry's length keep its state, and give zeros. */
    tn_value *active = lengths ? BINARY(e, LESS, time, captured(reader, lengths)) : NULL;
    for (size_t i = 0; active && i <= count; i++)
        values[i] = choose(e, active, values[i], i < count ? before[i] : number_like(e, x, 0));
    tn_onnx_end_loop(reader, &loop, NULL, values, count + 1);

    tn_value *y = reshape(e, values[count], shape);
    y = d->reverse ? gather(e, y, times, 0) : y;
    d->out[0] = d->batch_major ? BINARY(e, TRANSPOSE, y, swap) : y;
    memcpy(d->out + 1, values, count * sizeof *values);
}
