/* ConvTranspose. Each piece of an output line gathers its own sums, so threads share nothing: for
 * each row of the filter that reaches it, an input line is multiplied by all of that row's taps at
 * once, and the products are added where they land. */
#include "cpu/product/layer.h"

enum {
    PIECE_INPUTS = 96 /* about how many input pixels feed one piece */
};

typedef struct transposed {
    tn_cpu_layer layer;
    tn_cpu_matrix matrix; /* of one group and row: its columns are the taps' output channels */
    size_t pieces, piece_pixels;
    size_t sum_size, product_pitch;
    size_t sums_at, gemm_at; /* in scratch, after the products */
    tn_cpu_runs_fn *add;
} transposed;

/* One piece of a line. Floats are summed in the output, and integers in scratch. */
typedef struct piece {
    tn_cpu_range inputs, outputs; /* pixels */
    char *sums;
    size_t sum_stride;
    tn_cpu_staging staging;
    char *scratch;
} piece;

/* Then the weights are [tap][channel], and need no matrix product. */
static bool is_depthwise(const tn_cpu_form *f) {
    return f->sizes.inputs == 1 && f->sizes.outputs == 1 && !tn_cpu_is_integer(&f->operands);
}

static tn_cpu_matrix matrix_of(const tn_cpu_form *f) {
    return tn_cpu_matrix_of(&f->operands, f->tile, 1, f->sizes.inputs,
                            f->sizes.x.kernel * f->sizes.outputs);
}

/* Of one group's weights for one row of the filter. */
static size_t row_bytes(const tn_cpu_form *f, const tn_cpu_matrix *m) {
    return is_depthwise(f) ? f->sizes.x.kernel * sizeof(float) : tn_cpu_round_up(m->bytes, 16);
}

/* The taps of input pixel `x` that land within the piece. */
static tn_cpu_range landing_taps(const tn_cpu_axis *axis, const piece *p, size_t x) {
    return tn_cpu_clip(tn_cpu_axis_start(axis, x) - (ptrdiff_t)p->outputs.begin, axis->dilation,
                       axis->kernel, p->outputs.end - p->outputs.begin);
}

/* `terms` is the first input pixel's. Each tap has `bytes` of its terms, or else of the scales. */
static void add_terms(const transposed *t, const piece *p, tn_cpu_runs terms, size_t offset) {
    const tn_cpu_axis *axis = &t->layer.form.sizes.x;
    const bool are_joined = !terms.scales && axis->dilation == 1 && p->sum_stride == terms.bytes;
    tn_cpu_runs runs = terms;
    runs.to_stride = axis->stride * p->sum_stride;
    for (size_t x = p->inputs.begin; x < p->inputs.end; x += runs.rows) {
        const tn_cpu_range taps = landing_taps(axis, p, x);
        const size_t start = (size_t)tn_cpu_axis_start(axis, x) - p->outputs.begin;
        const size_t together = are_joined ? taps.end - taps.begin : 1;
        /* Pixels whose taps all land are taken together. */
        runs.rows = 1;
        if (taps.end - taps.begin == axis->kernel)
            runs.rows += tn_cpu_min(p->inputs.end - x - 1, (p->outputs.end - p->outputs.begin -
                                                            start - tn_cpu_axis_span(axis, 1)) /
                                                               axis->stride);
        runs.bytes = together * terms.bytes;
        for (size_t k = taps.begin; k < taps.end; k += together) {
            runs.to = p->sums + (start + k * axis->dilation) * p->sum_stride + offset;
            runs.from = terms.from + (x - p->inputs.begin) * terms.from_stride +
                        (terms.scales ? 0 : k * terms.bytes);
            runs.scales = terms.scales ? terms.scales + k * terms.bytes / sizeof(float) : NULL;
            t->add(&runs);
        }
    }
}

/* Whether each input pixel's products are just the next run of the piece, as when upsampling. */
static bool lands_in_order(const transposed *t, const piece *p) {
    const tn_cpu_geometry *g = &t->layer.form.sizes;
    return g->x.kernel == g->x.stride && g->x.dilation == 1 && !t->matrix.is_integer &&
           p->sum_stride == g->outputs * sizeof(float) &&
           tn_cpu_axis_start(&g->x, p->inputs.begin) == (ptrdiff_t)p->outputs.begin &&
           tn_cpu_axis_start(&g->x, p->inputs.end) == (ptrdiff_t)p->outputs.end;
}

/* What one row of the filter adds, from the piece's inputs at `input`. */
static void add_row(const transposed *t, const piece *p, const char *input, const char *weights) {
    const tn_cpu_form *f = &t->layer.form;
    const size_t group_bytes = f->sizes.inputs * p->staging.stored_size,
                 columns = t->matrix.columns;
    const size_t pixel_bytes = f->sizes.groups * group_bytes,
                 bytes = f->sizes.outputs * t->sum_size;
    if (is_depthwise(f)) {
        add_terms(t, p,
                  (tn_cpu_runs){.from = input,
                                .from_stride = pixel_bytes,
                                .bytes = pixel_bytes,
                                .scales = (const float *)weights},
                  0);
        return;
    }
    const bool is_in_order = lands_in_order(t, p);
    const tn_cpu_epilogue adding = {.residual = (float *)p->sums, .residual_stride = columns};
    for (size_t group = 0; group < f->sizes.groups; group++) {
        tn_cpu_gemm_run(&(tn_cpu_gemm){
            .matrix = &t->matrix,
            .b = weights + group * row_bytes(f, &t->matrix),
            .rows = p->inputs.end - p->inputs.begin,
            .columns = {0, columns},
            .a = input + group * group_bytes,
            .a_stride = pixel_bytes,
            .staging = &p->staging,
            .c = {.data = is_in_order ? p->sums : p->scratch,
                  .stride = is_in_order ? columns : t->product_pitch},
            .epilogue = is_in_order ? &adding : NULL,
            .scratch = p->scratch + t->gemm_at,
        });
        if (!is_in_order)
            add_terms(t, p,
                      (tn_cpu_runs){.from = p->scratch,
                                    .from_stride = t->product_pitch * t->sum_size,
                                    .bytes = bytes},
                      group * bytes);
    }
}

/* The input that reaches `output` through `tap`; SIZE_MAX if there is none. */
static size_t source_of(const tn_cpu_axis *axis, size_t output, size_t tap) {
    const ptrdiff_t scaled = (ptrdiff_t)output + axis->before - (ptrdiff_t)(tap * axis->dilation);
    const size_t input = (size_t)scaled / axis->stride;
    return scaled >= 0 && (size_t)scaled % axis->stride == 0 && input < axis->input ? input
                                                                                    : SIZE_MAX;
}

static void add_rows(const transposed *t, size_t line, const piece *p) {
    const tn_cpu_geometry *g = &t->layer.form.sizes;
    const size_t plane = line / g->y.output;
    for (size_t row = 0; row < g->z.kernel * g->y.kernel && p->inputs.begin < p->inputs.end;
         row++) {
        const size_t z = source_of(&g->z, plane % g->z.output, row / g->y.kernel);
        const size_t y = source_of(&g->y, line % g->y.output, row % g->y.kernel);
        if (z == SIZE_MAX || y == SIZE_MAX)
            continue;
        const size_t pixel =
            ((plane / g->z.output * g->z.input + z) * g->y.input + y) * g->x.input +
            p->inputs.begin;
        add_row(t, p, t->layer.input + pixel * g->groups * g->inputs * p->staging.stored_size,
                t->layer.weights + row * g->groups * row_bytes(&t->layer.form, &t->matrix));
    }
}

static void start_sums(const transposed *t, const piece *p, size_t channels) {
    const tn_cpu_staging_kernels *kernels = t->matrix.target->isa->kernels->staging;
    const tn_cpu_epilogue *e = &t->layer.epilogue;
    const void *bias = t->sum_size == 8    ? NULL
                       : e->requantization ? (const void *)e->requantization->start
                                           : e->bias;
    const size_t pixels = p->outputs.end - p->outputs.begin, bytes = channels * t->sum_size;
    const size_t together = p->sum_stride == bytes ? pixels : 1;
    if (bias && channels > 1) {
        kernels->copy(&(tn_cpu_runs){.to = p->sums,
                                     .from = bias,
                                     .to_stride = p->sum_stride,
                                     .rows = pixels,
                                     .bytes = bytes});
        return;
    }
    uint32_t pattern = 0;
    if (bias)
        memcpy(&pattern, bias, sizeof pattern);
    for (size_t i = 0; i < pixels; i += together)
        kernels->fill(p->sums + i * p->sum_stride, pattern, together * bytes);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const transposed *t = arguments;
    const tn_cpu_layer *layer = &t->layer;
    const tn_cpu_axis *x = &layer->form.sizes.x;
    const size_t reach = tn_cpu_axis_span(x, 1) - 1;
    const size_t channels = layer->form.sizes.groups * layer->form.sizes.outputs;
    piece p = {.staging = tn_cpu_layer_staging(layer), .scratch = scratch};
    for (size_t item = begin; item < end; item++) {
        const size_t line = item / t->pieces, first = item % t->pieces * t->piece_pixels;
        const size_t pixels = tn_cpu_min(t->piece_pixels, x->output - first);
        const tn_cpu_output to =
            tn_cpu_output_at(&layer->output, layer->form.output_size, line * x->output + first, 0);
        p.inputs = tn_cpu_clip((ptrdiff_t)reach - x->before - (ptrdiff_t)first, x->stride, x->input,
                               pixels + reach);
        p.outputs = (tn_cpu_range){first, first + pixels};
        p.sums = t->matrix.is_integer ? p.scratch + t->sums_at : to.data;
        p.sum_stride = (t->matrix.is_integer ? channels : to.stride) * t->sum_size;
        start_sums(t, &p, channels);
        add_rows(t, line, &p);
        if (t->matrix.is_integer)
            tn_cpu_store_sums(t->matrix.target, &layer->epilogue,
                              &(tn_cpu_sums){p.sums, channels, pixels, channels}, &to);
        else
            tn_cpu_finish_results(t->matrix.target, &layer->epilogue, &to, pixels, channels);
    }
}

static size_t cycles(tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    if (!g->is_transposed || f->tile->weights == TN_I16)
        return SIZE_MAX;
    const tn_cpu_matrix m = matrix_of(f);
    const size_t pixels = tn_cpu_expected_pixels(g) / g->z.stride / g->y.stride / g->x.stride;
    const size_t row = tn_cpu_matrix_cycles(&m, pixels, false);
    return row == SIZE_MAX ? row
                           : tn_cpu_product(row + pixels, g->z.kernel * g->y.kernel * g->groups);
}

static size_t packed_bytes(const tn_cpu_form *f) {
    const tn_cpu_matrix m = matrix_of(f);
    return tn_cpu_product(f->sizes.z.kernel * f->sizes.y.kernel * f->sizes.groups,
                          row_bytes(f, &m));
}

static void pack(const tn_cpu_form *f, const void *filter, char *packed) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_matrix m = matrix_of(f);
    for (size_t tap = 0; tap < g->taps; tap += is_depthwise(f) ? 1 : g->x.kernel) {
        for (size_t group = 0; group < g->groups; group++) {
            tn_cpu_source source = tn_cpu_source_of(g, filter, group);
            source.first += tap * g->tap_stride;
            if (is_depthwise(f))
                memcpy(packed, (const char *)filter + source.first * sizeof(float), sizeof(float));
            else
                tn_cpu_pack(&m, &f->operands, &source, packed);
            packed += is_depthwise(f) ? sizeof(float) : row_bytes(f, &m);
        }
    }
}

static tn_status plan_layer(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    transposed *t = (transposed *)stage->layer;
    tn_cpu_form *f = &t->layer.form;
    const tn_cpu_axis *x = &f->sizes.x;
    const tn_cpu_staging_kernels *kernels = plan->kernels->staging;
    const size_t wanted = tn_cpu_max(tn_cpu_min(x->input, x->output) / PIECE_INPUTS, 1);
    t->matrix = matrix_of(f);
    t->piece_pixels = tn_cpu_round_up(tn_cpu_divide_up(x->output, wanted), x->stride);
    t->pieces = tn_cpu_divide_up(x->output, t->piece_pixels);
    t->sum_size = f->operands.has_wide_sums ? 8 : 4;
    t->add = !t->matrix.is_integer ? kernels->add_f32
             : t->sum_size == 8    ? kernels->add_i64
                                   : kernels->add_i32;
    t->product_pitch = tn_cpu_round_up(t->matrix.columns, TN_CPU_MOST_LANES);
    const size_t inputs =
        tn_cpu_min((t->piece_pixels + tn_cpu_axis_span(x, 1)) / x->stride + 1, x->input);
    const size_t sums = tn_cpu_product(tn_cpu_min(t->piece_pixels, x->output) + TN_CPU_SPARE_ROWS,
                                       f->sizes.groups * f->sizes.outputs + TN_CPU_MOST_LANES + 1);
    t->sums_at = tn_cpu_product(inputs, t->product_pitch * t->sum_size);
    t->gemm_at =
        t->sums_at + (t->matrix.is_integer
                          ? tn_cpu_round_up(tn_cpu_product(sums, t->sum_size), TN_ALIGNMENT)
                          : 0);
    stage->step = (tn_cpu_step){.kernel = "transposed",
                                .task = run,
                                .count = tn_cpu_line_count(&f->sizes) * t->pieces,
                                .cycles = cycles(f),
                                .scratch = t->gemm_at + tn_cpu_gemm_scratch(&t->matrix, inputs)};
    return TN_OK;
}

const tn_cpu_method tn_cpu_transposed_method = {.cycles = cycles,
                                                .packed_bytes = packed_bytes,
                                                .pack = pack,
                                                .plan = plan_layer,
                                                .size = sizeof(transposed)};
