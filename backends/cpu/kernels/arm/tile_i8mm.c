/* The tile for SMMLA, which multiplies two rows by two columns, eight bytes deep. A vector of its
 * sums is such a square, so it cannot use the portable body. */
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/tile.h"

#ifdef __aarch64__

enum {
    COUPLES = 4, /* of rows */
    VECTORS = 3,
};

TN_INLINE void store_couple(const tn_cpu_strip *s, size_t row, size_t column, const vi32 sums[2]) {
    const tn_cpu_inline_epilogue *e = &s->epilogue;
    vu32 start = e->bias ? vu32_load((const uint32_t *)e->bias + column) : (vu32){0};
    if (s->column_sums)
        start -= vu32_load(s->column_sums + column) * s->zero_point;
    const int64x2_t left = (int64x2_t)sums[0], right = (int64x2_t)sums[1];
    for (size_t r = row; r < tn_cpu_min(row + 2, s->rows); r++) {
        vu32 total = start + (vu32)(r == row ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
        if (e->addend)
            total += vu32_load(e->addend + r * e->addend_stride + 4 * column);
        vu32_store((uint32_t *)(s->c + r * s->c_stride) + column, total);
    }
}

/* A row past the last repeats it. */
TN_INLINE void multiply_tile(const tn_cpu_strip *s, size_t row, size_t couples, size_t vectors) {
    const int8_t *a[2 * COUPLES], *b = (const int8_t *)s->b;
    vi32 sums[COUPLES][2 * VECTORS] = {0};
    TN_UNROLL
    for (size_t r = 0; r < 2 * couples; r++) {
        const size_t index = tn_cpu_min(row + r, s->rows - 1);
        a[r] =
            (const int8_t *)s->a + (s->row_offsets ? s->row_offsets[index] : index * s->a_stride);
    }
    for (size_t segment = 0; segment < s->segment_count; segment++) {
        size_t k = s->segments[segment];
        for (size_t left = s->segment_steps; left > 0; left--, k += s->a_step) {
            TN_UNROLL
            for (size_t c = 0; c < couples; c++) {
                const int8x16_t inputs =
                    vcombine_s8(vld1_s8(a[2 * c] + k), vld1_s8(a[2 * c + 1] + k));
                TN_UNROLL
                for (size_t i = 0; i < 2 * vectors; i++)
                    sums[c][i] = vmmlaq_s32(sums[c][i], inputs, vld1q_s8(b + i * TN_VECTOR_BYTES));
            }
            b += 2 * vectors * TN_VECTOR_BYTES;
        }
    }
    TN_UNROLL
    for (size_t i = 0; i < couples * vectors; i++)
        store_couple(s, row + i / vectors * 2, i % vectors * TN_LANES,
                     &sums[i / vectors][i % vectors * 2]);
}

static void multiply(const tn_cpu_strip *s) {
    TN_UNROLL
    for (size_t vectors = 1; vectors <= VECTORS; vectors++) {
        if (tn_cpu_divide_up(s->columns, TN_LANES) != vectors)
            continue;
        size_t row = 0;
        for (; row + 2 * COUPLES - 2 < s->rows; row += 2 * COUPLES)
            multiply_tile(s, row, COUPLES, vectors);
        for (; row < s->rows; row += 2)
            multiply_tile(s, row, 1, vectors);
    }
}

const tn_cpu_tile TN_ISA(tn_cpu_matrix_tile) = {
    .input = TN_I8,
    .weights = TN_I8,
    .step = 8,
    .lanes = TN_LANES,
    .vectors = VECTORS,
    .rows = 2 * COUPLES,
    .row_panels = 1,
    .cost = 9,
    .multiply = multiply,
};
#endif
