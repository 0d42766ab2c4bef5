/* ConvTranspose. Each piece of an output line gathers its own sums, so threads share nothing: for
 * each row of the filter that reaches it, an input line is multiplied by all of that row's taps at
 * once, and the products are added where they land. */
#include "cpu/linear/layer.h"

enum {
    PIECE_INPUTS = 8 * TN_CPU_GEMM_ROWS
}; /* about how many input pixels feed one piece */

typedef struct transposed {
    tn_cpu_layer layer;
    size_t pieces, piece_pixels;
} transposed;

/* What one row of the filter adds to one piece. */
typedef struct contribution {
    const float *input, *weights; /* the input line, and the filter row's */
    float *output;                /* the line */
    tn_cpu_range inputs, outputs; /* pixels */
} contribution;

/* Then the weights are [tap][channel], and need no matrix product. */
static bool is_depthwise(const tn_cpu_form *f) {
    return f->inputs == 1 && f->outputs == 1;
}

/* The floats of one group's weights for one row of the filter. */
static size_t row_weights(const tn_cpu_form *f) {
    return is_depthwise(f) ? f->x.kernel
                           : tn_cpu_gemm_packed_count(f->inputs, f->x.kernel * f->outputs);
}

/* to += from, or from * scale if there is one. */
TN_INLINE void add_run(float *to, const float *from, const float *scale, size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        if (rest < TN_LANES / 2) { /* a partial load would wait for the partial store before it */
            for (; i < count; i++)
                to[i] += scale ? from[i] * scale[i] : from[i];
            break;
        }
        const vf32 sum = vf32_load_upto(to + i, rest), term = vf32_load_upto(from + i, rest);
        vf32_store_upto(to + i,
                        scale ? vf32_fma(term, vf32_load_upto(scale + i, rest), sum) : sum + term,
                        rest);
    }
}

/* The taps of input pixel `x` that land within the piece, and in `first` where tap 0 would. */
TN_INLINE tn_cpu_range landing_taps(const tn_cpu_axis *axis, const contribution *c, size_t x,
                                    size_t *first) {
    const ptrdiff_t start = tn_cpu_axis_start(axis, x);
    *first = (size_t)start;
    return tn_cpu_clip(start - (ptrdiff_t)c->outputs.begin, axis->dilation, axis->kernel,
                       c->outputs.end - c->outputs.begin);
}

static void add_depthwise(const tn_cpu_layer *layer, const contribution *c) {
    const tn_cpu_form *f = &layer->form;
    for (size_t x = c->inputs.begin, first; x < c->inputs.end; x++) {
        const tn_cpu_range taps = landing_taps(&f->x, c, x, &first);
        for (size_t k = taps.begin; k < taps.end; k++)
            add_run(c->output + (first + k * f->x.dilation) * layer->output_stride,
                    c->input + x * f->groups, c->weights + k * f->groups, f->groups);
    }
}

/* Whether each input pixel's products are just the next run of the piece, as when upsampling. */
static bool lands_in_order(const tn_cpu_layer *layer, const contribution *c) {
    const tn_cpu_axis *x = &layer->form.x;
    return x->kernel == x->stride && x->dilation == 1 &&
           layer->output_stride == layer->form.outputs &&
           tn_cpu_axis_start(x, c->inputs.begin) == (ptrdiff_t)c->outputs.begin &&
           tn_cpu_axis_start(x, c->inputs.end) == (ptrdiff_t)c->outputs.end;
}

static void add_in_order(const tn_cpu_layer *layer, const contribution *c) {
    const tn_cpu_form *f = &layer->form;
    const size_t columns = f->x.kernel * f->outputs;
    float *sums = c->output + c->outputs.begin * f->outputs;
    tn_cpu_gemm_run(
        &(tn_cpu_gemm){c->input + c->inputs.begin * f->inputs, f->inputs, c->weights, sums, columns,
                       c->inputs.end - c->inputs.begin, columns, f->inputs,
                       &(tn_cpu_epilogue){.residual = sums, .residual_stride = columns}});
}

static void add_group(const tn_cpu_layer *layer, const contribution *c, size_t group,
                      float *products) {
    const tn_cpu_form *f = &layer->form;
    const size_t columns = f->x.kernel * f->outputs, channels = f->groups * f->inputs;
    const size_t pitch = tn_cpu_round_up(columns, TN_LANES);
    tn_cpu_gemm_run(&(tn_cpu_gemm){c->input + c->inputs.begin * channels + group * f->inputs,
                                   channels, c->weights + group * row_weights(f), products, pitch,
                                   c->inputs.end - c->inputs.begin, pitch, f->inputs});
    const bool joined = f->x.dilation == 1 && layer->output_stride == f->outputs;
    for (size_t x = c->inputs.begin, first; x < c->inputs.end; x++, products += pitch) {
        const tn_cpu_range taps = landing_taps(&f->x, c, x, &first);
        const size_t run = joined ? taps.end - taps.begin : 1;
        for (size_t k = taps.begin; k < taps.end; k += run)
            add_run(c->output + (first + k * f->x.dilation) * layer->output_stride +
                        group * f->outputs,
                    products + k * f->outputs, NULL, run * f->outputs);
    }
}

/* The input that reaches `output` through `tap`; SIZE_MAX if there is none. */
static size_t source_of(const tn_cpu_axis *axis, size_t output, size_t tap) {
    const ptrdiff_t scaled = (ptrdiff_t)output + axis->before - (ptrdiff_t)(tap * axis->dilation);
    const size_t input = (size_t)scaled / axis->stride;
    return scaled >= 0 && (size_t)scaled % axis->stride == 0 && input < axis->input ? input
                                                                                    : SIZE_MAX;
}

static void add_rows(const tn_cpu_layer *layer, size_t line, contribution *c, float *products) {
    const tn_cpu_form *f = &layer->form;
    const size_t plane = line / f->y.output;
    for (size_t row = 0; row < f->z.kernel * f->y.kernel; row++) {
        const size_t z = source_of(&f->z, plane % f->z.output, row / f->y.kernel);
        const size_t y = source_of(&f->y, line % f->y.output, row % f->y.kernel);
        if (z == SIZE_MAX || y == SIZE_MAX)
            continue;
        const size_t input_line = (plane / f->z.output * f->z.input + z) * f->y.input + y;
        c->input = layer->input + input_line * f->x.input * f->groups * f->inputs;
        c->weights = layer->weights + row * f->groups * row_weights(f);
        if (is_depthwise(f))
            add_depthwise(layer, c);
        else if (lands_in_order(layer, c))
            add_in_order(layer, c);
        else
            for (size_t group = 0; group < f->groups; group++)
                add_group(layer, c, group, products);
    }
}

static void start_with_bias(const tn_cpu_patch *patch, const float *bias) {
    const bool joined = patch->stride == 1;
    const size_t rows = joined ? 1 : patch->rows, count = joined ? patch->rows : patch->columns;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < count; i += TN_LANES) {
            vf32 start = vf32_zero();
            if (bias)
                start = joined ? vf32_splat(*bias) : vf32_load_upto(bias + i, count - i);
            vf32_store_upto(patch->data + row * patch->stride + i, start, count - i);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const transposed *t = arguments;
    const tn_cpu_layer *layer = &t->layer;
    const tn_cpu_axis *x = &layer->form.x;
    const size_t reach = tn_cpu_axis_span(x, 1) - 1;
    for (size_t item = begin; item < end; item++) {
        const size_t line = item / t->pieces, first = item % t->pieces * t->piece_pixels;
        const size_t pixels = tn_cpu_min(t->piece_pixels, x->output - first);
        contribution c = {
            .output = layer->output + line * x->output * layer->output_stride,
            .inputs = tn_cpu_clip((ptrdiff_t)reach - x->before - (ptrdiff_t)first, x->stride,
                                  x->input, pixels + reach),
            .outputs = {first, first + pixels},
        };
        const tn_cpu_patch patch = {c.output + first * layer->output_stride,
                                    layer->output_stride,
                                    line * x->output + first,
                                    0,
                                    pixels,
                                    layer->form.groups * layer->form.outputs};
        start_with_bias(&patch, layer->epilogue.bias);
        if (c.inputs.begin < c.inputs.end)
            add_rows(layer, line, &c, scratch);
        tn_cpu_finish(&layer->epilogue, &patch);
    }
}

static unsigned suits(const tn_cpu_form *f) {
    return f->transposed;
}

static size_t packed_count(const tn_cpu_form *f) {
    return tn_cpu_product(f->z.kernel * f->y.kernel * f->groups, row_weights(f));
}

/* A matrix whose columns are the row's taps, and within each the output channels. */
static void pack_row(const tn_cpu_form *f, const void *filter, size_t start, float *packed) {
    const size_t columns = f->x.kernel * f->outputs;
    for (size_t first = 0, width; first < columns; first += width) {
        width = tn_cpu_gemm_panel_width(columns - first);
        for (size_t n = 0; n < width; n++) {
            const size_t column = first + n;
            const size_t index = start + column / f->outputs * f->tap_stride +
                                 column % f->outputs * f->output_stride;
            for (size_t i = 0; i < f->inputs; i++)
                packed[first * f->inputs + i * width + n] =
                    column < columns ? tn_cpu_load_f32(filter, index + i * f->input_stride) : 0;
        }
    }
}

static void pack(const tn_cpu_form *f, const void *filter, float *packed) {
    const size_t step = is_depthwise(f) ? 1 : f->x.kernel;
    for (size_t tap = 0; tap < f->taps; tap += step) {
        for (size_t group = 0; group < f->groups; group++) {
            const size_t start = tap * f->tap_stride + group * f->group_stride;
            if (is_depthwise(f)) {
                *packed++ = tn_cpu_load_f32(filter, start);
            } else {
                pack_row(f, filter, start, packed);
                packed += row_weights(f);
            }
        }
    }
}

static tn_status plan_layer(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    const size_t wanted = tn_cpu_max(tn_cpu_min(f->x.input, f->x.output) / PIECE_INPUTS, 1);
    const size_t piece_pixels = tn_cpu_round_up(tn_cpu_divide_up(f->x.output, wanted), f->x.stride);
    const size_t pieces = tn_cpu_divide_up(f->x.output, piece_pixels);
    const size_t piece_inputs =
        tn_cpu_min((piece_pixels + tn_cpu_axis_span(&f->x, 1)) / f->x.stride + 1, f->x.input);
    const size_t pitch = tn_cpu_round_up(f->x.kernel * f->outputs, TN_LANES);
    const size_t pixels = f->batch * f->z.input * f->y.input * f->x.input;
    stage->step = (tn_cpu_step){
        .kernel = "transposed",
        .task = run,
        .count = tn_cpu_line_count(f) * pieces,
        .cycles = tn_cpu_gemm_cycles(pixels, f->taps * f->groups * f->outputs, f->inputs + 4),
        .scratch = tn_cpu_product(piece_inputs, pitch * sizeof(float)),
    };
    transposed *t = tn_cpu_plan_allocate(plan, 1, sizeof *t);
    if (!t)
        return TN_ERROR_MEMORY;
    stage->layer = &t->layer;
    t->pieces = pieces;
    t->piece_pixels = piece_pixels;
    return TN_OK;
}

const tn_cpu_method tn_cpu_transposed_method = {suits, packed_count, pack, plan_layer};
