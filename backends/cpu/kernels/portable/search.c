#include "cpu/kernels/search.h"

#include "cpu/kernels/portable/bytes.h"
#include "cpu/kernels/portable/integers.h"

#include <math.h>

/* A bit for each of the first `count` lanes in which the mask is set. */
TN_INLINE uint32_t first_lane_bits(vi32 mask, size_t count) {
    return vi32_lane_bits(mask) & (count < TN_LANES ? (1U << count) - 1 : ~0U);
}

/* Lanes from `count` on are of no account. */
TN_INLINE vf32 load_lanes(const float *from, size_t step, size_t count) {
    if (step == 1)
        return vf32_load_upto(from, count);
    vf32 lanes = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        lanes[i] = from[i < count ? i * step : 0];
    return lanes;
}

TN_INLINE vi32 beats(vf32 a, vf32 b) {
    return ~(a <= b) & ~vf32_is_nan(b);
}

static void find_extremes(const tn_cpu_search_lines *lines, const float *from, int32_t *indices) {
    const tn_cpu_search_lines l = *lines;
    const uint32_t sign = (uint32_t)l.smallest << 31;
    vf32 best = vf32_splat(-INFINITY);
    vi32 index = {0};
    for (size_t i = 0; i < l.length; i++) {
        const vf32 next = (vf32)((vu32)load_lanes(from + i * l.step, l.line_step, l.lines) ^ sign);
        const vi32 wins = l.last ? ~beats(best, next) : beats(next, best);
        best = vf32_max(best, next);
        index = (wins & (int32_t)i) | (~wins & index);
    }
    vi8_store_upto(indices, (vi8)index, l.lines * sizeof *indices);
}

static size_t find_number(const float *from, size_t count, float number, bool last) {
    const size_t vectors = tn_cpu_divide_up(count, TN_LANES);
    for (size_t v = 0; v < vectors; v++) {
        const size_t i = (last ? vectors - 1 - v : v) * TN_LANES;
        const vf32 x = vf32_load_upto(from + i, count - i);
        const uint32_t bits =
            first_lane_bits(isnan(number) ? vf32_is_nan(x) : x == number, count - i);
        if (bits)
            return i + (size_t)(last ? 31 - __builtin_clz(bits) : __builtin_ctz(bits));
    }
    return 0;
}

static size_t list_beyond(const float *from, size_t *next, size_t end, bool below, float bar,
                          uint32_t *indices, size_t enough) {
    const uint32_t sign = (uint32_t)below << 31;
    size_t i = *next, count = 0;
    for (; i < end && count < enough; i += TN_LANES) {
        const vi32 beyond =
            ~((vf32)((vu32)vf32_load_upto(from + i, end - i) ^ sign) <= (below ? -bar : bar));
        for (uint32_t bits = first_lane_bits(beyond, end - i); bits; bits &= bits - 1)
            indices[count++] = (uint32_t)i + (uint32_t)__builtin_ctz(bits);
    }
    *next = i;
    return count;
}

/* ---- Indices ---- */

typedef int32_t loose_i32 __attribute__((may_alias, aligned(1)));
typedef int64_t loose_i64 __attribute__((may_alias, aligned(1)));

TN_INLINE int64_t index_at(const void *indices, bool wide, size_t i) {
    return wide ? ((const loose_i64 *)indices)[i] : ((const loose_i32 *)indices)[i];
}

/* The top bit is set if the index is out of range. */
TN_INLINE uint64_t excess(int64_t index, int64_t length) {
    return ((uint64_t)length + (uint64_t)index) | ((uint64_t)length - 1 - (uint64_t)index);
}

TN_INLINE bool indices_fit_as(const void *indices, bool wide, size_t count, int64_t length) {
    uint64_t any = 0;
    const size_t whole = count / TN_BLOCK * TN_BLOCK;
    for (size_t i = 0; i < whole; i++)
        any |= excess(index_at(indices, wide, i), length);
    for (size_t i = whole; i < count; i++)
        any |= excess(index_at(indices, wide, i), length);
    return any >> 63 == 0;
}

static bool indices_fit(const void *indices, bool wide, size_t count, int64_t length) {
    return wide ? indices_fit_as(indices, true, count, length)
                : indices_fit_as(indices, false, count, length);
}

/* Adds the index's excess to `any`. */
TN_INLINE size_t resolve_index(const tn_cpu_index_run *run, bool wide, size_t i, uint64_t *any) {
    const int64_t index = index_at(run->indices, wide, i);
    const uint64_t beyond = excess(index, run->length);
    *any |= beyond;
    return (size_t)(((uint64_t)index + (index < 0 ? (uint64_t)run->length : 0)) &
                    ((beyond >> 63) - 1));
}

TN_INLINE bool place_indices_as(const tn_cpu_index_run *given, bool wide, size_t count,
                                size_t *restrict places) {
    const tn_cpu_index_run run = *given;
    const bool narrow = run.stride <= UINT32_MAX && run.length <= UINT32_MAX;
    const size_t whole = narrow ? count / 8 * 8 : 0;
    uint64_t any = 0;
    size_t start = run.start;
    /* Vectors multiply 32 bits much faster than 64. */
    TN_INDEPENDENT
    for (size_t i = 0; i < whole; i++, start += run.step)
        places[i] =
            start + (size_t)(uint32_t)resolve_index(&run, wide, i, &any) * (uint32_t)run.stride;
    for (size_t i = whole; i < count; i++, start += run.step)
        places[i] = start + resolve_index(&run, wide, i, &any) * run.stride;
    return any >> 63 == 0;
}

static bool place_indices(const tn_cpu_index_run *run, size_t count, size_t *places) {
    return run->wide ? place_indices_as(run, true, count, places)
                     : place_indices_as(run, false, count, places);
}

/* ---- Boxes ---- */

static bool overlaps_any(const tn_cpu_box *box, const tn_cpu_box_group *others, size_t count,
                         float limit) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const tn_cpu_box_group *group = &others[i / TN_CPU_MOST_LANES];
        const size_t lane = i % TN_CPU_MOST_LANES;
        vf32 sides[2];
        TN_UNROLL
        for (size_t axis = 0; axis < 2; axis++)
            sides[axis] =
                vf32_at_most(vf32_splat(box->high[axis]), vf32_load(group->high[axis] + lane)) -
                vf32_at_least(vf32_splat(box->low[axis]), vf32_load(group->low[axis] + lane));
        const vf32 common = sides[0] * sides[1];
        const vi32 meets = (sides[0] > 0) & (common > 0);
        if (limit >= 0 && !vi32_any(meets))
            continue;
        const vf32 ratio = common / (vf32_load(group->area + lane) + box->area - common);
        if (first_lane_bits((vf32)((vi32)ratio & meets) > limit, count - i))
            return true;
    }
    return false;
}

const tn_cpu_search_kernels TN_ISA(tn_cpu_search) = {
    .find_extremes = find_extremes,
    .find_number = find_number,
    .list_beyond = list_beyond,
    .indices_fit = indices_fit,
    .place_indices = place_indices,
    .overlaps_any = overlaps_any,
};
