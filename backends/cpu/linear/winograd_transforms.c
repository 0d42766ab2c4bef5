/* The transforms of Winograd's method. Along an axis the points are 0, then pairs p and -p, then
 * infinity. With M the product of (x - q) over the finite points q, the inputs' transform at q is
 * their dot product with the coefficients of M / (x - q), and at infinity with those of M. */
#include "cpu/linear/winograd.h"

enum {
    SIDE = TN_CPU_WINOGRAD_SIDE,
    MOST_PAIRS = SIDE / 2 - 1
};

/* By the number of pairs. These round less than the usual integers, and their products are exact.
 */
static const float pair_points[MOST_PAIRS + 1][MOST_PAIRS] = {
    {0}, {1}, {0.625F, 1.5F}, {0.5F, 1, 2}};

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
            reduce_terms(terms, count--, pair_points[pairs][pair]);
    return terms[0];
}

TN_INLINE void spread_axis(const vf32 *inputs, vf32 *points, size_t side) {
    const size_t pairs = side / 2 - 1;
    points[0] = dot_pairs(inputs, pairs, pairs);
    points[side - 1] = dot_pairs(inputs + 1, pairs, pairs);
    TN_UNROLL
    for (size_t pair = 0; pair < pairs; pair++) {
        const vf32 odd = dot_pairs(inputs + 1, pairs, pair);
        const vf32 even = dot_pairs(inputs + 2, pairs, pair);
        const float p = pair_points[pairs][pair];
        points[1 + 2 * pair] = p == 1 ? even + odd : vf32_fma(odd, vf32_splat(p), even);
        points[2 + 2 * pair] = p == 1 ? even - odd : vf32_fma(odd, vf32_splat(-p), even);
    }
}

/* Output i is the sum of q^i times the result at q. Infinity adds to the last alone. */
TN_INLINE void collect_axis(const vf32 *points, vf32 *outputs, size_t side, size_t count) {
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
            power *= pair_points[pairs][pair];
        }
    }
}

TN_INLINE void spread(const float *const *pixels, size_t channels, float *points, size_t pitch,
                      size_t height, size_t width) {
    for (size_t first = 0; first < channels; first += TN_LANES) {
        const size_t channel = tn_cpu_min(first, channels - TN_LANES);
        vf32 halfway[SIDE][SIDE], from[SIDE], to[SIDE];
        if (height == 1) {
            TN_UNROLL
            for (size_t x = 0; x < width; x++)
                halfway[0][x] = vf32_load(pixels[x] + channel);
        }
        for (size_t x = 0; x < width && height > 1; x++) {
            TN_UNROLL
            for (size_t y = 0; y < height; y++) {
                from[y] = vf32_load(pixels[y * width + x] + channel);
                TN_IN_REGISTER(from[y]);
            }
            spread_axis(from, to, height);
            TN_UNROLL
            for (size_t y = 0; y < height; y++)
                halfway[y][x] = to[y];
        }
        float *point = points + channel;
        for (size_t y = 0; y < height; y++) {
            spread_axis(halfway[y], to, width);
            TN_UNROLL
            for (size_t x = 0; x < width; x++, point += pitch) {
                TN_OPAQUE(point);
                vf32_store(point, to[x]);
            }
        }
    }
}

/* Returns the total of the sums, for a check. A `whole` tile needs no tests of its edges. */
TN_INLINE vf32 store_row(const vf32 *sums, const tn_cpu_winograd_target *t, size_t y,
                         size_t channel, size_t count, bool whole) {
    const size_t lanes = whole ? TN_LANES : t->channels - channel;
    const vf32 bias = t->bias ? vf32_load_upto(t->bias + channel, lanes) : vf32_zero();
    const vf32 low = vf32_splat(t->split->low), high = vf32_splat(t->split->high);
    const size_t output_step = t->pixel_step * t->output_stride,
                 addend_step = t->pixel_step * t->addend_stride;
    float *output = t->output + y * t->row_step * t->output_stride + channel;
    const float *addend =
        t->addend ? t->addend + y * t->row_step * t->addend_stride + channel : NULL;
    vf32 total = sums[0];
    TN_UNROLL
    for (size_t x = 0; x < count; x++) {
        if (!whole && x > 0 && x >= t->pixels)
            break;
        vf32 sum = sums[x] + bias;
        if (x > 0)
            total += sums[x];
        if (addend)
            sum += vf32_load_upto(addend + x * addend_step, lanes);
        vf32_store_upto(output + x * output_step, vf32_clamp(sum, low, high), lanes);
    }
    return total;
}

TN_INLINE bool collect(const float *points, size_t pitch, const tn_cpu_winograd_target *target,
                       tn_cpu_winograd_axis along_y, tn_cpu_winograd_axis along_x) {
    const size_t height = tn_cpu_winograd_side(along_y), width = tn_cpu_winograd_side(along_x);
    vf32 total = vf32_zero();
    for (size_t channel = 0; channel < target->channels; channel += TN_LANES) {
        const float *point = points + channel;
        vf32 halfway[SIDE][SIDE], from[SIDE], to[SIDE];
        TN_UNROLL
        for (size_t y = 0; y < height; y++) {
            TN_UNROLL
            for (size_t x = 0; x < width; x++, point += pitch) {
                TN_OPAQUE(point);
                from[x] = vf32_load(point);
                TN_IN_REGISTER(from[x]);
            }
            collect_axis(from, to, width, along_x.outputs);
            TN_UNROLL
            for (size_t x = 0; x < along_x.outputs; x++)
                halfway[x][y] = to[x];
        }
        vf32 sums[SIDE][SIDE];
        TN_UNROLL
        for (size_t x = 0; x < along_x.outputs; x++) {
            collect_axis(halfway[x], to, height, along_y.outputs);
            TN_UNROLL
            for (size_t y = 0; y < along_y.outputs; y++)
                sums[y][x] = to[y];
        }
        const bool whole =
            channel + TN_LANES <= target->channels && target->pixels == along_x.outputs;
        for (size_t y = 0; y < along_y.outputs && y < target->rows; y++)
            total += whole ? store_row(sums[y], target, y, channel, along_x.outputs, true)
                           : store_row(sums[y], target, y, channel, along_x.outputs, false);
    }
    return !vi32_any(vf32_is_nan(total * 0));
}

/* Outputs and taps along y, then along x. */
/* clang-format off */
#define VARIANTS(X) X(2, 3, 2, 3) X(4, 3, 4, 3) X(2, 5, 2, 5) X(1, 1, 4, 3) X(1, 1, 4, 5) X(1, 1, 2, 7)
#define DEFINE(my, ry, mx, rx) \
    static void spread_##my##ry##mx##rx(const float *const *pixels, size_t channels, \
                                        float *points, size_t pitch) { \
        spread(pixels, channels, points, pitch, my + ry - 1, mx + rx - 1); \
    } \
    static bool collect_##my##ry##mx##rx(const float *points, size_t pitch, \
                                         const tn_cpu_winograd_target *target) { \
        return collect(points, pitch, target, (tn_cpu_winograd_axis){my, ry}, \
                       (tn_cpu_winograd_axis){mx, rx}); \
    }
#define LIST(my, ry, mx, rx) \
    {"winograd_" #my "x" #mx, {my, ry}, {mx, rx}, spread_##my##ry##mx##rx, collect_##my##ry##mx##rx},
VARIANTS(DEFINE)
const tn_cpu_winograd_variant tn_cpu_winograd_variants[] = {VARIANTS(LIST) {NULL}};
/* clang-format on */

static double finite_point(size_t side, size_t index) {
    if (index == 0)
        return 0;
    const double p = pair_points[side / 2 - 1][(index - 1) / 2];
    return index % 2 ? p : -p;
}

void tn_cpu_winograd_filter_matrix(tn_cpu_winograd_axis axis, tn_cpu_winograd_matrix matrix) {
    const size_t side = tn_cpu_winograd_side(axis);
    for (size_t point = 0; point + 1 < side; point++) {
        double entry = 1;
        for (size_t other = 0; other + 1 < side; other++)
            if (other != point)
                entry /= finite_point(side, point) - finite_point(side, other);
        for (size_t tap = 0; tap < axis.kernel; tap++) {
            matrix[point][tap] = (float)entry;
            entry *= finite_point(side, point);
        }
    }
    for (size_t tap = 0; tap < axis.kernel; tap++)
        matrix[side - 1][tap] = tap + 1 == axis.kernel;
}

/* A tap is the first output's response to an impulse at that input. */
void tn_cpu_winograd_recovery_matrix(tn_cpu_winograd_axis axis, tn_cpu_winograd_matrix matrix) {
    const size_t side = tn_cpu_winograd_side(axis);
    for (size_t tap = 0; tap < axis.kernel; tap++)
        matrix[tap][side - 1] = side == 1;
    for (size_t point = 0; point + 1 < side; point++) {
        double product[SIDE] = {1};
        for (size_t other = 0; other + 1 < side; other++)
            for (size_t i = SIDE; other != point && i-- > 0;)
                product[i] = (i ? product[i - 1] : 0) - product[i] * finite_point(side, other);
        for (size_t tap = 0; tap < axis.kernel; tap++)
            matrix[tap][point] = (float)product[tap];
    }
}
