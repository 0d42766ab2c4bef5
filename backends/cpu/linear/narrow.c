/* The matrix product for very few columns: dot products, with the depth in the lanes. */
#include "cpu/linear/gemm.h"

enum {
    BLOCK_ROWS = 256
}; /* between passes of the epilogue */

/* One lane for each of the rows at `a`. */
TN_INLINE vf32 dot_rows(const float *const a[TN_LANES], const float *b,
                        const tn_cpu_gemm_windows *w) {
    const size_t whole = w->segment_depth / TN_LANES * TN_LANES, rest = w->segment_depth - whole;
    vf32 sums[TN_LANES] = {0};
    for (size_t segment = 0; segment < w->segment_count; segment++, b += rest) {
        size_t k = w->segments[segment];
        for (const size_t end = k + whole; k < end; k += TN_LANES, b += TN_LANES) {
            const vf32 weights = vf32_load(b);
            TN_UNROLL
            for (size_t r = 0; r < TN_LANES; r++)
                sums[r] = vf32_fma(vf32_load(a[r] + k), weights, sums[r]);
        }
        if (rest > 0) {
            const vf32 weights = vf32_load_part(b, rest);
            TN_UNROLL
            for (size_t r = 0; r < TN_LANES; r++)
                sums[r] = vf32_fma(vf32_load_part(a[r] + k, rest), weights, sums[r]);
        }
    }
    return vf32_sum_each(sums);
}

/* Up to TN_LANES rows, from `row` on. */
static void run_tile(const tn_cpu_gemm *g, const tn_cpu_gemm_windows *w, const tn_cpu_split *split,
                     size_t row, size_t rows) {
    const float *a[TN_LANES];
    TN_UNROLL
    for (size_t r = 0; r < TN_LANES; r++) {
        const size_t index = row + tn_cpu_min(r, rows - 1);
        a[r] = g->a + (w->rows ? w->rows[index] : index * g->a_stride);
    }
    const size_t addend_stride = split->rest.residual_stride;
    for (size_t column = 0; column < g->columns; column++) {
        vf32 sums = dot_rows(a, g->packed + column * g->depth, w);
        if (split->rest.bias)
            sums += split->rest.bias[g->column + column];
        for (size_t r = 0; split->addend && r < rows; r++)
            sums[r] += split->addend[(g->row + row + r) * addend_stride + g->column + column];
        sums = vf32_clamp(sums, vf32_splat(split->low), vf32_splat(split->high));
        float *c = g->c + row * g->c_stride + column;
        if (g->c_stride == 1)
            vf32_store_upto(c, sums, rows);
        else
            for (size_t r = 0; r < rows; r++)
                c[r * g->c_stride] = sums[r];
    }
}

void tn_cpu_gemm_run_narrow(const tn_cpu_gemm *gemm) {
    static const tn_cpu_epilogue no_epilogue;
    static const size_t whole_row = 0;
    const tn_cpu_gemm_windows plain = {NULL, &whole_row, 1, gemm->depth};
    const tn_cpu_epilogue *epilogue = gemm->epilogue ? gemm->epilogue : &no_epilogue;
    const tn_cpu_split split = tn_cpu_split_epilogue(epilogue, !epilogue->residual_columns);
    for (size_t start = 0; start < gemm->rows; start += BLOCK_ROWS) {
        const size_t end = tn_cpu_min(start + BLOCK_ROWS, gemm->rows);
        for (size_t row = start; row < end; row += TN_LANES)
            run_tile(gemm, gemm->windows ? gemm->windows : &plain, &split, row,
                     tn_cpu_min(end - row, TN_LANES));
        if (split.has_rest)
            tn_cpu_finish(&split.rest, &(tn_cpu_patch){gemm->c + start * gemm->c_stride,
                                                       gemm->c_stride, gemm->row + start,
                                                       gemm->column, end - start, gemm->columns});
    }
}
