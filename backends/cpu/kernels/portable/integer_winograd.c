/* Winograd's transforms for bytes, which are exact. The usual filter transform has fractions; this
 * one is 24 times as large along each axis, so the results are 576 = 9 * 64 times too large. They
 * are computed modulo 2^32, where 9 has an inverse, which leaves 26 bits for a sum. Transformed
 * inputs are within 100 * 255 and transformed weights within 144 * 128, so both fit in 16 bits. */
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/winograd.h"

enum {
    SIDE = 4, /* of a tile of outputs */
    SPAN = 6, /* of the inputs under it */
};

#define INVERSE_OF_9 0x38e38e39U

TN_INLINE void evaluate_inputs(const vi16 d[SPAN], vi16 v[SPAN]) {
    const vi16 even = d[4] - d[2], odd = d[3] - d[1];
    const vi16 far_even = d[4] - d[2] * 4, far_odd = d[3] - d[1] * 4;
    v[0] = (d[0] - d[2]) * 4 + even;
    v[1] = far_even + far_odd;
    v[2] = far_even - far_odd;
    v[3] = even + odd * 2;
    v[4] = even - odd * 2;
    v[5] = d[5] - d[3] - odd * 4;
}

/* The last point is left at half its size, to fit. */
TN_INLINE void evaluate_weights(const vi16 g[3], vi16 u[SPAN]) {
    const vi16 ends = g[0] + g[2], weighted_ends = g[0] + g[2] * 4;
    u[0] = vi16_times(g[0], 6);
    u[1] = (ends + g[1]) * 4;
    u[2] = (ends - g[1]) * 4;
    u[3] = weighted_ends + g[1] * 2;
    u[4] = weighted_ends - g[1] * 2;
    u[5] = vi16_times(g[2], 12);
}

/* Points 1 and 2 arrive negated. */
TN_INLINE void interpolate(const vu32 m[SPAN], vu32 y[SIDE]) {
    const vu32 near_sum = m[1] + m[2], near_gap = m[1] - m[2];
    const vu32 far_sum = m[3] + m[4], far_gap = m[3] - m[4];
    y[0] = m[0] - near_sum + far_sum;
    y[1] = far_gap * 2 - near_gap;
    y[2] = far_sum * 4 - near_sum;
    y[3] = far_gap * 8 + m[5] * 2 - near_gap;
}

static void transform_input(tn_cpu_winograd_input *input) {
    const size_t channels = input->channels, pitch = input->pitch;
    const vi16 flip = vi16_splat((int32_t)(input->flip & 255));
    /* A constant input, such as the zero point, reaches just point (1, 1), 36 times over. */
    const vi16 excess = vi16_splat(36 * (int32_t)input->zero_point);
    for (size_t first = 0; first < channels; first += TN_PANEL) {
        const size_t channel = tn_cpu_min(first, channels - TN_PANEL);
        vi16 halfway[SPAN][SPAN], from[SPAN], to[SPAN];
        for (size_t x = 0; x < SPAN; x++) {
            TN_UNROLL
            for (size_t y = 0; y < SPAN; y++)
                from[y] = vi16_load_u8(input->pixels[y * SPAN + x] + channel) ^ flip;
            evaluate_inputs(from, to);
            TN_UNROLL
            for (size_t y = 0; y < SPAN; y++)
                halfway[y][x] = to[y];
        }
        char *point = input->points + 2 * channel;
        TN_UNROLL
        for (size_t y = 0; y < SPAN; y++) {
            evaluate_inputs(halfway[y], to);
            TN_UNROLL
            for (size_t x = 0; x < SPAN; x++, point += pitch) {
                TN_OPAQUE(point);
                vi16_store((int16_t *)point, y == 1 && x == 1 ? to[x] - excess : to[x]);
            }
        }
    }
}

static void transform_filter(const tn_cpu_winograd_filter *shared) {
    const tn_cpu_winograd_filter f = *shared;
    for (size_t at = 0; at < f.count; at += TN_PANEL) {
        vi16 rows[3][SPAN], line[3], points[SPAN];
        TN_UNROLL
        for (size_t y = 0; y < 3; y++) {
            TN_UNROLL
            for (size_t x = 0; x < 3; x++)
                line[x] = vi16_load_i8(f.from + (3 * y + x) * f.from_pitch + at);
            evaluate_weights(line, rows[y]);
        }
        char *to = f.to + 2 * at;
        TN_UNROLL
        for (size_t x = 0; x < SPAN; x++, to += f.to_pitch) {
            evaluate_weights((vi16[]){rows[0][x], rows[1][x], rows[2][x]}, points);
            TN_OPAQUE(to);
            TN_UNROLL
            for (size_t y = 0; y < SPAN; y++)
                vi16_store((int16_t *)(to + y * SPAN * f.to_pitch), points[y]);
        }
    }
}

static void transform_output(const tn_cpu_winograd_output *output) {
    const size_t pitch = output->pitch, stride = output->stride, row = output->pixels * stride;
    for (size_t channel = 0; channel < output->channels; channel += TN_LANES) {
        const vu32 start = vu32_load((const uint32_t *)output->epilogue.bias + channel);
        const char *point = output->points + 4 * channel;
        vu32 rows[SPAN][SIDE], line[SPAN], sums[SIDE];
        TN_UNROLL
        for (size_t y = 0; y < SPAN; y++) {
            TN_UNROLL
            for (size_t x = 0; x < SPAN; x++, point += pitch) {
                TN_OPAQUE(point);
                line[x] = vu32_load(point);
            }
            interpolate(line, rows[y]);
        }
        /* From the right, so that pixels outside the image are written over. */
        TN_UNROLL
        for (size_t i = 1; i <= SIDE; i++) {
            TN_UNROLL
            for (size_t y = 0; y < SPAN; y++)
                line[y] = rows[y][SIDE - i];
            interpolate(line, sums);
            TN_UNROLL
            for (size_t y = 0; y < SIDE; y++)
                vu32_store((uint32_t *)output->data + y * row + (SIDE - i) * stride + channel,
                           (vu32)((vi32)(sums[y] * INVERSE_OF_9) >> 6) + start);
        }
    }
}

static const tn_cpu_winograd_variant variants[] = {
    {"winograd_4x4", {SIDE, 3}, {SIDE, 3}, transform_input, transform_output}, {NULL}};

const tn_cpu_winograd_kernels TN_ISA(tn_cpu_integer_winograd) = {
    .input_lanes = TN_PANEL,
    .output_lanes = TN_LANES,
    .variants = variants,
    .transform_filter = transform_filter};
