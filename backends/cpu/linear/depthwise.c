/* The method for convolutions whose groups have one input channel each. */
#include "cpu/linear/depthwise.h"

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

static void step_position(position *at, const tn_cpu_form *f) {
    if (++at->y < f->y.output)
        return;
    at->y = 0;
    at->z = at->z + 1 < f->z.output ? at->z + 1 : 0;
    at->image += at->z == 0;
}

static void find_rows(const tn_cpu_layer *layer, tn_cpu_ring from, const position *at,
                      tn_cpu_depthwise_line *line) {
    const tn_cpu_form *f = &layer->form;
    const size_t size = f->x.input * line->channels;
    const ptrdiff_t top = tn_cpu_axis_start(&f->y, at->y);
    const tn_cpu_range rows = tn_cpu_clip(top, f->y.dilation, f->y.kernel, f->y.input);
    size_t count = 0;
    for (size_t i = 0, z = (size_t)tn_cpu_axis_start(&f->z, at->z); i < f->z.kernel;
         i++, z += f->z.dilation) {
        if (z >= f->z.input || f->x.input == 0)
            continue;
        size_t index =
            (at->image * f->z.input + z) * f->y.input + (size_t)top + rows.begin * f->y.dilation;
        if (from.data)
            index %= from.lines;
        for (size_t j = rows.begin; j < rows.end; j++, index += f->y.dilation) {
            if (from.data && index >= from.lines)
                index -= from.lines;
            line->inputs[count] = (from.data ? from.data : layer->input) + index * size;
            line->weights[count++] =
                layer->weights + (i * f->y.kernel + j) * f->x.kernel * TN_LANES;
        }
    }
    line->row_count = count;
}

static void run_pieces(const depthwise *d, tn_cpu_ring from, float *to, tn_cpu_range items,
                       void *scratch) {
    const tn_cpu_layer *layer = &d->layer;
    const tn_cpu_form *f = &layer->form;
    const tn_cpu_split split = tn_cpu_split_epilogue(&layer->epilogue, false);
    const size_t width = f->x.output;
    tn_cpu_depthwise_line line = {
        .x = &f->x,
        .channels = f->groups * f->outputs,
        .inputs = scratch,
        .weights = (const float **)scratch + f->z.kernel * f->y.kernel,
        .vector_weights = f->taps * TN_LANES,
        .bias = layer->epilogue.bias,
        .split = &split,
        .output_stride = to ? f->groups : layer->output_stride,
    };
    size_t index = items.begin / d->pieces, piece = items.begin % d->pieces;
    const size_t plane = index / f->y.output;
    position at = {plane / f->z.output, plane % f->z.output, index % f->y.output};
    for (size_t item = items.begin; item < items.end; item++) {
        const size_t x = piece * PIECE_PIXELS;
        const size_t x_end = piece + 1 == d->pieces ? width : x + PIECE_PIXELS;
        find_rows(layer, from, &at, &line);
        line.output = to ? to + (index - items.begin) * width * line.output_stride
                         : layer->output + index * width * line.output_stride;
        d->kernel(&line, x, x_end);
        if (split.has_rest)
            tn_cpu_finish(&split.rest,
                          &(tn_cpu_patch){line.output + x * line.output_stride, line.output_stride,
                                          index * width + x, 0, x_end - x, line.channels});
        if (++piece == d->pieces) {
            piece = 0;
            index++;
            step_position(&at, f);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    run_pieces(arguments, (tn_cpu_ring){NULL}, NULL, (tn_cpu_range){begin, end}, scratch);
}

void tn_cpu_depthwise_lines(const tn_cpu_layer *layer, tn_cpu_ring from, float *to,
                            tn_cpu_range lines, void *scratch) {
    run_pieces((const depthwise *)layer, from, to, lines, scratch);
}

/* ---- A multiplier: each input channel is first repeated, once for each of its outputs ---- */

typedef struct repetition {
    const float *input;
    float *output;
    size_t times;
} repetition;

static void repeat(const void *arguments, size_t begin, size_t end, void *scratch) {
    const repetition *r = arguments;
    (void)scratch;
    for (size_t i = begin; i < end; i++)
        vf32_store_upto(r->output + i * r->times, vf32_splat(r->input[i]), r->times);
}

static tn_status plan_repetition(tn_cpu_plan *plan, tn_cpu_stage *stage, size_t times) {
    const size_t count = tn_value_count(stage->input);
    const tn_value *repeated = tn_cpu_temporary(plan, tn_cpu_product(count, times * sizeof(float)));
    const tn_cpu_step step = {"repeat", repeat, count, count * 3};
    repetition *r = repeated ? tn_cpu_add_step(plan, &step, sizeof *r) : NULL;
    if (!r)
        return TN_ERROR_MEMORY;
    r->times = times;
    tn_cpu_bind(plan, &r->input, stage->input);
    tn_cpu_bind(plan, &r->output, repeated);
    stage->input = repeated;
    return TN_OK;
}

/* ---- The method ---- */

/* With more outputs than this, each group fills the vectors of a matrix product by itself. */
static unsigned suits(const tn_cpu_form *f) {
    return f->inputs == 1 && f->groups > 1 && f->outputs <= TN_LANES;
}

static size_t packed_count(const tn_cpu_form *f) {
    return tn_cpu_product(tn_cpu_round_up(f->groups * f->outputs, TN_LANES), f->taps);
}

static void pack(const tn_cpu_form *f, const void *filter, float *packed) {
    const size_t channels = f->groups * f->outputs;
    for (size_t first = 0; first < channels; first += TN_LANES, packed += f->taps * TN_LANES) {
        for (size_t lane = 0; lane < TN_LANES; lane++) {
            const size_t channel = tn_cpu_depthwise_channel(first, channels) + lane;
            const size_t start =
                channel / f->outputs * f->group_stride + channel % f->outputs * f->output_stride;
            for (size_t tap = 0; tap < f->taps; tap++)
                packed[tap * TN_LANES + lane] =
                    channel < channels ? tn_cpu_load_f32(filter, start + tap * f->tap_stride) : 0;
        }
    }
}

static tn_status plan_layer(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    if (f->outputs > 1)
        TN_TRY(plan_repetition(plan, stage, f->outputs));
    const size_t channels = f->groups * f->outputs, lines = tn_cpu_line_count(f);
    const bool cuts = f->y.output == 1 || tn_cpu_product(f->x.output, f->x.kernel) > UINT16_MAX;
    const size_t pieces = cuts ? tn_cpu_max(f->x.output / PIECE_PIXELS, 1) : 1;
    const size_t vectors = lines * f->x.output * tn_cpu_divide_up(channels, TN_LANES);
    stage->step = (tn_cpu_step){
        .kernel = "depthwise",
        .task = run,
        .count = lines * pieces,
        .cycles = tn_cpu_product(vectors, f->taps / 2 + 3),
        .scratch = tn_cpu_product(f->z.kernel * f->y.kernel, 2 * sizeof(const float *)),
    };
    depthwise *d = tn_cpu_plan_allocate(plan, 1, sizeof *d);
    if (!d)
        return TN_ERROR_MEMORY;
    d->kernel = tn_cpu_depthwise_kernel(&f->x, channels);
    d->pieces = pieces;
    stage->layer = &d->layer;
    stage->depthwise = true;
    stage->by_lines = f->outputs == 1 && pieces == 1 && tn_cpu_axis_is_unit(&f->z) &&
                      f->x.input > 0 && f->y.input > 0;
    return TN_OK;
}

const tn_cpu_method tn_cpu_depthwise_method = {suits, packed_count, pack, plan_layer};
