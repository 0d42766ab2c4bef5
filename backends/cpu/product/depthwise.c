/* The method for f32 convolutions whose groups have one input channel each. */
#include "cpu/kernels/depthwise.h"

#include "cpu/product/layer.h"

enum {
    PIECE_PIXELS = 64 /* a lone or very long line is cut into pieces; the last takes the rest */
};

typedef struct depthwise {
    tn_cpu_layer layer;
    tn_cpu_depthwise_fn *kernel;
    size_t pieces;
} depthwise;

/* The place of an output line. Stepping it spares the divisions, which short lines would feel. */
typedef struct position {
    size_t image, z, y;
} position;

static void step_position(position *at, const tn_cpu_geometry *g) {
    if (++at->y < g->y.output)
        return;
    at->y = 0;
    at->z = at->z + 1 < g->z.output ? at->z + 1 : 0;
    at->image += at->z == 0;
}

static void find_rows(const tn_cpu_layer *layer, tn_cpu_ring from, const position *at,
                      tn_cpu_depthwise_line *line) {
    const tn_cpu_geometry *g = &layer->form.sizes;
    const float *input = (const float *)(from.data ? from.data : layer->input);
    const size_t size = g->x.input * line->channels, top = (size_t)tn_cpu_axis_start(&g->y, at->y);
    const size_t row_weights = g->x.kernel * layer->form.tile->lanes;
    const tn_cpu_range rows = tn_cpu_axis_taps(&g->y, at->y);
    size_t count = 0;
    for (size_t i = 0, z = (size_t)tn_cpu_axis_start(&g->z, at->z); i < g->z.kernel;
         i++, z += g->z.dilation) {
        if (z >= g->z.input || g->x.input == 0)
            continue;
        size_t index = (at->image * g->z.input + z) * g->y.input + top + rows.begin * g->y.dilation;
        if (from.data)
            index %= from.lines;
        for (size_t j = rows.begin; j < rows.end; j++, index += g->y.dilation) {
            if (from.data && index >= from.lines)
                index -= from.lines;
            line->inputs[count] = input + index * size;
            line->weights[count++] =
                (const float *)layer->weights + (i * g->y.kernel + j) * row_weights;
        }
    }
    line->row_count = count;
}

/* `to` is at the start of the first item's line. */
static void run_pieces(const tn_cpu_layer *layer, tn_cpu_ring from, const tn_cpu_output *to,
                       tn_cpu_range items, void *scratch) {
    const depthwise *d = (const depthwise *)layer;
    const tn_cpu_geometry *g = &layer->form.sizes;
    tn_cpu_divided_epilogue parts;
    tn_cpu_divide_epilogue(&layer->epilogue, false, &parts);
    tn_cpu_depthwise_line line = {
        .x = &g->x,
        .channels = g->groups * g->outputs,
        .inputs = scratch,
        .weights = (const float **)scratch + g->z.kernel * g->y.kernel,
        .vector_weights = g->taps * layer->form.tile->lanes,
        .epilogue = parts.first,
        .output_stride = to->stride,
    };
    const size_t first = items.begin / d->pieces, plane = first / g->y.output;
    position at = {plane / g->z.output, plane % g->z.output, first % g->y.output};
    for (size_t item = items.begin, piece = item % d->pieces, pixel = 0; item < items.end; item++) {
        const size_t x = piece * PIECE_PIXELS;
        const size_t x_end = piece + 1 == d->pieces ? g->x.output : x + PIECE_PIXELS;
        find_rows(layer, from, &at, &line);
        line.output = (float *)to->data + pixel * to->stride;
        d->kernel(&line, x, x_end);
        if (parts.has_rest) {
            const tn_cpu_output results = tn_cpu_output_at(to, sizeof(float), pixel + x, 0);
            tn_cpu_finish_results(layer->form.operands.target, &parts.rest, &results, x_end - x,
                                  line.channels);
        }
        if (++piece == d->pieces) {
            piece = 0;
            pixel += g->x.output;
            step_position(&at, g);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const depthwise *d = arguments;
    const size_t pixel = begin / d->pieces * d->layer.form.sizes.x.output;
    const tn_cpu_output to = tn_cpu_output_at(&d->layer.output, sizeof(float), pixel, 0);
    run_pieces(&d->layer, (tn_cpu_ring){0}, &to, (tn_cpu_range){begin, end}, scratch);
}

static size_t cycles(tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    if (!f->tile->depthwise || !tn_cpu_is_depthwise(g))
        return SIZE_MAX;
    const size_t channels = g->groups * g->outputs, lanes = f->tile->lanes;
    const size_t vectors = channels < lanes ? 2 : tn_cpu_divide_up(channels, lanes);
    return tn_cpu_product(tn_cpu_product(tn_cpu_expected_pixels(g), vectors), g->taps / 2 + 3) / 2;
}

static size_t packed_bytes(const tn_cpu_form *f) {
    const size_t channels = tn_cpu_round_up(f->sizes.groups * f->sizes.outputs, f->tile->lanes);
    return tn_cpu_product(channels, f->sizes.taps * sizeof(float));
}

static void pack(const tn_cpu_form *f, const void *filter, char *packed) {
    const tn_cpu_geometry *g = &f->sizes;
    const size_t channels = g->groups * g->outputs, lanes = f->tile->lanes;
    for (size_t first = 0; first < channels; first += lanes) {
        for (size_t lane = 0; lane < lanes; lane++) {
            const size_t channel = tn_cpu_depthwise_channel(first, channels, lanes) + lane;
            const size_t start =
                channel / g->outputs * g->group_stride + channel % g->outputs * g->output_stride;
            for (size_t tap = 0; tap < g->taps; tap++)
                ((float *)packed)[first * g->taps + tap * lanes + lane] =
                    channel < channels ? tn_cpu_load_f32(filter, start + tap * g->tap_stride) : 0;
        }
    }
}

static tn_status plan_layer(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    depthwise *d = (depthwise *)stage->layer;
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    const bool splits_lines =
        g->y.output == 1 || tn_cpu_product(g->x.output, g->x.kernel) > UINT16_MAX;
    d->pieces = splits_lines ? tn_cpu_max(g->x.output / PIECE_PIXELS, 1) : 1;
    d->kernel = d->layer.form.tile->depthwise->choose(&g->x, g->groups * g->outputs);
    stage->step = (tn_cpu_step){
        .kernel = "depthwise",
        .task = run,
        .count = tn_cpu_line_count(g) * d->pieces,
        .cycles = 2 * cycles(&d->layer.form),
        .scratch = tn_cpu_product(g->z.kernel * g->y.kernel, 2 * sizeof(const float *)),
    };
    stage->is_depthwise = true;
    stage->lines = d->pieces == 1 ? run_pieces : NULL;
    return tn_cpu_plan_repetition(plan, stage);
}

const tn_cpu_method tn_cpu_depthwise_method = {.cycles = cycles,
                                               .packed_bytes = packed_bytes,
                                               .pack = pack,
                                               .plan = plan_layer,
                                               .size = sizeof(depthwise)};
