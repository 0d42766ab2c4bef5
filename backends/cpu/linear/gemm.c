#include "cpu/linear/gemm.h"

TN_INLINE void tile(const tn_cpu_gemm *g, size_t row, size_t column, size_t rows, size_t vectors) {
    const tn_cpu_epilogue *epilogue = g->epilogue;
    const float *b = g->packed + column * g->depth;
    vf32 sums[4][3] = {0};
    for (size_t k = 0; k < g->depth; k++, b += vectors * TN_LANES)
        TN_UNROLL
    for (size_t r = 0; r < rows; r++)
        TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[r][v] = vf32_fma(vf32_splat(g->a[(row + r) * g->a_stride + k]),
                              vf32_load(b + v * TN_LANES), sums[r][v]);
    float results[4][3 * TN_LANES];
    const size_t columns = tn_cpu_min(vectors * TN_LANES, g->columns - column);
    TN_UNROLL
    for (size_t r = 0; r < rows; r++)
        TN_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const size_t n = v * TN_LANES;
        if (epilogue && epilogue->bias)
            sums[r][v] += vf32_load_upto(epilogue->bias + g->column + column + n, columns - n);
        vf32_store(results[r] + n, sums[r][v]);
    }
    if (epilogue)
        tn_cpu_finish(epilogue, &(tn_cpu_patch){(float *)results, 3 * TN_LANES, g->row + row,
                                                g->column + column, rows, columns});
    for (size_t r = 0; r < rows; r++)
        memcpy(g->c + (row + r) * g->c_stride + column, results[r], columns * sizeof(float));
}

TN_INLINE void panel(const tn_cpu_gemm *g, size_t column, size_t vectors) {
    size_t row = 0;
    for (; row + 4 <= g->rows; row += 4)
        tile(g, row, column, 4, vectors);
    for (; row < g->rows; row++)
        tile(g, row, column, 1, vectors);
}

void tn_cpu_gemm_run(const tn_cpu_gemm *gemm) {
    for (size_t column = 0, width; column < gemm->columns; column += width) {
        width = tn_cpu_gemm_panel_width(gemm->columns - column);
        if (width == 3 * TN_LANES)
            panel(gemm, column, 3);
        else if (width == 2 * TN_LANES)
            panel(gemm, column, 2);
        else
            panel(gemm, column, 1);
    }
}
