#include "cpu/kernels/reduce.h"

#include "cpu/kernels/portable/bytes.h"
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/portable/lanes.h"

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
    vf32 total = vf32_splat(neutral(kind));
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
    return combine(kind, total, vf32_load_filled(from + i, count - i, neutral(kind)));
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

/* Every other element of two vectors' worth, but for the very last, which is not read. */
TN_INLINE vf32 load_alternate(const float *from) {
    const vu32 low = vu32_load(from), high = vu32_load(from + TN_LANES - 1);
#if TN_VECTOR_BYTES == 64
    return (vf32)TN_SHUFFLE(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 17, 19, 21, 23, 25, 27, 29, 31);
#elif TN_VECTOR_BYTES == 32
    return (vf32)TN_SHUFFLE(low, high, 0, 2, 4, 6, 9, 11, 13, 15);
#else
    return (vf32)TN_SHUFFLE(low, high, 0, 2, 5, 7);
#endif
}

static TN_NOINLINE vf32 load_apart(const float *from, size_t step) {
    vf32 vector = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        vector[i] = from[i * step];
    return vector;
}

TN_INLINE vf32 load_spaced(const float *from, size_t step) {
    return step == 2 ? load_alternate(from) : load_apart(from, step);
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
    } else if (single && r.term_step == 1 && r.terms > (r.from_step == 2 ? 16 : 4)) {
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
    .sum = sum_f32,
    .maximum = maximum_f32,
    .minimum = minimum_f32,
    .halve = halve,
    .find_largest = find_largest,
    .add_gradient = add_gradient,
};
