/* LSTM, GRU and RNN in two steps: one product with the inputs of all times, then a walk through
 * time. Threads share out the batch or, if the weights are large, each time's product with them.
 * The states live in the outputs. */
#include "cpu/ops/gates.h"

#include <math.h>

enum {
    X,
    W,
    R,
    BIAS,
    LSTM_NORM_SCALES = 8,
    LSTM_PROJECTION = 9,
    LSTM_PROJECTION_BIAS = 10,
    ABSENT = 11,
};

enum {
    SHARE_CYCLES = 12000,  /* of one time's product: less does not pay for the two meetings */
    LONG_CYCLES = 1 << 27, /* a longer walk must be open to cancelling */
};

/* An operator's step, and which of its inputs is what. */
typedef struct kind {
    tn_op op;
    const char *name;
    void (*step)(const tn_cpu_time_step *step);
    uint8_t gates, h, c, lengths, peepholes, recurrent_bias;
} kind;

static const kind kinds[] = {
    {TN_OP_LSTM, "lstm", tn_cpu_step_lstm, 4, 4, 5, 6, 7, ABSENT},
    {TN_OP_GRU, "gru", tn_cpu_step_gru, 3, 5, ABSENT, 6, ABSENT, 4},
    {TN_OP_RNN, "rnn", tn_cpu_step_rnn, 1, 4, ABSENT, 5, ABSENT, ABSENT},
};

typedef struct layer {
    const kind *kind;
    tn_cpu_recurrence gates;
    bool batch_major, reverse;
} layer;

typedef struct walk {
    const layer *layer;
    size_t batches, times;
    size_t batch_pitch, time_pitch; /* in rows of the gates, and of y */
    size_t shares;                  /* of a phase */
    const void *lengths;
    tn_dtype length_type;
    const float *first_h, *first_c, *peepholes, *recurrent_bias, *projection_bias;
    float *gates, *spare, *y, *h, *c;
} walk;

/* ---- Running ---- */

static int64_t length_of(const walk *w, size_t batch) {
    return w->lengths ? tn_load_integer(w->length_type, w->lengths, batch) : (int64_t)w->times;
}

static tn_status check_lengths(const void *arguments, const tn_host *host, tn_error *err) {
    const walk *w = arguments;
    for (size_t batch = 0; batch < w->batches; batch++)
        if ((uint64_t)length_of(w, batch) > w->times)
            return host->fail(err, TN_ERROR_ARGUMENT, "length %lld is outside 0 to %lld",
                              (long long)length_of(w, batch), (long long)w->times);
    return TN_OK;
}

static void start_state(float *state, const float *initial, size_t size, size_t begin, size_t end) {
    const size_t bytes = (end - begin) * size * sizeof *state;
    if (state && initial)
        memmove(state + begin * size, initial + begin * size, bytes);
    else if (state)
        memset(state + begin * size, 0, bytes);
}

static void start_states(const walk *w, size_t begin, size_t end) {
    start_state(w->h, w->first_h, w->layer->gates.state_size, begin, end);
    start_state(w->c, w->first_c, w->layer->gates.units, begin, end);
}

/* What to do with some batches at their `index`th step. */
typedef struct chore {
    size_t begin, end, index;
    size_t first_panel, end_panel; /* of the product */
    bool finishes;
} chore;

/* For batches of one length, which go together. */
static void advance_rows(const walk *w, const chore *job, size_t first, size_t rows,
                         void *scratch) {
    const tn_cpu_recurrence *gates = &w->layer->gates;
    const size_t size = gates->state_size, width = gates->input.matrix.columns;
    const size_t length = (size_t)length_of(w, first);
    const bool active = job->index < length;
    const size_t time = w->layer->reverse && active ? length - 1 - job->index : job->index;
    const size_t row = first * w->batch_pitch + time * w->time_pitch;
    const tn_cpu_time_step step = {
        .layer = gates,
        .rows = rows,
        .gates = w->gates + row * width,
        .gates_stride = w->batch_pitch * width,
        .h = w->h + first * size,
        .c = w->c ? w->c + first * gates->units : NULL,
        .peepholes = w->peepholes,
        .recurrent_bias = w->recurrent_bias,
        .projection_bias = w->projection_bias,
        .spare = w->spare + first * width,
        .scratch = scratch,
    };
    if (active)
        tn_cpu_recur(&step, (tn_cpu_range){job->first_panel, job->end_panel});
    if (active && job->finishes)
        w->layer->kind->step(&step);
    for (size_t r = 0; job->finishes && r < rows; r++) {
        float *y = w->y + (row + r * w->batch_pitch) * size;
        if (active)
            memcpy(y, step.h + r * size, size * sizeof *y);
        else
            memset(y, 0, size * sizeof *y);
    }
}

static void advance(const walk *w, const chore *job, void *scratch) {
    for (size_t first = job->begin, rows; first < job->end; first += rows) {
        rows = 1;
        while (first + rows < job->end && length_of(w, first + rows) == length_of(w, first))
            rows++;
        advance_rows(w, job, first, rows, scratch);
    }
}

static size_t panel_count(const walk *w) {
    return tn_cpu_panel_count(&w->layer->gates.recurrent.matrix);
}

static void run_batches(const void *arguments, size_t begin, size_t end, void *scratch) {
    const walk *w = arguments;
    start_states(w, begin, end);
    for (size_t index = 0; index < w->times; index++)
        advance(w, &(chore){begin, end, index, 0, panel_count(w), true}, scratch);
}

/* The first phase starts the states. Then each time has one for its product, and one for the rest.
 */
static void run_phase(const void *arguments, size_t item, size_t end, void *scratch) {
    const walk *w = arguments;
    const size_t phase = item / w->shares, share = item % w->shares;
    const size_t first = tn_cpu_divide_up(w->batches * share, w->shares);
    const size_t stop = tn_cpu_divide_up(w->batches * (share + 1), w->shares);
    (void)end;
    if (phase == 0)
        start_states(w, first, stop);
    else if (phase % 2)
        advance(w,
                &(chore){0, w->batches, phase / 2, panel_count(w) * share / w->shares,
                         panel_count(w) * (share + 1) / w->shares},
                scratch);
    else
        advance(w, &(chore){first, stop, phase / 2 - 1, .finishes = true}, scratch);
}

/* ---- Compiling ---- */

static const kind *kind_of(const tn_node *node) {
    for (size_t i = 0; i < TN_LENGTH(kinds); i++)
        if (kinds[i].op == node->op)
            return &kinds[i];
    return NULL;
}

static bool accepts(const tn_node *node) {
    if (!kind_of(node) || !tn_cpu_is_f32(node->inputs[X]) || tn_node_input(node, LSTM_NORM_SCALES))
        return false;
    const tn_value *projection = tn_node_input(node, LSTM_PROJECTION);
    return tn_cpu_dense_accepts(node->inputs[W]) && tn_cpu_dense_accepts(node->inputs[R]) &&
           (!projection || tn_cpu_dense_accepts(projection));
}

static tn_cpu_activation gate_function(int32_t function, tn_gate_function usual) {
    static const tn_cpu_activation activations[] = {
        [TN_GATE_SIGMOID] = {TN_CPU_SIGMOID},
        [TN_GATE_TANH] = {TN_CPU_TANH},
        [TN_GATE_RELU] = {TN_CPU_CLAMP, 0, INFINITY},
        [TN_GATE_RELU6] = {TN_CPU_CLAMP, 0, 6},
        [TN_GATE_RELU1] = {TN_CPU_CLAMP, -1, 1},
        [TN_GATE_LINEAR] = {TN_CPU_IDENTITY},
        [TN_GATE_HARD_SIGMOID] = {TN_CPU_HARD_SIGMOID, 0.2F, 0.5F},
    };
    return activations[function == TN_GATE_USUAL ? (int32_t)usual : function];
}

static tn_cpu_activation clip_to(float bound) {
    return (tn_cpu_activation){bound > 0 ? TN_CPU_CLAMP : TN_CPU_IDENTITY, -bound, bound};
}

/* An LSTM's attributes include those of the others, but for a GRU's `reset_after`. */
static tn_lstm_attrs attributes_of(const tn_node *node) {
    const tn_gru_attrs *gru = node->attrs;
    const tn_rnn_attrs *rnn = node->attrs;
    if (node->op == TN_OP_GRU)
        return (tn_lstm_attrs){gru->gate, gru->cell, .clip = gru->clip,
                               .batch_major = gru->batch_major, .reverse = gru->reverse};
    if (node->op == TN_OP_RNN)
        return (tn_lstm_attrs){.cell = rnn->cell,
                               .clip = rnn->clip,
                               .batch_major = rnn->batch_major,
                               .reverse = rnn->reverse};
    return *(const tn_lstm_attrs *)node->attrs;
}

static tn_status pack_weights(tn_cpu_compiler *compiler, const tn_node *node,
                              tn_cpu_recurrence *gates) {
    const tn_value *w = node->inputs[W], *r = node->inputs[R];
    const tn_value *projection = tn_node_input(node, LSTM_PROJECTION);
    const bool reset_first = node->op == TN_OP_GRU && !gates->reset_after;
    const size_t width = (size_t)w->shape.dims[0], early = width - (reset_first ? gates->units : 0);
    TN_TRY(tn_cpu_dense_pack(compiler, TN_F32, w, (tn_cpu_range){0, width}, &gates->input));
    TN_TRY(tn_cpu_dense_pack(compiler, TN_F32, r, (tn_cpu_range){0, early}, &gates->recurrent));
    if (reset_first)
        TN_TRY(
            tn_cpu_dense_pack(compiler, TN_F32, r, (tn_cpu_range){early, width}, &gates->second));
    if (projection) {
        TN_TRY(tn_cpu_dense_pack(compiler, TN_F32, projection, (tn_cpu_range){0, gates->state_size},
                                 &gates->second));
        tn_cpu_packed(compiler, projection);
    }
    tn_cpu_packed(compiler, w);
    tn_cpu_packed(compiler, r);
    return TN_OK;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_lstm_attrs attrs = attributes_of(node);
    layer *l = operation->data;
    *l = (layer){kind_of(node), .batch_major = attrs.batch_major, .reverse = attrs.reverse};
    l->gates = (tn_cpu_recurrence){
        .kernels = compiler->target->isa->kernels,
        .units = (size_t)node->inputs[W]->shape.dims[0] / l->kind->gates,
        .state_size = (size_t)node->inputs[R]->shape.dims[1],
        .gate = gate_function(attrs.gate, TN_GATE_SIGMOID),
        .candidate = gate_function(attrs.cell, TN_GATE_TANH),
        .output = gate_function(attrs.output, TN_GATE_TANH),
        .clip = clip_to(attrs.clip),
        .cell_clip = clip_to(attrs.cell_clip),
        .projection_clip = clip_to(attrs.projection_clip),
        .coupled = attrs.coupled,
        .reset_after = node->op == TN_OP_GRU && ((const tn_gru_attrs *)node->attrs)->reset_after,
    };
    return pack_weights(compiler, node, &l->gates);
}

/* ---- Reshaping ---- */

static void bind_walk(tn_cpu_plan *plan, const tn_node *node, const kind *k, walk *w) {
    const tn_value *lengths = tn_node_input(node, k->lengths);
    w->length_type = lengths ? lengths->dtype : TN_I32;
    tn_cpu_bind(plan, &w->lengths, lengths);
    tn_cpu_bind(plan, &w->first_h, tn_node_input(node, k->h));
    tn_cpu_bind(plan, &w->first_c, tn_node_input(node, k->c));
    tn_cpu_bind(plan, &w->peepholes, tn_node_input(node, k->peepholes));
    tn_cpu_bind(plan, &w->recurrent_bias, tn_node_input(node, k->recurrent_bias));
    tn_cpu_bind(plan, &w->projection_bias, tn_node_input(node, LSTM_PROJECTION_BIAS));
    tn_cpu_bind(plan, &w->y, node->outputs[0]);
    tn_cpu_bind(plan, &w->h, node->outputs[1]);
    tn_cpu_bind(plan, &w->c, node->output_count > 2 ? node->outputs[2] : NULL);
}

static tn_cpu_step walk_step(const tn_cpu_plan *plan, const layer *l, size_t batches,
                             size_t times) {
    const tn_cpu_recurrence *gates = &l->gates;
    const size_t cycles = tn_cpu_matrix_cycles(&gates->recurrent.matrix, batches, false);
    tn_cpu_step step = {
        .kernel = l->kind->name,
        .task = run_batches,
        .count = batches,
        .cycles = tn_cpu_product(times, cycles),
        .scratch = tn_cpu_max(tn_cpu_gemm_scratch(&gates->recurrent.matrix, batches),
                              tn_cpu_gemm_scratch(&gates->second.matrix, batches)),
        .costly_start = true,
    };
    const size_t shares = tn_cpu_max(tn_cpu_min(plan->threads, cycles / SHARE_CYCLES), 1);
    const bool few_batches = shares > 1 && batches < plan->threads * 6;
    if ((few_batches || step.cycles > LONG_CYCLES) && times < INT32_MAX / shares) {
        step.task = run_phase;
        step.phases = (uint32_t)(2 * times + 1);
        step.count = step.phases * shares;
    }
    return step;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const layer *l = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, X);
    const size_t batches = (size_t)x->shape.dims[!l->batch_major];
    const size_t times = (size_t)x->shape.dims[l->batch_major],
                 width = l->gates.input.matrix.columns;
    const tn_value *gates =
        tn_cpu_temporary(plan, tn_cpu_product(batches * times, width * sizeof(float)));
    const tn_value *spare = tn_cpu_temporary(plan, tn_cpu_product(batches, width * sizeof(float)));
    if (!gates || !spare)
        return TN_ERROR_MEMORY;
    tn_cpu_epilogue *epilogue =
        tn_cpu_dense_add_step(plan, &l->gates.input, batches * times, x, gates);
    if (!epilogue)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &epilogue->bias, tn_node_input(node, BIAS));
    tn_cpu_step step = walk_step(plan, l, batches, times);
    step.check = tn_node_input(node, l->kind->lengths) ? check_lengths : NULL;
    walk *w = tn_cpu_add_step(plan, &step, sizeof *w);
    if (!w)
        return TN_ERROR_MEMORY;
    *w = (walk){.layer = l,
                .batches = batches,
                .times = times,
                .batch_pitch = l->batch_major ? times : 1,
                .time_pitch = l->batch_major ? 1 : batches,
                .shares = step.phases ? step.count / step.phases : 1};
    tn_cpu_bind(plan, &w->spare, spare);
    tn_cpu_bind(plan, &w->gates, gates);
    bind_walk(plan, node, l->kind, w);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_recurrent_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(layer),
};
