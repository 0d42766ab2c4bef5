/* The Winograd method: blocks of tiles, from their inputs to their outputs. */
#include "cpu/linear/winograd.h"

enum {
    BLOCK_BYTES = 192 * 1024,  /* of a block's points */
    CACHED_BYTES = 128 * 1024, /* weights that stay in the second-level cache beside those */
};

typedef struct winograd {
    tn_cpu_layer layer;
    tn_cpu_winograd layout;
    size_t tiles_y, tiles_x, tile_count, block_tiles;
    size_t input_pitch, output_pitch; /* from point to point */
    bool by_columns;                  /* threads share out the panels, instead of the tiles */
    const float *zeros;               /* a pixel of the padding */
} winograd;

/* From tile to tile. The extra line keeps a product's rows apart in the cache. */
static size_t tile_pitch(const winograd *w, size_t pitch) {
    return w->layout.points * pitch + TN_ALIGNMENT / sizeof(float);
}

/* ---- Running ---- */

typedef struct tile {
    const float *image;
    ptrdiff_t y, x;      /* its first input */
    size_t first;        /* its first output pixel, among all */
    size_t rows, pixels; /* of its outputs that lie in the image */
} tile;

/* How many of a tile's outputs lie within the axis, when the first is at `start`. */
static size_t outputs_inside(const tn_cpu_axis *axis, size_t start, size_t count) {
    return tn_cpu_clip((ptrdiff_t)start, axis->dilation, count, axis->output).end;
}

static tile find_tile(const winograd *w, size_t index) {
    const tn_cpu_form *f = &w->layer.form;
    const size_t row = index / w->tiles_x, image = row / w->tiles_y;
    const size_t y =
        tn_cpu_comb_start(row % w->tiles_y, w->layout.variant->y.outputs, f->y.dilation);
    const size_t x =
        tn_cpu_comb_start(index % w->tiles_x, w->layout.variant->x.outputs, f->x.dilation);
    return (tile){
        w->layer.input + image * f->y.input * f->x.input * f->inputs,
        tn_cpu_axis_start(&f->y, y),
        tn_cpu_axis_start(&f->x, x),
        (image * f->y.output + y) * f->x.output + x,
        outputs_inside(&f->y, y, w->layout.variant->y.outputs),
        outputs_inside(&f->x, x, w->layout.variant->x.outputs),
    };
}

/* The inputs of one piece of the filter. */
static void find_pixels(const winograd *w, const tile *t, size_t piece_y, size_t piece_x,
                        const float **pixels) {
    const tn_cpu_form *f = &w->layer.form;
    const tn_cpu_winograd_variant *v = w->layout.variant;
    const size_t height = tn_cpu_winograd_side(v->y), width = tn_cpu_winograd_side(v->x);
    const size_t top =
        (size_t)t->y + tn_cpu_comb_start(piece_y, v->y.kernel, f->y.stride) * f->y.dilation;
    const size_t left =
        (size_t)t->x + tn_cpu_comb_start(piece_x, v->x.kernel, f->x.stride) * f->x.dilation;
    const size_t step = f->x.stride * f->x.dilation, pitch = step * f->inputs;
    for (size_t i = 0, y = top; i < height; i++, y += f->y.stride * f->y.dilation) {
        const size_t length = y < f->y.input ? f->x.input : 0;
        size_t offset = (y * f->x.input + left) * f->inputs;
        if (left < length && left + (width - 1) * step < length) {
            for (size_t j = 0; j < width; j += 2, offset += 2 * pitch) { /* the width is even */
                *pixels++ = t->image + offset;
                *pixels++ = t->image + offset + pitch;
            }
            continue;
        }
        for (size_t j = 0, x = left; j < width; j++, x += step, offset += pitch)
            *pixels++ = x < length ? t->image + offset : w->zeros;
    }
}

static void spread_tile(const winograd *w, const tile *t, float *points) {
    const size_t channels = w->layer.form.inputs;
    for (size_t y = 0; y < w->layout.pieces_y; y++) {
        for (size_t x = 0; x < w->layout.pieces_x; x++, points += channels) {
            const float *pixels[TN_CPU_WINOGRAD_POINTS];
            find_pixels(w, t, y, x, pixels);
            w->layout.variant->spread(pixels, channels, points, w->input_pitch);
        }
    }
}

static size_t output_pixel(const winograd *w, const tile *t, size_t y, size_t x) {
    const tn_cpu_form *f = &w->layer.form;
    return t->first + y * f->y.dilation * f->x.output + x * f->x.dilation;
}

static void finish_tile(const winograd *w, const tile *t, const tn_cpu_epilogue *epilogue,
                        tn_cpu_range columns) {
    const size_t run = w->layer.form.x.dilation == 1 ? t->pixels : 1,
                 stride = w->layer.output_stride;
    for (size_t y = 0; y < t->rows; y++) {
        for (size_t x = 0; x < t->pixels; x += run) {
            const size_t pixel = output_pixel(w, t, y, x);
            tn_cpu_finish(epilogue,
                          &(tn_cpu_patch){w->layer.output + pixel * stride + columns.begin, stride,
                                          pixel, columns.begin, run, columns.end - columns.begin});
        }
    }
}

/* One tap of the filter, for a vector of outputs, from its points. */
static vf32 recover_tap(const winograd *w, const float *weights, const float *along_y,
                        const float *along_x) {
    const size_t width = tn_cpu_winograd_side(w->layout.variant->x);
    vf32 tap = vf32_zero();
    for (size_t y = 0; y < tn_cpu_winograd_side(w->layout.variant->y); y++)
        for (size_t x = 0; x < width; x++, weights += w->layout.point_weights)
            tap += vf32_load(weights) * (along_y[y] * along_x[x]);
    return tap;
}

/* Adds one piece to the tile's sums for one vector of a panel, by plain convolution. */
static void convolve_piece(const winograd *w, const tile *t, size_t piece, const float *weights,
                           size_t panel_width, vf32 sums[TN_CPU_WINOGRAD_POINTS]) {
    const tn_cpu_winograd_variant *v = w->layout.variant;
    const size_t width = tn_cpu_winograd_side(v->x);
    tn_cpu_winograd_matrix along_y, along_x;
    tn_cpu_winograd_recovery_matrix(v->y, along_y);
    tn_cpu_winograd_recovery_matrix(v->x, along_x);
    const float *pixels[TN_CPU_WINOGRAD_POINTS];
    find_pixels(w, t, piece / w->layout.pieces_x, piece % w->layout.pieces_x, pixels);
    weights += piece * w->layer.form.inputs * panel_width;
    for (size_t tap = 0; tap < v->y.kernel * v->x.kernel; tap++) {
        if (tn_cpu_winograd_tap(&w->layer.form, &w->layout, piece, tap) == SIZE_MAX)
            continue;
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
    const float *bias = layer->epilogue.bias;
    for (size_t panel = columns.begin, width; panel < columns.end; panel += width) {
        width = tn_cpu_gemm_panel_width(columns.end - panel);
        for (size_t column = panel; column < panel + width; column += TN_LANES) {
            const size_t lanes = columns.end - column;
            vf32 sums[TN_CPU_WINOGRAD_POINTS];
            for (size_t i = 0; i < w->layout.points; i++)
                sums[i] = bias ? vf32_load_upto(bias + column, lanes) : vf32_zero();
            const float *weights = layer->weights + panel * w->layout.depth + column - panel;
            for (size_t piece = 0; piece < w->layout.pieces_y * w->layout.pieces_x; piece++)
                convolve_piece(w, t, piece, weights, width, sums);
            for (size_t y = 0; y < t->rows; y++)
                for (size_t x = 0; x < t->pixels; x++)
                    vf32_store_upto(
                        layer->output + output_pixel(w, t, y, x) * layer->output_stride + column,
                        sums[y * tn_cpu_winograd_side(w->layout.variant->x) + x], lanes);
        }
    }
    finish_tile(w, t, &layer->epilogue, columns);
}

static void collect_tile(const winograd *w, const tile *t, const float *points,
                         const tn_cpu_split *split, tn_cpu_range columns) {
    const tn_cpu_epilogue *epilogue = &w->layer.epilogue;
    const size_t addend_offset = t->first * epilogue->residual_stride + columns.begin;
    const tn_cpu_winograd_target target = {
        .split = split,
        .bias = epilogue->bias ? epilogue->bias + columns.begin : NULL,
        .addend = split->addend ? split->addend + addend_offset : NULL,
        .output = w->layer.output + t->first * w->layer.output_stride + columns.begin,
        .channels = columns.end - columns.begin,
        .row_step = w->layer.form.x.output * w->layer.form.y.dilation,
        .pixel_step = w->layer.form.x.dilation,
        .output_stride = w->layer.output_stride,
        .addend_stride = epilogue->residual_stride,
        .rows = t->rows,
        .pixels = t->pixels,
    };
    if (!w->layout.variant->collect(points, w->output_pitch, &target))
        redo_tile(w, t, columns);
    else if (split->has_rest)
        finish_tile(w, t, &split->rest, columns);
}

static void run_block(const winograd *w, size_t first, size_t count, tn_cpu_range columns,
                      float *scratch) {
    const size_t input_stride = tile_pitch(w, w->input_pitch);
    const size_t output_stride = tile_pitch(w, w->output_pitch);
    float *inputs = scratch, *outputs = scratch + w->block_tiles * input_stride;
    tile *tiles = (tile *)(outputs + w->block_tiles * output_stride);
    for (size_t i = 0; i < count; i++)
        tiles[i] = find_tile(w, first + i);
    for (size_t i = 0; i < count; i++)
        spread_tile(w, &tiles[i], inputs + i * input_stride);
    tn_cpu_gemm_run_stack(
        &(tn_cpu_gemm){
            .a = inputs,
            .a_stride = input_stride,
            .packed = w->layer.weights + columns.begin * w->layout.depth,
            .c = outputs,
            .c_stride = output_stride,
            .rows = count,
            .columns = tn_cpu_round_up(columns.end - columns.begin, TN_LANES),
            .depth = w->layout.depth,
        },
        &(tn_cpu_gemm_stack){w->layout.points, w->input_pitch, w->layout.point_weights,
                             w->output_pitch});
    const tn_cpu_split split =
        tn_cpu_split_epilogue(&w->layer.epilogue, !w->layer.epilogue.residual_columns);
    for (size_t i = 0; i < count; i++)
        collect_tile(w, &tiles[i], outputs + i * output_stride, &split, columns);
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

/* ---- Planning ---- */

static tn_status plan_layer(tn_cpu_plan *plan, const tn_cpu_form *f, tn_cpu_stage *stage) {
    winograd w = {.layout = tn_cpu_winograd_layout(f, f->variant)};
    w.tiles_y = tn_cpu_comb_count(f->y.output, w.layout.variant->y.outputs, f->y.dilation);
    w.tiles_x = tn_cpu_comb_count(f->x.output, w.layout.variant->x.outputs, f->x.dilation);
    w.tile_count = f->batch * w.tiles_y * w.tiles_x;
    w.input_pitch = tn_cpu_round_up(w.layout.depth, TN_LANES);
    w.output_pitch = tn_cpu_round_up(f->outputs, TN_LANES);
    const size_t tile_bytes =
        (tile_pitch(&w, w.input_pitch) + tile_pitch(&w, w.output_pitch)) * sizeof(float);
    const size_t weight_bytes = tn_cpu_winograd_packed_count(f) * sizeof(float);
    /* Each block reads all the weights, so the further away they are, the larger it should be. */
    const size_t least = weight_bytes <= CACHED_BYTES ? 12 : weight_bytes <= (1 << 20) ? 16 : 64;
    w.block_tiles = tn_cpu_min(tn_cpu_max(BLOCK_BYTES / tile_bytes, least), w.tile_count);
    w.block_tiles = tn_cpu_round_up(tn_cpu_min(w.block_tiles, 64), 4);
    w.by_columns =
        tn_cpu_prefers_columns(plan, f->outputs, w.layout.depth * w.layout.points, w.tile_count);
    w.zeros = tn_cpu_plan_allocate(plan, f->inputs, sizeof(float));
    stage->step = (tn_cpu_step){
        .kernel = w.layout.variant->name,
        .task = run,
        .count = w.by_columns ? w.output_pitch / TN_LANES : w.tile_count,
        .cycles = tn_cpu_winograd_cycles(f, &w.layout),
        .scratch = w.block_tiles * (tile_bytes + sizeof(tile)),
        .costly_start = true,
    };
    winograd *arguments = w.zeros ? tn_cpu_plan_allocate(plan, 1, sizeof w) : NULL;
    if (!arguments)
        return TN_ERROR_MEMORY;
    stage->layer = &arguments->layer;
    *arguments = w;
    return TN_OK;
}

const tn_cpu_method tn_cpu_winograd_method = {tn_cpu_winograd_choose, tn_cpu_winograd_packed_count,
                                              tn_cpu_winograd_pack, plan_layer};
