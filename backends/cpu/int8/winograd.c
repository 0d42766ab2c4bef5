/* The usual filter transform has fractions; this one is 24 times as large along each axis, so the
 * results are 576 = 9 * 64 times too large. They are computed modulo 2^32, where 9 has an inverse,
 * which leaves 26 bits for a sum. Transformed inputs are within 100 * 255 and transformed weights
 * within 144 * 128, so both fit in 16 bits.
 *
 * Weights are transformed as they are needed, from the direct kernel's packed bytes: transformed,
 * they would take eight times the memory, and reading that is no quicker. */
#include "cpu/int8/winograd.h"

enum {
    SIDE = 4, /* of a tile of outputs */
    SPAN = 6, /* of the inputs under it */
    POINTS = SPAN * SPAN,
    GROUP = TN_CPU_TILE_ROWS, /* tiles that are multiplied together */
    GROUP_SUMS = POINTS * GROUP * TN_PANEL,
    CHUNK_PAIRS = 48,         /* the most pairs of channels whose weights are transformed at once */
    BLOCK_BYTES = 200 * 1024, /* of transformed inputs, which should stay in L2 */
    LEAST_BLOCK_TILES = 16,
    SUM_LIMIT = 1 << 25,
};

#define INVERSE_OF_9 0x38e38e39U

typedef struct winograd {
    const void *input;
    void *output;
    size_t output_stride;
    const tn_cpu_int8_layer *layer;
    tn_cpu_band band;
    tn_cpu_split split; /* whose rows are rows of tiles */
    size_t height, width, row_tiles;
    ptrdiff_t top;
    size_t depth;       /* the channels, rounded up to whole vectors */
    size_t chunk_pairs; /* at most CHUNK_PAIRS */
    /* Where things are in scratch, which starts with the transformed inputs. The band is done with
     * by the time that the transformed weights take its place. */
    size_t weights_at, products_at, sums_at;
} winograd;

/* ---- The transforms, along one axis ---- */

TN_INLINE void spread_inputs(const vi16 d[SPAN], vi16 v[SPAN]) {
    const vi16 even = d[4] - d[2], odd = d[3] - d[1];
    const vi16 far_even = d[4] - d[2] * 4, far_odd = d[3] - d[1] * 4;
    v[0] = (d[0] - d[2]) * 4 + even;
    v[1] = far_even + far_odd;
    v[2] = far_even - far_odd;
    v[3] = even + odd * 2;
    v[4] = even - odd * 2;
    v[5] = d[5] - d[3] - odd * 4;
}

/* The last point is left at half its size, to fit. */
TN_INLINE void spread_weights(const vi16 g[3], vi16 u[SPAN]) {
    const vi16 ends = g[0] + g[2], weighted_ends = g[0] + g[2] * 4;
    u[0] = vi16_times(g[0], 6);
    u[1] = (ends + g[1]) * 4;
    u[2] = (ends - g[1]) * 4;
    u[3] = weighted_ends + g[1] * 2;
    u[4] = weighted_ends - g[1] * 2;
    u[5] = vi16_times(g[2], 12);
}

/* Points 1 and 2 arrive negated. */
TN_INLINE void gather_outputs(const vu32 m[SPAN], vu32 y[SIDE]) {
    const vu32 near_sum = m[1] + m[2], near_gap = m[1] - m[2];
    const vu32 far_sum = m[3] + m[4], far_gap = m[3] - m[4];
    y[0] = m[0] - near_sum + far_sum;
    y[1] = far_gap * 2 - near_gap;
    y[2] = far_sum * 4 - near_sum;
    y[3] = far_gap * 8 + m[5] * 2 - near_gap;
}

/* ---- The transforms of whole tiles ---- */

/* One vector of channels; the points go `stride` apart. */
static void transform_tile(const int16_t *from, size_t channels, size_t pitch, int16_t *to,
                           size_t stride) {
    vi16 rows[SPAN][SPAN], line[SPAN], spread[SPAN];
    for (size_t y = 0; y < SPAN; y++, from += pitch) {
        TN_UNROLL
        for (size_t x = 0; x < SPAN; x++)
            line[x] = vi16_load(from + x * channels);
        spread_inputs(line, rows[y]);
    }
    for (size_t x = 0; x < SPAN; x++, to += stride) {
        TN_UNROLL
        for (size_t y = 0; y < SPAN; y++)
            line[y] = rows[y][x];
        spread_inputs(line, spread);
        TN_UNROLL
        for (size_t y = 0; y < SPAN; y++)
            vi16_store(to + y * SPAN * stride, spread[y]);
    }
}

/* Groups of tiles follow each other, each as [point][tile][channel]. */
static void transform_inputs(const winograd *w, const int16_t *band, size_t tiles, int16_t *to) {
    const size_t channels = w->band.channels, pitch = tn_cpu_band_pitch(&w->band);
    for (size_t first = 0; first < tiles; first += GROUP, to += GROUP * POINTS * w->depth) {
        const size_t height = tn_cpu_min(tiles - first, GROUP);
        for (size_t i = 0; i < height; i++) {
            const size_t y = (first + i) / w->row_tiles, x = (first + i) % w->row_tiles;
            const int16_t *from = band + SIDE * (y * pitch + x * channels);
            for (size_t c = 0; c < channels; c += TN_PANEL)
                transform_tile(from + c, channels, pitch, to + i * w->depth + c, height * w->depth);
        }
    }
}

/* To [point][pair][vector], the points `stride` apart. `tap_bytes` is from tap to tap. */
static void transform_weights(const int8_t *from, size_t tap_bytes, size_t pairs, size_t vectors,
                              int16_t *to, size_t stride) {
    for (size_t i = 0; i < 2 * pairs; i += 3 - vectors) {
        vi16 rows[3][SPAN], line[3], spread[SPAN];
        TN_UNROLL
        for (size_t y = 0; y < 3; y++) {
            TN_UNROLL
            for (size_t x = 0; x < 3; x++)
                line[x] = vi16_load_i8(from + (3 * y + x) * tap_bytes + i * TN_PANEL);
            spread_weights(line, rows[y]);
        }
        int16_t *point = to + i * TN_PANEL;
        TN_UNROLL
        for (size_t x = 0; x < SPAN; x++, point += stride) {
            spread_weights((vi16[]){rows[0][x], rows[1][x], rows[2][x]}, spread);
            __asm__("" : "+r"(point)); /* 36 addresses would not stay in registers */
            TN_UNROLL
            for (size_t y = 0; y < SPAN; y++)
                vi16_store(point + y * SPAN * stride, spread[y]);
        }
    }
}

/* One vector of one tile's products, to sums in rows that are `pitch` apart. */
static void transform_products(const uint32_t *from, vu32 start, uint32_t *to, size_t pitch) {
    vu32 rows[SPAN][SIDE], line[SPAN], sums[SIDE];
    TN_UNROLL
    for (size_t y = 0; y < SPAN; y++) {
        TN_UNROLL
        for (size_t x = 0; x < SPAN; x++)
            line[x] = vu32_load(from + (y * SPAN + x) * GROUP * TN_PANEL);
        gather_outputs(line, rows[y]);
    }
    TN_UNROLL
    for (size_t x = 0; x < SIDE; x++) {
        TN_UNROLL
        for (size_t y = 0; y < SPAN; y++)
            line[y] = rows[y][x];
        gather_outputs(line, sums);
        TN_UNROLL
        for (size_t y = 0; y < SIDE; y++)
            vu32_store(to + y * pitch + x * TN_PANEL,
                       (vu32)((vi32)(sums[y] * INVERSE_OF_9) >> 6) + start);
    }
}

/* ---- Products ---- */

typedef struct group_product {
    const int16_t *inputs, *weights;
    size_t depth, weight_stride, pairs;
    uint32_t *products;
    bool adds;
} group_product;

TN_INLINE void multiply_points(size_t height, size_t vectors, const group_product *g) {
    static const uint32_t zeros[TN_PANEL];
    const group_product own = *g;
    for (size_t point = 0; point < POINTS; point++) {
        uint32_t *sums = own.products + point * GROUP * TN_PANEL;
        tn_cpu_tile tile = {
            .pairs = own.pairs,
            .weights = (const int8_t *)(own.weights + point * own.weight_stride),
            .start = own.adds ? sums : zeros,
            .start_stride = own.adds ? TN_PANEL : 0,
            .sums = sums,
        };
        TN_UNROLL
        for (size_t r = 0; r < height; r++)
            tile.rows[r] = own.inputs + (point * height + r) * own.depth;
        tn_cpu_multiply_tile(TN_CPU_WEIGHTS_WORDS, height, vectors, &tile);
    }
}

static void multiply_group(size_t height, size_t vectors, const group_product *g) {
    TN_UNROLL
    for (size_t known = 1; known <= GROUP; known++) {
        if (height == known && vectors == 2)
            multiply_points(known, 2, g);
        else if (height == known)
            multiply_points(known, 1, g);
    }
}

/* One panel of a block of rows of tiles. */
typedef struct block {
    const winograd *w;
    size_t image, first_row, tiles;
    size_t panel, columns, vectors;
    char *scratch;
} block;

static void finish_row(const block *b, size_t tile_row, const uint32_t *sums) {
    const winograd *w = b->w;
    const size_t y = SIDE * (b->first_row + tile_row), rows = tn_cpu_min(w->height - y, SIDE);
    const size_t together = w->width % SIDE == 0 ? rows : 1;
    for (size_t i = 0; i < rows; i += together) {
        const size_t pixel = (b->image * w->height + y + i) * w->width;
        const tn_cpu_results results = {w->output, pixel * w->output_stride + b->panel * TN_PANEL,
                                        w->output_stride, together * w->width, b->columns};
        tn_cpu_finish_sums(&w->layer->finisher, b->panel, sums + i * SIDE * w->row_tiles * TN_PANEL,
                           &results);
    }
}

static void finish_group(const block *b, size_t first, size_t height, const uint32_t *products) {
    const winograd *w = b->w;
    const uint32_t *start = w->layer->finisher.panels[b->panel].start;
    const size_t pitch = SIDE * w->row_tiles * TN_PANEL;
    uint32_t *sums = (uint32_t *)(b->scratch + w->sums_at);
    for (size_t i = 0, x = first % w->row_tiles; i < height; i++) {
        for (size_t lane = 0; lane < b->vectors * TN_LANES; lane += TN_LANES)
            transform_products(products + i * TN_PANEL + lane, vu32_load(start + lane),
                               sums + x * SIDE * TN_PANEL + lane, pitch);
        if (++x == w->row_tiles) {
            finish_row(b, (first + i) / w->row_tiles, sums);
            x = 0;
        }
    }
}

/* An odd number of cache lines, so that the points do not all fall in a few sets. */
static size_t weight_stride_of(const winograd *w) {
    return (w->chunk_pairs | 1) * 2 * TN_PANEL;
}

static void multiply_panel(const block *b) {
    const winograd *w = b->w;
    const tn_cpu_int8_weights *weights = &w->layer->weights;
    const size_t pairs = w->band.channels / 2, pair_bytes = tn_cpu_pair_bytes(weights->form);
    int16_t *transformed = (int16_t *)(b->scratch + w->weights_at);
    group_product g = {
        .weights = transformed, .depth = w->depth, .weight_stride = weight_stride_of(w)};
    for (size_t pair = 0; pair < pairs; pair += g.pairs) {
        g.pairs = tn_cpu_min(pairs - pair, w->chunk_pairs);
        g.adds = pair > 0;
        g.products = (uint32_t *)(b->scratch + w->products_at);
        transform_weights(weights->data + b->panel * weights->panel_bytes + pair * pair_bytes,
                          pairs * pair_bytes, g.pairs, b->vectors, transformed, g.weight_stride);
        for (size_t first = 0; first < b->tiles; first += GROUP) {
            const size_t height = tn_cpu_min(b->tiles - first, GROUP);
            g.inputs = (const int16_t *)b->scratch + first * POINTS * w->depth + 2 * pair;
            multiply_group(height, b->vectors, &g);
            if (pair + g.pairs == pairs)
                finish_group(b, first, height, g.products);
            if (pairs > w->chunk_pairs)
                g.products += GROUP_SUMS;
        }
    }
}

static void multiply_block(const void *arguments, size_t image, tn_cpu_span rows,
                           tn_cpu_span panels, void *scratch) {
    const winograd *w = arguments;
    const size_t count = rows.end - rows.begin;
    block b = {w, image, rows.begin, count * w->row_tiles, .scratch = scratch};
    int16_t *band = (int16_t *)(b.scratch + w->weights_at);
    tn_cpu_band_fill(&w->band, w->input, image * w->band.height * w->band.width * w->band.channels,
                     (ptrdiff_t)(SIDE * rows.begin) - w->top, SIDE * count + SPAN - SIDE, band);
    transform_inputs(w, band, b.tiles, scratch);
    for (b.panel = panels.begin; b.panel < panels.end; b.panel++) {
        b.columns = tn_cpu_min(w->layer->weights.columns - b.panel * TN_PANEL, TN_PANEL);
        b.vectors = tn_cpu_divide_up(b.columns, TN_LANES);
        multiply_panel(&b);
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const winograd *w = arguments;
    tn_cpu_split_run(&w->split, (tn_cpu_span){begin, end}, multiply_block, w, scratch);
}

/* ---- Planning ---- */

/* The sums of a vector of channels are extreme where each input is at one end of its range. */
static bool sums_fit(const int8_t *from, size_t pairs, int32_t zero_point) {
    vu32 total = {0}, negative = {0};
    for (size_t pair = 0; pair < pairs; pair++) {
        const vi16 weights = vi16_load_i8(from + pair * 2 * TN_PANEL);
        total = vu32_add_pair_products(total, weights, vi16_splat(1));
        negative = vu32_add_pair_products(negative, weights, weights >> 15);
    }
    for (size_t i = 0; i < TN_LANES; i++) {
        const int64_t below = negative[i], above = below + (int32_t)total[i];
        if (above * (255 - zero_point) + below * zero_point >= SUM_LIMIT ||
            above * zero_point + below * (255 - zero_point) >= SUM_LIMIT)
            return false;
    }
    return true;
}

bool tn_cpu_int8_winograd_fits(const tn_node *node) {
    const tn_shape *shape = &node->inputs[1]->shape;
    const tn_filter filter = tn_filter_resolve(node->attrs, shape);
    if (shape->rank != 4 || filter.groups != 1 || filter.inputs % 2 != 0 || filter.inputs > 1 << 16)
        return false;
    for (size_t i = 0; i < 2; i++) {
        const tn_window_axis axis = tn_window_axis_declared(node, shape, i);
        if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1)
            return false;
    }
    return true;
}

bool tn_cpu_int8_winograd_is_exact(const tn_node *node, const tn_cpu_int8_layer *layer) {
    const tn_cpu_int8_weights *weights = &layer->weights;
    if (weights->form != TN_CPU_WEIGHTS_BYTES || layer->finisher.method == TN_CPU_FINISH_WIDE)
        return false;
    if (2 * weights->pairs <= SUM_LIMIT / (128 * 255))
        return true;
    const tn_cpu_widening input =
        tn_cpu_widening_of(node->inputs[0]->dtype, layer->finisher.requantizer.input.zero_point);
    for (size_t i = 0; i < 2 * weights->group_panels; i++)
        if (!sums_fit(weights->data + i / 2 * weights->panel_bytes + i % 2 * TN_PANEL,
                      weights->pairs, input.zero_point))
            return false;
    return true;
}

/* For one image, in vector operations. */
static double cost_of(const tn_cpu_int8_layer *layer, const tn_cpu_layer_shape *shape) {
    const double tiles = (double)(tn_cpu_divide_up((size_t)shape->y.output, SIDE) *
                                  tn_cpu_divide_up((size_t)shape->x.output, SIDE));
    const double vectors = (double)tn_cpu_divide_up(layer->weights.columns, TN_LANES);
    const double channels = (double)shape->channels;
    return vectors * (tiles * (POINTS * channels + 400) + 100 * channels * (1 + tiles / 32)) +
           tiles * 350 * (double)tn_cpu_divide_up(shape->channels, TN_PANEL);
}

bool tn_cpu_int8_winograd_pays(const tn_cpu_int8_layer *layer, const tn_cpu_layer_shape *shape) {
    const double vectors = (double)tn_cpu_divide_up(layer->weights.columns, TN_LANES);
    const double pixels = (double)(shape->y.output * shape->x.output);
    return shape->y.input > 0 && shape->x.input > 0 &&
           cost_of(layer, shape) < vectors * pixels * 9 * (double)shape->channels;
}

/* Returns its size. */
static size_t lay_out_scratch(winograd *w) {
    const size_t tiles = w->split.band_rows * w->row_tiles;
    const size_t groups =
        w->band.channels / 2 > w->chunk_pairs ? tn_cpu_divide_up(tiles, GROUP) : 1;
    const size_t sum_rows = SIDE * SIDE * w->row_tiles + TN_CPU_SPARE_ROWS;
    const size_t band_bytes = tn_cpu_band_bytes(&w->band, SIDE * w->split.band_rows + SPAN - SIDE);
    w->weights_at = tn_cpu_product(tiles, POINTS * w->depth * sizeof(int16_t));
    w->products_at = w->weights_at + POINTS * weight_stride_of(w) * sizeof(int16_t);
    w->sums_at = w->products_at + groups * GROUP_SUMS * sizeof(uint32_t);
    return tn_cpu_max(w->sums_at + tn_cpu_product(sum_rows, TN_PANEL * sizeof(uint32_t)),
                      w->weights_at + band_bytes);
}

tn_status tn_cpu_int8_winograd_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                        const tn_cpu_layer_shape *shape, const tn_value *input,
                                        const tn_value *output) {
    winograd w = {
        .layer = layer,
        .band = tn_cpu_band_of(input, shape->y.input, shape->x.input, (int64_t)shape->channels),
        .height = (size_t)shape->y.output,
        .width = (size_t)shape->x.output,
        .row_tiles = tn_cpu_divide_up((size_t)shape->x.output, SIDE),
        .top = (ptrdiff_t)shape->y.before,
        .depth = tn_cpu_round_up(shape->channels, TN_PANEL),
    };
    w.band.left = (ptrdiff_t)shape->x.before;
    w.band.columns = SIDE * w.row_tiles + SPAN - SIDE;
    const size_t pairs = shape->channels / 2, rows = tn_cpu_divide_up(w.height, SIDE);
    w.chunk_pairs = tn_cpu_divide_up(pairs, tn_cpu_divide_up(pairs, CHUNK_PAIRS));
    const size_t block_tiles = tn_cpu_max(BLOCK_BYTES / (2 * POINTS * w.depth), LEAST_BLOCK_TILES);
    const size_t blocks = tn_cpu_divide_up(rows, tn_cpu_max(block_tiles / w.row_tiles, 1));
    w.split = (tn_cpu_split){shape->images, rows, layer->weights.group_panels,
                             tn_cpu_divide_up(rows, blocks), 1};
    const size_t tiles = shape->images * rows * w.row_tiles;
    const tn_cpu_step step = {
        .kernel = "int8_winograd",
        .task = run,
        .count = tn_cpu_split_plan(&w.split, plan->threads, layer->weights.columns > 6 * tiles),
        .cycles = tn_cpu_product(shape->images, (size_t)(cost_of(layer, shape) / 3)),
        .scratch = lay_out_scratch(&w),
    };
    winograd *arguments = tn_cpu_add_step(plan, &step, sizeof w);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = w;
    tn_cpu_bind(plan, &arguments->input, input);
    tn_cpu_bind_rows(plan, &arguments->output, &arguments->output_stride, output);
    return TN_OK;
}
