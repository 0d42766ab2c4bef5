/* Lays out the right-hand side of a product in panels. */
#include "cpu/linear/gemm.h"

/* One vector's worth of a panel's columns, or fewer; the rest of the vector becomes zeros. */
typedef struct strip {
    float *to;
    size_t width; /* of the panel */
    const char *from;
    size_t depth, columns;
    size_t depth_stride, column_stride;
} strip;

static void pack_by_transposing(const strip *s) {
    for (size_t k = 0; k < s->depth; k += TN_LANES) {
        const size_t rest = s->depth - k;
        vf32 block[TN_LANES];
        TN_UNROLL
        for (size_t n = 0; n < TN_LANES; n++)
            block[n] = n < s->columns
                           ? vf32_load_upto(s->from + (n * s->column_stride + k) * 4, rest)
                           : vf32_zero();
        vf32_transpose(block);
        TN_UNROLL
        for (size_t i = 0; i < TN_LANES; i++)
            if (i < rest)
                vf32_store(s->to + (k + i) * s->width, block[i]);
    }
}

static void pack_by_gathering(const strip *s) {
    for (size_t k = 0; k < s->depth; k++) {
        float *to = s->to + k * s->width;
        vf32_store(to, vf32_zero());
        for (size_t n = 0; n < s->columns; n++)
            to[n] = tn_cpu_load_f32(s->from, k * s->depth_stride + n * s->column_stride);
    }
}

static void pack_by_copying(float *to, size_t width, const char *from, size_t depth, size_t columns,
                            size_t depth_stride) {
    for (size_t k = 0; k < depth; k++)
        for (size_t n = 0; n < width; n += TN_LANES)
            vf32_store(to + k * width + n,
                       vf32_load_upto(from + (k * depth_stride + n) * 4, columns - n));
}

void tn_cpu_gemm_pack(float *packed, const void *source, size_t depth, size_t columns,
                      size_t depth_stride, size_t column_stride) {
    for (size_t column = 0, width; column < columns && depth > 0; column += width) {
        width = tn_cpu_gemm_panel_width(columns - column);
        float *panel = packed + column * depth;
        const char *from = (const char *)source + column * column_stride * 4;
        if (column_stride == 1) {
            pack_by_copying(panel, width, from, depth, columns - column, depth_stride);
            continue;
        }
        for (size_t n = 0; n < width; n += TN_LANES) {
            const strip s = {panel + n,
                             width,
                             from + n * column_stride * 4,
                             depth,
                             tn_cpu_min(columns - column - n, TN_LANES),
                             depth_stride,
                             column_stride};
            (depth_stride == 1 ? pack_by_transposing : pack_by_gathering)(&s);
        }
    }
}
