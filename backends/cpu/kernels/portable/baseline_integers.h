/* The integer vector layer in portable C. Include integers.h instead. */
#ifndef TENON_CPU_KERNELS_PORTABLE_BASELINE_INTEGERS_H
#define TENON_CPU_KERNELS_PORTABLE_BASELINE_INTEGERS_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* These two touch only `count` bytes, fewer than a vector holds. The others load as 0. */
TN_INLINE vi8 vi8_load_part(const void *from, size_t count) {
    vi8 v = {0};
    tn_cpu_copy_few(&v, from, count);
    return v;
}

TN_INLINE void vi8_store_part(void *to, vi8 v, size_t count) {
    const vi8 copy = v;
    tn_cpu_copy_few(to, &copy, count);
}

/* These four read a byte for each lane. */
TN_INLINE vi16 vi16_load_i8(const void *from) {
    int8_t bytes __attribute__((vector_size(TN_PANEL)));
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, vi16);
}

TN_INLINE vi16 vi16_load_u8(const void *from) {
    uint8_t bytes __attribute__((vector_size(TN_PANEL)));
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, vi16);
}

TN_INLINE vi32 vi32_load_u8(const void *from) {
    const uint8_t *bytes = from;
    return (vi32){bytes[0], bytes[1], bytes[2], bytes[3]};
}

TN_INLINE vi32 vi32_load_i8(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (vi32)(vu32){word << 24, word << 16, word << 8, word} >> 24;
}

/* Lane i gains a[2i] * b[2i] + a[2i + 1] * b[2i + 1]. Sums are unsigned so that they may wrap. */
TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
#ifdef __SSE2__
    return sums + (vu32)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    const vi32 first = ((vi32)((vu32)a << 16) >> 16) * ((vi32)((vu32)b << 16) >> 16);
    return sums + (vu32)first + (vu32)(((vi32)a >> 16) * ((vi32)b >> 16));
#endif
}

TN_INLINE vi16 vi16_times(vi16 v, int16_t constant) {
    return v * constant;
}

/* These two put the lanes in whatever order vi16_zip wants. The first reads unsigned bytes. */
TN_INLINE vi16 vi16_load_for_zip(const void *from) {
    return vi16_load_u8(from);
}

TN_INLINE vi16 vi16_order_for_zip(vi16 v) {
    return v;
}

/* The first number of a, the first of b, the second of a, and so on. */
TN_INLINE void vi16_zip(vi16 a, vi16 b, vi16 pairs[2]) {
    pairs[0] = (vi16){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
    pairs[1] = (vi16){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
}

/* Into a register, where the compiler might read memory again for each use. */
TN_INLINE vi8 vi8_load_once(const void *from) {
    return (vi8)vu32_load(from);
}

/* Lane i is a[2i] * b[2i] + a[2i + 1] * b[2i + 1]. The caller must rule overflow out. */
TN_INLINE vi16 vi16_byte_products(vu8 a, vi8 b) {
    return ((vi16)a & 255) * ((vi16)((vu16)b << 8) >> 8) + (vi16)((vu16)a >> 8) * ((vi16)b >> 8);
}

TN_INLINE vi16 vi16_add_byte_products(vi16 sums, vu8 a, vi8 b) {
    return sums + vi16_byte_products(a, b);
}

/* a - b, or 0 where that is negative. */
TN_INLINE vu8 vu8_excess(vu8 a, vu8 b) {
    return (a - b) & (vu8)(a > b);
}

/* Bit i is set if lane i of the mask is. */
TN_INLINE uint32_t vi32_lane_bits(vi32 mask) {
    return (uint32_t)((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
}

/* The low words of (a * b + addend) >> shift, worked out in 64 bits. */
TN_INLINE vu32 vu32_wide_product(vu32 a, vu32 b, uint64_t addend, int shift) {
#ifdef __SSE2__
    const vu64 even = (vu64)_mm_mul_epu32((__m128i)a, (__m128i)b);
    const vu64 odd = (vu64)_mm_mul_epu32((__m128i)((vu64)a >> 32), (__m128i)((vu64)b >> 32));
    const uint64_t low = UINT32_MAX;
    return (vu32)(((even + addend) >> shift & low) | ((odd + addend) << (32 - shift) & ~low));
#else
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        a[i] = (uint32_t)(((uint64_t)a[i] * b[i] + addend) >> shift);
    return a;
#endif
}

/* tn_high_multiply, for b that is not negative. Adding 2^31 to a adds b to the result. */
TN_INLINE vi32 vi32_multiply_high(vi32 a, vi32 b) {
    return (vi32)(vu32_wide_product((vu32)a ^ 1U << 31, (vu32)b, 1 << 30, 31) - (vu32)b);
}

/* The order in which the next two functions leave their lanes. Crossing twice gives the plain one.
 */
TN_INLINE vu32 vu32_cross(vu32 v) {
    return v;
}

/* a * b / 2^32, rounded down. */
TN_INLINE vu32 vu32_multiply_high(vu32 a, vu32 b) {
    return vu32_wide_product(a, b, 0, 32);
}

/* May read one number beyond the vector. `again` is `a`, made opaque so that it is read twice. */
TN_INLINE vu32 vu32_load_multiply_high(const uint32_t *a, const uint32_t *again, vu32 b) {
    (void)again;
    return vu32_multiply_high(vu32_load(a), b);
}

/* Mends the order of bytes that were narrowed from crossed lanes. */
TN_INLINE vi8 vi8_uncross(vi8 v) {
    return v;
}

/* Ties go to even. Beyond 2^20 either way only the sign is kept, and NaN counts as negative. */
TN_INLINE vi32 vi32_nearest(vf32 x) {
    const vf32 limit = vf32_splat(0x1p20F), rounder = vf32_splat(0x1.8p23F);
    const vf32 bounded = vf32_select(x > -limit, vf32_at_most(x, limit), -limit);
    return (vi32)(bounded + rounder) - (vi32)rounder;
}

/* The lanes of four vectors in order, each plus the addend (all alike), saturated. */
TN_INLINE vi8 vi8_narrow(const vi32 v[4], vi16 addend) {
#ifdef __SSE2__
    return (vi8)_mm_packs_epi16(
        _mm_adds_epi16(_mm_packs_epi32((__m128i)v[0], (__m128i)v[1]), (__m128i)addend),
        _mm_adds_epi16(_mm_packs_epi32((__m128i)v[2], (__m128i)v[3]), (__m128i)addend));
#else
    const int32_t low = INT8_MIN - addend[0], high = INT8_MAX - addend[0];
    vi8 bytes = {0};
    TN_UNROLL
    for (size_t i = 0; i < 4; i++) {
        const vi32 below = v[i]<low, above = v[i]> high;
        const vi32 bounded =
            ((below & low) | (above & high) | (~(below | above) & v[i])) + addend[0];
        TN_UNROLL
        for (size_t lane = 0; lane < TN_LANES; lane++)
            bytes[i * TN_LANES + lane] = (int8_t)bounded[lane];
    }
    return bytes;
#endif
}

/* The first byte of a, the first of b, and so on. Another vi16_zip gives vu32_spread's order. */
TN_INLINE void vi8_zip(vi8 a, vi8 b, vi16 pairs[2]) {
    pairs[0] = (vi16)(vi8){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3],
                           a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
    pairs[1] = (vi16)(vi8){a[8],  b[8],  a[9],  b[9],  a[10], b[10], a[11], b[11],
                           a[12], b[12], a[13], b[13], a[14], b[14], a[15], b[15]};
}

/* Widens unsigned bytes, by fours, in whatever order is quickest. The next function undoes that. */
TN_INLINE void vu32_spread(vi8 bytes, vu32 v[4]) {
    vi16 halves[2];
    vi8_zip(bytes, (vi8){0}, halves);
    vi16 words[4];
    vi16_zip(halves[0], (vi16){0}, words);
    vi16_zip(halves[1], (vi16){0}, words + 2);
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        v[i] = (vu32)words[i];
}

TN_INLINE vi8 vi8_narrow_spread(const vi32 v[4], vi16 addend) {
    return vi8_narrow(v, addend);
}

/* The lanes of two vectors in order. They must fit. */
TN_INLINE vi16 vi16_narrow(const vi32 v[2]) {
    vi16 halves = {0};
    TN_UNROLL
    for (size_t i = 0; i < 2 * TN_LANES; i++)
        halves[i] = (int16_t)v[i / TN_LANES][i % TN_LANES];
    return halves;
}

TN_INLINE vi32 vi32_load_u16(const void *from) {
    uint16_t halves __attribute__((vector_size(2 * TN_LANES)));
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, vi32);
}

/* a * b / 2^15, to nearest with halves up. They must not both be -2^15. */
TN_INLINE vi16 vi16_multiply_high(vi16 a, vi16 b) {
    const vu32 half = (vu32){0} + (1 << 14);
    const vu32 even = vu32_add_pair_products(half, (vi16)((vu32)a & 0xffffU), b);
    const vu32 odd = vu32_add_pair_products(half, (vi16)((vu32)a & 0xffff0000U), b);
    return (vi16)((even << 1 >> 16) | (odd << 1 & 0xffff0000U));
}

TN_INLINE vu16 vu16_min(vu16 a, vu16 b) {
    return a ^ ((a ^ b) & (vu16)(b < a));
}

TN_INLINE vu16 vu16_max(vu16 a, vu16 b) {
    return a ^ ((a ^ b) & (vu16)(b > a));
}

/* An entry for each of TN_LANES bytes. */
TN_INLINE vi32 vi32_lookup(const int32_t table[256], const uint8_t *indices) {
    return (vi32){table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}

TN_INLINE vi32 vi32_min(vi32 a, vi32 b) {
    return a ^ ((a ^ b) & (b < a));
}

TN_INLINE vi32 vi32_max(vi32 a, vi32 b) {
    return a ^ ((a ^ b) & (b > a));
}

TN_INLINE vi8 vi8_min(vi8 a, vi8 b) {
    return a ^ ((a ^ b) & (b < a));
}

TN_INLINE vi8 vi8_max(vi8 a, vi8 b) {
    return a ^ ((a ^ b) & (b > a));
}

/* These two store the part of v with that constant number. */
TN_INLINE void vi8_store_half(void *to, vi8 v, size_t half) {
    memcpy(to, (const char *)&v + half * TN_PANEL, TN_PANEL);
}

TN_INLINE void vi8_store_quarter(void *to, vi8 v, size_t quarter) {
    memcpy(to, (const char *)&v + quarter * TN_LANES, TN_LANES);
}

/* Recodes a table, in place, as vi8_lookup wants it. */
TN_INLINE void tn_cpu_prepare_lookup(uint8_t table[256]) {
    (void)table;
}

/* The indices count as unsigned. */
TN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 index) {
    TN_UNROLL
    for (size_t i = 0; i < TN_VECTOR_BYTES; i++)
        index[i] = (int8_t)table[(uint8_t)index[i]];
    return index;
}

#endif
