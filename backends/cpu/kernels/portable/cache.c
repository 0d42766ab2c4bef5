#include "cpu/kernels/cache.h"

#include "common/cache.h"
#include "cpu/kernels/portable/integers.h"

/* The sets that fuse are also those that convert halves in one instruction. */
#define READS_HALVES TN_FUSES_FMA

enum {
    BUNDLE = 4,      /* the queries that share each load of a key or a value */
    ROWS_AHEAD = 32, /* to prefetch */
    BYTES_AHEAD = 4096,
};

#define EACH(i, count)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t i = 0; i < (count); i++)

/* ---- Converting ---- */

static void widen_row(float *to, const char *from, size_t depth, tn_dtype type) {
    size_t i = 0;
    for (; type == TN_F16 && i + TN_LANES <= depth; i += TN_LANES)
        vf32_store(to + i, vf32_load_f16(from + 2 * i));
    for (; type == TN_BF16 && i + TN_LANES <= depth; i += TN_LANES)
        vf32_store(to + i, (vf32)((vu32)vi32_load_u16(from + 2 * i) << 16));
    for (; type == TN_I8 && i + TN_LANES <= depth; i += TN_LANES)
        vf32_store(to + i, vf32_from_i32(vi32_load_i8(from + i)));
    for (; type == TN_Q8_0 && i < depth; i += TN_CACHE_BLOCK, from += sizeof(tn_cache_block)) {
        const float scale = tn_cache_block_scale(from);
        __builtin_prefetch(from + BYTES_AHEAD);
        EACH(v, TN_CACHE_BLOCK / TN_LANES) {
            const vi32 steps = vi32_load_i8(from + offsetof(tn_cache_block, steps) + v * TN_LANES);
            vf32_store(to + i + v * TN_LANES, vf32_from_i32(steps) * scale);
        }
    }
    for (; i < depth; i++)
        to[i] = tn_cache_load(type, from, i);
}

static void widen(float *to, const tn_cpu_cache_rows *rows) {
    tn_cpu_cache_rows r = *rows;
    if (r.stride == (size_t)tn_shape_bytes(&(tn_shape){1, {(int64_t)r.depth}}, r.type)) {
        r.depth *= r.count;
        r.count = 1;
    }
    for (size_t t = 0; t < r.count; t++)
        widen_row(to + t * r.depth, r.data + t * r.stride, r.depth, r.type);
}

static void narrow(tn_dtype type, void *to, const float *from, size_t count) {
    size_t i = 0;
    for (; READS_HALVES && type == TN_F16 && i + TN_LANES <= count; i += TN_LANES)
        vf32_store_f16((uint16_t *)to + i, vf32_load(from + i));
    tn_cache_narrow(type, (char *)to + 2 * i, from + i, count - i);
}

/* `lanes` elements from `index` on, and the same place in a later row into the cache. */
TN_INLINE vf32 load(bool halves, const char *row, size_t index, size_t lanes, size_t ahead) {
    const char *at = row + index * (halves ? 2 : 4);
    __builtin_prefetch(at + ahead);
    return halves ? vf32_load_f16(at) : vf32_load_upto(at, lanes);
}

/* A bundle that is not full repeats its last query. */
TN_INLINE float *row_of(const tn_cpu_query_rows *rows, size_t query) {
    return rows->data + tn_cpu_min(query, rows->count - 1) * rows->stride;
}

/* ---- Scores ---- */

/* Adds a vector of the depth to the sum of each query and key. Keys beyond `rest` repeat the last.
 */
TN_INLINE void add_products(bool halves, size_t bundle, vf32 sums[TN_LANES],
                            const float *const *queries, const char *key, size_t stride,
                            size_t rest, size_t index, size_t lanes) {
    vf32 numbers[BUNDLE];
    EACH(q, bundle) numbers[q] = vf32_load_upto(queries[q] + index, lanes);
    EACH(r, TN_LANES / bundle) {
        const vf32 part = load(halves, key, index, lanes, ROWS_AHEAD * stride);
        EACH(q, bundle) {
            vf32 *sum = &sums[q * (TN_LANES / bundle) + r];
            *sum = vf32_fma(part, numbers[q], *sum);
        }
        key += r + 1 < rest ? stride : 0;
        TN_OPAQUE(key);
    }
}

TN_INLINE void score_bundle(bool halves, size_t bundle, const tn_cpu_query_rows *scores,
                            const tn_cpu_query_rows *queries, size_t first,
                            const tn_cpu_cache_rows *keys, float scale) {
    const size_t at_once = TN_LANES / bundle;
    const tn_cpu_cache_rows k = *keys;
    const float *from[BUNDLE];
    float *to[BUNDLE];
    EACH(q, bundle) {
        from[q] = row_of(queries, first + q);
        to[q] = row_of(scores, first + q);
    }
    for (size_t t = 0; t < k.count; t += at_once) {
        const char *key = k.data + t * k.stride;
        vf32 sums[TN_LANES];
        EACH(i, TN_LANES) sums[i] = vf32_zero();
        size_t i = 0;
        for (; t + at_once <= k.count && i + TN_LANES <= k.depth; i += TN_LANES)
            add_products(halves, bundle, sums, from, key, k.stride, TN_LANES + 1, i, TN_LANES);
        for (; i < k.depth; i += TN_LANES)
            add_products(halves, bundle, sums, from, key, k.stride, k.count - t, i,
                         halves ? TN_LANES : k.depth - i);
        float products[TN_LANES];
        vf32_store(products, vf32_sum_each(sums) * scale);
        EACH(q, bundle) memcpy(to[q] + t, products + q * at_once, at_once * sizeof(float));
    }
}

static void score(const tn_cpu_query_rows *scores, const tn_cpu_query_rows *queries,
                  const tn_cpu_cache_rows *keys, float scale) {
    const bool halves = READS_HALVES && keys->type == TN_F16;
    for (size_t first = 0; first < queries->count; first += BUNDLE) {
        if (first + 1 == queries->count && halves)
            score_bundle(true, 1, scores, queries, first, keys, scale);
        else if (first + 1 == queries->count)
            score_bundle(false, 1, scores, queries, first, keys, scale);
        else if (halves)
            score_bundle(true, BUNDLE, scores, queries, first, keys, scale);
        else
            score_bundle(false, BUNDLE, scores, queries, first, keys, scale);
    }
}

/* ---- Weighted sums ---- */

/* `vectors` of the depth from `index` on, of which a single one may be short. */
TN_INLINE void mix_columns(bool halves, size_t bundle, size_t vectors,
                           const tn_cpu_query_rows *sums, const tn_cpu_query_rows *weights,
                           size_t first, const tn_cpu_cache_rows *values, size_t index) {
    const tn_cpu_cache_rows v = *values;
    const size_t lanes = vectors > 1 || halves ? TN_LANES : v.depth - index;
    const float *from[BUNDLE];
    vf32 totals[BUNDLE][4];
    EACH(q, bundle) {
        from[q] = row_of(weights, first + q);
        EACH(c, vectors)
        totals[q][c] = vf32_load_upto(row_of(sums, first + q) + index + c * TN_LANES, lanes);
    }
    for (size_t t = 0; t < v.count; t++) {
        vf32 parts[4];
        EACH(c, vectors)
        parts[c] =
            load(halves, v.data + t * v.stride, index + c * TN_LANES, lanes, ROWS_AHEAD * v.stride);
        EACH(q, bundle) {
            const vf32 weight = vf32_splat(from[q][t]);
            EACH(c, vectors) totals[q][c] = vf32_fma(weight, parts[c], totals[q][c]);
        }
    }
    EACH(q, bundle)
    EACH(c, vectors)
    vf32_store_upto(row_of(sums, first + q) + index + c * TN_LANES, totals[q][c], lanes);
}

TN_INLINE void mix_bundle(bool halves, size_t bundle, const tn_cpu_query_rows *sums,
                          const tn_cpu_query_rows *weights, size_t first,
                          const tn_cpu_cache_rows *values) {
    const size_t vectors = bundle == 1 || TN_VECTOR_REGISTERS >= 32 ? 4 : 2;
    size_t i = 0;
    for (; i + vectors * TN_LANES <= values->depth; i += vectors * TN_LANES)
        mix_columns(halves, bundle, vectors, sums, weights, first, values, i);
    for (; i < values->depth; i += TN_LANES)
        mix_columns(halves, bundle, 1, sums, weights, first, values, i);
}

static void mix(const tn_cpu_query_rows *sums, const tn_cpu_query_rows *weights,
                const tn_cpu_cache_rows *values) {
    const bool halves = READS_HALVES && values->type == TN_F16;
    for (size_t first = 0; first < sums->count; first += BUNDLE) {
        if (first + 1 == sums->count && halves)
            mix_bundle(true, 1, sums, weights, first, values);
        else if (first + 1 == sums->count)
            mix_bundle(false, 1, sums, weights, first, values);
        else if (halves)
            mix_bundle(true, BUNDLE, sums, weights, first, values);
        else
            mix_bundle(false, BUNDLE, sums, weights, first, values);
    }
}

/* ---- The rotary embedding ---- */

static void rotate_halves(float *y, const float *x, const float *cosines, const float *sines,
                          size_t pairs, bool per_feature) {
    const size_t second = per_feature ? pairs : 0;
    for (size_t i = 0; i < pairs; i += TN_LANES) {
        const size_t rest = pairs - i;
        const vf32 own[] = {vf32_load_upto(x + i, rest), vf32_load_upto(x + pairs + i, rest)};
        for (size_t half = 0; half < 2; half++) {
            const vf32 cosine = vf32_load_upto(cosines + half * second + i, rest);
            const vf32 sine = vf32_load_upto(sines + half * second + i, rest);
            vf32_store_upto(y + half * pairs + i,
                            own[half] * cosine + (half ? own[0] : -own[1]) * sine, rest);
        }
    }
}

static void rotate_neighbours(float *y, const float *x, const float *cosines, const float *sines,
                              size_t pairs, bool per_feature) {
    const size_t angles = per_feature ? 2 : 1; /* of a pair */
    for (size_t i = 0; i < pairs; i += TN_LANES / 2) {
        const size_t rest = pairs - i;
        const vf32 own = vf32_load_upto(x + 2 * i, 2 * rest);
        const vf32 cosine = vf32_load_upto(cosines + angles * i, angles * rest);
        const vf32 sine = vf32_load_upto(sines + angles * i, angles * rest);
        vf32 other, both_cosines, both_sines, signs;
        EACH(lane, TN_LANES) {
            other[lane] = own[lane ^ 1];
            both_cosines[lane] = cosine[lane / 2];
            both_sines[lane] = sine[lane / 2];
            signs[lane] = lane % 2 ? 1 : -1;
        }
        if (per_feature) {
            both_cosines = cosine;
            both_sines = sine;
        }
        vf32_store_upto(y + 2 * i, own * both_cosines + other * both_sines * signs, 2 * rest);
    }
}

static void rotate(const tn_cpu_rotation *rotation) {
    const tn_cpu_rotation r = *rotation;
    for (size_t row = 0; row < r.rows; row++) {
        const float *x = r.x + row * r.depth;
        float *y = r.y + row * r.depth;
        if (r.pairs > 0)
            (r.interleaved ? rotate_neighbours
                           : rotate_halves)(y, x, r.cosines + row * r.table_stride,
                                            r.sines + row * r.table_stride, r.pairs, r.per_feature);
        if (y != x && r.depth > 2 * r.pairs)
            memcpy(y + 2 * r.pairs, x + 2 * r.pairs, (r.depth - 2 * r.pairs) * sizeof *y);
    }
}

const tn_cpu_cache_kernels TN_ISA(tn_cpu_cache) = {
    .widen = widen,
    .narrow = narrow,
    .reads_halves = READS_HALVES,
    .score = score,
    .mix = mix,
    .rotate = rotate,
};
