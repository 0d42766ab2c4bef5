/* The f32 matrix product C = A B that the other kernels stand on. A is read where it lies. B is
 * packed first, into panels of a few vectors' worth of columns. */
#ifndef TENON_CPU_LINEAR_GEMM_H
#define TENON_CPU_LINEAR_GEMM_H

#include "cpu/epilogue.h"

#define tn_cpu_gemm_pack TN_ISA(tn_cpu_gemm_pack)
#define tn_cpu_gemm_run TN_ISA(tn_cpu_gemm_run)

/* Columns may be shared out, among threads or among calls, at multiples of this. */
#define TN_CPU_GEMM_COLUMNS (6 * TN_LANES)
/* Rows may be shared out anyhow, but multiples of this fill every tile. */
#define TN_CPU_GEMM_ROWS 12

/* The floats that a packed B takes. */
static inline size_t tn_cpu_gemm_packed_count(size_t depth, size_t columns) {
    return tn_cpu_product(depth, tn_cpu_round_up(columns, TN_LANES));
}

/* The width of the panel that starts `rest` columns before the end. That panel lies at
 * column * depth in the packed matrix, row after row. */
static inline size_t tn_cpu_gemm_panel_width(size_t rest) {
    const size_t vectors = tn_cpu_divide_up(rest, TN_LANES);
    return (vectors == 4 ? 2 : tn_cpu_min(vectors, 3)) * TN_LANES;
}

/* Packs B, whose element (k, n) is the f32 at index k * depth_stride + n * column_stride of
 * `source`, which needs no alignment. A range of columns that was cut as above is a packed matrix
 * in its own right, so it can be packed apart, at packed + first_column * depth. */
void tn_cpu_gemm_pack(float *packed, const void *source, size_t depth, size_t columns,
                      size_t depth_stride, size_t column_stride);

typedef struct tn_cpu_gemm {
    const float *a; /* each row is `depth` adjacent floats */
    size_t a_stride;
    const float *packed;
    float *c;
    size_t c_stride;
    size_t rows, columns, depth;
    /* Optional. `row` and `column` say where C lies within the epilogue's result. Its residual may
     * be C itself, if it has no `before`: that is how to accumulate. */
    const tn_cpu_epilogue *epilogue;
    size_t row, column;
} tn_cpu_gemm;

/* Computes on the calling thread, with no scratch. */
void tn_cpu_gemm_run(const tn_cpu_gemm *gemm);

/* A rough cost, for tn_cpu_step. */
static inline size_t tn_cpu_gemm_cycles(size_t rows, size_t columns, size_t depth) {
    const size_t vectors = tn_cpu_product(tn_cpu_max(rows, 3), tn_cpu_divide_up(columns, TN_LANES));
    return tn_cpu_product(vectors, depth / 2 + 2);
}

#endif
