/* An integer ConvTranspose. The outputs that are alike modulo the stride, a phase, all use the same
 * few taps, and each phase is an ordinary convolution with those. Taps are packed phase by phase.
 */
#include "cpu/int8/layer.h"

enum {
    MOST_PHASES = 1024,
    BAND_INPUT_ROWS = 4,
};

typedef struct transposed {
    tn_cpu_int8_layer layer;
    const uint32_t *taps;       /* in the order in which they are packed */
    const uint32_t *phase_ends; /* in that order; phase y * x stride + x */
} transposed;

typedef struct transposed_arguments {
    const void *input;
    void *output;
    size_t output_stride;
    const transposed *t;
    tn_cpu_band band;
    tn_cpu_split split;
    tn_window_axis y, x;
    const uint32_t *rows, *offsets;
} transposed_arguments;

/* The last input that reaches an output, through tap 0 or one within a stride of it. */
static int64_t last_input(const tn_window_axis *axis, int64_t output) {
    const int64_t place = output + axis->before;
    return place >= 0 ? place / axis->stride : -((axis->stride - 1 - place) / axis->stride);
}

static int64_t phase_of(const tn_window_axis *axis, int64_t output) {
    return output + axis->before - last_input(axis, output) * axis->stride;
}

/* How many inputs before the last one this tap reads. */
static int64_t lag_of(const tn_window_axis *axis, int64_t tap) {
    return tap * axis->dilation / axis->stride;
}

static int64_t first_input(const tn_window_axis *axis, int64_t output) {
    return last_input(axis, output) - lag_of(axis, axis->kernel - 1);
}

static void convolve_band(const void *arguments, size_t image, tn_cpu_span rows, tn_cpu_span panels,
                          void *scratch) {
    const transposed_arguments *a = arguments;
    const tn_cpu_int8_weights *weights = &a->t->layer.weights;
    const tn_cpu_band *band = &a->band;
    const int64_t top = first_input(&a->y, (int64_t)rows.begin);
    const size_t count = (size_t)(last_input(&a->y, (int64_t)rows.end - 1) - top + 1);
    int16_t *steps = (int16_t *)((char *)scratch + TN_CPU_SUM_BYTES);
    tn_cpu_band_fill(band, a->input, image * band->height * band->width * band->channels,
                     (ptrdiff_t)top, count, steps);
    tn_cpu_panels work = {weights,
                          &a->t->layer.finisher,
                          .rows = a->rows,
                          .offsets = a->offsets,
                          .group_inputs = band->channels / weights->groups,
                          .panels = panels,
                          .scratch = scratch};
    const size_t width = (size_t)a->x.output, stride = (size_t)a->x.stride;
    for (int64_t y = (int64_t)rows.begin; y < (int64_t)rows.end; y++) {
        for (int64_t x = 0; x < a->x.stride && x < a->x.output; x++) {
            const int64_t phase = phase_of(&a->y, y) * a->x.stride + phase_of(&a->x, x);
            const size_t pixel = (image * a->split.rows + (size_t)y) * width + (size_t)x;
            work.input = steps + (size_t)(first_input(&a->y, y) - top) * tn_cpu_band_pitch(band) +
                         (size_t)(first_input(&a->x, x) + band->left) * band->channels;
            work.pairs.begin = phase > 0 ? a->t->phase_ends[phase - 1] * weights->run_pairs : 0;
            work.pairs.end = a->t->phase_ends[phase] * weights->run_pairs;
            work.results =
                (tn_cpu_results){a->output, pixel * a->output_stride, stride * a->output_stride,
                                 tn_cpu_divide_up(width - (size_t)x, stride)};
            tn_cpu_multiply_panels(&work);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const transposed_arguments *a = arguments;
    tn_cpu_split_run(&a->split, (tn_cpu_span){begin, end}, convolve_band, a, scratch);
}

/* The rows' axis has one tap if there is only one spatial axis. */
static void declared_axes(const tn_node *node, tn_window_axis *y, tn_window_axis *x) {
    const tn_shape *filter = &node->inputs[1]->shape;
    *x = tn_window_axis_declared(node, filter, (size_t)filter->rank - 3);
    *y = filter->rank == 4 ? tn_window_axis_declared(node, filter, 0)
                           : (tn_window_axis){1, 1, 1, 1, 1, 0, 0};
}

static bool accepts(const tn_node *node) {
    if (!tn_cpu_int8_window_accepts(node))
        return false;
    tn_window_axis y, x;
    declared_axes(node, &y, &x);
    return y.stride * x.stride <= MOST_PHASES && y.kernel * x.kernel <= UINT16_MAX;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    transposed *t = operation->data;
    tn_window_axis y, x;
    declared_axes(node, &y, &x);
    const int64_t phases = y.stride * x.stride, count = y.kernel * x.kernel;
    uint32_t *taps = tn_cpu_allocate(compiler, (size_t)(count + phases), sizeof *taps);
    if (!taps)
        return TN_ERROR_MEMORY;
    uint32_t *ends = taps + count, placed = 0;
    for (int64_t phase = 0; phase < phases; phase++) {
        for (int64_t tap = 0; tap < count; tap++)
            if (tap / x.kernel * y.dilation % y.stride == phase / x.stride &&
                tap % x.kernel * x.dilation % x.stride == phase % x.stride)
                taps[placed++] = (uint32_t)tap;
        ends[phase] = placed;
    }
    tn_cpu_weight_source source =
        tn_cpu_int8_layer_source(node, tn_filter_resolve(node->attrs, &node->inputs[1]->shape));
    source.tap_order = t->taps = taps;
    t->phase_ends = ends;
    return tn_cpu_int8_layer_compile(compiler, node, &source, &t->layer);
}

static tn_status plan_offsets(tn_cpu_plan *plan, transposed_arguments *a, size_t band_bytes) {
    const tn_cpu_int8_weights *weights = &a->t->layer.weights;
    const size_t channels = a->band.channels, columns = a->band.columns;
    uint32_t *offsets = tn_cpu_plan_offsets(plan, columns + weights->pairs, band_bytes);
    if (!offsets)
        return TN_ERROR_MEMORY;
    a->rows = offsets;
    for (size_t i = 0; i < columns; i++)
        *offsets++ = (uint32_t)(i * channels);
    a->offsets = offsets;
    for (int64_t i = 0; i < a->y.kernel * a->x.kernel; i++) {
        const int64_t tap = a->t->taps[i];
        const int64_t row = lag_of(&a->y, a->y.kernel - 1) - lag_of(&a->y, tap / a->x.kernel);
        const int64_t column = lag_of(&a->x, a->x.kernel - 1) - lag_of(&a->x, tap % a->x.kernel);
        for (size_t pair = 0; pair < weights->run_pairs; pair++)
            *offsets++ = (uint32_t)(((size_t)row * columns + (size_t)column) * channels + 2 * pair);
    }
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const transposed *t = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const tn_window window =
        tn_window_resolve(node, &input->shape, &node->inputs[1]->shape, &output->shape);
    transposed_arguments a = {.t = t, .y = window.axes[1], .x = window.axes[2]};
    a.band = tn_cpu_band_of(input, a.y.input, a.x.input, input->shape.dims[input->shape.rank - 1]);
    a.band.left = (ptrdiff_t)-first_input(&a.x, 0);
    a.band.columns = (size_t)(last_input(&a.x, a.x.output - 1) + a.band.left + 1);
    a.split = (tn_cpu_split){(size_t)input->shape.dims[0], (size_t)a.y.output,
                             tn_cpu_panel_count(&t->layer.weights),
                             BAND_INPUT_ROWS * (size_t)a.y.stride, 1};
    const size_t band_rows = BAND_INPUT_ROWS + 1 + (size_t)lag_of(&a.y, a.y.kernel - 1);
    const size_t band_bytes = tn_cpu_band_bytes(&a.band, band_rows);
    TN_TRY(plan_offsets(plan, &a, band_bytes));
    const size_t pairs = t->layer.weights.pairs / (size_t)(a.y.stride * a.x.stride);
    const tn_cpu_step step = {
        .kernel = "int8_conv_transpose",
        .task = run,
        .count = tn_cpu_split_plan(&a.split, plan->threads, false),
        .cycles = tn_cpu_product(tn_value_count(output), pairs + 5) / TN_LANES,
        .scratch = TN_CPU_SUM_BYTES + band_bytes,
    };
    transposed_arguments *arguments = tn_cpu_add_step(plan, &step, sizeof a);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = a;
    tn_cpu_bind(plan, &arguments->input, input);
    tn_cpu_bind_rows(plan, &arguments->output, &arguments->output_stride, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_transposed_operator) = {
    .op = TN_OP_CONV_TRANSPOSE,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(transposed),
};
