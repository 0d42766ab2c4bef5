/* The body of a tile (kernels/tile.h). A file describes one by defining these, and then including
 * this header, which gives it `multiply` and TILE_SHAPE for its descriptor:
 *
 *   TILE_VECTORS        the most vectors in a panel
 *   TILE_SPARE          the registers that it needs beside its sums, for so many vectors
 *   TILE_WEIGHT_BYTES   of B, for one vector and one step
 *   TILE_IS_FLOAT       0, or the 32-bit lanes that one sum takes
 *   tile_sums           the type of a vector of sums
 *   tile_input, load_input(word)                     a word of A, in every lane
 *   tile_weights, load_weights(b, vector, vectors)   a step of one vector of a panel
 *   add_products(sums, input, weights) */
#ifndef TENON_CPU_KERNELS_PORTABLE_TILE_H
#define TENON_CPU_KERNELS_PORTABLE_TILE_H

#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/tile.h"

#ifndef TILE_MOST_ROWS
#define TILE_MOST_ROWS 8 /* each takes a general register */
#endif
#define TILE_FITTING_ROWS(vectors) ((TN_VECTOR_REGISTERS - TILE_SPARE(vectors)) / (vectors))
#define TILE_ROWS(vectors)                                                                         \
    (TILE_FITTING_ROWS(vectors) < TILE_MOST_ROWS ? TILE_FITTING_ROWS(vectors) : TILE_MOST_ROWS)
#define TILE_SUM_LANES (TILE_IS_FLOAT > 1 ? 2 : 1)
#define TILE_LANES (TN_LANES / TILE_SUM_LANES)
/* A lone row is bound by memory. Reading panels side by side keeps more of them on their way. */
#define TILE_ROW_PANELS (TILE_VECTORS == 3 ? 3 : 8 / TILE_VECTORS)
#define TILE_ROW_VECTORS (TILE_ROW_PANELS * TILE_VECTORS)
#define TILE_SHAPE .lanes = TILE_LANES, .vectors = TILE_VECTORS, .row_panels = TILE_ROW_PANELS

/* A strip under way. */
typedef struct tile_work {
    tile_sums start[TILE_ROW_VECTORS];
    const tn_cpu_strip *strip;
    const char *a, *b;
    char *c;
    size_t last_lanes;  /* of the last vector */
    uintptr_t prefetch; /* the tiles share the work of fetching the next part of B */
    size_t prefetch_step;
} tile_work;

#define EACH_SUM(r, v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t r = 0; r < rows; r++)                                                              \
        TN_UNROLL                                                                                  \
    for (size_t v = 0; v < vectors; v++)
#define SUM(r, v) sums[(r)*vectors + (v)]

TN_INLINE void accumulate(tile_sums *sums, tile_work *w, size_t row, size_t rows, size_t vectors) {
    const tn_cpu_strip *s = w->strip;
    const size_t width = tn_cpu_min(vectors, TILE_VECTORS), a_step = s->a_step;
    const char *a[TILE_MOST_ROWS], *b = w->b;
    if (s->row_offsets) {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = w->a + s->row_offsets[row + r];
    } else {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = r == 0 ? w->a + row * s->a_stride : a[r - 1] + s->a_stride;
    }
    uintptr_t prefetch = w->prefetch;
    for (size_t segment = 0; segment < s->segment_count; segment++) {
        const char *end = b + s->segment_steps * width * TILE_WEIGHT_BYTES;
        size_t k = s->segments[segment];
        do {
            tile_weights weights[TILE_ROW_VECTORS];
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++)
                weights[v] = load_weights(b + v / width * s->panel_bytes, v % width, width);
            TN_UNROLL
            for (size_t r = 0; r < rows; r++) {
                const tile_input input = load_input(a[r] + k);
                TN_UNROLL
                for (size_t v = 0; v < vectors; v++)
                    SUM(r, v) = add_products(SUM(r, v), input, weights[v]);
            }
            if (vectors > 1 && rows > 1) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                __builtin_prefetch((const void *)prefetch, 0, 2);
                prefetch += w->prefetch_step;
            }
            b += width * TILE_WEIGHT_BYTES;
            k += a_step;
        } while (b != end);
    }
    w->prefetch = prefetch;
}

TN_INLINE void add_tile(tile_sums *sums, const tn_cpu_inline_epilogue *e, size_t row, size_t rows,
                        size_t vectors) {
    const size_t lanes = e->addend_columns * TILE_SUM_LANES;
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const char *from = e->addend + row * e->addend_stride + v * TN_VECTOR_BYTES;
        if (!TILE_IS_FLOAT || lanes >= (v + 1) * TN_LANES) {
            TN_UNROLL
            for (size_t r = 0; r < rows; r++)
                SUM(r, v) += (tile_sums)vf32_load(from + r * e->addend_stride);
        } else if (lanes > v * TN_LANES) {
            TN_UNROLL
            for (size_t r = 0; r < rows; r++)
                SUM(r, v) +=
                    (tile_sums)vf32_load_part(from + r * e->addend_stride, lanes % TN_LANES);
        }
    }
}

TN_INLINE void clamp_tile(tile_sums *sums, const tn_cpu_inline_epilogue *e, size_t count) {
    if (e->clamps_low) {
        TN_UNROLL
        for (size_t i = 0; i < count; i++)
            sums[i] = (tile_sums)vf32_at_least((vf32)sums[i], vf32_splat(e->low));
    }
    if (e->clamps_high) {
        TN_UNROLL
        for (size_t i = 0; i < count; i++)
            sums[i] = (tile_sums)vf32_at_most((vf32)sums[i], vf32_splat(e->high));
    }
}

/* `lanes` are those of the last vector. */
TN_INLINE void store_tile(tile_sums *sums, char *c, size_t stride, size_t rows, size_t vectors,
                          size_t lanes) {
    EACH_SUM(r, v) {
        if (TILE_IS_FLOAT == 1)
            vf32_store_upto((float *)c + v * TN_LANES, (vf32)SUM(r, v),
                            v + 1 < vectors ? TN_LANES : lanes);
        else
            vi8_store_upto(c + v * TN_VECTOR_BYTES, (vi8)SUM(r, v),
                           v + 1 < vectors ? TN_VECTOR_BYTES : 4 * lanes);
        c += v + 1 < vectors ? 0 : stride;
    }
}

TN_INLINE void prefetch_tile(const char *first, size_t stride, size_t rows, size_t vectors) {
    TN_UNROLL
    for (size_t r = 0; r < rows; r++, first += stride) {
        TN_UNROLL
        for (size_t line = 0; line < tn_cpu_divide_up(vectors * TN_VECTOR_BYTES, 64); line++)
            __builtin_prefetch(first + 64 * line);
    }
}

TN_INLINE void run_tiles(tile_work *w, size_t row, size_t end, size_t rows, size_t vectors) {
    const tn_cpu_strip *s = w->strip;
    const tn_cpu_inline_epilogue *e = &s->epilogue;
    for (; row < end; row += rows) {
        tile_sums sums[TN_VECTOR_REGISTERS];
        EACH_SUM(r, v) SUM(r, v) = w->start[v];
        if (TILE_IS_FLOAT && rows > 1 && s->prefetches_c) {
            prefetch_tile(w->c + row * s->c_stride, s->c_stride, rows, vectors);
            if (e->addend && e->addend != w->c)
                prefetch_tile(e->addend + row * e->addend_stride, e->addend_stride, rows, vectors);
        }
        accumulate(sums, w, row, rows, vectors);
        if (e->addend)
            add_tile(sums, e, row, rows, vectors);
        if (TILE_IS_FLOAT == 1)
            clamp_tile(sums, e, rows * vectors);
        char *c = w->c + row * s->c_stride;
        if (!TILE_IS_FLOAT || w->last_lanes == TN_LANES)
            store_tile(sums, c, s->c_stride, rows, vectors, TN_LANES);
        else
            store_tile(sums, c, s->c_stride, rows, vectors, w->last_lanes % TN_LANES);
    }
}

typedef void tiles_fn(tile_work *w, size_t row, size_t end);

/* clang-format off */
#define HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define SHAPES(X) HEIGHTS(X, 1) HEIGHTS(X, 2) HEIGHTS(X, 3) HEIGHTS(X, 4)
#define FITS(r, v) (v <= TILE_VECTORS && r <= TILE_ROWS(v))
#define DEFINE(r, v) \
    static void tiles_##r##x##v(tile_work *w, size_t row, size_t end) { \
        if (FITS(r, v)) \
            run_tiles(w, row, end, r, v); \
    }
#define LIST(r, v) FITS(r, v) ? tiles_##r##x##v : NULL,
SHAPES(DEFINE)
static tiles_fn *const tiles[] = {SHAPES(LIST)};
/* clang-format on */

/* Returns the strip's width in vectors. */
TN_INLINE size_t start_strip(tile_work *w, const tn_cpu_strip *s) {
    const size_t lanes = s->columns * TILE_SUM_LANES, vectors = tn_cpu_divide_up(lanes, TN_LANES);
    const char *bias = s->epilogue.bias;
    for (size_t v = 0; v < vectors; v++) {
        vu32 start = {0};
        if (bias)
            start = (vu32)vf32_load_upto(bias + v * TN_VECTOR_BYTES, lanes - v * TN_LANES);
        if (!TILE_IS_FLOAT && s->column_sums)
            start -= vu32_load(s->column_sums + v * TN_LANES) * s->zero_point;
        w->start[v] = (tile_sums)start;
    }
    w->strip = s;
    w->last_lanes = lanes - (vectors - 1) * TN_LANES;
    return vectors;
}

/* Covers the rows with tiles of nearly equal height, since a short one is slow. */
static void multiply(const tn_cpu_strip *s) {
    static const uint8_t tallest[] = {TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)};
    tile_work w;
    const size_t vectors = start_strip(&w, s);
    const uint32_t rows = (uint32_t)s->rows;
    uint32_t height = 1, tall_end = 0;
    w.prefetch_step = 0;
    if (rows > 1) {
        const uint32_t count = (rows - 1) / tallest[vectors - 1] + 1;
        height = rows / count;
        tall_end = rows % count * (height + 1);
        if (s->next_b)
            w.prefetch_step = ((uint32_t)vectors * TILE_WEIGHT_BYTES - 1) / count + 1;
    }
    for (size_t i = 0; i < s->stack.count; i++) {
        w.a = s->a + i * s->stack.a_pitch;
        w.b = s->b + i * s->stack.b_pitch;
        w.c = s->c + i * s->stack.c_pitch;
        w.prefetch = s->next_b ? s->next_b + i * s->stack.b_pitch : (uintptr_t)w.b;
        if (vectors > TILE_VECTORS) {
            run_tiles(&w, 0, 1, 1, TILE_ROW_VECTORS);
            continue;
        }
        tiles_fn *const *heights = tiles + (vectors - 1) * 8;
        if (tall_end > 0)
            heights[height](&w, 0, tall_end);
        heights[height - 1](&w, tall_end, rows);
    }
}

#undef DEFINE
#undef LIST
#endif
