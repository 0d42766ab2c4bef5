/* The product of one row and a matrix, whose speed is that of memory. Reading several panels side
 * by side keeps more of them on their way from it. */
#include "cpu/linear/gemm.h"

enum {
    STREAMS = 3,
    MOST_COLUMNS = TN_CPU_GEMM_VECTORS * TN_LANES,
};

#define EACH_SUM(s, v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t s = 0; s < streams; s++)                                                           \
        TN_UNROLL                                                                                  \
    for (size_t v = 0; v < vectors; v++)

/* Several panels of one width. */
TN_INLINE void multiply(const float *a, const float *b, size_t depth, float *to, size_t streams,
                        size_t vectors) {
    const size_t width = vectors * TN_LANES, pitch = depth * width;
    vf32 sums[STREAMS][TN_CPU_GEMM_VECTORS] = {0};
    for (size_t k = 0; k < depth; k++, b += width) {
        EACH_SUM(s, v)
        sums[s][v] =
            vf32_fma(vf32_splat(a[k]), vf32_load(b + s * pitch + v * TN_LANES), sums[s][v]);
    }
    EACH_SUM(s, v) vf32_store(to + s * width + v * TN_LANES, sums[s][v]);
}

/* Returns how many of the `rest` columns it took, with their padding. */
static size_t multiply_some(const float *a, const float *b, size_t depth, size_t rest, float *to) {
    const size_t width = tn_cpu_gemm_panel_width(rest);
    size_t streams = 1;
    while (streams < STREAMS && rest > streams * width &&
           tn_cpu_gemm_panel_width(rest - streams * width) == width)
        streams++;
    if (width == TN_LANES)
        multiply(a, b, depth, to, 1, 1);
    else if (width == 2 * TN_LANES && streams == 1)
        multiply(a, b, depth, to, 1, 2);
    else if (width == 2 * TN_LANES)
        multiply(a, b, depth, to, 2, 2); /* only the last two panels can be narrow */
    else if (streams == 1)
        multiply(a, b, depth, to, 1, 3);
    else if (streams == 2)
        multiply(a, b, depth, to, 2, 3);
    else
        multiply(a, b, depth, to, 3, 3);
    return streams * width;
}

void tn_cpu_gemm_store_row(const tn_cpu_gemm *gemm, const tn_cpu_split *split, size_t row,
                           size_t column, size_t count, const float *sums) {
    const size_t first = gemm->column + column;
    const float *bias = split->rest.bias ? split->rest.bias + first : NULL;
    const float *addend =
        split->addend ? split->addend + (gemm->row + row) * split->rest.residual_stride + first
                      : NULL;
    const vf32 low = vf32_splat(split->low), high = vf32_splat(split->high);
    float *c = gemm->c + row * gemm->c_stride + column;
    const size_t limit = split->rest.residual_columns ? split->rest.residual_columns : SIZE_MAX;
    count = tn_cpu_min(count, gemm->columns - column);
    for (size_t n = 0; n < count; n += TN_LANES) {
        vf32 sum = vf32_load(sums + n);
        if (bias)
            sum += vf32_load_upto(bias + n, count - n);
        if (addend && first + n < limit)
            sum += vf32_load_upto(addend + n, tn_cpu_min(count, limit - first) - n);
        vf32_store_upto(c + n, vf32_clamp(sum, low, high), count - n);
    }
}

void tn_cpu_gemm_run_one_row(const tn_cpu_gemm *g) {
    static const tn_cpu_epilogue no_epilogue;
    const tn_cpu_split split =
        tn_cpu_split_epilogue(g->epilogue ? g->epilogue : &no_epilogue, true);
    float sums[STREAMS * MOST_COLUMNS];
    for (size_t column = 0, count; column < g->columns; column += count) {
        count =
            multiply_some(g->a, g->packed + column * g->depth, g->depth, g->columns - column, sums);
        tn_cpu_gemm_store_row(g, &split, 0, column, count, sums);
    }
    if (split.has_rest)
        tn_cpu_finish(&split.rest,
                      &(tn_cpu_patch){g->c, g->c_stride, g->row, g->column, 1, g->columns});
}
