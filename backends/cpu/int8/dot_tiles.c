/* Compiled for each of Arm's three instruction sets. Each says how a couple of rows gains the
 * products of two quads, whose weights are four vectors. */
#include "cpu/int8/dot_tiles.h"

#ifdef __aarch64__
#include "cpu/kernels/portable/vector.h"

#if defined TN_CPU_NEON_I8MM

/* SMMLA multiplies two rows by two columns, eight deep. A vector of sums is such a square. */
enum {
    IS_NATIVE = true,
    COUPLE_SUMS = 4,
    TILE_COUPLES = 6,
};

TN_INLINE void arrange_weights(int8x16_t weights[4]) {
    const int32x4x2_t left = vzipq_s32((vi32)weights[0], (vi32)weights[2]);
    const int32x4x2_t right = vzipq_s32((vi32)weights[1], (vi32)weights[3]);
    TN_UNROLL
    for (size_t i = 0; i < 2; i++) {
        weights[i] = (int8x16_t)left.val[i];
        weights[2 + i] = (int8x16_t)right.val[i];
    }
}

TN_INLINE void add_products(vi32 *sums, size_t rows, int8x16_t inputs, const int8x16_t weights[4],
                            bool has_least_weight) {
    (void)rows, (void)has_least_weight;
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        sums[i] = vmmlaq_s32(sums[i], inputs, weights[i]);
}

TN_INLINE vi32 total_of(const vi32 *sums, size_t row, size_t vector) {
    const int64x2_t left = (int64x2_t)sums[2 * vector], right = (int64x2_t)sums[2 * vector + 1];
    return (vi32)(row == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
}

#elif defined TN_CPU_NEON_DOT

/* SDOT multiplies one quad of a row by four columns. */
enum {
    IS_NATIVE = true,
    COUPLE_SUMS = 4,
    TILE_COUPLES = 6,
};

TN_INLINE void arrange_weights(int8x16_t weights[4]) {
    (void)weights;
}

TN_INLINE void add_products(vi32 *sums, size_t rows, int8x16_t inputs, const int8x16_t weights[4],
                            bool has_least_weight) {
    (void)has_least_weight;
    TN_UNROLL
    for (size_t v = 0; v < 2; v++) {
        sums[v] = vdotq_laneq_s32(sums[v], weights[v], inputs, 0);
        if (rows == 2)
            sums[2 + v] = vdotq_laneq_s32(sums[2 + v], weights[v], inputs, 2);
    }
    TN_UNROLL
    for (size_t v = 0; v < 2; v++) {
        sums[v] = vdotq_laneq_s32(sums[v], weights[2 + v], inputs, 1);
        if (rows == 2)
            sums[2 + v] = vdotq_laneq_s32(sums[2 + v], weights[2 + v], inputs, 3);
    }
}

TN_INLINE vi32 total_of(const vi32 *sums, size_t row, size_t vector) {
    return sums[2 * row + vector];
}

#else

/* Products have 16 bits, and are added in pairs, which leaves two sums for each column. */
enum {
    IS_NATIVE = false,
    COUPLE_SUMS = 8,
    TILE_COUPLES = 2,
};

TN_INLINE void arrange_weights(int8x16_t weights[4]) {
    (void)weights;
}

/* Two products fit in 16 bits together, unless all four of their factors are -128. */
TN_INLINE void add_products(vi32 *sums, size_t rows, int8x16_t inputs, const int8x16_t weights[4],
                            bool has_least_weight) {
    TN_UNROLL
    for (size_t row = 0; row < rows; row++) {
        const int8x16_t first = (int8x16_t)vdupq_n_s32(((vi32)inputs)[2 * row]);
        const int8x16_t second = (int8x16_t)vdupq_n_s32(((vi32)inputs)[2 * row + 1]);
        TN_UNROLL
        for (size_t v = 0; v < 2; v++) {
            vi32 *sum = sums + 4 * row + 2 * v;
            int16x8_t low = vmull_s8(vget_low_s8(weights[v]), vget_low_s8(first));
            int16x8_t high = vmull_high_s8(weights[v], first);
            if (has_least_weight) {
                sum[0] = vpadalq_s16(sum[0], low);
                sum[1] = vpadalq_s16(sum[1], high);
                low = vmull_s8(vget_low_s8(weights[2 + v]), vget_low_s8(second));
                high = vmull_high_s8(weights[2 + v], second);
            } else {
                low = vmlal_s8(low, vget_low_s8(weights[2 + v]), vget_low_s8(second));
                high = vmlal_high_s8(high, weights[2 + v], second);
            }
            sum[0] = vpadalq_s16(sum[0], low);
            sum[1] = vpadalq_s16(sum[1], high);
        }
    }
}

TN_INLINE vi32 total_of(const vi32 *sums, size_t row, size_t vector) {
    return vpaddq_s32(sums[4 * row + 2 * vector], sums[4 * row + 2 * vector + 1]);
}

#endif

enum {
    COLUMNS = 2 * TN_LANES,
    STEP_BYTES = 4 * TN_VECTOR_BYTES, /* of weights, for two quads */
};

TN_INLINE void load_weights(int8x16_t weights[4], const int8_t *from, size_t vectors) {
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        weights[i] = i < vectors ? vld1q_s8(from + i * TN_VECTOR_BYTES) : vdupq_n_s8(0);
}

/* An odd quad at the end stays as it is. */
static void arrange(int8_t *panel, size_t quads) {
    for (size_t step = 0; step < quads / 2; step++, panel += STEP_BYTES) {
        int8x16_t weights[4];
        load_weights(weights, panel, 4);
        arrange_weights(weights);
        for (size_t i = 0; i < 4; i++)
            vst1q_s8(panel + i * TN_VECTOR_BYTES, weights[i]);
    }
}

/* `rows` is even, or 1. */
TN_INLINE void multiply_tile(size_t rows, bool has_least_weight, const tn_cpu_dot_work *work,
                             size_t first_row) {
    const size_t couples = (rows + 1) / 2, couple_rows = rows == 1 ? 1 : 2;
    const size_t pitch = (work->quads + 1) / 2 * TN_VECTOR_BYTES;
    const int8_t *inputs = work->inputs + first_row / 2 * pitch, *from = work->weights;
    vi32 sums[TILE_COUPLES][COUPLE_SUMS];
    int8x16_t weights[4];
    TN_UNROLL
    for (size_t i = 0; i < couples * COUPLE_SUMS; i++)
        sums[i / COUPLE_SUMS][i % COUPLE_SUMS] = (vi32){0};
    if (work->quads % 2 != 0) {
        load_weights(weights, from + work->quads / 2 * STEP_BYTES, 2);
        arrange_weights(weights);
        TN_UNROLL
        for (size_t c = 0; c < couples; c++)
            add_products(sums[c], couple_rows, vld1q_s8(inputs + (c + 1) * pitch - TN_VECTOR_BYTES),
                         weights, has_least_weight);
    }
    for (size_t step = work->quads / 2; step > 0; step--) {
        load_weights(weights, from, 4);
        TN_UNROLL
        for (size_t c = 0; c < couples; c++)
            add_products(sums[c], couple_rows, vld1q_s8(inputs + c * pitch), weights,
                         has_least_weight);
        from += STEP_BYTES;
        inputs += TN_VECTOR_BYTES;
    }
    const vu32 start[] = {vld1q_u32(work->start), vld1q_u32(work->start + TN_LANES)};
    uint32_t *to = work->sums + first_row * COLUMNS;
    TN_UNROLL
    for (size_t i = 0; i < 2 * rows; i++)
        vst1q_u32(to + i * TN_LANES, start[i % 2] + (vu32)total_of(sums[i / 4], i / 2 % 2, i % 2));
}

TN_INLINE void multiply_rows(bool has_least_weight, const tn_cpu_dot_work *work) {
    const size_t tallest = (size_t)2 * TILE_COUPLES;
    size_t row = 0;
    for (; row + tallest - 1 <= work->rows; row += tallest)
        multiply_tile(tallest, has_least_weight, work, row);
    for (; tallest > 4 && row + 3 <= work->rows; row += 4)
        multiply_tile(4, has_least_weight, work, row);
    if (row + 2 <= work->rows)
        multiply_tile(2, has_least_weight, work, row);
    else if (row < work->rows)
        multiply_tile(1, has_least_weight, work, row);
}

static void multiply(const tn_cpu_dot_work *work) {
    if (!IS_NATIVE && work->has_least_weight)
        multiply_rows(true, work);
    else
        multiply_rows(false, work);
}

const tn_cpu_dot_tiles TN_ISA(tn_cpu_dot_tiles) = {IS_NATIVE, arrange, multiply};
#endif
