#include "cpu/int8/cut.h"

enum {
    BLOCK_QUADS = 64,            /* a bit of a word for each */
    SAMPLE_STEP = 11 * TN_LANES, /* in quads; it should not keep to the same few channels */
};

typedef struct window {
    vu8 flip, floor;
    vi16 limit;
} window;

/* Most inputs are near the zero point. One that is too low is cut alone, and one too high only as
 * part of a sum; these shares of the limit make the two equally rare. */
static int32_t floor_for(int32_t zero_point, int32_t limit, bool joins) {
    if (limit >= (joins ? 4 : 2) * UINT8_MAX)
        return 0;
    return tn_saturate(zero_point - limit * (joins ? 17 : 29) / 100, 0, 128);
}

TN_INLINE window window_for(tn_cpu_widening widening, int32_t limit, bool joins) {
    return (window){(vu8)vi8_splat(widening.flip),
                    (vu8)vi8_splat(floor_for(widening.zero_point, limit, joins)),
                    vi16_splat(limit)};
}

/* Returns a bit for each quad that leaves a rest. */
TN_INLINE uint32_t lower_vector(bool joins, const window *w, vi8 stored, vu8 *above) {
    const vu8 bytes = (vu8)stored ^ w->flip;
    *above = vu8_excess(bytes, w->floor);
    const vi16 sums = vi16_shared_sums(*above, joins);
    const vu32 faults = (vu32)(sums > w->limit) | (vu32)vu8_excess(w->floor, bytes);
    return vi32_lane_bits(faults == 0) ^ ((1U << TN_LANES) - 1);
}

TN_INLINE size_t count_sampled_rests(bool joins, const tn_cpu_cut *cut, const uint8_t *from,
                                     tn_cpu_widening widening) {
    const window w = window_for(widening, cut->limit, joins);
    size_t count = 0;
    vu8 above;
    for (size_t i = 0; i + TN_LANES <= cut->rows * cut->row_quads; i += SAMPLE_STEP)
        count += (size_t)__builtin_popcount(
            lower_vector(joins, &w, (vi8)vu32_load(from + 4 * i), &above));
    return count;
}

/* In cycles, joining saves about 1/3 for each quad and panel. A rest costs 15 to find, and 3 for
 * each panel. The choice affects only the time taken. */
static bool pays_to_join(const tn_cpu_cut *cut, const uint8_t *from, tn_cpu_widening widening) {
    if (cut->row_quads % 2 != 0)
        return false;
    const size_t sampled = tn_cpu_divide_up(cut->rows * cut->row_quads, SAMPLE_STEP) * TN_LANES;
    const size_t affordable = sampled * cut->panels / (3 * (15 + 3 * cut->panels));
    const size_t rests = count_sampled_rests(true, cut, from, widening);
    return rests <= affordable ||
           rests <= affordable + count_sampled_rests(false, cut, from, widening);
}

/* Both pairs' sums, in 16 bits each. */
static uint32_t pair_sums(uint32_t quad) {
    return (quad & 0x00ff00ffU) + (quad >> 8 & 0x00ff00ffU);
}

/* All ones or all zeros. */
static uint32_t exceed(uint32_t sums, int32_t limit) {
    return -(uint32_t)(((sums + (uint32_t)(INT16_MAX - limit) * 0x10001U) & 0x80008000U) != 0);
}

TN_INLINE void add_rest(tn_cpu_rest *rests, size_t *count, uint32_t bytes, uint32_t place) {
    rests[*count] = (tn_cpu_rest){bytes, place};
    *count += bytes != 0;
}

/* A quad with a pair too high gives up half of itself, and one that cannot join gives up all. No
 * byte carries into the next. */
TN_INLINE void cut_quad(bool joins, tn_cpu_cut *cut, uint32_t index, uint32_t input) {
    const uint32_t row_quads = (uint32_t)cut->row_quads,
                   place = index % row_quads * 256 + index / row_quads;
    uint32_t quad = cut->quads[index];
    add_rest(cut->deficits, &cut->deficit_count, quad + (uint32_t)cut->floor * 0x01010101U - input,
             place);
    const uint32_t half = quad >> 1 & 0x7f7f7f7fU & exceed(pair_sums(quad), cut->limit);
    add_rest(cut->excesses, &cut->excess_count, half, place);
    quad -= half;
    if (joins) {
        const uint32_t partner = cut->quads[index & ~1U] & -(index & 1);
        const uint32_t apart = quad & exceed(pair_sums(quad) + pair_sums(partner), cut->limit);
        add_rest(cut->excesses, &cut->excess_count, apart, place);
        quad -= apart;
    }
    cut->quads[index] = quad;
}

TN_INLINE void cut_rows(bool joins, tn_cpu_cut *shared, const uint8_t *from,
                        tn_cpu_widening widening) {
    tn_cpu_cut cut = *shared;
    cut.excess_count = cut.deficit_count = 0;
    cut.floor = floor_for(widening.zero_point, cut.limit, joins);
    cut.joins_quads = joins;
    const window w = window_for(widening, cut.limit, joins);
    for (size_t first = 0, count = cut.rows * cut.row_quads; first < count; first += BLOCK_QUADS) {
        const size_t left = count - first;
        uint64_t faults = 0;
        vu8 above;
        if (left >= BLOCK_QUADS) {
            TN_UNROLL
            for (size_t i = 0; i < BLOCK_QUADS; i += TN_LANES) {
                faults |= (uint64_t)lower_vector(joins, &w, (vi8)vu32_load(from + 4 * (first + i)),
                                                 &above)
                          << i;
                vu32_store(cut.quads + first + i, (vu32)above);
            }
        } else {
            for (size_t i = 0; i < left; i += TN_LANES) {
                faults |=
                    (uint64_t)lower_vector(
                        joins, &w, vi8_load_upto(from + 4 * (first + i), 4 * (left - i)), &above)
                    << i;
                vu32_store(cut.quads + first + i, (vu32)above);
            }
            faults &= ((uint64_t)1 << left) - 1;
        }
        for (; faults; faults &= faults - 1) {
            const size_t index = first + (size_t)__builtin_ctzll(faults);
            uint32_t stored;
            memcpy(&stored, from + 4 * index, sizeof stored);
            cut_quad(joins, &cut, (uint32_t)index, stored ^ (uint32_t)widening.flip * 0x01010101U);
        }
    }
    *shared = cut;
}

void tn_cpu_cut_rows(tn_cpu_cut *cut, const uint8_t *from, tn_cpu_widening widening) {
    if (pays_to_join(cut, from, widening))
        cut_rows(true, cut, from, widening);
    else
        cut_rows(false, cut, from, widening);
}
