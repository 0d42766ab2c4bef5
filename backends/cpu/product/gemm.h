/* The one driver of products: C = epilogue(A B), for any tile. B is packed (matrix.h), and A is
 * read where it lies if the tile can. */
#ifndef TENON_CPU_PRODUCT_GEMM_H
#define TENON_CPU_PRODUCT_GEMM_H

#include "cpu/product/epilogue.h"
#include "cpu/product/matrix.h"

/* Makes each row of A a window over an image: segment s of row r is at a + rows[r] + segments[s].
 */
typedef struct tn_cpu_windows {
    const size_t *rows, *segments;
    size_t count;           /* of segments */
    const size_t *selected; /* which of B's each of those is; NULL if they are all there */
} tn_cpu_windows;

typedef struct tn_cpu_gemm {
    const tn_cpu_matrix *matrix;
    const char *b;
    size_t rows;
    tn_cpu_range columns; /* whole panels */
    /* Distances are in bytes. `a_step` is from one element of a row to the next; 0 if adjacent. */
    const char *a;
    size_t a_stride, a_step;
    const tn_cpu_windows *windows; /* optional */
    /* NULL if A is just what the tile reads. With `is_staged` it is that, but for its zero point.
     */
    const tn_cpu_staging *staging;
    bool is_staged;
    tn_cpu_output c; /* at column 0 of B */
    /* Optional. A residual may be C itself, if it has no `before` and the tile is f32's: that is
     * how to accumulate. Without a requantization, C takes integer sums in whole vectors. */
    const tn_cpu_epilogue *epilogue;
    tn_cpu_stack stack; /* optional, and only without the last two */
    void *scratch;
} tn_cpu_gemm;

/* Computes on the calling thread. */
void tn_cpu_gemm_run(const tn_cpu_gemm *gemm);

/* The bytes that a product with up to that many rows needs. Only one with a staging, codes or
 * scattered results needs any. */
size_t tn_cpu_gemm_scratch(const tn_cpu_matrix *matrix, size_t rows);

/* Threads that share out rows find them in their own caches, from layer to layer, but each reads
 * all the weights. That is given up only where there are too few rows to hide it. */
static inline bool tn_cpu_prefers_columns(const tn_cpu_matrix *m, size_t matrices, size_t rows,
                                          size_t threads) {
    const bool is_cached = tn_cpu_product(m->bytes, matrices) <= 4 * m->target->l2;
    const size_t least = m->coding || m->is_integer ? 4 * m->bytes / m->target->l1 : 0;
    return threads > 1 && tn_cpu_panel_count(m) > 1 &&
           rows < threads * (is_cached ? tn_cpu_min(tn_cpu_max(least, 6), 32) : 32);
}

#endif
