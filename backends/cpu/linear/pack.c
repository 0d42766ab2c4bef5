/* Lays out the right-hand side of a product in panels. Each function here fills one panel, which
 * is `width` wide, from a source that has been cut down to its columns. */
#include "cpu/linear/gemm.h"

static const char *element(const tn_cpu_gemm_source *source, size_t index) {
    return (const char *)source->data + index * sizeof(float);
}

static void pack_by_copying(float *to, size_t width, const tn_cpu_gemm_source *s) {
    for (size_t tap = 0; tap < s->taps; tap++) {
        for (size_t k = 0; k < s->depth; k++, to += width) {
            const size_t row = tap * s->tap_stride + k * s->depth_stride;
            for (size_t n = 0; n < width; n += TN_LANES)
                vf32_store(to + n, vf32_load_upto(element(s, row + n), s->columns - n));
        }
    }
}

/* Each column is one run in the source, with `interleaved` taps for each k. */
static void pack_by_transposing(float *to, size_t width, const tn_cpu_gemm_source *s,
                                size_t interleaved) {
    const size_t length = s->taps * s->depth;
    for (size_t first = 0; first < width; first += TN_LANES) {
        for (size_t start = 0, tap = 0, k = 0; start < length; start += TN_LANES) {
            const size_t rest = length - start;
            vf32 block[TN_LANES];
            TN_UNROLL
            for (size_t i = 0; i < TN_LANES; i++) {
                const size_t index = (first + i) * s->column_stride + start;
                block[i] =
                    first + i < s->columns ? vf32_load_upto(element(s, index), rest) : vf32_zero();
            }
            vf32_transpose(block);
            for (size_t i = 0; i < tn_cpu_min(rest, TN_LANES); i++) {
                vf32_store(to + (tap * s->depth + k) * width + first, block[i]);
                if (++tap == interleaved) {
                    tap = 0;
                    k++;
                }
            }
        }
    }
}

static void pack_by_gathering(float *to, size_t width, const tn_cpu_gemm_source *s) {
    for (size_t tap = 0; tap < s->taps; tap++) {
        for (size_t k = 0; k < s->depth; k++, to += width) {
            const size_t row = tap * s->tap_stride + k * s->depth_stride;
            vf32_store(to + width - TN_LANES, vf32_zero());
            for (size_t n = 0; n < s->columns; n++)
                to[n] = tn_cpu_load_f32(s->data, row + n * s->column_stride);
        }
    }
}

void tn_cpu_gemm_pack_taps(float *packed, const tn_cpu_gemm_source *source) {
    const size_t taps = source->taps, length = taps * source->depth;
    for (size_t column = 0, width; column < source->columns && length > 0; column += width) {
        width = tn_cpu_gemm_panel_width(source->columns - column);
        float *to = packed + column * length;
        tn_cpu_gemm_source part = *source;
        part.data = element(source, column * source->column_stride);
        part.columns = tn_cpu_min(width, source->columns - column);
        if (part.column_stride == 1)
            pack_by_copying(to, width, &part);
        else if (part.depth_stride == 1 && (taps == 1 || part.tap_stride == part.depth))
            pack_by_transposing(to, width, &part, 1);
        else if (part.depth_stride == taps && part.tap_stride == 1)
            pack_by_transposing(to, width, &part, taps);
        else
            pack_by_gathering(to, width, &part);
    }
}

void tn_cpu_gemm_pack(float *packed, const void *source, size_t depth, size_t columns,
                      size_t depth_stride, size_t column_stride) {
    const tn_cpu_gemm_source whole = {source, 1, depth, columns, 0, depth_stride, column_stride};
    tn_cpu_gemm_pack_taps(packed, &whole);
}
