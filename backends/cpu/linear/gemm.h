/* The f32 matrix product C = A B that the other kernels stand on. A is read where it lies. B is
 * packed first, into panels of a few vectors' worth of columns. */
#ifndef TENON_CPU_LINEAR_GEMM_H
#define TENON_CPU_LINEAR_GEMM_H

#include "cpu/epilogue.h"

#define tn_cpu_gemm_pack TN_ISA(tn_cpu_gemm_pack)
#define tn_cpu_gemm_pack_taps TN_ISA(tn_cpu_gemm_pack_taps)
#define tn_cpu_gemm_run_stack TN_ISA(tn_cpu_gemm_run_stack)
#define tn_cpu_gemm_run_narrow TN_ISA(tn_cpu_gemm_run_narrow)
#define tn_cpu_gemm_run_one_row TN_ISA(tn_cpu_gemm_run_one_row)
#define tn_cpu_gemm_store_row TN_ISA(tn_cpu_gemm_store_row)
#define tn_cpu_gemm_run TN_ISA(tn_cpu_gemm_run)

/* The most vectors in a panel. */
#define TN_CPU_GEMM_VECTORS 3
/* Rows may be shared out anyhow, but multiples of this fill every tile. */
#define TN_CPU_GEMM_ROWS (TN_VECTOR_REGISTERS < 32 ? 12 : 16)

/* The floats that a packed B takes. */
static inline size_t tn_cpu_gemm_packed_count(size_t depth, size_t columns) {
    return tn_cpu_product(depth, tn_cpu_round_up(columns, TN_LANES));
}

/* The width of the panel that starts `rest` columns before the end. That panel lies at
 * column * depth in the packed matrix, row after row. */
static inline size_t tn_cpu_gemm_panel_width(size_t rest) {
    const size_t vectors = tn_cpu_divide_up(rest, TN_LANES);
    const bool lone = vectors == TN_CPU_GEMM_VECTORS + 1; /* a panel of one vector is slow */
    return tn_cpu_min(vectors, TN_CPU_GEMM_VECTORS - lone) * TN_LANES;
}

/* Columns may be shared out, among threads or among calls, in whole panels. */
static inline size_t tn_cpu_gemm_panel_count(size_t columns) {
    return tn_cpu_divide_up(columns, TN_CPU_GEMM_VECTORS * TN_LANES);
}

/* The first column of a panel; `columns` for the one after the last. */
static inline size_t tn_cpu_gemm_panel_start(size_t panel, size_t columns) {
    if (panel == 0)
        return 0;
    const size_t before = (panel - 1) * TN_CPU_GEMM_VECTORS * TN_LANES;
    const size_t start = before + tn_cpu_gemm_panel_width(columns - before);
    return panel < tn_cpu_gemm_panel_count(columns) ? start : columns;
}

/* Packs B, whose element (k, n) is the f32 at index k * depth_stride + n * column_stride of
 * `source`, which needs no alignment. A range of columns that was cut as above is a packed matrix
 * in its own right, so it can be packed apart, at packed + first_column * depth. */
void tn_cpu_gemm_pack(float *packed, const void *source, size_t depth, size_t columns,
                      size_t depth_stride, size_t column_stride);

/* A B whose rows come in runs, as a filter's do: row tap * depth + k starts at index
 * tap * tap_stride + k * depth_stride. */
typedef struct tn_cpu_gemm_source {
    const void *data;
    size_t taps, depth, columns;
    size_t tap_stride, depth_stride, column_stride;
} tn_cpu_gemm_source;

void tn_cpu_gemm_pack_taps(float *packed, const tn_cpu_gemm_source *source);

/* Makes each row of A a window over an image: row r is `segment_count` runs of equal length, at
 * a + rows[r] + segments[s]. */
typedef struct tn_cpu_gemm_windows {
    const size_t *rows, *segments;
    size_t segment_count, segment_depth;
} tn_cpu_gemm_windows;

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
    /* Optional: other ways to find A. `a_step` is from one element of a row to the next. */
    const tn_cpu_gemm_windows *windows;
    size_t a_step;
} tn_cpu_gemm;

/* Computes on the calling thread, with no scratch. */
void tn_cpu_gemm_run(const tn_cpu_gemm *gemm);

/* The part of that which takes one row of adjacent floats. */
void tn_cpu_gemm_run_one_row(const tn_cpu_gemm *gemm);

/* Writes up to `count` results of one row, with all of the epilogue but its `rest`. The sums are
 * whole vectors. */
void tn_cpu_gemm_store_row(const tn_cpu_gemm *gemm, const tn_cpu_split *split, size_t row,
                           size_t column, size_t count, const float *sums);

/* Several products of one size, whose matrices lie these many floats apart. */
typedef struct tn_cpu_gemm_stack {
    size_t count;
    size_t a_pitch, packed_pitch, c_pitch;
} tn_cpu_gemm_stack;

/* `first` describes the first of them, and has no epilogue. */
void tn_cpu_gemm_run_stack(const tn_cpu_gemm *first, const tn_cpu_gemm_stack *stack);

/* As tn_cpu_gemm_run, for so few columns that they would leave most of a vector idle. Instead of
 * being packed, B is transposed: `depth` floats for each column. The rows of A must be adjacent
 * floats. */
void tn_cpu_gemm_run_narrow(const tn_cpu_gemm *gemm);

/* Whether that is the quicker, when the rows of A come in segments of this length. */
static inline bool tn_cpu_gemm_is_narrow(size_t columns, size_t depth, size_t segment_depth) {
    if (columns >= TN_LANES || segment_depth == 0)
        return false;
    const size_t vectors = depth / segment_depth * tn_cpu_divide_up(segment_depth, TN_LANES);
    return columns * (vectors + 4) < depth - depth / 4;
}

/* A rough cost, for tn_cpu_step. */
static inline size_t tn_cpu_gemm_cycles(size_t rows, size_t columns, size_t depth) {
    const size_t vectors = tn_cpu_product(tn_cpu_max(rows, 3), tn_cpu_divide_up(columns, TN_LANES));
    return tn_cpu_product(vectors, depth / 2 + 2);
}

#endif
