#include "cpu/kernels/blend.h"

#include "cpu/kernels/portable/vector.h"

enum {
    VECTORS = 4 /* of sums, that stay in registers */
};

/* The last vector overlaps the one before. */
TN_INLINE void blend_two(float *to, const float *a, const float *b, float a_weight, float b_weight,
                         size_t width) {
    const vf32 first = vf32_splat(a_weight), second = vf32_splat(b_weight);
    if (width < TN_LANES) {
        const vf32 sum =
            vf32_fma(vf32_load_part(b, width), second, vf32_load_part(a, width) * first);
        vf32_store_part(to, sum, width);
        return;
    }
    const size_t last = width - TN_LANES;
    for (size_t i = 0; i < last; i += TN_LANES)
        vf32_store(to + i, vf32_fma(vf32_load(b + i), second, vf32_load(a + i) * first));
    vf32_store(to + last, vf32_fma(vf32_load(b + last), second, vf32_load(a + last) * first));
}

static void blend_neighbours(float *to, const float *from, const float *weights, size_t taps,
                             size_t width) {
    for (size_t i = 0; i < width; i += TN_LANES) {
        vf32 sum = vf32_zero();
        for (size_t tap = 0; tap < taps; tap++)
            sum = vf32_fma(vf32_load_upto(from + tap * width + i, width - i),
                           vf32_splat(weights[tap]), sum);
        vf32_store_upto(to + i, sum, width - i);
    }
}

TN_INLINE void blend_along_as(const tn_cpu_blend_axis *axis, float *to, const float *from,
                              size_t first, size_t end, size_t width) {
    const tn_cpu_blend_axis a = *axis;
    for (size_t index = first; index < end; index++, to += width) {
        const float *in = from + (size_t)a.spans[index].first * width;
        const float *weights = a.weights + index * a.most;
        const size_t taps = (size_t)a.spans[index].count;
        if (width == 1) {
            float sum = in[0] * weights[0];
            for (size_t tap = 1; tap < taps; tap++)
                sum += in[tap] * weights[tap];
            *to = sum;
        } else if (taps == 2) {
            blend_two(to, in, in + width, weights[0], weights[1], width);
        } else {
            blend_neighbours(to, in, weights, taps, width);
        }
    }
}

static void blend_along(const tn_cpu_blend_axis *axis, float *to, const float *from, size_t first,
                        size_t end, size_t width) {
    if (width == 1)
        blend_along_as(axis, to, from, first, end, 1);
    else if (width == TN_LANES)
        blend_along_as(axis, to, from, first, end, TN_LANES);
    else if (width == 2 * TN_LANES)
        blend_along_as(axis, to, from, first, end, 2 * TN_LANES);
    else
        blend_along_as(axis, to, from, first, end, width);
}

/* `lanes` are those of each vector. */
TN_INLINE void blend_vectors(tn_cpu_tap_list rows, tn_cpu_tap_list columns, float *to,
                             const float *from, size_t vectors, size_t lanes) {
    vf32 sums[VECTORS] = {0};
    for (const tn_cpu_tap *y = rows.items; y < rows.items + rows.count; y++) {
        for (const tn_cpu_tap *x = columns.items; x < columns.items + columns.count; x++) {
            const float *pixel = from + y->offset + x->offset;
            const vf32 weight = vf32_splat(y->weight * x->weight);
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] = vf32_fma(vf32_load_upto(pixel + v * TN_LANES, lanes), weight, sums[v]);
        }
    }
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vf32_store_upto(to + v * TN_LANES, sums[v], lanes);
}

static void blend_area(tn_cpu_tap_list rows, tn_cpu_tap_list columns, float *to, const float *from,
                       size_t width) {
    size_t i = 0;
    for (; i + VECTORS * TN_LANES <= width; i += VECTORS * TN_LANES)
        blend_vectors(rows, columns, to + i, from + i, VECTORS, TN_LANES);
    for (; i < width; i += TN_LANES)
        blend_vectors(rows, columns, to + i, from + i, 1, width - i);
}

static void blend_runs(tn_cpu_tap_list taps, float *to, const float *from, size_t width) {
    const tn_cpu_tap *t = taps.items;
    tn_cpu_tap whole = {.weight = 1};
    if (taps.count == 2)
        blend_two(to, from + t[0].offset, from + t[1].offset, t[0].weight, t[1].weight, width);
    else
        blend_area((tn_cpu_tap_list){.items = &whole, .count = 1}, taps, to, from, width);
}

static void blend_points(const tn_cpu_bilinear_point *points, size_t count, float *to,
                         const float *from, size_t width, size_t row) {
    for (const tn_cpu_bilinear_point *p = points; p < points + count; p++) {
        const vf32 right = vf32_splat(p->across), left = 1 - right;
        const vf32 lower = vf32_splat(p->down), upper = 1 - lower;
        const float *top = from + p->from;
        for (size_t i = 0; i < width; i += TN_LANES) {
            vf32 rows[2];
            TN_UNROLL
            for (size_t r = 0; r < 2; r++)
                rows[r] = vf32_fma(vf32_load_upto(top + r * row + width + i, width - i), right,
                                   vf32_load_upto(top + r * row + i, width - i) * left);
            vf32_store_upto(to + p->to + i, vf32_fma(rows[1], lower, rows[0] * upper), width - i);
        }
    }
}

const tn_cpu_blend_kernels TN_ISA(tn_cpu_blend) = {
    .blend_along = blend_along,
    .blend_runs = blend_runs,
    .blend_area = blend_area,
    .blend_points = blend_points,
};
