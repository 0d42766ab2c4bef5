/* Gates are taken in passes over all their units, whose vectors do not wait for each other. */
#include "cpu/ops/gates.h"

#include "cpu/kernels/pairwise.h"

/* c = epilogue(a * second), where a is dense. */
static void multiply_second(const tn_cpu_time_step *s, const float *a, float *c, size_t c_stride,
                            const tn_cpu_epilogue *epilogue) {
    const tn_cpu_dense *second = &s->layer->second;
    tn_cpu_dense_multiply(
        second, a, s->rows, (tn_cpu_range){0, tn_cpu_panel_count(&second->matrix)},
        (tn_cpu_output){.data = (char *)c, .stride = c_stride}, epilogue, s->scratch);
}

void tn_cpu_recur(const tn_cpu_time_step *s, tn_cpu_range panels) {
    const tn_cpu_dense *r = &s->layer->recurrent;
    const bool apart = s->layer->reset_after;
    const tn_cpu_epilogue epilogue = {.bias = s->recurrent_bias,
                                      .residual = apart ? NULL : s->gates,
                                      .residual_stride = s->gates_stride};
    const tn_cpu_output c = {.data = (char *)(apart ? s->spare : s->gates),
                             .stride = apart ? r->matrix.columns : s->gates_stride};
    tn_cpu_dense_multiply(r, s->h, s->rows, panels, c, &epilogue, s->scratch);
}

static void apply(const tn_cpu_recurrence *layer, const tn_cpu_activation *activation, float *data,
                  size_t count) {
    if (activation->function)
        layer->kernels->activation->activate(activation, data, data, 0, count);
}

static void open_gates(const tn_cpu_recurrence *layer, const tn_cpu_activation *activation,
                       float *gates, size_t count) {
    apply(layer, &layer->clip, gates, count);
    apply(layer, activation, gates, count);
}

static void finish_lstm_row(const tn_cpu_time_step *s, float *gates, float *c, float *result) {
    const tn_cpu_recurrence *layer = s->layer;
    const size_t units = layer->units;
    float *input = gates, *output = input + units, *forget = output + units;
    float *candidate = forget + units;
    if (s->peepholes) {
        layer->kernels->pairwise->multiply_add(input, s->peepholes, c, input, units);
        layer->kernels->pairwise->multiply_add(forget, s->peepholes + 2 * units, c, forget, units);
        open_gates(layer, &layer->gate, input, units);
        open_gates(layer, &layer->gate, forget, units);
    } else {
        open_gates(layer, &layer->gate, gates, 3 * units);
    }
    open_gates(layer, &layer->candidate, candidate, units);
    layer->kernels->pairwise->mix(c, forget, layer->coupled ? NULL : input, candidate, units);
    apply(layer, &layer->cell_clip, c, units);
    if (s->peepholes) { /* the output gate's sees the new cell */
        layer->kernels->pairwise->multiply_add(output, s->peepholes + units, c, output, units);
        open_gates(layer, &layer->gate, output, units);
    }
    layer->kernels->activation->activate(&layer->output, candidate, c, 0, units);
    layer->kernels->pairwise->multiply_add(result, output, candidate, NULL, units);
}

void tn_cpu_step_lstm(const tn_cpu_time_step *s) {
    const tn_cpu_recurrence *layer = s->layer;
    const bool projects = layer->second.matrix.columns > 0;
    for (size_t row = 0; row < s->rows; row++)
        finish_lstm_row(s, s->gates + row * s->gates_stride, s->c + row * layer->units,
                        (projects ? s->spare : s->h) + row * layer->units);
    if (projects)
        multiply_second(
            s, s->spare, s->h, layer->state_size,
            &(tn_cpu_epilogue){.bias = s->projection_bias, .after = layer->projection_clip});
}

void tn_cpu_step_gru(const tn_cpu_time_step *s) {
    const tn_cpu_recurrence *layer = s->layer;
    const size_t units = layer->units;
    const bool reset_first = !layer->reset_after;
    for (size_t row = 0; row < s->rows; row++) {
        float *gates = s->gates + row * s->gates_stride, *candidate = gates + 2 * units;
        const float *reset = gates + units, *recurrent = s->spare + row * 3 * units;
        if (!reset_first)
            layer->kernels->activation->finish(
                &(tn_cpu_epilogue){.residual = recurrent},
                &(tn_cpu_patch){.data = gates, .rows = 1, .columns = 2 * units});
        open_gates(layer, &layer->gate, gates, 2 * units);
        if (reset_first)
            layer->kernels->pairwise->multiply_add(s->spare + row * units, reset,
                                                   s->h + row * units, NULL, units);
        else
            layer->kernels->pairwise->multiply_add(candidate, reset, recurrent + 2 * units,
                                                   candidate, units);
    }
    if (reset_first) {
        const tn_cpu_epilogue adding = {.bias = s->recurrent_bias ? s->recurrent_bias + 2 * units
                                                                  : NULL,
                                        .residual = s->gates + 2 * units,
                                        .residual_stride = s->gates_stride};
        multiply_second(s, s->spare, s->gates + 2 * units, s->gates_stride, &adding);
    }
    for (size_t row = 0; row < s->rows; row++) {
        float *update = s->gates + row * s->gates_stride, *candidate = update + 2 * units;
        open_gates(layer, &layer->candidate, candidate, units);
        layer->kernels->pairwise->mix(s->h + row * units, update, NULL, candidate, units);
    }
}

void tn_cpu_step_rnn(const tn_cpu_time_step *s) {
    const tn_cpu_recurrence *layer = s->layer;
    for (size_t row = 0; row < s->rows; row++) {
        float *gates = s->gates + row * s->gates_stride;
        apply(layer, &layer->clip, gates, layer->units);
        layer->kernels->activation->activate(&layer->candidate, s->h + row * layer->units, gates, 0,
                                             layer->units);
    }
}
