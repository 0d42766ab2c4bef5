#include "cpu/tensor/fold.h"

#include <math.h>

TN_INLINE float neutral(tn_reduction kind) {
    return kind == TN_REDUCE_MAX       ? -INFINITY
           : kind == TN_REDUCE_MIN     ? INFINITY
           : kind == TN_REDUCE_PRODUCT ? 1.0F
                                       : 0.0F;
}

TN_INLINE vf32 combine(tn_reduction kind, vf32 a, vf32 b) {
    return kind == TN_REDUCE_MAX       ? vf32_max(a, b)
           : kind == TN_REDUCE_MIN     ? vf32_min(a, b)
           : kind == TN_REDUCE_PRODUCT ? a * b
                                       : a + b;
}

TN_INLINE vf32 scaled(tn_reduction kind, vf32 total, const tn_cpu_fold *f) {
    return kind == TN_REDUCE_SUM ? total * f->scale : total;
}

/* One group's columns: `vectors` of them, or only `part` elements if that is not 0. */
TN_INLINE void fold_strip(tn_reduction kind, const tn_cpu_fold *f, float *to, const float *from,
                          size_t vectors, size_t part) {
    vf32 totals[4];
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        totals[v] = part ? vf32_load_part(from, part) : vf32_load(from + v * TN_LANES);
    size_t term = 1;
    /* Two terms at a time halve the chain that each total waits on. */
    for (; !part && term + 2 <= f->terms; term += 2) {
        const float *first = from + term * f->term_step, *second = first + f->term_step;
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            totals[v] = combine(
                kind, totals[v],
                combine(kind, vf32_load(first + v * TN_LANES), vf32_load(second + v * TN_LANES)));
    }
    for (; term < f->terms; term++) {
        const float *next = from + term * f->term_step;
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            totals[v] = combine(kind, totals[v],
                                part ? vf32_load_part(next, part) : vf32_load(next + v * TN_LANES));
    }
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto(to + v * TN_LANES, scaled(kind, totals[v], f), part ? part : TN_LANES);
}

TN_INLINE void fold_columns(tn_reduction kind, const tn_cpu_fold *f, float *to, const float *from) {
    for (size_t g = 0; g < f->groups; g++) {
        float *out = to + g * f->to_step;
        const float *in = from + g * f->from_step;
        size_t i = 0;
        for (; i + 4 * TN_LANES <= f->width; i += 4 * TN_LANES)
            fold_strip(kind, f, out + i, in + i, 4, 0);
        if (i + 2 * TN_LANES <= f->width) {
            fold_strip(kind, f, out + i, in + i, 2, 0);
            i += 2 * TN_LANES;
        }
        for (; i < f->width; i += TN_LANES) {
            const size_t start = tn_cpu_min(i, f->width - TN_LANES); /* the last one overlaps */
            fold_strip(kind, f, out + start, in + start, 1, 0);
        }
    }
}

/* Leaves a run of neighbouring terms folded into the lanes of one vector. */
TN_INLINE vf32 fold_run(tn_reduction kind, const float *from, size_t count) {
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
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const vi32 present = (vi32)vf32_load(numbers) < (int32_t)(count - i);
    return combine(kind, total, vf32_select(present, vf32_load_part(from + i, count - i), start));
}

/* Each group is one run, and the results are neighbours: a vector's worth are finished at once. */
TN_INLINE void fold_rows(tn_reduction kind, const tn_cpu_fold *f, float *to, const float *from) {
    for (size_t g = 0; g < f->groups; g += TN_LANES) {
        const size_t count = tn_cpu_min(f->groups - g, TN_LANES);
        vf32 runs[TN_LANES];
        for (size_t i = 0; i < TN_LANES; i++)
            runs[i] =
                i < count ? fold_run(kind, from + (g + i) * f->from_step, f->terms) : vf32_zero();
        vf32_transpose(runs);
        vf32 total = runs[0];
        TN_UNROLL
        for (size_t i = 1; i < TN_LANES; i++)
            total = combine(kind, total, runs[i]);
        vf32_store_upto(to + g, scaled(kind, total, f), count);
    }
}

TN_INLINE vf32 load_spaced(const float *from, size_t step) {
    vf32 vector = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        vector[i] = from[i * step];
    return vector;
}

/* As that, for runs too short to fill a vector. There are at least TN_LANES groups. */
TN_INLINE void fold_short_rows(tn_reduction kind, const tn_cpu_fold *f, float *to,
                               const float *from) {
    for (size_t g = 0; g < f->groups; g += TN_LANES) {
        const size_t start = tn_cpu_min(g, f->groups - TN_LANES);
        const float *in = from + start * f->from_step;
        vf32 total = load_spaced(in, f->from_step);
        for (size_t term = 1; term < f->terms; term++)
            total = combine(kind, total, load_spaced(in + term, f->from_step));
        vf32_store(to + start, scaled(kind, total, f));
    }
}

TN_INLINE void fold_as(tn_reduction kind, const tn_cpu_fold *fold, float *to, const float *from) {
    const tn_cpu_fold f = *fold;
    const bool rows = f.width == 1 && f.term_step == 1 && f.to_step == 1;
    if (f.terms == 0) {
        for (size_t g = 0; g < f.groups; g++)
            for (size_t i = 0; i < f.width; i++)
                to[g * f.to_step + i] = scaled(kind, vf32_splat(neutral(kind)), &f)[0];
    } else if (rows && f.terms <= 4 && f.groups >= TN_LANES) {
        fold_short_rows(kind, &f, to, from);
    } else if (rows) {
        fold_rows(kind, &f, to, from);
    } else if (f.width < TN_LANES) {
        for (size_t g = 0; f.width > 0 && g < f.groups; g++)
            fold_strip(kind, &f, to + g * f.to_step, from + g * f.from_step, 1, f.width);
    } else {
        fold_columns(kind, &f, to, from);
    }
}

void tn_cpu_run_fold(const tn_cpu_fold *fold, float *to, const float *from) {
    if (fold->kind == TN_REDUCE_MAX)
        fold_as(TN_REDUCE_MAX, fold, to, from);
    else if (fold->kind == TN_REDUCE_MIN)
        fold_as(TN_REDUCE_MIN, fold, to, from);
    else if (fold->kind == TN_REDUCE_PRODUCT)
        fold_as(TN_REDUCE_PRODUCT, fold, to, from);
    else
        fold_as(TN_REDUCE_SUM, fold, to, from);
}
