/* Winograd's transforms in f32. With M the product of (x - q) over the finite points q, the inputs'
 * transform at q is their dot product with the coefficients of M / (x - q), and at infinity with
 * those of M. */
#include "cpu/kernels/winograd.h"

#include "cpu/kernels/portable/lanes.h"

enum {
    SIDE = TN_CPU_WINOGRAD_SIDE,
    MOST_PAIRS = SIDE / 2 - 1
};

/* Multiplies the polynomial in x^2 that `terms` are dotted with by x^2 - p^2. */
TN_INLINE void reduce_terms(vf32 *terms, size_t count, float p) {
    TN_UNROLL
    for (size_t i = 0; i + 1 < count; i++)
        terms[i] = vf32_fma(terms[i], vf32_splat(-p * p), terms[i + 1]);
}

/* Dots every other input with the product of x^2 - p^2 over all pairs but `left_out`. */
TN_INLINE vf32 dot_pairs(const vf32 *inputs, size_t pairs, size_t left_out) {
    vf32 terms[MOST_PAIRS + 1];
    size_t count = left_out < pairs ? pairs : pairs + 1;
    TN_UNROLL
    for (size_t i = 0; i < count; i++)
        terms[i] = inputs[2 * i];
    TN_UNROLL
    for (size_t pair = 0; pair < pairs; pair++)
        if (pair != left_out)
            reduce_terms(terms, count--, tn_cpu_winograd_pairs[pairs][pair]);
    return terms[0];
}

TN_INLINE void evaluate(const vf32 *inputs, vf32 *points, size_t side) {
    const size_t pairs = side / 2 - 1;
    points[0] = dot_pairs(inputs, pairs, pairs);
    points[side - 1] = dot_pairs(inputs + 1, pairs, pairs);
    TN_UNROLL
    for (size_t pair = 0; pair < pairs; pair++) {
        const vf32 odd = dot_pairs(inputs + 1, pairs, pair);
        const vf32 even = dot_pairs(inputs + 2, pairs, pair);
        const float p = tn_cpu_winograd_pairs[pairs][pair];
        points[1 + 2 * pair] = p == 1 ? even + odd : vf32_fma(odd, vf32_splat(p), even);
        points[2 + 2 * pair] = p == 1 ? even - odd : vf32_fma(odd, vf32_splat(-p), even);
    }
}

/* Output i is the sum of q^i times the result at q. Infinity adds to the last alone. */
TN_INLINE void interpolate(const vf32 *points, vf32 *outputs, size_t side, size_t count) {
    outputs[0] = points[0];
    if (side == 1)
        return;
    const size_t pairs = side / 2 - 1;
    outputs[count - 1] = points[side - 1];
    TN_UNROLL
    for (size_t pair = 0; pair < pairs; pair++) {
        const vf32 plus = points[1 + 2 * pair], minus = points[2 + 2 * pair];
        float power = 1;
        TN_UNROLL
        for (size_t i = 0; i < count; i++) {
            const vf32 term = i % 2 ? plus - minus : plus + minus;
            if (pair == 0 && i > 0 && i + 1 < count)
                outputs[i] = term * power;
            else
                outputs[i] =
                    power == 1 ? outputs[i] + term : vf32_fma(term, vf32_splat(power), outputs[i]);
            power *= tn_cpu_winograd_pairs[pairs][pair];
        }
    }
}

/* Loads `count` pixels that lie `step` apart in the list, and returns the sum of their squares. */
TN_INLINE vf32 load_pixels(vf32 *to, const char *const *pixels, size_t step, size_t count,
                           size_t offset) {
    vf32 squares = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < count; i++) {
        to[i] = vf32_load(pixels[i * step] + offset);
        TN_IN_REGISTER(to[i]);
        squares = i ? vf32_fma(to[i], to[i], squares) : to[i] * to[i];
    }
    return squares;
}

TN_INLINE void transform_input(tn_cpu_winograd_input *input, size_t height, size_t width) {
    const size_t channels = input->channels, pitch = input->pitch;
    vf32 energy = vf32_load(input->energy);
    for (size_t first = 0; first < channels; first += TN_LANES) {
        const size_t offset = tn_cpu_min(first, channels - TN_LANES) * sizeof(float);
        vf32 halfway[SIDE][SIDE], from[SIDE], to[SIDE];
        if (height == 1)
            energy += load_pixels(halfway[0], input->pixels, 1, width, offset);
        for (size_t x = 0; x < width && height > 1; x++) {
            energy += load_pixels(from, input->pixels + x, width, height, offset);
            evaluate(from, to, height);
            TN_UNROLL
            for (size_t y = 0; y < height; y++)
                halfway[y][x] = to[y];
        }
        char *point = input->points + offset;
        for (size_t y = 0; y < height; y++) {
            evaluate(halfway[y], to, width);
            TN_UNROLL
            for (size_t x = 0; x < width; x++, point += pitch) {
                TN_OPAQUE(point);
                vf32_store((float *)point, to[x]);
            }
        }
    }
    vf32_store(input->energy, energy);
}

/* A `whole` tile needs no tests of its edges. */
TN_INLINE void store_row(const vf32 *sums, const tn_cpu_winograd_output *t, size_t y,
                         size_t channel, size_t count, bool whole) {
    const tn_cpu_inline_epilogue *e = &t->epilogue;
    const size_t lanes = whole ? TN_LANES : t->channels - channel;
    const vf32 bias =
        e->bias ? vf32_load_upto((const float *)e->bias + channel, lanes) : vf32_zero();
    const vf32 low = vf32_splat(e->low), high = vf32_splat(e->high);
    const size_t step = t->pixel_step * t->stride, addend_step = t->pixel_step * e->addend_stride;
    float *output = (float *)t->data + y * t->row_step * t->stride + channel;
    const char *addend =
        e->addend ? e->addend + y * t->row_step * e->addend_stride + 4 * channel : NULL;
    TN_UNROLL
    for (size_t x = 0; x < count; x++) {
        if (!whole && x > 0 && x >= t->pixels)
            break;
        vf32 sum = sums[x] + bias;
        if (addend)
            sum += vf32_load_upto(addend + x * addend_step, lanes);
        vf32_store_upto(output + x * step, vf32_clamp(sum, low, high), lanes);
    }
}

TN_INLINE void transform_output(const tn_cpu_winograd_output *output, tn_cpu_winograd_axis along_y,
                                tn_cpu_winograd_axis along_x) {
    const size_t height = tn_cpu_winograd_side(along_y), width = tn_cpu_winograd_side(along_x);
    const size_t pitch = output->pitch;
    for (size_t channel = 0; channel < output->channels; channel += TN_LANES) {
        const char *point = output->points + 4 * channel;
        vf32 halfway[SIDE][SIDE], from[SIDE], to[SIDE];
        TN_UNROLL
        for (size_t y = 0; y < height; y++) {
            TN_UNROLL
            for (size_t x = 0; x < width; x++, point += pitch) {
                TN_OPAQUE(point);
                from[x] = vf32_load(point);
                TN_IN_REGISTER(from[x]);
            }
            interpolate(from, to, width, along_x.outputs);
            TN_UNROLL
            for (size_t x = 0; x < along_x.outputs; x++)
                halfway[x][y] = to[x];
        }
        vf32 sums[SIDE][SIDE];
        TN_UNROLL
        for (size_t x = 0; x < along_x.outputs; x++) {
            interpolate(halfway[x], to, height, along_y.outputs);
            TN_UNROLL
            for (size_t y = 0; y < along_y.outputs; y++)
                sums[y][x] = to[y];
        }
        const bool whole =
            channel + TN_LANES <= output->channels && output->pixels == along_x.outputs;
        for (size_t y = 0; y < along_y.outputs && y < output->rows; y++) {
            if (whole)
                store_row(sums[y], output, y, channel, along_x.outputs, true);
            else
                store_row(sums[y], output, y, channel, along_x.outputs, false);
        }
    }
}

/* Outputs and taps along y, then along x. */
/* clang-format off */
#define VARIANTS(X) X(2, 3, 2, 3) X(4, 3, 4, 3) X(2, 5, 2, 5) X(1, 1, 4, 3) X(1, 1, 4, 5) X(1, 1, 2, 7)
#define DEFINE(my, ry, mx, rx) \
    static void input_##my##ry##mx##rx(tn_cpu_winograd_input *input) { \
        transform_input(input, my + ry - 1, mx + rx - 1); \
    } \
    static void output_##my##ry##mx##rx(const tn_cpu_winograd_output *output) { \
        transform_output(output, (tn_cpu_winograd_axis){my, ry}, (tn_cpu_winograd_axis){mx, rx}); \
    }
#define LIST(my, ry, mx, rx) \
    {"winograd_" #my "x" #mx, {my, ry}, {mx, rx}, input_##my##ry##mx##rx, output_##my##ry##mx##rx},
VARIANTS(DEFINE)
static const tn_cpu_winograd_variant variants[] = {VARIANTS(LIST) {NULL}};
/* clang-format on */

/* Both lists have their vectors `step` apart. */
TN_INLINE void apply_map(const tn_cpu_winograd_map *map, vf32 *to, const vf32 *from, size_t step) {
    for (size_t i = 0; i < map->to; i++) {
        vf32 sum = from[0] * map->entries[i][0];
        for (size_t j = 1; j < map->from; j++)
            sum = vf32_fma(from[j * step], vf32_splat(map->entries[i][j]), sum);
        to[i * step] = sum;
    }
}

static void transform_filter(const tn_cpu_winograd_filter *f) {
    for (size_t at = 0; at < f->count * sizeof(float); at += TN_VECTOR_BYTES) {
        vf32 grid[TN_CPU_WINOGRAD_POINTS], halfway[TN_CPU_WINOGRAD_POINTS];
        for (size_t i = 0; i < f->y->from * f->x->from; i++)
            grid[i] = vf32_load(f->from + i * f->from_pitch + at);
        for (size_t x = 0; x < f->x->from; x++)
            apply_map(f->y, halfway + x, grid + x, f->x->from);
        for (size_t y = 0; y < f->y->to; y++) {
            apply_map(f->x, grid, halfway + y * f->x->from, 1);
            for (size_t x = 0; x < f->x->to; x++)
                vf32_store((float *)(f->to + (y * f->x->to + x) * f->to_pitch + at), grid[x]);
        }
    }
}

static bool have_share(const char *const pixels[4], const tn_cpu_winograd_input *input,
                       float share) {
    vf32 energies[4] = {0};
    for (size_t first = 0; first < input->channels; first += TN_LANES) {
        TN_UNROLL
        for (size_t i = 0; i < 4; i++) {
            const vf32 x = vf32_load(pixels[i] + 4 * tn_cpu_min(first, input->channels - TN_LANES));
            energies[i] = vf32_fma(x, x, energies[i]);
        }
    }
    /* The floor keeps out what has underflowed. No energy is above an infinity or a NaN. */
    const vf32 least = vf32_splat(vf32_sum(vf32_load(input->energy)) * share + 0x1p-100F);
    return vi32_any(energies[0] > least) && vi32_any(energies[1] > least) &&
           vi32_any(energies[2] > least) && vi32_any(energies[3] > least);
}

static uint32_t largest(const char *pixel, size_t channels) {
    vf32 most = vf32_zero();
    for (size_t first = 0; first < channels; first += TN_LANES)
        most =
            vf32_max(most, vf32_abs(vf32_load(pixel + 4 * tn_cpu_min(first, channels - TN_LANES))));
    const float peak = vi32_any(vf32_is_nan(most)) ? __builtin_nanf("") : vf32_peak(most);
    uint32_t bits;
    memcpy(&bits, &peak, sizeof bits);
    return bits;
}

const tn_cpu_winograd_kernels TN_ISA(tn_cpu_winograd) = {
    .input_lanes = TN_LANES,
    .output_lanes = TN_LANES,
    .variants = variants,
    .transform_filter = transform_filter,
    .have_share = have_share,
    .largest = largest,
};
