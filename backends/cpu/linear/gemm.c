/* The matrix product: tiles of C in registers, within blocks that fit the caches. */
#include "cpu/linear/gemm.h"

enum {
    MOST_ROWS = 8,
    LONG_DEPTH = 32, /* for a tile to take longer than a cache miss */
    MOST_COLUMNS = TN_CPU_GEMM_VECTORS * TN_LANES,
    PANEL_BYTES = 24 * 1024,        /* of a panel of B, which stays in the first-level cache */
    SMALL_B_BYTES = 96 * 1024,      /* a B that can be read again and again from the second level */
    SMALL_BLOCK_BYTES = 16 * 1024,  /* of A and C together, beside such a B */
    LARGE_BLOCK_BYTES = 256 * 1024, /* of A, beside any other */
};

/* The rows of the tallest tile, by its width in vectors: three quarters of the registers. */
static const size_t tile_rows[TN_CPU_GEMM_VECTORS + 1] = {0, 8, TN_VECTOR_REGISTERS < 32 ? 6 : 8,
                                                          TN_VECTOR_REGISTERS / 4};

/* Some rows of A times one panel of B, over part of the depth. */
typedef struct strip {
    const float *a;
    const size_t *row_offsets; /* or NULL, for a_stride */
    size_t a_stride, a_step;
    const size_t *segments;
    size_t segment_count, segment_span; /* the span is the depth times a_step */
    const float *b;
    const float *bias; /* whole vectors */
    const float *addend;
    size_t addend_stride;
    size_t addend_columns; /* of the panel; it is 0 beyond them */
    float *c;
    size_t c_stride;
    size_t last_lanes; /* of the panel's last vector */
    bool clamps_low, clamps_high;
    float low, high;
    /* The tiles share the work of fetching the next part of B. Not a pointer: it can overshoot. */
    uintptr_t prefetch;
    size_t prefetch_step;
    bool prefetches_c; /* and the addend: a tile takes long enough to hide that */
} strip;

typedef vf32 tile_sums[MOST_ROWS][TN_CPU_GEMM_VECTORS];

#define EACH_SUM(r, v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t r = 0; r < rows; r++)                                                              \
        TN_UNROLL                                                                                  \
    for (size_t v = 0; v < vectors; v++)

TN_INLINE void accumulate(tile_sums sums, strip *s, size_t row, size_t rows, size_t vectors) {
    const float *a[MOST_ROWS];
    if (s->row_offsets) {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = s->a + s->row_offsets[row + r];
    } else {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = r == 0 ? s->a + row * s->a_stride : a[r - 1] + s->a_stride;
    }
    const float *b = s->b;
    uintptr_t prefetch = s->prefetch;
    for (size_t segment = 0; segment < s->segment_count; segment++) {
        size_t k = s->segments[segment];
        const size_t end = k + s->segment_span;
        do {
            vf32 weights[TN_CPU_GEMM_VECTORS];
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++)
                weights[v] = vf32_load(b + v * TN_LANES);
            EACH_SUM(r, v)
            sums[r][v] = vf32_fma(vf32_splat(a[r][k]), weights[v], sums[r][v]);
            if (vectors > 1) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                __builtin_prefetch((const void *)prefetch, 0, 2);
                prefetch += s->prefetch_step;
            }
            b += vectors * TN_LANES;
            k += s->a_step;
        } while (k != end);
    }
    s->prefetch = prefetch;
}

TN_INLINE void add_tile(tile_sums sums, const strip *s, size_t row, size_t rows, size_t vectors) {
    const float *addend = s->addend + row * s->addend_stride;
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const float *from = addend + v * TN_LANES;
        if (s->addend_columns >= (v + 1) * TN_LANES) {
            TN_UNROLL
            for (size_t r = 0; r < rows; r++)
                sums[r][v] += vf32_load(from + r * s->addend_stride);
        } else if (s->addend_columns > v * TN_LANES) {
            TN_UNROLL
            for (size_t r = 0; r < rows; r++)
                sums[r][v] +=
                    vf32_load_part(from + r * s->addend_stride, s->addend_columns % TN_LANES);
        }
    }
}

TN_INLINE void clamp_tile(tile_sums sums, const strip *s, size_t rows, size_t vectors) {
    if (s->clamps_low)
        EACH_SUM(r, v)
    sums[r][v] = vf32_at_least(sums[r][v], vf32_splat(s->low));
    if (s->clamps_high)
        EACH_SUM(r, v)
    sums[r][v] = vf32_at_most(sums[r][v], vf32_splat(s->high));
}

/* `lanes` are those of the last vector. */
TN_INLINE void store_tile(tile_sums sums, const strip *s, size_t row, size_t rows, size_t vectors,
                          size_t lanes) {
    float *c = s->c + row * s->c_stride;
    EACH_SUM(r, v) {
        vf32_store_upto(c + v * TN_LANES, sums[r][v], v + 1 < vectors ? TN_LANES : lanes);
        c += v + 1 < vectors ? 0 : s->c_stride;
    }
}

TN_INLINE void prefetch_tile(const float *first, size_t stride, size_t rows, size_t vectors) {
    TN_UNROLL
    for (size_t r = 0; r < rows; r++, first += stride) {
        __builtin_prefetch(first);
        if (vectors > 1)
            __builtin_prefetch(first + (vectors - 1) * TN_LANES);
    }
}

TN_INLINE void run_tiles(strip *s, size_t row, size_t end, size_t rows, size_t vectors) {
    for (; row < end; row += rows) {
        tile_sums sums;
        EACH_SUM(r, v)
        sums[r][v] = vf32_load(s->bias + v * TN_LANES);
        if (s->prefetches_c) {
            prefetch_tile(s->c + row * s->c_stride, s->c_stride, rows, vectors);
            if (s->addend && s->addend != s->c)
                prefetch_tile(s->addend + row * s->addend_stride, s->addend_stride, rows, vectors);
        }
        accumulate(sums, s, row, rows, vectors);
        if (s->addend)
            add_tile(sums, s, row, rows, vectors);
        clamp_tile(sums, s, rows, vectors);
        if (s->last_lanes == TN_LANES)
            store_tile(sums, s, row, rows, vectors, TN_LANES);
        else
            store_tile(sums, s, row, rows, vectors, s->last_lanes % TN_LANES);
    }
}

/* clang-format off */
#if TN_VECTOR_REGISTERS < 32
#define TALL_TILES(X)
#else
#define TALL_TILES(X) X(7, 2) X(8, 2) X(5, 3) X(6, 3) X(7, 3) X(8, 3)
#endif
#define TILES(X) \
    X(1, 1) X(2, 1) X(3, 1) X(4, 1) X(5, 1) X(6, 1) X(7, 1) X(8, 1) \
    X(1, 2) X(2, 2) X(3, 2) X(4, 2) X(5, 2) X(6, 2) \
    X(1, 3) X(2, 3) X(3, 3) X(4, 3) TALL_TILES(X)
#define DEFINE(rows, vectors) \
    static void tiles_##rows##x##vectors(strip *s, size_t row, size_t end) { \
        run_tiles(s, row, end, rows, vectors); \
    }
#define LIST(rows, vectors) [vectors][rows] = tiles_##rows##x##vectors,
TILES(DEFINE)
static void (*const tiles[TN_CPU_GEMM_VECTORS + 1][MOST_ROWS + 1])(strip *, size_t, size_t) = {
    TILES(LIST)
};
/* clang-format on */

/* Covers the rows with tiles of nearly equal height, since a short one is slow. */
static void run_strip(strip *s, uint32_t rows, size_t vectors, bool prefetches) {
    const uint32_t count = (rows - 1) / (uint32_t)tile_rows[vectors] + 1;
    const uint32_t height = rows / count, tall_end = rows % count * (height + 1);
    s->prefetch_step = prefetches ? ((uint32_t)vectors * TN_VECTOR_BYTES - 1) / count + 1 : 0;
    if (tall_end > 0)
        tiles[vectors][height + 1](s, 0, tall_end);
    tiles[vectors][height](s, tall_end, rows);
}

/* A product under way. */
typedef struct product {
    const tn_cpu_gemm *gemm;
    tn_cpu_split split;
    tn_cpu_gemm_windows windows;
    size_t block_depth, block_rows;
    size_t packed_pitch; /* to the next B; 0 if there is only this one */
    bool streams_b;
    strip strip;
    float padded_bias[MOST_COLUMNS];
} product;

static const float no_bias[MOST_COLUMNS];

/* The first block of the depth starts from the bias and the residual. */
static void start_panel(product *p, size_t row, size_t column, size_t width) {
    const tn_cpu_gemm *g = p->gemm;
    const tn_cpu_epilogue *epilogue = &p->split.rest;
    const size_t rest = g->columns - column, start = g->column + column;
    strip *s = &p->strip;
    s->bias = epilogue->bias ? epilogue->bias + start : no_bias;
    if (epilogue->bias && rest < width) {
        for (size_t n = 0; n < width; n += TN_LANES)
            vf32_store(p->padded_bias + n, vf32_load_upto(s->bias + n, rest - n));
        s->bias = p->padded_bias;
    }
    const size_t limit = epilogue->residual_columns ? epilogue->residual_columns : SIZE_MAX;
    s->addend = NULL;
    if (p->split.addend && start < limit) {
        s->addend = p->split.addend + (g->row + row) * epilogue->residual_stride + start;
        s->addend_stride = epilogue->residual_stride;
        s->addend_columns = tn_cpu_min(rest, limit - start);
    }
}

/* Later ones add to C. */
static void resume_panel(product *p, size_t column) {
    strip *s = &p->strip;
    s->bias = no_bias;
    s->addend = s->c;
    s->addend_stride = s->c_stride;
    s->addend_columns = p->gemm->columns - column;
}

/* The part of B that is used after the panel that ends at `column`, from depth `k` to `end`: the
 * next panel, or more of the first, or the next B. */
static size_t next_part(const product *p, size_t column, size_t k, size_t end) {
    const tn_cpu_gemm *g = p->gemm;
    if (column < g->columns)
        return column * g->depth + k * tn_cpu_gemm_panel_width(g->columns - column);
    return end < g->depth ? end * tn_cpu_gemm_panel_width(g->columns) : p->packed_pitch;
}

/* Runs the strip, whose A is set, against every panel. Its depth starts at `k`. */
static void run_panels(product *p, size_t row, size_t rows, size_t k, size_t depth) {
    const tn_cpu_gemm *g = p->gemm;
    strip *s = &p->strip;
    s->clamps_low = k + depth == g->depth && p->split.clamps_low;
    s->clamps_high = k + depth == g->depth && p->split.clamps_high;
    for (size_t column = 0, width; column < g->columns; column += width) {
        width = tn_cpu_gemm_panel_width(g->columns - column);
        s->last_lanes = tn_cpu_min(g->columns - column - (width - TN_LANES), TN_LANES);
        s->b = g->packed + column * g->depth + k * width;
        s->c = g->c + row * g->c_stride + column;
        if (k == 0)
            start_panel(p, row, column, width);
        else
            resume_panel(p, column);
        s->prefetch = (uintptr_t)s->b;
        if (p->streams_b)
            s->prefetch =
                (uintptr_t)g->packed + next_part(p, column + width, k, k + depth) * sizeof(float);
        run_strip(s, (uint32_t)rows, width / TN_LANES, p->streams_b);
    }
}

/* Takes the depth in blocks: pieces of one long segment, or several short ones. */
static void run_rows(product *p, size_t row, size_t rows) {
    const tn_cpu_gemm_windows *w = &p->windows;
    strip *s = &p->strip;
    const float *a = w->rows ? p->gemm->a : p->gemm->a + row * s->a_stride;
    const size_t piece = tn_cpu_min(p->block_depth, w->segment_depth);
    const size_t group = w->segment_count > 1 ? p->block_depth / piece : 1;
    s->row_offsets = w->rows ? w->rows + row : NULL;
    for (size_t segment = 0; segment < w->segment_count; segment += group) {
        s->segments = w->segments + segment;
        s->segment_count = tn_cpu_min(group, w->segment_count - segment);
        for (size_t k = 0; k < w->segment_depth; k += piece) {
            const size_t depth = tn_cpu_min(piece, w->segment_depth - k);
            s->a = a + k * s->a_step;
            s->segment_span = depth * s->a_step;
            run_panels(p, row, rows, segment * w->segment_depth + k, depth * s->segment_count);
        }
    }
}

/* The size of the equal parts, no larger than `limit`, that `count` is cut into. */
static size_t even_part(size_t count, size_t limit) {
    return count <= limit ? count : tn_cpu_divide_up(count, tn_cpu_divide_up(count, limit));
}

static size_t choose_block_depth(const tn_cpu_gemm *g, const tn_cpu_gemm_windows *w) {
    const size_t limit = PANEL_BYTES / sizeof(float) / MOST_COLUMNS;
    /* With one tile of rows, B is read only once, and best from end to end. */
    if (g->depth <= limit + limit / 2 || g->rows <= tile_rows[TN_CPU_GEMM_VECTORS])
        return g->depth;
    if (w->segment_depth > limit + limit / 2)
        return even_part(w->segment_depth, limit);
    return even_part(w->segment_count, tn_cpu_max(limit / w->segment_depth, 1)) * w->segment_depth;
}

static size_t choose_block_rows(const product *p) {
    const tn_cpu_gemm *g = p->gemm;
    const size_t least = (size_t)4 * TN_CPU_GEMM_ROWS;
    if (g->rows <= least + least / 2)
        return g->rows;
    const size_t limit = p->streams_b
                             ? LARGE_BLOCK_BYTES / sizeof(float) / (p->block_depth + MOST_COLUMNS)
                             : SMALL_BLOCK_BYTES / sizeof(float) / (p->block_depth + g->columns);
    return tn_cpu_round_up(even_part(g->rows, tn_cpu_max(limit, least)), TN_CPU_GEMM_ROWS);
}

static void start_product(product *p, const tn_cpu_gemm *gemm, size_t count, size_t packed_pitch) {
    static const tn_cpu_epilogue no_epilogue;
    static const size_t whole_row = 0;
    p->gemm = gemm;
    p->split = tn_cpu_split_epilogue(gemm->epilogue ? gemm->epilogue : &no_epilogue, true);
    p->windows =
        gemm->windows ? *gemm->windows : (tn_cpu_gemm_windows){NULL, &whole_row, 1, gemm->depth};
    p->block_depth = choose_block_depth(gemm, &p->windows);
    p->streams_b = count * gemm->depth * gemm->columns > SMALL_B_BYTES / sizeof(float);
    p->packed_pitch = packed_pitch;
    p->block_rows = choose_block_rows(p);
    p->strip.a_stride = gemm->a_stride;
    p->strip.a_step = gemm->a_step ? gemm->a_step : 1;
    p->strip.c_stride = gemm->c_stride;
    p->strip.prefetches_c = count == 1 && gemm->depth >= LONG_DEPTH;
    p->strip.low = p->split.low;
    p->strip.high = p->split.high;
}

static void run_product(product *p) {
    const tn_cpu_gemm *g = p->gemm;
    for (size_t row = 0; row < g->rows; row += p->block_rows) {
        const size_t rows = tn_cpu_min(p->block_rows, g->rows - row);
        run_rows(p, row, rows);
        if (p->split.has_rest)
            tn_cpu_finish(&p->split.rest,
                          &(tn_cpu_patch){g->c + row * g->c_stride, g->c_stride, g->row + row,
                                          g->column, rows, g->columns});
    }
}

void tn_cpu_gemm_run(const tn_cpu_gemm *gemm) {
    if (gemm->depth == 0) {
        tn_cpu_gemm_run_narrow(gemm);
        return;
    }
    if (gemm->rows == 1 && !gemm->windows && gemm->a_step <= 1) {
        tn_cpu_gemm_run_one_row(gemm);
        return;
    }
    product p;
    start_product(&p, gemm, 1, 0);
    run_product(&p);
}

void tn_cpu_gemm_run_stack(const tn_cpu_gemm *first, const tn_cpu_gemm_stack *stack) {
    tn_cpu_gemm gemm = *first;
    product p;
    start_product(&p, &gemm, stack->count, stack->packed_pitch);
    for (size_t i = 0; i < stack->count; i++) {
        gemm.a = first->a + i * stack->a_pitch;
        gemm.packed = first->packed + i * stack->packed_pitch;
        gemm.c = first->c + i * stack->c_pitch;
        run_product(&p);
    }
}
