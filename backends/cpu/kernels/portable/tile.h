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
 *   add_products(sums, input, weights)
 *
 * It may also define:
 *   TILE_MOST_ROWS
 *   TILE_IS_DENSE       if its strips have one segment, with no offsets, addend or gaps;
 *                       2 if they also come in stacks of small products
 *   TILE_FOLDS          if a word is two lanes wide, so that a column's sum is in two halves */
#ifndef TENON_CPU_KERNELS_PORTABLE_TILE_H
#define TENON_CPU_KERNELS_PORTABLE_TILE_H

#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/tile.h"

#ifndef TILE_MOST_ROWS
#define TILE_MOST_ROWS (TN_VECTOR_REGISTERS < 32 && TN_VECTOR_BYTES == 16 ? 4 : 8)
#endif
#ifndef TILE_IS_DENSE
#define TILE_IS_DENSE 0
#endif
#ifndef TILE_FOLDS
#define TILE_FOLDS 0
#endif
#define TILE_FITTING_ROWS(vectors) ((TN_VECTOR_REGISTERS - TILE_SPARE(vectors)) / (vectors))
#define TILE_ROWS(vectors)                                                                         \
    (TILE_FITTING_ROWS(vectors) < TILE_MOST_ROWS ? TILE_FITTING_ROWS(vectors) : TILE_MOST_ROWS)
#define TILE_SUM_LANES (TILE_IS_FLOAT > 1 ? 2 : 1)
#define TILE_LANES (TN_LANES / TILE_SUM_LANES >> TILE_FOLDS)
#define TILE_HAS_EDGE (TILE_IS_FLOAT || TILE_FOLDS) /* it writes no more than its columns */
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
    size_t last_lanes; /* of the last vector */
    size_t addend_lanes[TILE_ROW_VECTORS];
    uintptr_t prefetch; /* the tiles share the work of fetching the next part of B */
    size_t prefetch_step;
} tile_work;

/* Where a tile is. As a local, this is known not to change when sums are stored. */
typedef struct tile_place {
    const char *a, *b;
    char *c;
    size_t a_stride, c_stride, steps;
    uintptr_t prefetch;
    size_t prefetch_step;
} tile_place;

#define EACH_SUM(r, v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t r = 0; r < rows; r++)                                                              \
        TN_UNROLL                                                                                  \
    for (size_t v = 0; v < vectors; v++)
#define SUM(r, v) sums[(r)*vectors + (v)]

TN_INLINE void accumulate(tile_sums *sums, const tn_cpu_strip *s, tile_place *at, size_t row,
                          size_t rows, size_t vectors) {
    const size_t width = tn_cpu_min(vectors, TILE_VECTORS);
    const size_t a_step = TILE_IS_DENSE && rows > 1 ? TILE_WEIGHT_BYTES / TN_LANES : s->a_step;
    const char *a[TILE_MOST_ROWS], *b = at->b;
    if (!TILE_IS_DENSE && s->row_offsets) {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = at->a + s->row_offsets[row + r];
    } else {
        TN_UNROLL
        for (size_t r = 0; r < rows; r++)
            a[r] = r == 0 ? at->a : a[r - 1] + at->a_stride;
    }
    TN_UNROLL
    for (size_t r = 0; r < rows; r++)
        TN_OPAQUE(a[r]);
    uintptr_t prefetch = at->prefetch;
    /* These have arithmetic enough to hide a burst, and no time to spare within their steps. */
    for (size_t i = 0; TILE_IS_DENSE == 1 && i < at->steps * at->prefetch_step;
         i += 64, prefetch += 64)
        __builtin_prefetch((const void *)prefetch, 0, 2); // NOLINT(performance-no-int-to-ptr)
    for (size_t segment = 0; segment < (TILE_IS_DENSE ? 1 : s->segment_count); segment++) {
        const char *end = b + at->steps * width * TILE_WEIGHT_BYTES;
        size_t k = TILE_IS_DENSE ? 0 : s->segments[segment];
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
            if (!TILE_IS_DENSE && vectors > 1 && rows > 1) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                __builtin_prefetch((const void *)prefetch, 0, 2);
                prefetch += at->prefetch_step;
            }
            b += width * TILE_WEIGHT_BYTES;
            k += a_step;
            TN_OPAQUE(k);
        } while (b != end);
    }
    at->prefetch = prefetch;
}

/* Leaves half as many vectors in each row, and starts them. */
TN_INLINE void fold_tile(tile_sums *sums, const tile_work *w, size_t rows, size_t halves) {
#if TILE_FOLDS
    const size_t vectors = (halves + 1) / 2;
    EACH_SUM(r, v) {
        const vf32 left = (vf32)sums[r * halves + 2 * v];
        const vf32 right = (vf32)sums[r * halves + tn_cpu_min(2 * v + 1, halves - 1)];
        SUM(r, v) = (tile_sums)pick_lanes(left, right, TN_LANE_NUMBERS * 2) +
                    (tile_sums)pick_lanes(left, right, TN_LANE_NUMBERS * 2 + 1) + w->start[v];
    }
#else
    (void)sums, (void)w, (void)rows, (void)halves;
#endif
}

TN_INLINE void add_tile(tile_sums *sums, const tile_work *w, size_t row, size_t rows,
                        size_t vectors) {
    const tn_cpu_inline_epilogue *e = &w->strip->epilogue;
    const char *from = e->addend + row * e->addend_stride;
    if (!TILE_HAS_EDGE || (!TN_HAS_MASKS && w->addend_lanes[vectors - 1] == TN_LANES)) {
        EACH_SUM(r, v) {
            SUM(r, v) += (tile_sums)vf32_load(from + v * TN_VECTOR_BYTES);
            from += v + 1 < vectors ? 0 : e->addend_stride;
        }
    } else if (TN_VECTOR_BYTES > 16) {
        EACH_SUM(r, v) {
            SUM(r, v) += (tile_sums)vf32_load_part(from + v * TN_VECTOR_BYTES, w->addend_lanes[v]);
            from += v + 1 < vectors ? 0 : e->addend_stride;
        }
    } else { /* where that would take much more code */
        vf32 addends[TN_VECTOR_REGISTERS];
        for (size_t i = 0; i < rows * vectors; i++)
            addends[i] = vf32_load_upto(from + i / vectors * e->addend_stride +
                                            i % vectors * TN_VECTOR_BYTES,
                                        w->addend_lanes[i % vectors]);
        EACH_SUM(r, v) SUM(r, v) += (tile_sums)addends[r * vectors + v];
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
        char *to = c + v * TN_VECTOR_BYTES;
        if (TILE_HAS_EDGE && TN_HAS_MASKS && v + 1 == vectors)
            vf32_store_part((float *)to, (vf32)SUM(r, v), lanes);
        else if (TILE_IS_FLOAT == 1)
            vf32_store_upto((float *)to, (vf32)SUM(r, v), v + 1 < vectors ? TN_LANES : lanes);
        else
            vi8_store_upto(to, (vi8)SUM(r, v), v + 1 < vectors ? TN_VECTOR_BYTES : lanes / 2 * 8);
        c += v + 1 < vectors ? 0 : stride;
    }
}

TN_INLINE void prefetch_tile(const char *first, size_t stride, size_t rows, size_t vectors) {
    TN_OPAQUE(rows);
    for (; rows > 0; rows--, first += stride) {
        TN_UNROLL
        for (size_t line = 0; line < tn_cpu_divide_up(vectors * TN_VECTOR_BYTES, 64); line++)
            __builtin_prefetch(first + 64 * line);
    }
}

TN_INLINE void run_tile(const tile_work *w, tile_place *at, size_t row, size_t rows,
                        size_t vectors) {
    const tn_cpu_strip *s = w->strip;
    const tn_cpu_inline_epilogue *e = &s->epilogue;
    const size_t results = (vectors + TILE_FOLDS) >> TILE_FOLDS;
    if (TILE_IS_FLOAT == 1 && rows > 1 && s->prefetches_c) {
        prefetch_tile(at->c, at->c_stride, rows, results);
        if (e->addend && e->addend != w->c)
            prefetch_tile(e->addend + row * e->addend_stride, e->addend_stride, rows, results);
    }
    tile_sums sums[TN_VECTOR_REGISTERS];
    EACH_SUM(r, v) SUM(r, v) = TILE_FOLDS ? (tile_sums){0} : w->start[v];
    accumulate(sums, s, at, row, rows, vectors);
    fold_tile(sums, w, rows, vectors);
    if (!TILE_IS_DENSE && e->addend)
        add_tile(sums, w, row, rows, results);
    if (TILE_IS_FLOAT == 1)
        clamp_tile(sums, e, rows * results);

    if (!TILE_HAS_EDGE || (!TN_HAS_MASKS && w->last_lanes == TN_LANES))
        store_tile(sums, at->c, at->c_stride, rows, results, TN_LANES);
    else
        store_tile(sums, at->c, at->c_stride, rows, results,
                   TN_HAS_MASKS ? w->last_lanes : w->last_lanes % TN_LANES);
}

TN_INLINE void run_tiles(tile_work *w, size_t row, size_t end, size_t rows, size_t vectors) {
    const tn_cpu_strip *s = w->strip;
    const tn_cpu_stack stack = TILE_IS_DENSE == 2 ? s->stack : (tn_cpu_stack){.count = 1};
    tile_place at = {.a = w->a + row * s->a_stride,
                     .b = w->b,
                     .c = w->c + row * s->c_stride,
                     .a_stride = s->a_stride,
                     .c_stride = s->c_stride,
                     .steps = s->segment_steps,
                     .prefetch = w->prefetch,
                     .prefetch_step = w->prefetch_step};
    for (;; at.a += rows * at.a_stride, at.c += rows * at.c_stride) {
        tile_place next = at;
        for (size_t left = stack.count;;
             next.a += stack.a_pitch, next.b += stack.b_pitch, next.c += stack.c_pitch) {
            run_tile(w, &next, row, rows, vectors);
            if (--left == 0)
                break;
        }
        at.prefetch = next.prefetch;
        if ((row += rows) >= end)
            break;
    }
    w->prefetch = at.prefetch;
}

typedef void tiles_fn(tile_work *w, size_t row, size_t end);

/* clang-format off */
#define HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define SHAPES(X) HEIGHTS(X, 1) HEIGHTS(X, 2) HEIGHTS(X, 3) HEIGHTS(X, 4)
#define FITS(r, v) (v <= TILE_VECTORS && (r == TILE_ROWS(v) || (r < TILE_ROWS(v) && r != 5 && r != 7)))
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
    const tn_cpu_inline_epilogue *e = &s->epilogue;
    const size_t lanes = s->columns * TILE_SUM_LANES, added = e->addend_columns * TILE_SUM_LANES;
    for (size_t v = 0, lane = 0; lane < lanes; v++, lane += TN_LANES) {
        vu32 start = {0};
        if (e->bias)
            start = (vu32)vf32_load_upto((const uint32_t *)e->bias + lane, lanes - lane);
        if (!TILE_IS_FLOAT && s->column_sums)
            start -=
                (vu32)vf32_load_upto(s->column_sums + lane, TILE_FOLDS ? lanes - lane : TN_LANES) *
                s->zero_point;
        w->start[v] = (tile_sums)start;
        if (TILE_HAS_EDGE && e->addend)
            w->addend_lanes[v] = added > lane ? tn_cpu_min(added - lane, TN_LANES) : 0;
    }
    w->strip = s;
    w->last_lanes = (lanes - 1) % TN_LANES + 1;
    return tn_cpu_divide_up(s->columns, TILE_LANES);
}

/* Covers the rows with the tallest tiles, and then with one or two others: a short one is slow. */
static void multiply(const tn_cpu_strip *s) {
    static const uint8_t tallest[] = {TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)};
    tile_work w;
    const size_t vectors = start_strip(&w, s), width = tn_cpu_min(vectors, TILE_VECTORS);
    tiles_fn *const *heights = tiles + (width - 1) * 8;
    const uint32_t rows = (uint32_t)s->rows, tall = tallest[width - 1];
    uint32_t rest = rows < tall ? rows : rows % tall, last = 0;
    if (rest > 0 && rest < (tall > 4 ? 3 : 2) && rows > tall)
        rest += tall;
    if (rest > tall || (rest > 0 && !heights[rest - 1]))
        last = rest == 9 ? 3 : (uint32_t)tn_cpu_min(rest / 2, 4);
    w.prefetch_step =
        s->next_b ? ((uint32_t)vectors * TILE_WEIGHT_BYTES - 1) / ((rows - 1) / tall + 1) + 1 : 0;
    for (size_t i = 0; i < (TILE_IS_DENSE == 2 ? 1 : s->stack.count); i++) {
        w.a = s->a + i * s->stack.a_pitch;
        w.b = s->b + i * s->stack.b_pitch;
        w.c = s->c + i * s->stack.c_pitch;
        w.prefetch = s->next_b ? s->next_b + i * s->stack.b_pitch : (uintptr_t)w.b;
        if (vectors > TILE_VECTORS) {
            run_tiles(&w, 0, 1, 1, TILE_ROW_VECTORS);
            continue;
        }
        if (rows > rest)
            heights[tall - 1](&w, 0, rows - rest);
        if (rest > 0)
            heights[rest - last - 1](&w, rows - rest, rows - last);
        if (last > 0)
            heights[last - 1](&w, rows - last, rows);
    }
}

#undef DEFINE
#undef LIST
#endif
