/* Convolution as a matrix product whose rows are windows over the input, with no copy for each
 * window. If the windows reach into padding, a block's inputs are first copied between zeros. */
#include "cpu/linear/layer.h"

enum {
    PIECE_PIXELS = 8 * TN_CPU_GEMM_ROWS, /* a long line is cut into pieces of about this many */
    BLOCK_PIXELS = 512,
    BLOCK_BYTES = 192 * 1024, /* of a block's inputs */
};

typedef void multiply_fn(const tn_cpu_gemm *gemm);

typedef struct direct {
    tn_cpu_layer layer;
    multiply_fn *multiply;
    size_t group_weights; /* floats */
    /* A block is whole lines of one plane, or a piece of one line. A unit is the least of them,
     * or a pixel if the layer is pointwise and needs no windows. */
    size_t block_lines, piece_pixels, pieces;
    size_t unit_count;
    bool by_columns; /* threads share out the panels of the weights, instead of the units */
    bool pads;
    size_t line_pitch, plane_pitch; /* of the input, or of its padded copy */
    tn_cpu_gemm_windows windows;
} direct;

/* Where results go. */
typedef struct target {
    float *data;
    size_t stride;
    size_t first;         /* the pixel at `data` */
    tn_cpu_range columns; /* within each group */
} target;

/* Computes `rows` pixels from `pixel` on. */
static void multiply_groups(const direct *d, const float *a, size_t pixel, size_t rows,
                            const target *to) {
    const tn_cpu_range columns = to->columns;
    const tn_cpu_layer *layer = &d->layer;
    const tn_cpu_form *f = &layer->form;
    const size_t depth = f->taps * f->inputs;
    for (size_t group = 0; group < f->groups; group++) {
        const size_t column = group * f->outputs + columns.begin;
        d->multiply(&(tn_cpu_gemm){
            .a = a + group * f->inputs,
            .a_stride = f->input_step == 1 ? f->groups * f->inputs : 1,
            .a_step = f->input_step,
            .windows = d->windows.rows ? &d->windows : NULL,
            .packed = layer->weights + group * d->group_weights + columns.begin * depth,
            .c = to->data + (pixel - to->first) * to->stride + column,
            .c_stride = to->stride,
            .rows = rows,
            .columns = columns.end - columns.begin,
            .depth = depth,
            .epilogue = &layer->epilogue,
            .row = pixel,
            .column = column,
        });
    }
}

typedef struct block {
    const float *image;
    ptrdiff_t z, y, x; /* the first input, which may lie in the padding */
    size_t lines, pixels;
} block;

static void pad_block(const direct *d, const block *b, float *padded) {
    const tn_cpu_form *f = &d->layer.form;
    const size_t channels = f->groups * f->inputs;
    const size_t height = tn_cpu_axis_span(&f->y, b->lines);
    const size_t width = tn_cpu_axis_span(&f->x, b->pixels);
    const tn_cpu_range inside = tn_cpu_clip(b->x, 1, width, f->x.input);
    for (size_t plane = 0; plane < f->z.kernel; plane++) {
        const size_t z = (size_t)b->z + plane * f->z.dilation;
        for (size_t line = 0; line < height; line++) {
            const size_t y = (size_t)b->y + line;
            float *to = padded + plane * d->plane_pitch + line * d->line_pitch;
            if (z >= f->z.input || y >= f->y.input || inside.begin == inside.end) {
                memset(to, 0, width * channels * sizeof *to);
                continue;
            }
            const size_t first = (z * f->y.input + y) * f->x.input + (size_t)b->x + inside.begin;
            memset(to, 0, inside.begin * channels * sizeof *to);
            memcpy(to + inside.begin * channels, b->image + first * channels,
                   (inside.end - inside.begin) * channels * sizeof *to);
            memset(to + inside.end * channels, 0, (width - inside.end) * channels * sizeof *to);
        }
    }
}

static void run_windows(const direct *d, size_t begin, size_t end, const target *to,
                        void *scratch) {
    const tn_cpu_form *f = &d->layer.form;
    const size_t channels = f->groups * f->inputs;
    const size_t image_size = f->z.input * f->y.input * f->x.input * channels;
    while (begin < end) {
        const size_t line = begin / d->pieces, x = begin % d->pieces * d->piece_pixels;
        const size_t plane = line / f->y.output, y = line % f->y.output;
        const block b = {
            d->layer.input + plane / f->z.output * image_size,
            tn_cpu_axis_start(&f->z, plane % f->z.output),
            tn_cpu_axis_start(&f->y, y),
            tn_cpu_axis_start(&f->x, x),
            tn_cpu_min(d->block_lines, tn_cpu_min(f->y.output - y, end - begin)),
            tn_cpu_min(d->piece_pixels, f->x.output - x),
        };
        const float *a = scratch;
        if (d->pads)
            pad_block(d, &b, scratch);
        else
            a = b.image + (size_t)b.z * d->plane_pitch + (size_t)b.y * d->line_pitch +
                (size_t)b.x * channels;
        multiply_groups(d, a, line * f->x.output + x, b.lines * b.pixels, to);
        begin += b.lines;
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const direct *d = arguments;
    const tn_cpu_form *f = &d->layer.form;
    const target to = {
        d->layer.output, d->layer.output_stride, 0,
        tn_cpu_share_columns(d->by_columns, f->outputs, d->unit_count, &begin, &end)};
    const size_t stride = f->input_step == 1 ? f->groups * f->inputs : 1;
    if (d->windows.rows)
        run_windows(d, begin, end, &to, scratch);
    else if (begin < end)
        multiply_groups(d, d->layer.input + begin * stride, begin, end - begin, &to);
}

void tn_cpu_direct_lines(const tn_cpu_layer *layer, const float *from, float *to,
                         tn_cpu_range lines, void *scratch) {
    const direct *d = (const direct *)layer;
    const tn_cpu_form *f = &layer->form;
    const size_t first = lines.begin * f->x.output, count = (lines.end - lines.begin) * f->x.output;
    const target place = to ? (target){to, f->groups * f->outputs, first, {0, f->outputs}}
                            : (target){layer->output, layer->output_stride, 0, {0, f->outputs}};
    if (d->windows.rows)
        run_windows(d, lines.begin * d->pieces, lines.end * d->pieces, &place, scratch);
    else
        multiply_groups(d, from ? from : layer->input + first * f->groups * f->inputs, first, count,
                        &place);
}

/* ---- Planning ---- */

static bool is_pointwise(const tn_cpu_axis *axis) {
    return axis->kernel == 1 && axis->before == 0 && axis->input == axis->output &&
           (axis->stride == 1 || axis->input == 1);
}

static bool is_padded(const tn_cpu_axis *axis) {
    return axis->before > 0 || tn_cpu_axis_overhang(axis) > 0;
}

/* The taps of a window that lie one after another in memory. */
static size_t adjacent_taps(const tn_cpu_form *f) {
    return f->groups == 1 && f->x.dilation == 1 ? f->x.kernel : 1;
}

static void choose_blocks(direct *d, const tn_cpu_form *f) {
    const size_t channels = f->groups * f->inputs;
    /* A piece should outweigh its halo, but a run cannot be stopped within one. */
    const size_t halo = tn_cpu_min(tn_cpu_axis_span(&f->x, 1) / f->x.stride,
                                   f->x.kernel > BLOCK_PIXELS ? BLOCK_PIXELS : SIZE_MAX);
    const bool cuts = f->x.output > BLOCK_PIXELS || f->y.output == 1;
    d->pieces = cuts ? tn_cpu_max(f->x.output / tn_cpu_max(PIECE_PIXELS, halo), 1) : 1;
    d->piece_pixels = tn_cpu_divide_up(f->x.output, d->pieces);
    d->pieces = tn_cpu_divide_up(f->x.output, d->piece_pixels);
    d->unit_count = tn_cpu_line_count(f) * d->pieces;
    d->pads = is_padded(&f->z) || is_padded(&f->y) || is_padded(&f->x);
    const size_t width = d->pads ? tn_cpu_axis_span(&f->x, d->piece_pixels) : f->x.input;
    d->line_pitch = tn_cpu_product(width, channels);
    const size_t line_bytes = tn_cpu_product(d->line_pitch, f->y.stride * sizeof(float)) + 1;
    const size_t lines = tn_cpu_min(BLOCK_BYTES / line_bytes,
                                    tn_cpu_max(BLOCK_PIXELS / d->piece_pixels, 2 * f->y.kernel));
    const size_t blocks = tn_cpu_divide_up(f->y.output, tn_cpu_max(lines, 1));
    d->block_lines = d->pieces > 1 ? 1 : tn_cpu_divide_up(f->y.output, blocks);
    const size_t height = d->pads ? tn_cpu_axis_span(&f->y, d->block_lines) : f->y.input;
    d->plane_pitch = tn_cpu_product(height, d->line_pitch);
}

static tn_status make_windows(tn_cpu_plan *plan, direct *d, const tn_cpu_form *f) {
    const size_t channels = f->groups * f->inputs, run = adjacent_taps(f);
    size_t *rows = tn_cpu_plan_allocate(plan, d->block_lines * d->piece_pixels, sizeof *rows);
    size_t *segments = tn_cpu_plan_allocate(plan, f->taps / run, sizeof *segments);
    if (!rows || !segments)
        return TN_ERROR_MEMORY;
    d->windows = (tn_cpu_gemm_windows){rows, segments, f->taps / run, run * f->inputs};
    for (size_t y = 0; y < d->block_lines; y++)
        for (size_t x = 0; x < d->piece_pixels; x++)
            *rows++ = y * f->y.stride * d->line_pitch + x * f->x.stride * channels;
    const size_t plane_step = d->plane_pitch * (d->pads ? 1 : f->z.dilation);
    for (size_t z = 0; z < f->z.kernel; z++)
        for (size_t y = 0; y < f->y.kernel; y++)
            for (size_t x = 0; x < f->x.kernel; x += run)
                *segments++ = z * plane_step + y * f->y.dilation * d->line_pitch +
                              x * f->x.dilation * channels;
    return TN_OK;
}

static tn_status plan_with(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage,
                           multiply_fn *multiply) {
    const bool narrow = multiply != tn_cpu_gemm_run;
    const size_t pixels = tn_cpu_line_count(f) * f->x.output, depth = f->taps * f->inputs;
    direct *d = tn_cpu_plan_allocate(plan, 1, sizeof *d);
    if (!d)
        return TN_ERROR_MEMORY;
    d->multiply = multiply;
    d->unit_count = pixels;
    d->group_weights = narrow ? f->outputs * depth : tn_cpu_gemm_packed_count(depth, f->outputs);
    stage->pointwise = is_pointwise(&f->z) && is_pointwise(&f->y) && is_pointwise(&f->x);
    if (!stage->pointwise) {
        choose_blocks(d, f);
        TN_TRY(make_windows(plan, d, f));
    }
    d->by_columns = !narrow && tn_cpu_prefers_columns(plan, f->outputs, depth,
                                                      d->unit_count < plan->threads ? 1 : pixels);
    const size_t work = narrow ? f->outputs * depth / TN_LANES : depth;
    stage->layer = &d->layer;
    stage->adds_in_place = true;
    stage->by_lines = !d->by_columns;
    stage->step = (tn_cpu_step){
        .kernel = narrow             ? "narrow"
                  : stage->pointwise ? "gemm"
                                     : "direct",
        .task = run,
        .count = d->by_columns ? tn_cpu_divide_up(f->outputs, TN_LANES) : d->unit_count,
        .cycles = tn_cpu_product(tn_cpu_gemm_cycles(pixels, f->outputs, work), f->groups),
        .scratch = d->pads ? tn_cpu_product(d->plane_pitch, f->z.kernel * sizeof(float)) : 0,
        .costly_start = d->by_columns || f->outputs * depth > 16 * pixels,
    };
    return TN_OK;
}

/* ---- With packed weights ---- */

static unsigned always(const tn_cpu_form *form) {
    (void)form;
    return true;
}

static size_t direct_count(const tn_cpu_form *f) {
    return tn_cpu_product(f->groups, tn_cpu_gemm_packed_count(f->taps * f->inputs, f->outputs));
}

static void pack_direct(const tn_cpu_form *f, const void *filter, float *packed) {
    for (size_t group = 0; group < f->groups; group++) {
        const tn_cpu_gemm_source source = {
            (const char *)filter + group * f->group_stride * sizeof(float),
            f->taps,
            f->inputs,
            f->outputs,
            f->tap_stride,
            f->input_stride,
            f->output_stride,
        };
        tn_cpu_gemm_pack_taps(packed, &source);
        packed += tn_cpu_gemm_packed_count(f->taps * f->inputs, f->outputs);
    }
}

static tn_status plan_direct(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    return plan_with(plan, f, stage, tn_cpu_gemm_run);
}

const tn_cpu_method tn_cpu_direct_method = {always, direct_count, pack_direct, plan_direct};

/* ---- With few output channels ---- */

static unsigned is_narrow(const tn_cpu_form *f) {
    return f->input_step == 1 &&
           tn_cpu_gemm_is_narrow(f->outputs, f->taps * f->inputs, adjacent_taps(f) * f->inputs);
}

static size_t narrow_count(const tn_cpu_form *f) {
    return f->groups * f->outputs * f->taps * f->inputs;
}

static void pack_narrow(const tn_cpu_form *f, const void *filter, float *packed) {
    for (size_t channel = 0; channel < f->groups * f->outputs; channel++) {
        const size_t first =
            channel / f->outputs * f->group_stride + channel % f->outputs * f->output_stride;
        for (size_t tap = 0; tap < f->taps; tap++)
            for (size_t i = 0; i < f->inputs; i++)
                *packed++ =
                    tn_cpu_load_f32(filter, first + tap * f->tap_stride + i * f->input_stride);
    }
}

static tn_status plan_narrow(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    return plan_with(plan, f, stage, tn_cpu_gemm_run_narrow);
}

const tn_cpu_method tn_cpu_narrow_method = {is_narrow, narrow_count, pack_narrow, plan_narrow};
