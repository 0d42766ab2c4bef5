#include "cpu/kernels/softmax.h"

#include "cpu/kernels/portable/elementary.h"
#include "cpu/kernels/portable/lanes.h"
#include "cpu/kernels/portable/scores.h"

enum {
    CHAINS = TN_CPU_WEIGHTS_AT_ONCE, /* of operations, side by side */
    STRIDE = CHAINS * TN_LANES,
    PIECE = 2048, /* a longer row is summed in pieces, so that small terms are not lost */
    LONGEST_SHORT_ROW = (TN_LANES < 16 ? 3 : 2) * TN_LANES,
};

/* The largest element that is not NaN; minus infinity if there is none. */
static float row_peak(const float *from, size_t count) {
    vf32 peaks[CHAINS];
    TN_UNROLL
    for (size_t c = 0; c < CHAINS; c++)
        peaks[c] = vf32_splat(-INFINITY);
    size_t i = 0;
    for (; i + STRIDE <= count; i += STRIDE) {
        TN_UNROLL
        for (size_t c = 0; c < CHAINS; c++)
            peaks[c] = vf32_at_least(peaks[c], vf32_load(from + i + c * TN_LANES));
    }
    for (; i + TN_LANES <= count; i += TN_LANES)
        peaks[0] = vf32_at_least(peaks[0], vf32_load(from + i));
    if (i < count)
        peaks[1] = vf32_at_least(peaks[1], vf32_load_filled(from + i, count - i, -INFINITY));
    return vf32_peak(
        vf32_at_least(vf32_at_least(peaks[0], peaks[1]), vf32_at_least(peaks[2], peaks[3])));
}

/* Writes e^(x - peak), and returns the sum. */
static float row_weights(float *to, const float *from, size_t count, float peak) {
    vf32 total = vf32_zero();
    size_t i = 0;
    while (i + STRIDE <= count) {
        vf32 sum = vf32_zero();
        for (const size_t end = tn_cpu_min(i + PIECE, count); i + STRIDE <= end; i += STRIDE) {
            vf32 powers[CHAINS];
            TN_UNROLL
            for (size_t c = 0; c < CHAINS; c++)
                powers[c] = vf32_load(from + i + c * TN_LANES) - peak;
            vf32_weights(powers, CHAINS);
            TN_UNROLL
            for (size_t c = 0; c < CHAINS; c++)
                vf32_store(to + i + c * TN_LANES, powers[c]);
            sum += (powers[0] + powers[1]) + (powers[2] + powers[3]);
        }
        total += sum;
    }
    for (; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        const vf32 x =
            rest >= TN_LANES ? vf32_load(from + i) : vf32_load_filled(from + i, rest, -INFINITY);
        const vf32 power = vf32_weight(x - peak);
        vf32_store_upto(to + i, power, rest);
        total += power;
    }
    return vf32_sum(total);
}

/* A sum of weights that is under this holds the peak's 1 and no other weight above a quarter. Its
 * rounding has then lost digits that its logarithm needs, so the others are summed alone. */
static const float lone_peak_sum = 1.25F;

TN_INLINE vf32 without_peak(vf32 weights) {
    return vf32_select(weights < 0.5F, weights, vf32_zero());
}

static float log_of_sum(const float *weights, size_t count, float sum) {
    if (!(sum < lone_peak_sum))
        return logf(sum);
    vf32 rest = vf32_zero();
    for (size_t i = 0; i < count; i += TN_LANES)
        rest += without_peak(count - i >= TN_LANES ? vf32_load(weights + i)
                                                   : vf32_load_filled(weights + i, count - i, 0));
    return log1pf(vf32_sum(rest));
}

/* Writes (x - centre) * factor. */
static void row_rescale(float *to, const float *from, size_t count, float centre, float factor) {
    size_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store(to + i, (vf32_load(from + i) - centre) * factor);
    if (i < count)
        vf32_store_part(to + i, (vf32_load_part(from + i, count - i) - centre) * factor, count - i);
}

static void long_rows(const tn_cpu_softmax_form *form, float *y, const float *x, size_t rows,
                      void *scratch) {
    enum {
        ROWS_AT_ONCE = 4, /* each pass ends in a slow fold, which the next row's pass can hide */
        LONGEST_GROUPED = 1024
    };
    const size_t length = form->length, group = length <= LONGEST_GROUPED ? ROWS_AT_ONCE : 1;
    for (size_t first = 0; first < rows; first += group) {
        const size_t count = tn_cpu_min(rows - first, group);
        const float *from = x + first * length;
        float *to = y + first * length, peaks[ROWS_AT_ONCE], sums[ROWS_AT_ONCE];
        if (form->beta != 1) {
            row_rescale(to, from, count * length, 0, form->beta);
            from = to;
        }
        for (size_t r = 0; r < count; r++)
            peaks[r] = row_peak(from + r * length, length);
        for (size_t r = 0; r < count; r++) {
            sums[r] = row_weights(form->logarithm ? scratch : to + r * length, from + r * length,
                                  length, peaks[r]);
            if (form->logarithm)
                sums[r] = log_of_sum(scratch, length, sums[r]);
        }
        for (size_t r = 0; r < count; r++, from += length, to += length) {
            if (form->logarithm) {
                /* In two steps, since a large peak would swallow the logarithm. */
                row_rescale(to, from, length, peaks[r], 1);
                row_rescale(to, to, length, sums[r], 1);
            } else {
                row_rescale(to, to, length, 0, 1 / sums[r]);
            }
        }
    }
}

/* In place, with a line in each lane. */
static void normalize_lanes(const tn_cpu_softmax_form *form, vf32 *line) {
    const size_t length = form->length;
    const float beta = form->beta;
    const bool logarithm = form->logarithm;
    vf32 peak = vf32_splat(-INFINITY), sum = vf32_zero(), rest = vf32_zero();
    for (size_t i = 0; i < length; i++)
        peak = vf32_at_least(peak, line[i] * beta);
    for (size_t i = 0; i < length; i++) {
        const vf32 shifted = line[i] * beta - peak, power = vf32_weight(shifted);
        line[i] = logarithm ? shifted : power;
        sum += power;
        if (logarithm)
            rest += without_peak(power);
    }
    const vf32 correction =
        logarithm ? vf32_select(sum < lone_peak_sum, vf32_log1p_near_zero(rest), vf32_log(sum))
                  : 1 / sum;
    for (size_t i = 0; i < length; i++)
        line[i] = logarithm ? line[i] - correction : line[i] * correction;
}

static void short_rows(const tn_cpu_softmax_form *form, float *y, const float *x, size_t rows,
                       void *scratch) {
    const size_t length = form->length;
    vf32 *line = scratch;
    for (size_t first = 0; first < rows; first += TN_LANES) {
        for (size_t i = 0; i < length; i += TN_LANES)
            vf32_load_transposed(line + i, x + first * length + i, length, rows - first,
                                 length - i);
        normalize_lanes(form, line);
        for (size_t i = 0; i < length; i += TN_LANES)
            vf32_store_transposed(y + first * length + i, length, line + i, rows - first,
                                  length - i);
    }
}

static void columns(const tn_cpu_softmax_form *form, float *y, const float *x, size_t stride,
                    size_t count, void *scratch) {
    const size_t length = form->length;
    vf32 *line = scratch;
    for (size_t i = 0; i < length; i++)
        line[i] = vf32_load_upto(x + i * stride, count);
    normalize_lanes(form, line);
    for (size_t i = 0; i < length; i++)
        vf32_store_upto(y + i * stride, line[i], count);
}

static float weigh(float *scores, size_t count, float *peak) {
    *peak = row_peak(scores, count);
    return row_weights(scores, scores, count, *peak == -INFINITY ? 0 : *peak);
}

const tn_cpu_softmax_kernels TN_ISA(tn_cpu_softmax) = {
    .long_rows = long_rows,
    .short_rows = short_rows,
    .longest_short_row = LONGEST_SHORT_ROW,
    .columns = columns,
    .weigh = weigh,
};
