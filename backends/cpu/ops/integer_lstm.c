/* IntegerLSTM with constant weights. One product takes the inputs of all times, and a walk through
 * time follows, in which threads share out the batch. */
#include "cpu/kernels/integer_gates.h"
#include "cpu/product/dense.h"

enum {
    MOST_ROWS = 16,        /* of the batch, in one product of the walk */
    PHASE_CYCLES = 1 << 26 /* a run can be stopped between phases */
};

typedef struct layer {
    const tn_cpu_integer_gates_kernels *kernels;
    tn_integer_lstm lstm;
    tn_cpu_storage unprojected;
    tn_cpu_dense weights, recurrent_weights, projection; /* the gates' columns lie end to end */
    size_t first_gate, cells, outputs;
    size_t gate_stride;    /* the cells, in whole groups */
    size_t size, sum_size; /* of an element of x or h, and of a sum */
    size_t sums_bytes;     /* of a row of any product's sums, with room for a group more */
    char *biases;          /* for each gate in the type of the sums, a stride apart */
} layer;

typedef struct walk {
    const layer *layer;
    const char *x, *first_hidden;
    const int16_t *first_cell;
    char *input_sums, *y, *hidden;
    int16_t *cell;
    size_t batch, times, batch_stride, time_stride; /* the strides count rows of x and y */
    size_t parts, phase_times;
} walk;

/* ---- One entry of the batch at one time ---- */

/* The scratch starts with these, each a stride long: the gates, then the rest. */
enum {
    CELL = TN_LSTM_GATES,
    SQUASHED_CELL,
    PEEPHOLE_SUMS, /* at 32 bits */
    ARRAYS = PEEPHOLE_SUMS + 2
};

static uint64_t sum_at(const layer *l, const void *sums, size_t index) {
    return l->lstm.is_wide ? ((const uint64_t *)sums)[index] : ((const uint32_t *)sums)[index];
}

static void accumulate(const layer *l, int16_t *gate, const void *sums, const void *biases,
                       tn_multiplier multiplier) {
    if (!l->lstm.is_wide) {
        l->kernels->accumulate(gate, sums, biases, multiplier, l->cells);
        return;
    }
    for (size_t i = 0; i < l->cells; i++) {
        const uint64_t sum = sum_at(l, sums, i) + (biases ? sum_at(l, biases, i) : 0);
        gate[i] = (int16_t)tn_saturate((int64_t)gate[i] + tn_rescale_wide((int64_t)sum, multiplier),
                                       INT16_MIN, INT16_MAX);
    }
}

static void run_gate(const layer *l, size_t index, const char *input_sums,
                     const char *recurrent_sums, int16_t *arrays) {
    const tn_lstm_gate *g = &l->lstm.gates[index];
    const size_t stride = l->gate_stride, start = (index - l->first_gate) * l->cells * l->sum_size;
    int16_t *gate = arrays + index * stride;
    accumulate(l, gate, input_sums + start, l->biases + index * stride * l->sum_size,
               g->from_input);
    accumulate(l, gate, recurrent_sums + start, NULL, g->from_hidden);
    if (g->peephole) {
        int32_t *sums = (int32_t *)(arrays + PEEPHOLE_SUMS * stride);
        for (size_t i = 0; i < l->cells; i++)
            sums[i] =
                (int32_t)tn_load_integer(TN_I16, g->peephole->data, i) * arrays[CELL * stride + i];
        l->kernels->accumulate(gate, sums, NULL, g->from_cell, l->cells);
    }
    if (g->norm_scales)
        tn_lstm_normalize(g, gate, l->cells);
    (index == TN_LSTM_CELL_GATE ? l->kernels->tanh : l->kernels->sigmoid)(
        gate, gate, TN_LSTM_GATE_INTEGER_BITS, l->cells);
}

/* Updates the cell, and writes h as it is before any projection. */
static void advance(const layer *l, const char *input_sums, const char *recurrent_sums,
                    int16_t *cell, void *unprojected, int16_t *arrays) {
    const size_t stride = l->gate_stride;
    int16_t *padded_cell = arrays + CELL * stride, *squashed = arrays + SQUASHED_CELL * stride;
    memset(arrays, 0, TN_LSTM_GATES * stride * sizeof *arrays);
    memcpy(padded_cell, cell, l->cells * sizeof *cell);
    for (size_t i = l->first_gate; i < TN_LSTM_OUTPUT_GATE; i++)
        run_gate(l, i, input_sums, recurrent_sums, arrays);
    l->kernels->update_cell(&l->lstm, padded_cell, arrays, stride, l->cells);
    run_gate(l, TN_LSTM_OUTPUT_GATE, input_sums, recurrent_sums, arrays);
    l->kernels->tanh(squashed, padded_cell, 15 + l->lstm.cell_exponent, l->cells);
    l->kernels->emit(&l->unprojected, unprojected, arrays + TN_LSTM_OUTPUT_GATE * stride, squashed,
                     l->lstm.to_unprojected, l->cells);
    memcpy(cell, padded_cell, l->cells * sizeof *cell);
}

static void project(const layer *l, char *hidden, const char *sums) {
    const tn_value *bias = l->lstm.projection_bias;
    for (size_t i = 0; i < l->outputs; i++) {
        const uint64_t sum = sum_at(l, sums, i) + (bias ? (uint64_t)tn_value_integer(bias, i) : 0);
        const int32_t stored = tn_lstm_project(&l->lstm, sum);
        if (l->lstm.is_wide)
            ((int16_t *)hidden)[i] = (int16_t)stored;
        else
            hidden[i] = (char)stored;
    }
}

/* ---- Steps ---- */

static void multiply(const layer *l, const tn_cpu_dense *dense, const char *a, size_t rows,
                     char *sums, void *scratch) {
    tn_cpu_dense_multiply(dense, a, rows, (tn_cpu_range){0, tn_cpu_panel_count(&dense->matrix)},
                          (tn_cpu_output){.data = sums, .stride = l->sums_bytes / l->sum_size},
                          NULL, scratch);
}

/* An item is a row of x. */
static void weigh_inputs(const void *arguments, size_t begin, size_t end, void *scratch) {
    const walk *w = arguments;
    const layer *l = w->layer;
    multiply(l, &l->weights, w->x + begin * l->weights.matrix.segment_depth * l->size, end - begin,
             w->input_sums + begin * l->sums_bytes, scratch);
}

/* Where things are in the walk's scratch. */
typedef struct scratch_layout {
    size_t sums, unprojected, product;
} scratch_layout;

static scratch_layout lay_out(const walk *w) {
    const layer *l = w->layer;
    const size_t rows = tn_cpu_min(w->batch, MOST_ROWS);
    scratch_layout at = {.sums = ARRAYS * l->gate_stride * sizeof(int16_t)};
    at.unprojected = at.sums + rows * l->sums_bytes;
    at.product = at.unprojected + rows * l->gate_stride * l->size;
    return at;
}

static void walk_rows(const walk *w, size_t first, size_t rows, size_t time, char *scratch) {
    const layer *l = w->layer;
    const scratch_layout at = lay_out(w);
    const size_t hidden_bytes = l->outputs * l->size;
    char *hidden = w->hidden + first * hidden_bytes, *sums = scratch + at.sums;
    char *unprojected = l->lstm.projection ? scratch + at.unprojected : hidden;
    const size_t first_row = first * w->batch_stride + time * w->time_stride;
    multiply(l, &l->recurrent_weights, hidden, rows, sums, scratch + at.product);
    for (size_t r = 0; r < rows; r++)
        advance(l, w->input_sums + (first_row + r * w->batch_stride) * l->sums_bytes,
                sums + r * l->sums_bytes, w->cell + (first + r) * l->cells,
                unprojected + r * l->cells * l->size, (int16_t *)scratch);
    if (l->lstm.projection)
        multiply(l, &l->projection, unprojected, rows, sums, scratch + at.product);
    for (size_t r = 0; r < rows; r++, hidden += hidden_bytes) {
        if (l->lstm.projection)
            project(l, hidden, sums + r * l->sums_bytes);
        memcpy(w->y + (first_row + r * w->batch_stride) * hidden_bytes, hidden, hidden_bytes);
    }
}

/* An item is a part of the batch, over the times of one phase. */
static void walk_parts(const void *arguments, size_t begin, size_t end, void *scratch) {
    const walk *w = arguments;
    const layer *l = w->layer;
    for (size_t item = begin; item < end; item++) {
        const size_t part = item % w->parts, start = item / w->parts * w->phase_times;
        const size_t first = part * w->batch / w->parts, stop = (part + 1) * w->batch / w->parts;
        if (start == 0) {
            const size_t hidden_bytes = l->outputs * l->size;
            memmove(w->hidden + first * hidden_bytes, w->first_hidden + first * hidden_bytes,
                    (stop - first) * hidden_bytes);
            memmove(w->cell + first * l->cells, w->first_cell + first * l->cells,
                    (stop - first) * l->cells * sizeof *w->cell);
        }
        for (size_t time = start; time < tn_cpu_min(start + w->phase_times, w->times); time++)
            for (size_t row = first; row < stop; row += MOST_ROWS)
                walk_rows(w, row, tn_cpu_min(stop - row, MOST_ROWS), time, scratch);
    }
}

/* ---- Planning ---- */

static tn_integer_lstm describe(const tn_node *node) {
    return tn_integer_lstm_of(node, (const tn_value *const *)node->inputs);
}

static bool accepts(const tn_node *node) {
    for (size_t i = 1; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (input && i != TN_LSTM_HIDDEN && i != TN_LSTM_CELL &&
            (!tn_cpu_is_constant(input) || tn_value_count(input) == 0))
            return false;
    }
    const tn_integer_lstm lstm = describe(node);
    for (const tn_lstm_gate *g = lstm.gates; g < lstm.gates + TN_LSTM_GATES; g++)
        if (g->from_input.value < 0 || g->from_hidden.value < 0 || g->from_cell.value < 0)
            return false;
    const tn_affine *h = &lstm.unprojected;
    return tn_is_per_tensor(node->inputs[0]) && tn_is_per_tensor(node->inputs[TN_LSTM_HIDDEN]) &&
           lstm.to_unprojected.value >= 0 && h->zero_point >= h->min && h->zero_point <= h->max + 1;
}

/* Packs `count` matrices of one size as one. */
static tn_status pack(tn_cpu_compiler *compiler, const layer *l, const tn_value *const *matrices,
                      size_t count, int32_t zero_point, tn_cpu_dense *dense) {
    const tn_host *host = compiler->host;
    const size_t bytes = tn_value_bytes(matrices[0]);
    tn_value joined = *matrices[0];
    joined.quant = NULL; /* the formula ignores their zero points */
    joined.shape.dims[0] *= (int64_t)count;
    if (!(joined.data = host->allocate(host, tn_cpu_product(bytes, count), compiler->err)))
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        memcpy((char *)joined.data + i * bytes, matrices[i]->data, bytes);
    const tn_status status =
        tn_cpu_dense_pack(compiler, l->unprojected.dtype, &joined,
                          (tn_cpu_range){0, (size_t)joined.shape.dims[0]}, dense);
    host->release(host, joined.data);
    dense->operands.constant = NULL;
    dense->operands.zero_point = zero_point;
    dense->operands.has_wide_sums = l->lstm.is_wide;
    for (size_t i = 0; status == TN_OK && i < count; i++)
        tn_cpu_packed(compiler, matrices[i]);
    return status;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *const *inputs = (const tn_value *const *)node->inputs;
    layer *l = operation->data;
    l->kernels = compiler->target->isa->kernels->integer_gates;
    l->lstm = describe(node);
    l->unprojected = tn_cpu_storage_with(inputs[0], l->lstm.unprojected);
    l->first_gate = !l->lstm.gates[TN_LSTM_INPUT_GATE].weights;
    const tn_shape *recurrent = &l->lstm.gates[TN_LSTM_FORGET_GATE].recurrent_weights->shape;
    const size_t gates = TN_LSTM_GATES - l->first_gate;
    l->cells = (size_t)recurrent->dims[0];
    l->outputs = (size_t)recurrent->dims[1];
    l->gate_stride = tn_cpu_round_up(l->cells, TN_CPU_GATE_GROUP);
    l->size = l->unprojected.size;
    l->sum_size = l->lstm.is_wide ? sizeof(int64_t) : sizeof(int32_t);
    const size_t sums = tn_cpu_max((gates - 1) * l->cells + l->gate_stride, l->outputs);
    l->sums_bytes = tn_cpu_round_up(sums, TN_CPU_MOST_LANES) * l->sum_size;
    if (!(l->biases = tn_cpu_allocate(compiler, TN_LSTM_GATES * l->gate_stride, l->sum_size)))
        return TN_ERROR_MEMORY;
    for (size_t i = l->first_gate; i < TN_LSTM_GATES; i++)
        if (!l->lstm.gates[i].norm_scales)
            memcpy(l->biases + i * l->gate_stride * l->sum_size, l->lstm.gates[i].bias->data,
                   l->cells * l->sum_size);
    TN_TRY(pack(compiler, l, inputs + TN_LSTM_WEIGHTS + l->first_gate, gates,
                tn_affine_of(inputs[0]).zero_point, &l->weights));
    TN_TRY(pack(compiler, l, inputs + TN_LSTM_RECURRENT_WEIGHTS + l->first_gate, gates,
                l->lstm.state.zero_point, &l->recurrent_weights));
    if (!l->lstm.projection)
        return TN_OK;
    return pack(compiler, l, &l->lstm.projection, 1, l->lstm.unprojected.zero_point,
                &l->projection);
}

/* Also divides the walk into its parts and phases. */
static tn_cpu_step plan_walk(const tn_cpu_plan *plan, walk *w) {
    const layer *l = w->layer;
    const tn_cpu_matrix *recurrent = &l->recurrent_weights.matrix;
    size_t cycles =
        tn_cpu_matrix_cycles(recurrent, w->batch, false) + w->batch * 20 * l->gate_stride;
    size_t scratch = tn_cpu_gemm_scratch(recurrent, MOST_ROWS);
    if (l->lstm.projection) {
        cycles += tn_cpu_matrix_cycles(&l->projection.matrix, w->batch, false);
        scratch = tn_cpu_max(scratch, tn_cpu_gemm_scratch(&l->projection.matrix, MOST_ROWS));
    }
    w->parts = tn_cpu_min(plan->threads, w->batch);
    w->phase_times = PHASE_CYCLES / cycles + 1;
    const size_t phases = tn_cpu_max(tn_cpu_divide_up(w->times, w->phase_times), 1);
    return (tn_cpu_step){
        .kernel = "int8_lstm",
        .task = walk_parts,
        .count = phases * w->parts,
        .cycles = tn_cpu_product(cycles, w->times),
        .scratch = lay_out(w).product + scratch,
        .phases = phases > 1 ? (uint32_t)phases : 0,
    };
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const layer *l = operation->data;
    const bool batch_major = ((const tn_integer_lstm_attrs *)node->attrs)->batch_major;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    walk sizes = {.layer = l,
                  .batch = (size_t)x->shape.dims[!batch_major],
                  .times = (size_t)x->shape.dims[batch_major]};
    sizes.batch_stride = batch_major ? sizes.times : 1;
    sizes.time_stride = batch_major ? 1 : sizes.batch;
    const size_t rows = sizes.batch * sizes.times;
    const tn_value *input_sums = tn_cpu_temporary(plan, tn_cpu_product(rows, l->sums_bytes));
    const tn_cpu_step product = {
        .kernel = "gemm",
        .task = weigh_inputs,
        .count = rows,
        .cycles = tn_cpu_matrix_cycles(&l->weights.matrix, rows, false),
        .scratch = tn_cpu_gemm_scratch(&l->weights.matrix, rows),
        .costly_start = true,
    };
    const tn_cpu_step through_time = plan_walk(plan, &sizes);
    walk *w = input_sums ? tn_cpu_add_step(plan, &product, sizeof *w) : NULL;
    if (!w)
        return TN_ERROR_MEMORY;
    *w = sizes;
    tn_cpu_bind(plan, &w->x, x);
    tn_cpu_bind(plan, &w->input_sums, input_sums);
    if (!(w = tn_cpu_add_step(plan, &through_time, sizeof *w)))
        return TN_ERROR_MEMORY;
    *w = sizes;
    tn_cpu_bind(plan, &w->input_sums, input_sums);
    tn_cpu_bind(plan, &w->first_hidden, node->inputs[TN_LSTM_HIDDEN]);
    tn_cpu_bind(plan, &w->first_cell, node->inputs[TN_LSTM_CELL]);
    tn_cpu_bind(plan, &w->y, node->outputs[0]);
    tn_cpu_bind(plan, &w->hidden, node->outputs[1]);
    tn_cpu_bind(plan, &w->cell, node->outputs[2]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_integer_lstm_operator = {
    .op = TN_OP_INTEGER_LSTM,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(layer),
};
