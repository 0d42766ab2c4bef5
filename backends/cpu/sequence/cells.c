/* Gates are taken in passes over all their units, whose vectors do not wait for each other. */
#include "cpu/sequence/cells.h"

/* c = epilogue(a * matrix), where a is dense. */
static void multiply(const tn_cpu_cell_step *s, const tn_cpu_matrix *matrix, const float *a,
                     float *c, size_t c_stride, const tn_cpu_epilogue *epilogue) {
    const tn_cpu_gemm gemm = {a, matrix->depth, NULL, c, c_stride, s->rows, .epilogue = epilogue};
    tn_cpu_matrix_multiply(matrix, &gemm, 0, tn_cpu_gemm_panel_count(matrix->columns), s->scratch);
}

void tn_cpu_recur(const tn_cpu_cell_step *s, size_t begin, size_t end) {
    const tn_cpu_matrix *r = &s->cell->recurrent;
    const bool apart = s->cell->reset_after;
    const tn_cpu_epilogue epilogue = {s->recurrent_bias, .residual = apart ? NULL : s->gates,
                                      .residual_stride = s->gates_stride};
    const tn_cpu_gemm gemm = {s->h,
                              r->depth,
                              NULL,
                              apart ? s->spare : s->gates,
                              apart ? r->columns : s->gates_stride,
                              s->rows,
                              .epilogue = &epilogue};
    tn_cpu_matrix_multiply(r, &gemm, begin, end, s->scratch);
}

static void apply(const tn_cpu_activation *activation, float *data, size_t count) {
    if (activation->function)
        tn_cpu_activate(activation, data, data, 0, count);
}

static void open_gates(const tn_cpu_cell *cell, const tn_cpu_activation *activation, float *gates,
                       size_t count) {
    apply(&cell->clip, gates, count);
    apply(activation, gates, count);
}

/* to = a * b + addend, which may be NULL. */
static void multiply_add(float *to, const float *a, const float *b, const float *addend,
                         size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        const vf32 sum = addend ? vf32_load_upto(addend + i, rest) : vf32_zero();
        vf32_store_upto(
            to + i, vf32_fma(vf32_load_upto(a + i, rest), vf32_load_upto(b + i, rest), sum), rest);
    }
}

/* state = keep * state + take * candidate. Without `take`, that is 1 - keep. */
static void blend(float *state, const float *keep, const float *take, const float *candidate,
                  size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        const vf32 kept = vf32_load_upto(keep + i, rest);
        const vf32 taken = take ? vf32_load_upto(take + i, rest) : 1 - kept;
        const vf32 fresh = taken * vf32_load_upto(candidate + i, rest);
        vf32_store_upto(state + i, vf32_fma(kept, vf32_load_upto(state + i, rest), fresh), rest);
    }
}

static void finish_lstm_row(const tn_cpu_cell_step *s, float *gates, float *c, float *result) {
    const tn_cpu_cell *cell = s->cell;
    const size_t units = cell->units;
    float *input = gates, *output = input + units, *forget = output + units;
    float *candidate = forget + units;
    if (s->peepholes) {
        multiply_add(input, s->peepholes, c, input, units);
        multiply_add(forget, s->peepholes + 2 * units, c, forget, units);
        open_gates(cell, &cell->gate, input, units);
        open_gates(cell, &cell->gate, forget, units);
    } else {
        open_gates(cell, &cell->gate, gates, 3 * units);
    }
    open_gates(cell, &cell->candidate, candidate, units);
    blend(c, forget, cell->coupled ? NULL : input, candidate, units);
    apply(&cell->cell_clip, c, units);
    if (s->peepholes) { /* the output gate's sees the new cell */
        multiply_add(output, s->peepholes + units, c, output, units);
        open_gates(cell, &cell->gate, output, units);
    }
    tn_cpu_activate(&cell->output, candidate, c, 0, units);
    multiply_add(result, output, candidate, NULL, units);
}

void tn_cpu_step_lstm(const tn_cpu_cell_step *s) {
    const tn_cpu_cell *cell = s->cell;
    const bool projects = cell->second.columns > 0;
    for (size_t row = 0; row < s->rows; row++)
        finish_lstm_row(s, s->gates + row * s->gates_stride, s->c + row * cell->units,
                        (projects ? s->spare : s->h) + row * cell->units);
    if (projects)
        multiply(s, &cell->second, s->spare, s->h, cell->state_size,
                 &(tn_cpu_epilogue){s->projection_bias, .after = cell->projection_clip});
}

void tn_cpu_step_gru(const tn_cpu_cell_step *s) {
    const tn_cpu_cell *cell = s->cell;
    const size_t units = cell->units;
    const bool reset_first = !cell->reset_after;
    for (size_t row = 0; row < s->rows; row++) {
        float *gates = s->gates + row * s->gates_stride, *candidate = gates + 2 * units;
        const float *reset = gates + units, *recurrent = s->spare + row * 3 * units;
        if (!reset_first)
            tn_cpu_finish(&(tn_cpu_epilogue){.residual = recurrent},
                          &(tn_cpu_patch){gates, .rows = 1, .columns = 2 * units});
        open_gates(cell, &cell->gate, gates, 2 * units);
        if (reset_first)
            multiply_add(s->spare + row * units, reset, s->h + row * units, NULL, units);
        else
            multiply_add(candidate, reset, recurrent + 2 * units, candidate, units);
    }
    if (reset_first) {
        const tn_cpu_epilogue adding = {s->recurrent_bias ? s->recurrent_bias + 2 * units : NULL,
                                        .residual = s->gates + 2 * units,
                                        .residual_stride = s->gates_stride};
        multiply(s, &cell->second, s->spare, s->gates + 2 * units, s->gates_stride, &adding);
    }
    for (size_t row = 0; row < s->rows; row++) {
        float *update = s->gates + row * s->gates_stride, *candidate = update + 2 * units;
        open_gates(cell, &cell->candidate, candidate, units);
        blend(s->h + row * units, update, NULL, candidate, units);
    }
}

void tn_cpu_step_rnn(const tn_cpu_cell_step *s) {
    const tn_cpu_cell *cell = s->cell;
    for (size_t row = 0; row < s->rows; row++) {
        float *gates = s->gates + row * s->gates_stride;
        apply(&cell->clip, gates, cell->units);
        tn_cpu_activate(&cell->candidate, s->h + row * cell->units, gates, 0, cell->units);
    }
}
