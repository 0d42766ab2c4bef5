/* The Winograd method: when to use it, its weights, and its blocks of tiles. */
#include "cpu/linear/winograd.h"

enum {
    BLOCK_BYTES = 192 * 1024,  /* of a block's points */
    CACHED_BYTES = 128 * 1024, /* weights that stay in the second-level cache beside those */
    MOST_WEIGHT_BYTES = 24 << 20,
};

typedef struct winograd {
    tn_cpu_layer layer;
    const tn_cpu_winograd_variant *variant;
    size_t points;
    size_t tiles_y, tiles_x, tile_count, block_tiles;
    size_t input_pitch, output_pitch; /* from point to point */
    bool by_columns;                  /* threads share out the panels, instead of the tiles */
    const float *zeros;               /* a pixel of the padding */
} winograd;

static size_t point_count(const tn_cpu_winograd_variant *variant) {
    return tn_cpu_winograd_side(variant->y) * tn_cpu_winograd_side(variant->x);
}

static size_t point_weights(const tn_cpu_form *f) {
    return tn_cpu_gemm_packed_count(f->inputs, f->outputs);
}

/* From tile to tile. The extra line keeps a product's rows apart in the cache. */
static size_t tile_pitch(const winograd *w, size_t pitch) {
    return w->points * pitch + TN_ALIGNMENT / sizeof(float);
}

/* ---- Running ---- */

typedef struct tile {
    const float *image;
    ptrdiff_t y, x;      /* its first input */
    size_t first;        /* its first output pixel, among all */
    size_t rows, pixels; /* of its outputs that lie in the image */
} tile;

static tile find_tile(const winograd *w, size_t index) {
    const tn_cpu_form *f = &w->layer.form;
    const size_t row = index / w->tiles_x, image = row / w->tiles_y;
    const size_t y = row % w->tiles_y * w->variant->y.outputs;
    const size_t x = index % w->tiles_x * w->variant->x.outputs;
    return (tile){
        w->layer.input + image * f->y.input * f->x.input * f->inputs,
        tn_cpu_axis_start(&f->y, y),
        tn_cpu_axis_start(&f->x, x),
        (image * f->y.output + y) * f->x.output + x,
        tn_cpu_min(w->variant->y.outputs, f->y.output - y),
        tn_cpu_min(w->variant->x.outputs, f->x.output - x),
    };
}

static void find_pixels(const winograd *w, const tile *t, const float **pixels) {
    const tn_cpu_form *f = &w->layer.form;
    const size_t height = tn_cpu_winograd_side(w->variant->y);
    const size_t width = tn_cpu_winograd_side(w->variant->x);
    for (size_t i = 0, y = (size_t)t->y; i < height; i++, y++) {
        const size_t length = y < f->y.input ? f->x.input : 0;
        size_t offset = (y * f->x.input + (size_t)t->x) * f->inputs;
        for (size_t j = 0, x = (size_t)t->x; j < width; j++, x++, offset += f->inputs)
            *pixels++ = x < length ? t->image + offset : w->zeros;
    }
}

static tn_cpu_patch tile_row(const winograd *w, const tile *t, size_t y, tn_cpu_range columns) {
    const size_t pixel = t->first + y * w->layer.form.x.output, stride = w->layer.output_stride;
    return (tn_cpu_patch){w->layer.output + pixel * stride + columns.begin,
                          stride,
                          pixel,
                          columns.begin,
                          t->pixels,
                          columns.end - columns.begin};
}

/* One tap of the filter, for a vector of outputs, from its points. */
static vf32 recover_tap(const winograd *w, const float *weights, const float *along_y,
                        const float *along_x) {
    const size_t width = tn_cpu_winograd_side(w->variant->x);
    vf32 tap = vf32_zero();
    for (size_t y = 0; y < tn_cpu_winograd_side(w->variant->y); y++)
        for (size_t x = 0; x < width; x++, weights += point_weights(&w->layer.form))
            tap += vf32_load(weights) * (along_y[y] * along_x[x]);
    return tap;
}

/* The tile's sums for one vector of a panel, by plain convolution. */
static void convolve_vector(const winograd *w, const float *const *pixels, const float *weights,
                            size_t panel_width, vf32 sums[TN_CPU_WINOGRAD_POINTS]) {
    const tn_cpu_winograd_variant *v = w->variant;
    const size_t width = tn_cpu_winograd_side(v->x);
    tn_cpu_winograd_matrix along_y, along_x;
    tn_cpu_winograd_recovery_matrix(v->y, along_y);
    tn_cpu_winograd_recovery_matrix(v->x, along_x);
    for (size_t tap = 0; tap < w->layer.form.taps; tap++) {
        const size_t tap_y = tap / v->x.kernel, tap_x = tap % v->x.kernel;
        for (size_t i = 0; i < w->layer.form.inputs; i++) {
            const vf32 weight =
                recover_tap(w, weights + i * panel_width, along_y[tap_y], along_x[tap_x]);
            for (size_t y = 0; y < v->y.outputs; y++) {
                for (size_t x = 0; x < v->x.outputs; x++) {
                    const float *pixel = pixels[(y + tap_y) * width + x + tap_x];
                    if (pixel != w->zeros)
                        sums[y * width + x] += weight * pixel[i];
                }
            }
        }
    }
}

/* The transforms smear an infinity or a NaN over the whole tile, and turn the one into the other.
 * Such a tile is done again, slowly, so that it reaches just the outputs that it should. */
static TN_NOINLINE void redo_tile(const winograd *w, const tile *t, tn_cpu_range columns) {
    const tn_cpu_layer *layer = &w->layer;
    const float *pixels[TN_CPU_WINOGRAD_POINTS], *bias = layer->epilogue.bias;
    find_pixels(w, t, pixels);
    for (size_t panel = columns.begin, width; panel < columns.end; panel += width) {
        width = tn_cpu_gemm_panel_width(columns.end - panel);
        for (size_t column = panel; column < panel + width; column += TN_LANES) {
            const size_t lanes = columns.end - column;
            vf32 sums[TN_CPU_WINOGRAD_POINTS];
            for (size_t i = 0; i < w->points; i++)
                sums[i] = bias ? vf32_load_upto(bias + column, lanes) : vf32_zero();
            convolve_vector(w, pixels, layer->weights + panel * layer->form.inputs + column - panel,
                            width, sums);
            for (size_t y = 0; y < t->rows; y++) {
                float *row = tile_row(w, t, y, (tn_cpu_range){column, column}).data;
                for (size_t x = 0; x < t->pixels; x++)
                    vf32_store_upto(row + x * layer->output_stride,
                                    sums[y * tn_cpu_winograd_side(w->variant->x) + x], lanes);
            }
        }
    }
}

static void collect_tile(const winograd *w, const tile *t, const float *points,
                         const tn_cpu_split *split, tn_cpu_range columns) {
    const tn_cpu_epilogue *epilogue = &w->layer.epilogue;
    const size_t addend_offset = t->first * epilogue->residual_stride + columns.begin;
    const tn_cpu_winograd_target target = {
        .split = split,
        .bias = epilogue->bias ? epilogue->bias + columns.begin : NULL,
        .addend = split->addend ? split->addend + addend_offset : NULL,
        .output = tile_row(w, t, 0, columns).data,
        .channels = columns.end - columns.begin,
        .width = w->layer.form.x.output,
        .output_stride = w->layer.output_stride,
        .addend_stride = epilogue->residual_stride,
        .rows = t->rows,
        .pixels = t->pixels,
    };
    const bool finite = w->variant->collect(points, w->output_pitch, &target);
    if (!finite)
        redo_tile(w, t, columns);
    for (size_t y = 0; (split->has_rest || !finite) && y < t->rows; y++) {
        const tn_cpu_patch patch = tile_row(w, t, y, columns);
        tn_cpu_finish(finite ? &split->rest : epilogue, &patch);
    }
}

static void run_block(const winograd *w, size_t first, size_t count, tn_cpu_range columns,
                      float *scratch) {
    const tn_cpu_form *f = &w->layer.form;
    const size_t input_stride = tile_pitch(w, w->input_pitch);
    const size_t output_stride = tile_pitch(w, w->output_pitch);
    float *inputs = scratch, *outputs = scratch + w->block_tiles * input_stride;
    for (size_t i = 0; i < count; i++) {
        const tile t = find_tile(w, first + i);
        const float *pixels[TN_CPU_WINOGRAD_POINTS];
        find_pixels(w, &t, pixels);
        w->variant->spread(pixels, f->inputs, inputs + i * input_stride, w->input_pitch);
    }
    tn_cpu_gemm_run_stack(
        &(tn_cpu_gemm){
            .a = inputs,
            .a_stride = input_stride,
            .packed = w->layer.weights + columns.begin * f->inputs,
            .c = outputs,
            .c_stride = output_stride,
            .rows = count,
            .columns = tn_cpu_round_up(columns.end - columns.begin, TN_LANES),
            .depth = f->inputs,
        },
        &(tn_cpu_gemm_stack){w->points, w->input_pitch, point_weights(f), w->output_pitch});
    const tn_cpu_split split =
        tn_cpu_split_epilogue(&w->layer.epilogue, !w->layer.epilogue.residual_columns);
    for (size_t i = 0; i < count; i++) {
        const tile t = find_tile(w, first + i);
        collect_tile(w, &t, outputs + i * output_stride, &split, columns);
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const winograd *w = arguments;
    const tn_cpu_range columns =
        tn_cpu_share_columns(w->by_columns, w->layer.form.outputs, w->tile_count, &begin, &end);
    if (begin == end)
        return;
    const size_t blocks = tn_cpu_divide_up(end - begin, w->block_tiles);
    const size_t tiles = tn_cpu_round_up(tn_cpu_divide_up(end - begin, blocks), 4);
    for (; begin < end; begin += tiles)
        run_block(w, begin, tn_cpu_min(tiles, end - begin), columns, scratch);
}

/* ---- Choosing ---- */

static bool fits_axis(const tn_cpu_axis *axis, size_t kernel) {
    return axis->kernel == kernel && axis->stride == 1 && axis->dilation == 1;
}

/* Of the multiplications, or of bringing in the weights, whichever takes longer. */
static size_t product_cycles(const tn_cpu_form *f, size_t rows, size_t matrices) {
    const size_t bytes = tn_cpu_product(point_weights(f), matrices * sizeof(float));
    const size_t bytes_per_cycle = bytes <= (4 << 20) ? 12 : 4;
    const size_t multiplying =
        tn_cpu_product(tn_cpu_gemm_cycles(rows, f->outputs, f->inputs), matrices);
    return tn_cpu_max(multiplying, bytes / bytes_per_cycle) + bytes / 16;
}

/* A length that is not known yet is taken to be a modest one. */
static size_t expected_tiles(const tn_cpu_form *f, size_t height, size_t width) {
    const size_t rows = f->y.output ? f->y.output : 16, pixels = f->x.output ? f->x.output : 64;
    return tn_cpu_max(f->batch, 1) * tn_cpu_divide_up(rows, height) *
           tn_cpu_divide_up(pixels, width);
}

static size_t variant_cycles(const tn_cpu_form *f, const tn_cpu_winograd_variant *variant) {
    const size_t tiles = expected_tiles(f, variant->y.outputs, variant->x.outputs);
    const size_t points = point_count(variant);
    const size_t transforms = points * (3 * (f->inputs + f->outputs) / TN_LANES + 4);
    return product_cycles(f, tiles, points) + tn_cpu_product(tiles, transforms);
}

static unsigned choose(const tn_cpu_form *f) {
    if (f->groups != 1 || f->inputs < TN_LANES || !tn_cpu_axis_is_unit(&f->z))
        return 0;
    size_t least = product_cycles(f, expected_tiles(f, 1, 1), f->taps) / 8 * 7;
    unsigned best = 0;
    for (unsigned i = 0; tn_cpu_winograd_variants[i].name; i++) {
        const tn_cpu_winograd_variant *v = &tn_cpu_winograd_variants[i];
        if (fits_axis(&f->y, v->y.kernel) && fits_axis(&f->x, v->x.kernel) &&
            point_weights(f) <= MOST_WEIGHT_BYTES / sizeof(float) / point_count(v) &&
            variant_cycles(f, v) < least) {
            least = variant_cycles(f, v);
            best = i + 1;
        }
    }
    return best;
}

static const tn_cpu_winograd_variant *variant_of(const tn_cpu_form *f) {
    return &tn_cpu_winograd_variants[f->variant - 1];
}

/* ---- Weights: a packed matrix for each point ---- */

static size_t packed_count(const tn_cpu_form *f) {
    return point_weights(f) * point_count(variant_of(f));
}

/* to[point * stride] = the sum over taps of matrix[point][tap] * from[tap * stride]. */
static void transform_taps(vf32 *to, const vf32 *from, size_t stride, tn_cpu_winograd_axis axis,
                           tn_cpu_winograd_matrix matrix) {
    for (size_t point = 0; point < tn_cpu_winograd_side(axis); point++) {
        vf32 sum = from[0] * matrix[point][0];
        for (size_t tap = 1; tap < axis.kernel; tap++)
            sum = vf32_fma(from[tap * stride], vf32_splat(matrix[point][tap]), sum);
        to[point * stride] = sum;
    }
}

/* Packs each tap where a point will be, then transforms them in place. */
static void pack(const tn_cpu_form *f, const void *filter, float *packed) {
    const tn_cpu_winograd_variant *v = variant_of(f);
    const size_t count = point_weights(f), width = tn_cpu_winograd_side(v->x);
    for (size_t panel = 0; panel < tn_cpu_gemm_panel_count(f->outputs); panel++) {
        const size_t first = tn_cpu_gemm_panel_start(panel, f->outputs);
        for (size_t tap = 0; tap < f->taps; tap++)
            tn_cpu_gemm_pack(packed + tap * count + first * f->inputs,
                             (const char *)filter +
                                 (tap * f->tap_stride + first * f->output_stride) * sizeof(float),
                             f->inputs, tn_cpu_gemm_panel_start(panel + 1, f->outputs) - first,
                             f->input_stride, f->output_stride);
    }
    tn_cpu_winograd_matrix along_y, along_x;
    tn_cpu_winograd_filter_matrix(v->y, along_y);
    tn_cpu_winograd_filter_matrix(v->x, along_x);
    for (size_t i = 0; i < count; i += TN_LANES) {
        vf32 taps[TN_CPU_WINOGRAD_POINTS], halfway[TN_CPU_WINOGRAD_POINTS];
        for (size_t tap = 0; tap < f->taps; tap++)
            taps[tap] = vf32_load(packed + tap * count + i);
        for (size_t x = 0; x < v->x.kernel; x++)
            transform_taps(halfway + x, taps + x, v->x.kernel, v->y, along_y);
        for (size_t y = 0; y < tn_cpu_winograd_side(v->y); y++) {
            transform_taps(taps, halfway + y * v->x.kernel, 1, v->x, along_x);
            for (size_t x = 0; x < width; x++)
                vf32_store(packed + (y * width + x) * count + i, taps[x]);
        }
    }
}

/* ---- Planning ---- */

static tn_status plan_layer(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    winograd w = {.variant = variant_of(f), .points = point_count(variant_of(f))};
    w.tiles_y = tn_cpu_divide_up(f->y.output, w.variant->y.outputs);
    w.tiles_x = tn_cpu_divide_up(f->x.output, w.variant->x.outputs);
    w.tile_count = f->batch * w.tiles_y * w.tiles_x;
    w.input_pitch = tn_cpu_round_up(f->inputs, TN_LANES);
    w.output_pitch = tn_cpu_round_up(f->outputs, TN_LANES);
    const size_t tile_bytes =
        (tile_pitch(&w, w.input_pitch) + tile_pitch(&w, w.output_pitch)) * sizeof(float);
    const size_t weight_bytes = packed_count(f) * sizeof(float);
    /* Each block reads all the weights, so the further away they are, the larger it should be. */
    const size_t least = weight_bytes <= CACHED_BYTES ? 12 : weight_bytes <= (1 << 20) ? 16 : 64;
    w.block_tiles = tn_cpu_min(tn_cpu_max(BLOCK_BYTES / tile_bytes, least), w.tile_count);
    w.block_tiles = tn_cpu_round_up(tn_cpu_min(w.block_tiles, 64), 4);
    w.by_columns = tn_cpu_prefers_columns(plan, f->outputs, f->inputs * w.points, w.tile_count);
    w.zeros = tn_cpu_plan_allocate(plan, f->inputs, sizeof(float));
    stage->step = (tn_cpu_step){
        .kernel = w.variant->name,
        .task = run,
        .count = w.by_columns ? w.output_pitch / TN_LANES : w.tile_count,
        .cycles = variant_cycles(f, w.variant),
        .scratch = w.block_tiles * tile_bytes,
        .costly_start = true,
    };
    winograd *arguments = w.zeros ? tn_cpu_plan_allocate(plan, 1, sizeof w) : NULL;
    if (!arguments)
        return TN_ERROR_MEMORY;
    stage->layer = &arguments->layer;
    *arguments = w;
    return TN_OK;
}

const tn_cpu_method tn_cpu_winograd_method = {choose, packed_count, pack, plan_layer};
