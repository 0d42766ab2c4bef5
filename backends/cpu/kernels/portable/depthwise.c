/* The inner loops of depthwise convolution. A tile is up to eight neighbouring pixels by one vector
 * of channels, and stays in registers while the filter's rows pass over it. */
#include "cpu/kernels/depthwise.h"

#include "cpu/kernels/portable/vector.h"

enum {
    TILE = TN_VECTOR_REGISTERS < 32 && TN_VECTOR_BYTES == 16 ? 4 : 8,
    WIDEST_KERNEL = 7
};

TN_INLINE void start_tile(vf32 *sums, const tn_cpu_depthwise_line *line, size_t channel,
                          size_t pixels, size_t lanes) {
    const float *biases = line->epilogue.bias;
    const vf32 bias = biases ? vf32_load_upto(biases + channel, lanes) : vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < pixels; i++)
        sums[i] = bias;
}

TN_INLINE void clamp_tile(vf32 *sums, const tn_cpu_depthwise_line *line, size_t pixels) {
    if (line->epilogue.clamps_low) {
        TN_UNROLL
        for (size_t i = 0; i < pixels; i++)
            sums[i] = vf32_at_least(sums[i], vf32_splat(line->epilogue.low));
    }
    if (line->epilogue.clamps_high) {
        TN_UNROLL
        for (size_t i = 0; i < pixels; i++)
            sums[i] = vf32_at_most(sums[i], vf32_splat(line->epilogue.high));
    }
}

TN_INLINE void store_tile(vf32 *sums, const tn_cpu_depthwise_line *line, float *output,
                          size_t pixels) {
    clamp_tile(sums, line, pixels);
    TN_UNROLL
    for (size_t i = 0; i < pixels; i++, output += line->output_stride) {
        vf32_store(output, sums[i]);
        TN_OPAQUE(output);
    }
}

/* ---- Common filters: each input is loaded once for all the taps that meet it ---- */

/* Only the first and last kernel / 2 columns can lie outside. `input` is the first one inside. */
TN_INLINE void slide_row(vf32 *sums, const float *input, size_t pitch, const float *weights,
                         tn_cpu_range inside, size_t pixels, size_t kernel, size_t stride) {
    const size_t columns = (pixels - 1) * stride + kernel;
    vf32 taps[WIDEST_KERNEL];
    TN_UNROLL
    for (size_t k = 0; k < kernel; k++)
        taps[k] = vf32_load(weights + k * TN_LANES);
    TN_UNROLL
    for (size_t column = 0; column < columns; column++) {
        if (column < kernel / 2 && __builtin_expect(column < inside.begin, 0))
            continue;
        if (column + kernel / 2 >= columns && __builtin_expect(column >= inside.end, 0))
            break;
        vf32 value = vf32_load(input);
        TN_IN_REGISTER(value);
        input += pitch;
        TN_OPAQUE(input);
        TN_UNROLL
        for (size_t k = 0; k < kernel; k++) {
            const size_t pixel = (column - k) / stride;
            if (k <= column && (column - k) % stride == 0 && pixel < pixels)
                sums[pixel] = vf32_fma(value, taps[k], sums[pixel]);
        }
    }
}

TN_INLINE void slide_tiles(const tn_cpu_depthwise_line *line, size_t x, size_t end, size_t pixels,
                           size_t kernel, size_t stride) {
    const size_t channels = line->channels;
    for (; x < end; x += pixels) {
        const ptrdiff_t start = (ptrdiff_t)(x * stride) - line->x->before;
        const tn_cpu_range inside = {start < 0 ? (size_t)-start : 0,
                                     line->x->input - (size_t)start};
        const size_t offset = ((size_t)start + inside.begin) * channels;
        float *output = line->output + x * line->output_stride;
        for (size_t first = 0, weights = 0; first < channels; first += TN_LANES) {
            const size_t channel = tn_cpu_min(first, channels - TN_LANES);
            vf32 sums[TILE];
            start_tile(sums, line, channel, pixels, TN_LANES);
            for (size_t row = 0; row < line->row_count; row++)
                slide_row(sums, line->inputs[row] + offset + channel, channels,
                          line->weights[row] + weights, inside, pixels, kernel, stride);
            store_tile(sums, line, output + channel, pixels);
            weights += line->vector_weights;
        }
    }
}

/* Covers the range with tiles of nearly equal width. */
static void cover(tn_cpu_depthwise_fn *const *tiles, const tn_cpu_depthwise_line *line,
                  size_t begin, size_t end) {
    const uint32_t length = (uint32_t)(end - begin), count = (length - 1) / TILE + 1;
    const uint32_t width = length / count;
    const size_t middle = begin + (size_t)(length % count) * (width + 1);
    if (middle > begin)
        tiles[width](line, begin, middle);
    tiles[width - 1](line, middle, end);
}

/* clang-format off */
#define WIDTHS(X, kernel, stride) \
    X(1, kernel, stride) X(2, kernel, stride) X(3, kernel, stride) X(4, kernel, stride) \
    X(5, kernel, stride) X(6, kernel, stride) X(7, kernel, stride) X(8, kernel, stride)
#define DEFINE_TILES(pixels, kernel, stride) \
    static void tiles_##pixels##_##kernel##_##stride(const tn_cpu_depthwise_line *line, \
                                                     size_t begin, size_t end) { \
        if (pixels <= TILE) \
            slide_tiles(line, begin, end, pixels, kernel, stride); \
    }
#define LIST_TILES(pixels, kernel, stride) tiles_##pixels##_##kernel##_##stride,
#define DEFINE_FILTER(kernel, stride) \
    WIDTHS(DEFINE_TILES, kernel, stride) \
    static void slide_##kernel##_##stride(const tn_cpu_depthwise_line *line, size_t begin, \
                                          size_t end) { \
        static tn_cpu_depthwise_fn *const tiles[] = {WIDTHS(LIST_TILES, kernel, stride)}; \
        cover(tiles, line, begin, end); \
    }
DEFINE_FILTER(3, 1)
DEFINE_FILTER(3, 2)
DEFINE_FILTER(5, 1)
DEFINE_FILTER(5, 2)
DEFINE_FILTER(7, 1)
/* clang-format on */

/* ---- Any filter ---- */

/* The pixels that start at input column `start`. At an `edge`, any of them may lie outside. */
TN_INLINE void gather_row(vf32 *sums, const tn_cpu_depthwise_line *line, const float *input,
                          const float *weights, size_t start, size_t lanes, bool edge) {
    const tn_cpu_axis *axis = line->x;
    const size_t pitch = axis->stride * line->channels;
    for (size_t k = 0; k < axis->kernel; k++, start += axis->dilation) {
        const vf32 tap = vf32_load(weights + k * TN_LANES);
        size_t offset = start * line->channels;
        TN_UNROLL
        for (size_t i = 0, column = start; i < TILE; i++, column += axis->stride, offset += pitch)
            if (!edge || column < axis->input)
                sums[i] = vf32_fma(vf32_load_upto(input + offset, lanes), tap, sums[i]);
    }
}

TN_INLINE void gather_tile(const tn_cpu_depthwise_line *line, size_t x, size_t pixels, size_t lanes,
                           bool edge) {
    const size_t channels = line->channels, start = (size_t)tn_cpu_axis_start(line->x, x);
    for (size_t first = 0, weights = 0; first < channels; first += TN_LANES) {
        const size_t channel = tn_cpu_depthwise_channel(first, channels, TN_LANES);
        float *output = line->output + x * line->output_stride + channel;
        vf32 sums[TILE];
        start_tile(sums, line, channel, TILE, lanes);
        for (size_t row = 0; row < line->row_count; row++)
            gather_row(sums, line, line->inputs[row] + channel, line->weights[row] + weights, start,
                       lanes, edge);
        clamp_tile(sums, line, TILE);
        TN_UNROLL
        for (size_t i = 0; i < TILE; i++)
            if (i < pixels)
                vf32_store_upto(output + i * line->output_stride, sums[i], lanes);
        weights += line->vector_weights;
    }
}

TN_INLINE void gather(const tn_cpu_depthwise_line *line, size_t x, size_t end, size_t lanes) {
    const ptrdiff_t span = (ptrdiff_t)tn_cpu_axis_span(line->x, TILE);
    for (; x < end; x += TILE) {
        const ptrdiff_t start = tn_cpu_axis_start(line->x, x);
        if (start >= 0 && start + span <= (ptrdiff_t)line->x->input)
            gather_tile(line, x, end - x, lanes, false);
        else
            gather_tile(line, x, end - x, lanes, true);
    }
}

static void gather_vectors(const tn_cpu_depthwise_line *line, size_t begin, size_t end) {
    gather(line, begin, end, TN_LANES);
}

static void gather_part(const tn_cpu_depthwise_line *line, size_t begin, size_t end) {
    gather(line, begin, end, line->channels % TN_LANES);
}

static tn_cpu_depthwise_fn *choose(const tn_cpu_axis *x, size_t channels) {
    static tn_cpu_depthwise_fn *const sliding[WIDEST_KERNEL + 1][3] = {
        [3] = {NULL, slide_3_1, slide_3_2},
        [5] = {NULL, slide_5_1, slide_5_2},
        [7] = {NULL, slide_7_1, NULL},
    };
    if (channels < TN_LANES)
        return gather_part;
    const ptrdiff_t margin = (ptrdiff_t)x->kernel / 2;
    const bool slides = x->kernel <= WIDEST_KERNEL && x->stride <= 2 && x->dilation == 1 &&
                        x->before <= margin && tn_cpu_axis_overhang(x) <= margin;
    return slides && sliding[x->kernel][x->stride] ? sliding[x->kernel][x->stride] : gather_vectors;
}

const tn_cpu_depthwise_kernels TN_ISA(tn_cpu_depthwise) = {.choose = choose};
