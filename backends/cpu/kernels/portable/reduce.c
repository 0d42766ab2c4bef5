#include "cpu/kernels/reduce.h"

#include "cpu/kernels/portable/bytes.h"
#include "cpu/kernels/portable/integers.h"

#include <math.h>

/* ---- Sums, maxima and minima of f32 ---- */

enum {
    STRIP = 4 /* the vectors of totals that stay in registers */
};

TN_INLINE float neutral(tn_reduction kind) {
    return kind == TN_REDUCE_MAX ? -INFINITY : kind == TN_REDUCE_MIN ? INFINITY : 0.0F;
}

TN_INLINE vf32 combine(tn_reduction kind, vf32 a, vf32 b) {
    return kind == TN_REDUCE_MAX ? vf32_max(a, b) : kind == TN_REDUCE_MIN ? vf32_min(a, b) : a + b;
}

TN_INLINE vf32 scaled(tn_reduction kind, vf32 total, const tn_cpu_reduction *r) {
    return kind == TN_REDUCE_SUM ? total * (float)r->scale : total;
}

TN_INLINE vf32 load_columns(const float *from, size_t part) {
    return part ? vf32_load_part(from, part) : vf32_load(from);
}

/* One group's columns: `vectors` of them, of which the last starts at `last`, or only `part`
 * elements if that is not 0. */
TN_INLINE void reduce_strip(tn_reduction kind, const tn_cpu_reduction *r, float *to,
                            const float *from, size_t vectors, size_t last, size_t part) {
    vf32 totals[STRIP];
    size_t at[STRIP];
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        at[v] = v + 1 < vectors ? v * TN_LANES : last;
        totals[v] = load_columns(from + at[v], part);
    }
    size_t term = 1;
    /* Two terms at a time halve the chain that each total waits on. */
    for (; term + 2 <= r->terms; term += 2) {
        const float *first = from + term * r->term_step, *second = first + r->term_step;
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            totals[v] = combine(kind, totals[v],
                                combine(kind, load_columns(first + at[v], part),
                                        load_columns(second + at[v], part)));
    }
    if (term < r->terms) {
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            totals[v] =
                combine(kind, totals[v], load_columns(from + term * r->term_step + at[v], part));
    }
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto(to + at[v], scaled(kind, totals[v], r), part ? part : TN_LANES);
}

/* The last vector moves back to overlap the one before. */
TN_INLINE void reduce_columns(tn_reduction kind, const tn_cpu_reduction *r, float *to,
                              const float *from) {
    const size_t last = r->width - TN_LANES;
    for (size_t g = 0; g < r->groups; g++) {
        float *out = to + g * r->to_step;
        const float *in = from + g * r->from_step;
        size_t i = 0;
        for (; i + (STRIP - 1) * TN_LANES < r->width; i += STRIP * TN_LANES)
            reduce_strip(kind, r, out + i, in + i, STRIP,
                         tn_cpu_min((STRIP - 1) * TN_LANES, last - i), 0);
        if (i + TN_LANES < r->width) {
            reduce_strip(kind, r, out + i, in + i, 2, tn_cpu_min(TN_LANES, last - i), 0);
            i += 2 * TN_LANES;
        }
        if (i < r->width)
            reduce_strip(kind, r, out + last, in + last, 1, 0, 0);
    }
}

/* Leaves a run of neighbouring terms combined into the lanes of one vector. */
TN_INLINE vf32 reduce_run(tn_reduction kind, const float *from, size_t count) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vf32 start = vf32_splat(neutral(kind));
    vf32 total = start;
    size_t i = 0;
    for (; i + 4 * TN_LANES <= count; i += 4 * TN_LANES) {
        const float *in = from + i;
        const vf32 low = combine(kind, vf32_load(in), vf32_load(in + TN_LANES));
        const vf32 high = combine(kind, vf32_load(in + 2 * TN_LANES), vf32_load(in + 3 * TN_LANES));
        total = combine(kind, total, combine(kind, low, high));
    }
    for (; i + TN_LANES <= count; i += TN_LANES)
        total = combine(kind, total, vf32_load(from + i));
    if (i == count)
        return total;
    const vi32 present = (vi32)vf32_load(numbers) < (int32_t)(count - i);
    return combine(kind, total, vf32_select(present, vf32_load_part(from + i, count - i), start));
}

static TN_NOINLINE void transpose_in_memory(vf32 square[TN_LANES]) {
    vf32_transpose(square);
}

/* Each group is one run, and the results are neighbours: a vector's worth are finished at once. */
TN_INLINE void reduce_rows(tn_reduction kind, const tn_cpu_reduction *r, float *to,
                           const float *from) {
    for (size_t g = 0; g < r->groups; g += TN_LANES) {
        const size_t count = tn_cpu_min(r->groups - g, TN_LANES);
        vf32 runs[TN_LANES], total;
        for (size_t i = 0; i < TN_LANES; i++)
            runs[i] =
                i < count ? reduce_run(kind, from + (g + i) * r->from_step, r->terms) : vf32_zero();
        if (kind == TN_REDUCE_SUM) {
            total = vf32_sum_each(runs);
        } else {
            transpose_in_memory(runs);
            total = combine(kind, runs[0], runs[1]);
            for (size_t i = 2; i < TN_LANES; i += 2)
                total = combine(kind, total, combine(kind, runs[i], runs[i + 1]));
        }
        vf32_store_upto(to + g, scaled(kind, total, r), count);
    }
}

static TN_NOINLINE vf32 load_spaced(const float *from, size_t step) {
    vf32 vector = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        vector[i] = from[i * step];
    return vector;
}

/* As that, for terms that fill no vector. There are at least TN_LANES groups. */
TN_INLINE void reduce_short_rows(tn_reduction kind, const tn_cpu_reduction *r, float *to,
                                 const float *from) {
    for (size_t g = 0; g < r->groups; g += TN_LANES) {
        const size_t start = tn_cpu_min(g, r->groups - TN_LANES);
        const float *in = from + start * r->from_step;
        vf32 total = load_spaced(in, r->from_step);
        for (size_t term = 1; term < r->terms; term++)
            total = combine(kind, total, load_spaced(in + term * r->term_step, r->from_step));
        vf32_store(to + start, scaled(kind, total, r));
    }
}

TN_INLINE void reduce_f32(tn_reduction kind, const tn_cpu_reduction *reduction, float *to,
                          const float *from) {
    const tn_cpu_reduction r = *reduction;
    const bool single = r.width == 1 && r.to_step == 1;
    if (r.terms == 0) {
        for (size_t g = 0; g < r.groups; g++)
            for (size_t i = 0; i < r.width; i++)
                to[g * r.to_step + i] = scaled(kind, vf32_splat(neutral(kind)), &r)[0];
    } else if (single && r.term_step == 1 && r.terms > 4) {
        reduce_rows(kind, &r, to, from);
    } else if (single && r.groups >= TN_LANES) {
        reduce_short_rows(kind, &r, to, from);
    } else if (r.width < TN_LANES) {
        for (size_t g = 0; r.width > 0 && g < r.groups; g++)
            reduce_strip(kind, &r, to + g * r.to_step, from + g * r.from_step, 1, 0, r.width);
    } else {
        reduce_columns(kind, &r, to, from);
    }
}

static void sum_f32(const tn_cpu_reduction *reduction, void *to, const void *from) {
    reduce_f32(TN_REDUCE_SUM, reduction, to, from);
}

static void maximum_f32(const tn_cpu_reduction *reduction, void *to, const void *from) {
    reduce_f32(TN_REDUCE_MAX, reduction, to, from);
}

static void minimum_f32(const tn_cpu_reduction *reduction, void *to, const void *from) {
    reduce_f32(TN_REDUCE_MIN, reduction, to, from);
}

/* ---- The rest, in loops that the compiler vectorizes ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression): the arguments are types. */
#define REDUCER(name, type, start, expression, finish)                                             \
    TN_INLINE type name##_of(type a, type b) {                                                     \
        return (type)(expression);                                                                 \
    }                                                                                              \
    static TN_NOINLINE void name##_into(type *restrict totals, const type *restrict from,          \
                                        size_t width, size_t terms, size_t step) {                 \
        const size_t lanes = TN_VECTOR_BYTES / sizeof(type), whole = width / lanes * lanes;        \
        for (size_t i = 0; i < width; i++)                                                         \
            totals[i] = start;                                                                     \
        for (size_t t = 0; t < terms; t++) {                                                       \
            for (size_t i = 0; i < whole; i++)                                                     \
                totals[i] = name##_of(totals[i], from[t * step + i]);                              \
            for (size_t i = whole; i < width; i++)                                                 \
                totals[i] = name##_of(totals[i], from[t * step + i]);                              \
        }                                                                                          \
    }                                                                                              \
    static void name(const tn_cpu_reduction *r, void *results, const void *terms) {                \
        for (size_t g = 0; g < r->groups; g++) {                                                   \
            type *to = (type *)results + g * r->to_step, partial[TN_BLOCK], a = start;             \
            const type *from = r->terms ? (const type *)terms + g * r->from_step : NULL;           \
            if (r->width > 1 || r->term_step > 1) {                                                \
                name##_into(to, from, r->width, r->terms, r->term_step);                           \
                for (size_t i = 0; i < r->width; i++)                                              \
                    a = to[i], to[i] = finish;                                                     \
                continue;                                                                          \
            }                                                                                      \
            const size_t blocks = r->terms < 4 * TN_BLOCK ? 0 : r->terms / TN_BLOCK;               \
            if (blocks)                                                                            \
                name##_into(partial, from, TN_BLOCK, blocks, TN_BLOCK);                            \
            for (size_t i = 0; blocks && i < TN_BLOCK; i++)                                        \
                a = name##_of(a, partial[i]);                                                      \
            for (size_t i = blocks * TN_BLOCK; i < r->terms; i++)                                  \
                a = name##_of(a, from[i]);                                                         \
            *to = finish;                                                                          \
        }                                                                                          \
    }
#define EXTREMES(suffix, type, lowest, highest)                                                    \
    REDUCER(maximum_##suffix, type, lowest, (a > b) | (a != a) ? a : b, a)                         \
    REDUCER(minimum_##suffix, type, highest, (a < b) | (a != a) ? a : b, a)

/* What may overflow is done unsigned, which gives the same bits. */
/* clang-format off */
REDUCER(sum_f64, double, 0, a + b, (a * r->scale))
REDUCER(sum_i32, uint32_t, 0, a + b, a)
REDUCER(sum_i64, uint64_t, 0, a + b, a)
REDUCER(product_f32, float, 1, (a * b), a)
REDUCER(product_f64, double, 1, (a * b), a)
EXTREMES(f64, double, -INFINITY, INFINITY)
EXTREMES(i32, int32_t, INT32_MIN, INT32_MAX)
EXTREMES(i64, int64_t, INT64_MIN, INT64_MAX)
EXTREMES(bool, uint8_t, 0, 1)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

/* ---- Pools ---- */

TN_INLINE void halve_columns(bool maximum, float *to, const float *top, const float *bottom,
                             size_t channels, size_t part) {
    const vf32 p = load_columns(top, part), q = load_columns(top + channels, part);
    const vf32 r = load_columns(bottom, part), s = load_columns(bottom + channels, part);
    vf32_store_upto(
        to, maximum ? vf32_max(vf32_max(p, q), vf32_max(r, s)) : ((p + q) + (r + s)) * 0.25F,
        part ? part : TN_LANES);
}

TN_INLINE void halve_as(bool maximum, const tn_cpu_halving *halving, float *to, const float *top) {
    const size_t channels = halving->channels, step = halving->to_step;
    const float *bottom = top + 2 * halving->pixels * channels;
    for (size_t left = halving->pixels; left > 0; left--) {
        if (channels < TN_LANES)
            halve_columns(maximum, to, top, bottom, channels, channels);
        for (size_t start = 0; channels >= TN_LANES && start < channels; start += TN_LANES) {
            const size_t i = tn_cpu_min(start, channels - TN_LANES);
            halve_columns(maximum, to + i, top + i, bottom + i, channels, 0);
        }
        to += step;
        top += 2 * channels;
        bottom += 2 * channels;
    }
}

static void halve(const tn_cpu_halving *halving, float *to, const float *from) {
    if (halving->maximum)
        halve_as(true, halving, to, from);
    else
        halve_as(false, halving, to, from);
}

TN_INLINE vi32 largest_tap(const tn_cpu_window_taps *window, const float *x, size_t left,
                           vf32 *largest) {
    vf32 best = vf32_load_upto(x + window->offsets[0], left);
    vi32 tap = {0};
    for (size_t i = 1; i < window->count; i++) {
        const vf32 next = vf32_load_upto(x + window->offsets[i], left);
        const vi32 wins = ~(next <= best) & ~vf32_is_nan(best);
        best = vf32_select(wins, next, best);
        tap = (wins & (int32_t)i) | (~wins & tap);
    }
    *largest = best;
    return tap;
}

static void find_largest(const tn_cpu_window_taps *window, const float *x, float *largest,
                         uint32_t *taps) {
    for (size_t c = 0; c < window->channels; c += TN_LANES) {
        const size_t left = window->channels - c;
        vf32 best;
        vi8_store_upto(taps + c, (vi8)largest_tap(window, x + c, left, &best), left * sizeof *taps);
        vf32_store_upto(largest + c, best, left);
    }
}

static void add_gradient(const tn_cpu_window_taps *window, const float *x, const float *dy,
                         float divisor, float *dx) {
    for (size_t c = 0; c < window->channels; c += TN_LANES) {
        const size_t left = window->channels - c;
        vf32 gradient = vf32_load_upto(dy + c, left), largest;
        vi32 tap = {0};
        if (x)
            tap = largest_tap(window, x + c, left, &largest);
        else
            gradient /= divisor;
        for (size_t i = 0; i < window->count; i++) {
            float *to = dx + window->offsets[i] + c;
            const vf32 term = (vf32)((vi32)gradient & (tap == (x ? (int32_t)i : 0)));
            vf32_store_upto(to, vf32_load_upto(to, left) + term, left);
        }
    }
}

const tn_cpu_reduce_kernels TN_ISA(tn_cpu_reduce) = {
    .reducers =
        {
            /* By kind: sum, mean, product, maximum and minimum. */
            [TN_F32] = {sum_f32, sum_f32, product_f32, maximum_f32, minimum_f32},
            [TN_F64] = {sum_f64, sum_f64, product_f64, maximum_f64, minimum_f64},
            [TN_I32] = {sum_i32, NULL, NULL, maximum_i32, minimum_i32},
            [TN_I64] = {sum_i64, NULL, NULL, maximum_i64, minimum_i64},
            [TN_BOOL] = {NULL, NULL, NULL, maximum_bool, minimum_bool},
        },
    .halve = halve,
    .find_largest = find_largest,
    .add_gradient = add_gradient,
};
