#include "cpu/int8/narrow.h"

#include "cpu/int8/cut.h"
#include "cpu/int8/dot.h"

enum {
    TILE_ROWS = 5,
    JOINED_TILE_ROWS = 3, /* since twice the weights are in registers */
    EVEN_ROWS = TN_CPU_DOTS ? 12 : TILE_ROWS * JOINED_TILE_ROWS,
    BAND_ROWS = 7 * EVEN_ROWS, /* at most */
    BAND_BYTES = 64 * 1024,
    CACHED_BYTES = 48 * 1024, /* of weights, which need no fetching ahead */
    QUAD_BYTES = 4 * TN_PANEL,
    SUM_BYTES = (BAND_ROWS + TN_CPU_SPARE_ROWS) * TN_PANEL * sizeof(uint32_t),
    PRODUCTS_PER_CYCLE = 5 * TN_LANES,
};

/* ---- Gathering windows into rows ---- */

TN_INLINE void copy_run(uint8_t *to, const uint8_t *from, size_t count) {
    if (count < TN_PANEL) {
        tn_cpu_copy_few(to, from, count);
        return;
    }
    for (size_t i = 0; i + TN_PANEL < count; i += TN_PANEL) {
        memcpy(to + i, from + i, TN_PANEL);
        __asm__("" : "+r"(to)); /* too short to be worth a call to memcpy */
    }
    memcpy(to + count - TN_PANEL, from + count - TN_PANEL, TN_PANEL);
}

/* `top` and `left` wrap round where they are negative. */
TN_INLINE void gather_window(const tn_cpu_layer_shape *s, const uint8_t *input, size_t image,
                             size_t top, size_t left, uint8_t padding, uint8_t *to) {
    const size_t height = (size_t)s->y.input, width = (size_t)s->x.input, channels = s->channels;
    const size_t taps = (size_t)s->x.kernel;
    const bool is_whole = s->x.dilation == 1 && left < width && left + taps <= width;
    for (size_t i = 0, y = top; i < (size_t)s->y.kernel;
         i++, y += (size_t)s->y.dilation, to += taps * channels) {
        const size_t row = (image * height + y) * width;
        if (is_whole && y < height) {
            copy_run(to, input + (row + left) * channels, taps * channels);
            continue;
        }
        for (size_t tap = 0, x = left; tap < taps; tap++, x += (size_t)s->x.dilation)
            if (y < height && x < width)
                copy_run(to + tap * channels, input + (row + x) * channels, channels);
            else
                memset(to + tap * channels, padding, channels);
    }
}

static void gather(const tn_cpu_narrow *n, tn_cpu_span pixels, uint8_t padding, uint8_t *to) {
    const tn_cpu_layer_shape s = n->shape;
    const size_t height = (size_t)s.y.output, width = (size_t)s.x.output, pitch = 4 * n->quads;
    const uint32_t last_quad = padding * 0x01010101U;
    size_t x = pixels.begin % width, y = pixels.begin / width % height,
           image = pixels.begin / width / height;
    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++, to += pitch) {
        memcpy(to + pitch - 4, &last_quad, 4);
        gather_window(&s, n->operands.input, image, y * (size_t)s.y.stride - (size_t)s.y.before,
                      x * (size_t)s.x.stride - (size_t)s.x.before, padding, to);
        if (++x == width) {
            x = 0;
            y = y + 1 < height ? y + 1 : 0;
            image += y == 0;
        }
    }
}

/* ---- Multiplying ---- */

typedef struct panel_work {
    const tn_cpu_cut *band;
    const int8_t *weights;
    uint32_t *sums;
    size_t fetches;
    vu32 start[2];
} panel_work;

TN_INLINE vu32 add_quad_products(vu32 sums, vu8 inputs, vi8 weights, vi16 factor) {
    return vu32_add_pair_products(sums, vi16_byte_products(inputs, weights), factor);
}

TN_INLINE void multiply_tile(size_t joined, size_t height, size_t vectors, const panel_work *w,
                             size_t first_row) {
    const size_t quads = w->band->row_quads;
    const uint32_t *rows[TILE_ROWS];
    vu32 sums[TILE_ROWS][2];
    TN_UNROLL
    for (size_t r = 0; r < height; r++) {
        rows[r] = w->band->quads + (first_row + r + 1) * quads;
        __asm__("" : "+r"(rows[r])); /* one register each, rather than an addition for each load */
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[r][v] = w->start[v];
    }
    for (size_t i = 0; i < height * w->fetches && first_row * w->fetches + i < quads; i++)
        __builtin_prefetch(w->weights + (quads + first_row * w->fetches + i) * QUAD_BYTES, 0, 2);
    const int8_t *from = w->weights;
    ptrdiff_t quad = -(ptrdiff_t)quads;
    do {
        vi8 weights[2][2];
        TN_UNROLL
        for (size_t i = 0; i < joined * vectors; i++)
            weights[i / vectors][i % vectors] =
                vi8_load_once(from + i / vectors * QUAD_BYTES + i % vectors * TN_VECTOR_BYTES);
        TN_UNROLL
        for (size_t r = 0; r < height; r++) {
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                vi16 products = vi16_byte_products(vu8_splat_quad(rows[r][quad]), weights[0][v]);
                if (joined == 2)
                    products +=
                        vi16_byte_products(vu8_splat_quad(rows[r][quad + 1]), weights[1][v]);
                sums[r][v] = vu32_add_pair_products(sums[r][v], products, vi16_splat(1));
            }
        }
        from += joined * QUAD_BYTES;
    } while ((quad += (ptrdiff_t)joined) != 0);
    TN_UNROLL
    for (size_t r = 0; r < height; r++) {
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            vu32_store(w->sums + (first_row + r) * TN_PANEL + v * TN_LANES, sums[r][v]);
    }
}

TN_INLINE void add_rests(size_t vectors, const panel_work *w, const tn_cpu_rest *rests,
                         size_t count, int32_t sign) {
    const int8_t *weights = w->weights;
    uint32_t *sums = w->sums;
    for (size_t i = 0; i < count; i++) {
        const vu8 inputs = vu8_splat_quad(rests[i].bytes);
        const int8_t *from = weights + (size_t)(rests[i].place / 256) * QUAD_BYTES;
        uint32_t *to = sums + rests[i].place % 256 * TN_PANEL;
        TN_UNROLL
        for (size_t lane = 0; lane < vectors * TN_LANES; lane += TN_LANES)
            vu32_store(to + lane,
                       add_quad_products(vu32_load(to + lane), inputs,
                                         (vi8)vu32_load(from + 4 * lane), vi16_splat(sign)));
    }
}

TN_INLINE void multiply_tiles(size_t joined, size_t vectors, const panel_work *w) {
    const size_t count = w->band->rows;
    const size_t height = joined == 2 && vectors == 2 ? JOINED_TILE_ROWS : TILE_ROWS;
    size_t row = 0;
    /* Joined quads take their last rows in twos, rather than leave one over. */
    for (; count - row >= height && (joined == 1 || count - row != height + 1); row += height)
        multiply_tile(joined, height, vectors, w, row);
    for (; count - row >= 2; row += 2)
        multiply_tile(joined, 2, vectors, w, row);
    if (row < count)
        multiply_tile(joined, 1, vectors, w, row);
}

TN_INLINE void multiply_rows(size_t vectors, const panel_work *w) {
    if (w->band->joins_quads)
        multiply_tiles(2, vectors, w);
    else
        multiply_tiles(1, vectors, w);
    add_rests(vectors, w, w->band->excesses, w->band->excess_count, 1);
    add_rests(vectors, w, w->band->deficits, w->band->deficit_count, -1);
}

static TN_NOINLINE void multiply_panel(const panel_work *w, size_t columns) {
    if (columns > TN_LANES)
        multiply_rows(2, w);
    else
        multiply_rows(1, w);
}

void tn_cpu_narrow_multiply(const tn_cpu_narrow *n, const uint8_t *rows, tn_cpu_span pixels,
                            tn_cpu_span panels, void *scratch) {
    if (TN_CPU_DOTS) {
        tn_cpu_dot_multiply(n, rows, pixels, panels, scratch);
        return;
    }
    const tn_cpu_int8_operands *o = &n->operands;
    const tn_cpu_int8_weights *weights = &o->layer.weights;
    const int32_t zero_point = tn_cpu_int8_input_zero_point(o, n->widening);
    tn_cpu_cut band = {
        .quads = (uint32_t *)((char *)scratch + SUM_BYTES),
        .rows = pixels.end - pixels.begin,
        .row_quads = n->quads,
        .panels = panels.end - panels.begin,
        .limit = o->layer.input_limit,
        .excesses = (tn_cpu_rest *)((char *)scratch + n->rests_at),
        .deficits = (tn_cpu_rest *)((char *)scratch + n->rests_at) + n->rest_capacity,
    };
    tn_cpu_cut_rows(&band, rows, (tn_cpu_widening){n->widening.flip, zero_point});
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        const uint32_t lift = (uint32_t)(zero_point - band.floor);
        const panel_work work = {
            .band = &band,
            .weights = weights->data + panel * weights->panel_bytes,
            .sums = scratch,
            .fetches = panel + 1 < panels.end ? n->fetches : 0,
            .start = {tn_cpu_narrow_start(&o->layer, panel, 0, lift),
                      tn_cpu_narrow_start(&o->layer, panel, 1, lift)},
        };
        const tn_cpu_results results = {
            o->output, pixels.begin * o->output_stride + panel * TN_PANEL, o->output_stride,
            band.rows, tn_cpu_min(weights->columns - panel * TN_PANEL, TN_PANEL)};
        multiply_panel(&work, results.columns);
        tn_cpu_finish_sums(&o->layer.finisher, panel, scratch, &results);
    }
}

static void multiply_band(const void *arguments, size_t image, tn_cpu_span pixels,
                          tn_cpu_span panels, void *scratch) {
    const tn_cpu_narrow *n = arguments;
    const int32_t zero_point = tn_cpu_int8_input_zero_point(&n->operands, n->widening);
    uint8_t *windows = (uint8_t *)scratch + n->windows_at;
    (void)image;
    if (n->gathers)
        gather(n, pixels, (uint8_t)(zero_point ^ n->widening.flip), windows);
    tn_cpu_narrow_multiply(
        n, n->gathers ? windows : (const uint8_t *)n->operands.input + pixels.begin * 4 * n->quads,
        pixels, panels, scratch);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_narrow *n = arguments;
    tn_cpu_split_run(&n->split, (tn_cpu_span){begin, end}, multiply_band, n, scratch);
}

tn_cpu_step tn_cpu_narrow_plan(tn_cpu_narrow *n, size_t threads, const tn_cpu_int8_layer *layer,
                               const tn_value *input, const tn_cpu_layer_shape *shape) {
    *n = (tn_cpu_narrow){
        .operands = {.layer = *layer},
        .widening = tn_cpu_widening_of(input->dtype, tn_affine_of(input).zero_point),
        .shape = *shape,
        .quads = layer->weights.pairs / 2,
        .gathers = !tn_cpu_is_pointwise(shape) || shape->channels % 4 != 0,
    };
    const size_t pixels = shape->images * (size_t)(shape->y.output * shape->x.output);
    const size_t fitting =
        tn_cpu_min(tn_cpu_max(BAND_BYTES / (4 * n->quads), BAND_ROWS / 2), BAND_ROWS);
    const size_t even_share = tn_cpu_divide_up(pixels, tn_cpu_divide_up(pixels, fitting));
    const size_t rows = tn_cpu_min(tn_cpu_round_up(even_share, EVEN_ROWS), pixels);
    const size_t band_bytes = tn_cpu_round_up(4 * rows * n->quads, TN_ALIGNMENT);
    n->split = (tn_cpu_split){1, pixels, layer->weights.group_panels, rows, 1};
    if (n->split.panels * layer->weights.panel_bytes > CACHED_BYTES)
        n->fetches = tn_cpu_divide_up(n->quads, rows);
    n->rest_capacity = TN_CPU_DOTS ? 0 : tn_cpu_rest_capacity(rows * n->quads);
    n->windows_at = TN_CPU_DOTS ? tn_cpu_dot_scratch(rows, n->quads) : SUM_BYTES + band_bytes;
    n->rests_at = n->windows_at + (n->gathers ? band_bytes : 0);
    return (tn_cpu_step){
        .kernel = "int8_narrow",
        .task = run,
        .count = tn_cpu_split_plan(&n->split, threads,
                                   tn_cpu_prefers_panels(&layer->weights, pixels, shape->channels)),
        .cycles = tn_cpu_product((pixels + 1) * n->split.panels * TN_PANEL, 4 * n->quads + 16) /
                  PRODUCTS_PER_CYCLE,
        .scratch = n->rests_at + 2 * n->rest_capacity * sizeof(tn_cpu_rest),
    };
}

tn_cpu_int8_operands *tn_cpu_narrow_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                             const tn_value *input,
                                             const tn_cpu_layer_shape *shape) {
    if (!TN_CPU_DOTS && tn_cpu_is_pointwise(shape) && tn_value_count(input) == shape->channels)
        return tn_cpu_row_add_step(plan, layer, input);
    tn_cpu_narrow n;
    const tn_cpu_step step = tn_cpu_narrow_plan(&n, plan->threads, layer, input, shape);
    tn_cpu_narrow *arguments = tn_cpu_add_step(plan, &step, sizeof n);
    if (!arguments)
        return NULL;
    *arguments = n;
    return &arguments->operands;
}
