/* The tiles for f32. */
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/winograd.h"

#define TILE_VECTORS (TN_VECTOR_REGISTERS < 32 ? 3 : 4)
#define TILE_SPARE(vectors) ((vectors) + 1)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES
#define TILE_IS_FLOAT 1

typedef vf32 tile_sums, tile_input, tile_weights;

TN_INLINE vf32 load_input(const char *word) {
    return vf32_splat(tn_cpu_load_f32(word, 0));
}

TN_INLINE vf32 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vf32_load(b + vector * TN_VECTOR_BYTES);
}

TN_INLINE vf32 add_products(vf32 sums, vf32 input, vf32 weights) {
    return vf32_fma(input, weights, sums);
}

#include "cpu/kernels/portable/tile.h"

extern tn_cpu_decoder TN_ISA(tn_cpu_decode);
extern const tn_cpu_depthwise_kernels TN_ISA(tn_cpu_depthwise);
extern const tn_cpu_winograd_kernels TN_ISA(tn_cpu_winograd);

const tn_cpu_tile TN_ISA(tn_cpu_f32_tile) = {
    .input = TN_F32,
    .weights = TN_F32,
    .step = 1,
    TILE_SHAPE,
    .rows = TN_VECTOR_REGISTERS < 32 ? 12 : 24,
    .cost = 8,
    .multiply = multiply,
    .decode = TN_ISA(tn_cpu_decode),
    .depthwise = &TN_ISA(tn_cpu_depthwise),
    .winograd = &TN_ISA(tn_cpu_winograd),
};

/* ---- For so few columns that they would leave most lanes idle: dot products ---- */

#define DOT_ROWS (TN_LANES < 8 ? TN_LANES : 8)

/* One lane for each of the rows at `a`. */
TN_INLINE vf32 dot_rows(const char *const a[DOT_ROWS], const tn_cpu_strip *s) {
    const size_t rest = s->segment_steps % TN_LANES, whole = (s->segment_steps - rest) * 4;
    const char *b = s->b;
    vf32 sums[TN_LANES] = {0};
    for (size_t segment = 0; segment < s->segment_count; segment++, b += rest * 4) {
        size_t k = s->segments[segment];
        for (const size_t end = k + whole; k < end; k += TN_VECTOR_BYTES, b += TN_VECTOR_BYTES) {
            const vf32 weights = vf32_load(b);
            TN_UNROLL
            for (size_t r = 0; r < DOT_ROWS; r++)
                sums[r] = vf32_fma(vf32_load(a[r] + k), weights, sums[r]);
        }
        if (rest > 0) {
            const vf32 weights = vf32_load_part(b, rest);
            TN_UNROLL
            for (size_t r = 0; r < DOT_ROWS; r++)
                sums[r] = vf32_fma(vf32_load_part(a[r] + k, rest), weights, sums[r]);
        }
    }
    return vf32_sum_each(sums);
}

static void multiply_column(const tn_cpu_strip *s) {
    const tn_cpu_inline_epilogue *e = &s->epilogue;
    for (size_t row = 0; row < s->rows; row += DOT_ROWS) {
        const size_t rows = tn_cpu_min(s->rows - row, DOT_ROWS);
        const char *a[DOT_ROWS];
        TN_UNROLL
        for (size_t r = 0; r < DOT_ROWS; r++) {
            const size_t index = row + tn_cpu_min(r, rows - 1);
            a[r] = s->a + (s->row_offsets ? s->row_offsets[index] : index * s->a_stride);
        }
        vf32 sums = dot_rows(a, s);
        if (e->bias)
            sums += tn_cpu_load_f32(e->bias, 0);
        for (size_t r = 0; e->addend && r < rows; r++)
            sums[r] += tn_cpu_load_f32(e->addend + (row + r) * e->addend_stride, 0);
        clamp_tile(&sums, e, 1);
        float *c = (float *)(s->c + row * s->c_stride);
        if (s->c_stride == sizeof *c)
            vf32_store_upto(c, sums, rows);
        else
            for (size_t r = 0; r < rows; r++)
                c[r * (s->c_stride / sizeof *c)] = sums[r];
    }
}

const tn_cpu_tile TN_ISA(tn_cpu_narrow_tile) = {
    .input = TN_F32,
    .weights = TN_F32,
    .step = 1,
    .lanes = 1,
    .vectors = 1,
    .rows = 2 * DOT_ROWS,
    .row_panels = 1,
    .cost = TN_VECTOR_BYTES == 64 ? 20 : 11, /* it is bound by loads, few of which are aligned */
    .depth_lanes = TN_LANES,
    .multiply = multiply_column,
};
