#include "cpu/sequence/rows.h"

#include <math.h>

enum {
    CHAINS = 4, /* of additions, side by side */
    STRIDE = CHAINS * TN_LANES,
    PIECE = 2048, /* a longer row is summed in pieces, so that small terms are not lost */
};

TN_INLINE vi32 first_lanes(size_t count) {
    vi32 lanes;
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        lanes[i] = (int32_t)i;
    return lanes < (int32_t)count;
}

/* Fewer elements than a vector holds, with `filler` in the other lanes. */
TN_INLINE vf32 load_filled(const float *from, size_t count, float filler) {
    return vf32_select(first_lanes(count), vf32_load_part(from, count), vf32_splat(filler));
}

float tn_cpu_row_peak(const float *from, size_t count) {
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
        peaks[1] = vf32_at_least(peaks[1], load_filled(from + i, count - i, -INFINITY));
    vf32 peak = vf32_at_least(vf32_at_least(peaks[0], peaks[1]), vf32_at_least(peaks[2], peaks[3]));
    TN_UNROLL
    for (size_t distance = TN_LANES / 2; distance > 0; distance /= 2) {
        vf32 swapped;
        TN_UNROLL
        for (size_t lane = 0; lane < TN_LANES; lane++)
            swapped[lane] = peak[lane ^ distance];
        peak = vf32_at_least(peak, swapped);
    }
    return peak[0];
}

float tn_cpu_row_exp(float *to, const float *from, size_t count, float peak) {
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
            rest >= TN_LANES ? vf32_load(from + i) : load_filled(from + i, rest, -INFINITY);
        const vf32 power = vf32_weight(x - peak);
        vf32_store_upto(to + i, power, rest);
        total += power;
    }
    return vf32_sum(total);
}

TN_INLINE vf32 add_term(vf32 sum, vf32 x, float centre, bool squares) {
    return squares ? vf32_fma(x - centre, x - centre, sum) : sum + x;
}

TN_INLINE float sum_terms(const float *from, size_t count, float centre, bool squares) {
    vf32 total = vf32_zero();
    size_t i = 0;
    while (i + STRIDE <= count) {
        vf32 sums[CHAINS] = {0};
        for (const size_t end = tn_cpu_min(i + PIECE, count); i + STRIDE <= end; i += STRIDE) {
            TN_UNROLL
            for (size_t c = 0; c < CHAINS; c++)
                sums[c] = add_term(sums[c], vf32_load(from + i + c * TN_LANES), centre, squares);
        }
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; i + TN_LANES <= count; i += TN_LANES)
        total = add_term(total, vf32_load(from + i), centre, squares);
    if (i < count)
        total = add_term(total, load_filled(from + i, count - i, centre), centre, squares);
    return vf32_sum(total);
}

float tn_cpu_row_sum(const float *from, size_t count) {
    return sum_terms(from, count, 0, false);
}

float tn_cpu_row_squares(const float *from, size_t count, float centre) {
    return sum_terms(from, count, centre, true);
}

void tn_cpu_row_rescale(float *to, const float *from, size_t count, float centre, float factor) {
    size_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store(to + i, (vf32_load(from + i) - centre) * factor);
    if (i < count)
        vf32_store_part(to + i, (vf32_load_part(from + i, count - i) - centre) * factor, count - i);
}

bool tn_cpu_all_f32(const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !tn_cpu_is_f32(node->inputs[i]))
            return false;
    return tn_cpu_is_f32(node->outputs[0]);
}
