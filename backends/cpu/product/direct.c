/* Convolution as a matrix product whose rows are windows over the input, with no copy for each
 * window. If the windows reach into padding, or the tile reads another type, a block's inputs are
 * first staged in a band. Windows that lie mostly in padding instead leave those taps out. */
#include "cpu/product/layer.h"

enum {
    PIECE_PIXELS = 96, /* a long line is cut into pieces of about this many */
    BLOCK_PIXELS = 512,
    WIDE_DILATION = 4,
};

typedef struct direct {
    tn_cpu_layer layer;
    tn_cpu_matrix matrix; /* of one group */
    size_t pixel_bytes;   /* of the input */
    /* A block is whole lines of one plane, or a piece of one line. A unit is the least of them,
     * or a pixel if the layer is pointwise and needs no windows. */
    size_t block_lines, piece_pixels, pieces;
    size_t unit_count;
    bool by_columns; /* threads share out the panels of the weights, instead of the units */
    bool has_band, skips_taps;
    size_t line_pitch, plane_pitch; /* of the input, or of the band */
    size_t gemm_at;                 /* in scratch */
    tn_cpu_windows windows;
} direct;

/* The taps of a window that lie one after another in memory. */
static size_t adjacent_taps(const tn_cpu_geometry *g) {
    return g->groups == 1 && g->x.dilation == 1 ? tn_cpu_max(g->x.kernel, 1) : 1;
}

static tn_cpu_matrix matrix_of(const tn_cpu_form *f) {
    const size_t run = adjacent_taps(&f->sizes);
    return tn_cpu_matrix_of(&f->operands, f->tile, f->sizes.taps / run, run * f->sizes.inputs,
                            f->sizes.outputs);
}

static size_t group_pitch(const tn_cpu_matrix *m) {
    return tn_cpu_round_up(m->bytes, m->tile->lanes > 1 ? TN_ALIGNMENT : 1);
}

/* ---- Running ---- */

static void multiply_groups(const direct *d, const tn_cpu_gemm *first) {
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    tn_cpu_gemm_run(first);
    for (size_t group = 1; group < g->groups; group++) {
        tn_cpu_gemm gemm = *first;
        gemm.a +=
            group * g->inputs * (gemm.is_staged ? gemm.staging->size : gemm.staging->stored_size);
        gemm.b += group * group_pitch(&d->matrix);
        gemm.c = tn_cpu_output_at(&first->c, d->layer.form.output_size, 0, group * g->outputs);
        tn_cpu_gemm_run(&gemm);
    }
}

typedef struct block {
    const char *image;
    ptrdiff_t z, y, x; /* the first input, which may lie in the padding */
    size_t lines, pixels;
} block;

static void stage_block(const direct *d, const block *b, const tn_cpu_staging *staging,
                        char *band) {
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    void (*fill)(void *, uint32_t, size_t) = d->matrix.target->isa->kernels->staging->fill;
    const size_t pixel = g->groups * g->inputs * staging->size;
    const size_t height = tn_cpu_axis_span(&g->y, b->lines);
    const tn_cpu_range across =
        tn_cpu_clip(b->x, 1, tn_cpu_axis_span(&g->x, b->pixels), g->x.input);
    const size_t width = across.end - across.begin;
    char *filled = band; /* padding is filled in from one run of inputs to the next */
    for (size_t plane = 0; plane < g->z.kernel; plane++) {
        const size_t z = (size_t)b->z + plane * g->z.dilation;
        const tn_cpu_range down = tn_cpu_clip(b->y, 1, height, g->y.input);
        if (z >= g->z.input || width * pixel == 0 || down.begin == down.end)
            continue;
        const size_t first =
            (z * g->y.input + (size_t)b->y + down.begin) * g->x.input + (size_t)b->x + across.begin;
        char *to =
            band + plane * d->plane_pitch + down.begin * d->line_pitch + across.begin * pixel;
        staging->convert(&(tn_cpu_runs){.to = to,
                                        .from = b->image + first * d->pixel_bytes,
                                        .to_stride = d->line_pitch,
                                        .from_stride = g->x.input * d->pixel_bytes,
                                        .rows = down.end - down.begin,
                                        .bytes = width * d->pixel_bytes,
                                        .flip = staging->flip});
        for (size_t line = down.begin; line < down.end; line++, to += d->line_pitch) {
            fill(filled, staging->padding, (size_t)(to - filled));
            filled = to + width * pixel;
        }
    }
    const char *end = band + (g->z.kernel - 1) * d->plane_pitch + height * d->line_pitch;
    fill(filled, staging->padding, (size_t)(end - filled));
}

/* `gemm` comes with the place of the first unit's results. */
static void run_windows(const direct *d, tn_cpu_range units, tn_cpu_gemm gemm, void *scratch) {
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    const size_t image_bytes = g->z.input * g->y.input * g->x.input * d->pixel_bytes;
    gemm.windows = &d->windows;
    gemm.is_staged = d->has_band;
    for (size_t unit = units.begin; unit < units.end;) {
        const size_t line = unit / d->pieces, x = unit % d->pieces * d->piece_pixels;
        const size_t plane = line / g->y.output, y = line % g->y.output;
        const block b = {
            .image = d->layer.input + plane / g->z.output * image_bytes,
            .z = tn_cpu_axis_start(&g->z, plane % g->z.output),
            .y = tn_cpu_axis_start(&g->y, y),
            .x = tn_cpu_axis_start(&g->x, x),
            .lines = tn_cpu_min(d->block_lines, tn_cpu_min(g->y.output - y, units.end - unit)),
            .pixels = tn_cpu_min(d->piece_pixels, g->x.output - x),
        };
        if (d->has_band && d->layer.form.rounds_input) {
            const tn_cpu_sample *image =
                tn_cpu_sample_at(gemm.epilogue->requantization, &gemm.c, 0);
            const tn_cpu_staging own =
                tn_cpu_staging_of(&d->layer.form.operands, d->matrix.tile, &image->zero_point);
            stage_block(d, &b, &own, scratch);
        } else if (d->has_band) {
            stage_block(d, &b, gemm.staging, scratch);
        }
        gemm.a = d->has_band ? scratch
                             : b.image + (size_t)b.z * d->plane_pitch +
                                   (size_t)b.y * d->line_pitch + (size_t)b.x * d->pixel_bytes;
        gemm.rows = b.lines * b.pixels;
        multiply_groups(d, &gemm);
        gemm.c = tn_cpu_output_at(&gemm.c, d->layer.form.output_size, gemm.rows, 0);
        unit += b.lines;
    }
}

/* How many outputs, from one on and up to `end`, have the same taps within the input. */
static size_t alike_outputs(const tn_cpu_axis *axis, size_t output, size_t end) {
    const tn_cpu_range taps = tn_cpu_axis_taps(axis, output);
    size_t count = 1;
    while (output + count < end && tn_cpu_axis_taps(axis, output + count).begin == taps.begin &&
           tn_cpu_axis_taps(axis, output + count).end == taps.end)
        count++;
    return count;
}

/* A rectangle of outputs whose windows all have the same taps within the input. */
static void run_rectangle(const direct *d, tn_cpu_range lines, tn_cpu_range across,
                          size_t first_line, tn_cpu_gemm gemm, size_t *lists) {
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    size_t *rows = lists, *pixels = rows + BLOCK_PIXELS, *segments = pixels + BLOCK_PIXELS;
    const size_t image = lines.begin / g->y.output, width = across.end - across.begin;
    const tn_cpu_range ky = tn_cpu_axis_taps(&g->y, lines.begin % g->y.output);
    const tn_cpu_range kx = tn_cpu_axis_taps(&g->x, across.begin);
    tn_cpu_windows windows = {.rows = rows, .segments = segments, .selected = segments + g->taps};
    for (size_t y = 0; y < ky.end - ky.begin; y++) {
        for (size_t x = 0; x < kx.end - kx.begin; x++, windows.count++) {
            segments[windows.count] =
                (y * g->y.dilation * g->x.input + x * g->x.dilation) * d->pixel_bytes;
            segments[g->taps + windows.count] = (ky.begin + y) * g->x.kernel + kx.begin + x;
        }
    }
    gemm.a = d->layer.input;
    gemm.windows = &windows;
    gemm.c.pixels = pixels;
    for (size_t done = 0, count = (lines.end - lines.begin) * width; done < count;
         done += gemm.rows) {
        gemm.rows = tn_cpu_min(count - done, BLOCK_PIXELS);
        for (size_t i = 0; i < gemm.rows; i++) {
            const size_t line = lines.begin + (done + i) / width,
                         x = across.begin + (done + i) % width;
            const size_t top = (size_t)tn_cpu_axis_start(&g->y, line - image * g->y.output) +
                               ky.begin * g->y.dilation + image * g->y.input;
            const size_t left = (size_t)tn_cpu_axis_start(&g->x, x) + kx.begin * g->x.dilation;
            rows[i] = windows.count ? (top * g->x.input + left) * d->pixel_bytes : 0;
            pixels[i] = (line - first_line) * g->x.output + x;
        }
        multiply_groups(d, &gemm);
    }
}

static void run_rectangles(const direct *d, tn_cpu_range lines, tn_cpu_gemm gemm, void *scratch) {
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    for (size_t line = lines.begin, height; line < lines.end; line += height) {
        const size_t y = line % g->y.output;
        height = alike_outputs(&g->y, y, tn_cpu_min(g->y.output, y + lines.end - line));
        for (size_t x = 0, width; x < g->x.output; x += width) {
            width = alike_outputs(&g->x, x, g->x.output);
            run_rectangle(d, (tn_cpu_range){line, line + height}, (tn_cpu_range){x, x + width},
                          lines.begin, gemm, scratch);
        }
    }
}

/* `from` and `to` are those of the first unit. Only a pointwise layer takes a `from`. */
static inline __attribute__((always_inline)) void run_units(const direct *d, const char *from,
                                                            const tn_cpu_output *to,
                                                            tn_cpu_range units,
                                                            tn_cpu_range columns, char *scratch) {
    const tn_cpu_staging staging = tn_cpu_layer_staging(&d->layer);
    tn_cpu_gemm gemm = {.matrix = &d->matrix,
                        .b = d->layer.weights,
                        .columns = columns,
                        .staging = &staging,
                        .c = *to,
                        .epilogue = &d->layer.epilogue,
                        .scratch = scratch + d->gemm_at};
    if (d->skips_taps) {
        run_rectangles(d, units, gemm, scratch);
    } else if (d->windows.rows) {
        run_windows(d, units, gemm, scratch);
    } else {
        const size_t step = d->layer.form.sizes.input_step;
        gemm.a_stride = step == 1 ? d->pixel_bytes : staging.stored_size;
        gemm.a_step = step == 1 ? 0 : step * staging.stored_size;
        gemm.a = from ? from : d->layer.input + units.begin * gemm.a_stride;
        gemm.rows = units.end - units.begin;
        multiply_groups(d, &gemm);
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const direct *d = arguments;
    const tn_cpu_range units = {d->by_columns ? 0 : begin, d->by_columns ? d->unit_count : end};
    const size_t pixel = !d->pieces ? units.begin
                                    : units.begin / d->pieces * d->layer.form.sizes.x.output +
                                          units.begin % d->pieces * d->piece_pixels;
    const tn_cpu_output to =
        tn_cpu_output_at(&d->layer.output, d->layer.form.output_size, pixel, 0);
    run_units(d, NULL, &to, units,
              d->by_columns ? tn_cpu_panel_columns(&d->matrix, begin, end)
                            : (tn_cpu_range){0, d->matrix.columns},
              scratch);
}

static void run_lines(const tn_cpu_layer *layer, tn_cpu_ring from, const tn_cpu_output *to,
                      tn_cpu_range lines, void *scratch) {
    const direct *d = (const direct *)layer;
    const size_t units = d->pieces ? d->pieces : layer->form.sizes.x.output;
    run_units(d, from.data, to, (tn_cpu_range){lines.begin * units, lines.end * units},
              (tn_cpu_range){0, d->matrix.columns}, scratch);
}

/* ---- Planning ---- */

static bool is_pointwise(const tn_cpu_axis *axis) {
    return axis->kernel == 1 && axis->before == 0 && axis->input == axis->output &&
           (axis->stride == 1 || axis->input == 1);
}

static bool is_padded(const tn_cpu_axis *axis) {
    return axis->before > 0 || tn_cpu_axis_overhang(axis) > 0;
}

static bool is_widely_dilated(const tn_cpu_geometry *g) {
    return tn_cpu_max(g->y.dilation, g->x.dilation) >= WIDE_DILATION && adjacent_taps(g) == 1 &&
           tn_cpu_axis_is_unit(&g->z);
}

/* The share of a widely dilated layer's taps that lie within its input; 1 for any other. */
static double share_inside(const tn_cpu_geometry *g) {
    double share = 1;
    for (const tn_cpu_axis *axis = &g->y; is_widely_dilated(g); axis = &g->x) {
        size_t inside = 0;
        for (size_t tap = 0; tap < axis->kernel; tap++) {
            const tn_cpu_range outputs =
                tn_cpu_clip((ptrdiff_t)(tap * axis->dilation) - axis->before, axis->stride,
                            axis->output, axis->input);
            inside += outputs.end - outputs.begin;
        }
        if (axis->output > 0 && axis->kernel > 0)
            share *= (double)inside / (double)axis->kernel / (double)axis->output;
        if (axis == &g->x)
            break;
    }
    return share;
}

static void choose_blocks(direct *d, const tn_cpu_geometry *g, size_t pixel_bytes) {
    /* A piece should outweigh its halo, but a run cannot be stopped within one. */
    const size_t halo = tn_cpu_min(tn_cpu_axis_span(&g->x, 1) / g->x.stride,
                                   g->x.kernel > BLOCK_PIXELS ? BLOCK_PIXELS : SIZE_MAX);
    const bool splits_lines = g->x.output > BLOCK_PIXELS || g->y.output == 1;
    d->pieces = splits_lines ? tn_cpu_max(g->x.output / tn_cpu_max(PIECE_PIXELS, halo), 1) : 1;
    d->piece_pixels = tn_cpu_divide_up(g->x.output, d->pieces);
    d->pieces = tn_cpu_divide_up(g->x.output, d->piece_pixels);
    const size_t width = d->has_band ? tn_cpu_axis_span(&g->x, d->piece_pixels) : g->x.input;
    d->line_pitch = tn_cpu_product(width, pixel_bytes);
    const size_t line_bytes = tn_cpu_product(d->line_pitch, g->y.stride) + 1;
    const size_t lines = tn_cpu_min(d->matrix.target->l2 / 8 * 3 / line_bytes,
                                    tn_cpu_max(BLOCK_PIXELS / d->piece_pixels, 2 * g->y.kernel));
    const size_t blocks = tn_cpu_divide_up(g->y.output, tn_cpu_max(lines, 1));
    d->block_lines = d->pieces > 1 ? 1 : tn_cpu_divide_up(g->y.output, blocks);
    const size_t height = d->has_band ? tn_cpu_axis_span(&g->y, d->block_lines) : g->y.input;
    d->plane_pitch = tn_cpu_product(height, d->line_pitch);
}

typedef struct window_lists {
    const direct *direct;
    size_t *rows, *segments;
    size_t pixel_bytes;
} window_lists;

static void list_windows(const void *arguments) {
    const window_lists *lists = arguments;
    const direct *d = lists->direct;
    const tn_cpu_geometry *g = &d->layer.form.sizes;
    size_t *rows = lists->rows, *segments = lists->segments;
    for (size_t y = 0; y < d->block_lines; y++)
        for (size_t x = 0; x < d->piece_pixels; x++)
            *rows++ = y * g->y.stride * d->line_pitch + x * g->x.stride * lists->pixel_bytes;
    const size_t plane_step = d->plane_pitch * (d->has_band ? 1 : g->z.dilation);
    for (size_t z = 0; z < g->z.kernel; z++)
        for (size_t y = 0; y < g->y.kernel; y++)
            for (size_t x = 0; x < g->x.kernel; x += adjacent_taps(g))
                *segments++ = z * plane_step + y * g->y.dilation * d->line_pitch +
                              x * g->x.dilation * lists->pixel_bytes;
}

static tn_status plan_windows(tn_cpu_plan *plan, direct *d, const tn_cpu_geometry *g) {
    const tn_cpu_tile *tile = d->matrix.tile;
    const tn_cpu_staging staging = tn_cpu_layer_staging(&d->layer);
    const bool is_foreign = staging.converts || d->matrix.segment_depth % tile->step;
    d->has_band = is_padded(&g->z) || is_padded(&g->y) || is_padded(&g->x) ||
                  (is_foreign && g->taps > 1 && !tile->prepare);
    const size_t pixel_bytes = d->has_band ? g->groups * g->inputs * staging.size : d->pixel_bytes;
    choose_blocks(d, g, pixel_bytes);
    if (d->has_band) /* with room to read a last word whole */
        d->gemm_at = tn_cpu_round_up(tn_cpu_product(d->plane_pitch, g->z.kernel) + 8, TN_ALIGNMENT);
    size_t *rows = tn_cpu_plan_reserve(plan, d->block_lines * d->piece_pixels, sizeof *rows);
    size_t *segments = tn_cpu_plan_reserve(plan, d->matrix.segments, sizeof *segments);
    window_lists *lists =
        rows && segments ? tn_cpu_add_setup(plan, list_windows, sizeof *lists) : NULL;
    if (!lists)
        return TN_ERROR_MEMORY;
    *lists = (window_lists){d, rows, segments, pixel_bytes};
    d->windows = (tn_cpu_windows){.rows = rows, .segments = segments, .count = d->matrix.segments};
    return TN_OK;
}

static size_t packed_bytes(const tn_cpu_form *f) {
    const tn_cpu_matrix m = matrix_of(f);
    return tn_cpu_product(f->sizes.groups, group_pitch(&m));
}

static size_t cycles(tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_matrix m = matrix_of(f);
    /* Rows are prepared whole. Few channels suggest a picture, whose numbers fill their range. */
    if (g->is_transposed || f->tile->weights == TN_I16 ||
        (f->tile->prepare && (is_widely_dilated(g) || (g->inputs < 8 && g->taps > 1))))
        return SIZE_MAX;
    f->operands.coding = m.coding;
    const size_t group = tn_cpu_matrix_cycles(&m, tn_cpu_expected_pixels(g), g->input_step != 1);
    if (group == SIZE_MAX)
        return SIZE_MAX;
    const double all = (double)tn_cpu_product(group + 100, g->groups) * share_inside(g);
    return tn_cpu_with_weights(m.target, (size_t)all, packed_bytes(f));
}

static void pack(const tn_cpu_form *f, const void *filter, char *packed) {
    const tn_cpu_matrix m = matrix_of(f);
    for (size_t group = 0; group < f->sizes.groups; group++) {
        const tn_cpu_source source = tn_cpu_source_of(&f->sizes, filter, group);
        tn_cpu_pack(&m, &f->operands, &source, packed + group * group_pitch(&m));
    }
}

static tn_status plan_layer(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    direct *d = (direct *)stage->layer;
    tn_cpu_form *f = &d->layer.form;
    const tn_cpu_geometry *g = &f->sizes;
    const size_t pixels = tn_cpu_line_count(g) * g->x.output;
    d->matrix = matrix_of(f);
    d->pixel_bytes = g->groups * g->inputs * tn_dtype_size(f->operands.input);
    /* The tile may have been chosen before a volume turned out to be a single plane. */
    d->skips_taps = !f->tile->prepare && share_inside(g) < 0.75;
    stage->is_pointwise = is_pointwise(&g->z) && is_pointwise(&g->y) && is_pointwise(&g->x);
    if (d->skips_taps) {
        d->pieces = 1;
        d->gemm_at = tn_cpu_round_up(2 * (BLOCK_PIXELS + g->taps) * sizeof(size_t), TN_ALIGNMENT);
    } else if (!stage->is_pointwise) {
        TN_TRY(plan_windows(plan, d, g));
    }
    d->unit_count = d->pieces ? tn_cpu_line_count(g) * d->pieces : pixels;
    d->by_columns = !f->tile->depth_lanes &&
                    tn_cpu_prefers_columns(
                        &d->matrix, 1, d->unit_count < plan->threads ? 1 : pixels, plan->threads);
    stage->adds_in_place = !d->matrix.is_integer && !d->skips_taps;
    stage->lines = d->by_columns || f->rounds_input ? NULL : run_lines;
    stage->step = (tn_cpu_step){
        .kernel = f->tile->depth_lanes  ? "narrow"
                  : d->skips_taps       ? "dilated"
                  : stage->is_pointwise ? "gemm"
                                        : "direct",
        .task = run,
        .count = d->by_columns ? tn_cpu_panel_count(&d->matrix) : d->unit_count,
        .cycles = tn_cpu_product(tn_cpu_matrix_cycles(&d->matrix, pixels, false), g->groups),
        .scratch = d->gemm_at + tn_cpu_gemm_scratch(&d->matrix, pixels),
        .costly_start = d->by_columns || d->matrix.bytes > 64 * pixels,
    };
    return TN_OK;
}

const tn_cpu_method tn_cpu_direct_method = {.cycles = cycles,
                                            .packed_bytes = packed_bytes,
                                            .pack = pack,
                                            .plan = plan_layer,
                                            .size = sizeof(direct)};
