/* The integer vector layer on AVX-512. baseline_integers.h describes it; include integers.h
 * instead. Packing and unpacking work within each quarter of a vector. */
#ifndef TENON_CPU_KERNELS_X86_AVX512_INTEGERS_H
#define TENON_CPU_KERNELS_X86_AVX512_INTEGERS_H

TN_INLINE vi8 vi8_load_part(const void *from, size_t count) {
    return (vi8)_mm512_maskz_loadu_epi8(((uint64_t)1 << count) - 1, from);
}

TN_INLINE void vi8_store_part(void *to, vi8 v, size_t count) {
    _mm512_mask_storeu_epi8(to, ((uint64_t)1 << count) - 1, (__m512i)v);
}

TN_INLINE vi16 vi16_load_i8(const void *from) {
    return (vi16)_mm512_cvtepi8_epi16(_mm256_loadu_si256(from));
}

TN_INLINE vi16 vi16_load_u8(const void *from) {
    return (vi16)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

TN_INLINE vi32 vi32_load_u8(const void *from) {
    return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

TN_INLINE vi32 vi32_load_i8(const void *from) {
    return (vi32)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

#ifdef TN_CPU_VNNI
#define TN_QUAD_TILE .input = TN_U8, .cost = 8
#define TN_QUAD_SPARE 1

TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    return (vu32)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

TN_INLINE vu32 vu32_add_quad_products(vu32 sums, vu8 a, vi8 b) {
    return (vu32)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

/* Unpacking works within quarters, so each quarter first gets every fourth word. */
TN_INLINE void vu32_zip_quads(const vu32 bytes[4], vu32 quads[4]) {
    const vi32 order = (TN_LANE_NUMBERS & 3) * 4 + (TN_LANE_NUMBERS >> 2);
    __m512i v[4];
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        v[i] = _mm512_permutexvar_epi32((__m512i)order, (__m512i)bytes[i]);
    const __m512i low[] = {_mm512_unpacklo_epi8(v[0], v[1]), _mm512_unpacklo_epi8(v[2], v[3])};
    const __m512i high[] = {_mm512_unpackhi_epi8(v[0], v[1]), _mm512_unpackhi_epi8(v[2], v[3])};
    quads[0] = (vu32)_mm512_unpacklo_epi16(low[0], low[1]);
    quads[1] = (vu32)_mm512_unpackhi_epi16(low[0], low[1]);
    quads[2] = (vu32)_mm512_unpacklo_epi16(high[0], high[1]);
    quads[3] = (vu32)_mm512_unpackhi_epi16(high[0], high[1]);
}
#else
TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    sums += (vu32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
    TN_IN_REGISTER(sums); /* or the compiler regroups the sums, which costs registers */
    return sums;
}
#endif

TN_INLINE vi16 vi16_times(vi16 v, int16_t constant) {
    vi16 factor = vi16_splat(constant);
    TN_IN_REGISTER(factor); /* or the compiler spells it as several shifts and additions */
    return v * factor;
}

TN_INLINE vi16 vi16_order_for_zip(vi16 v) {
    const vu64 order = {0, 4, 1, 5, 2, 6, 3, 7};
    return (vi16)_mm512_permutexvar_epi64((__m512i)order, (__m512i)v);
}

TN_INLINE vi16 vi16_load_for_zip(const void *from) {
    return vi16_order_for_zip(vi16_load_u8(from));
}

TN_INLINE void vi16_zip(vi16 a, vi16 b, vi16 pairs[2]) {
    pairs[0] = (vi16)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
    pairs[1] = (vi16)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
}

TN_INLINE vi8 vi8_load_once(const void *from) {
    vi8 v = (vi8)vu32_load(from);
    TN_IN_REGISTER(v);
    return v;
}

TN_INLINE vi16 vi16_byte_products(vu8 a, vi8 b) {
    return (vi16)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

TN_INLINE vi16 vi16_add_byte_products(vi16 sums, vu8 a, vi8 b) {
    sums += vi16_byte_products(a, b);
    TN_IN_REGISTER(sums);
    return sums;
}

TN_INLINE vu8 vu8_excess(vu8 a, vu8 b) {
    return (vu8)_mm512_subs_epu8((__m512i)a, (__m512i)b);
}

TN_INLINE uint32_t vi32_lane_bits(vi32 mask) {
    return _mm512_movepi32_mask((__m512i)mask);
}

TN_INLINE __m512i odd_lanes(vu32 v) {
    return _mm512_shuffle_epi32((__m512i)v, (_MM_PERM_ENUM)0xf5);
}

/* The high words of two vectors of 64-bit products, taken by turns. */
TN_INLINE vu32 high_words(__m512i even, __m512i odd) {
    return (vu32)pick_lanes((vf32)even, (vf32)odd,
                            (TN_LANE_NUMBERS | 1) + ((TN_LANE_NUMBERS & 1) << 4));
}

TN_INLINE vi32 vi32_multiply_high(vi32 a, vi32 b) {
    const vu64 even = (vu64)_mm512_mul_epi32((__m512i)a, (__m512i)b) + (1 << 30);
    const vu64 odd = (vu64)_mm512_mul_epi32(odd_lanes((vu32)a), odd_lanes((vu32)b)) + (1 << 30);
    return (vi32)high_words((__m512i)(even + even), (__m512i)(odd + odd));
}

TN_INLINE vu32 vu32_cross(vu32 v) {
    return v;
}

TN_INLINE vu32 vu32_multiply_high(vu32 a, vu32 b) {
    return high_words(_mm512_mul_epu32((__m512i)a, (__m512i)b),
                      _mm512_mul_epu32(odd_lanes(a), odd_lanes(b)));
}

/* A load that duplicates the odd lanes takes no arithmetic unit. */
TN_INLINE vu32 vu32_load_multiply_high(const uint32_t *a, const uint32_t *again, vu32 b) {
    const __m512i odd = (__m512i)_mm512_movehdup_ps((__m512)vf32_load(again));
    return high_words(_mm512_mul_epu32((__m512i)vu32_load(a), (__m512i)b),
                      _mm512_mul_epu32(odd, odd_lanes(b)));
}

TN_INLINE vi8 vi8_uncross(vi8 v) {
    return v;
}

TN_INLINE vi32 vi32_nearest(vf32 x) {
    return (vi32)_mm512_cvtps_epi32((__m512)vf32_at_most(x, vf32_splat(0x1p20F)));
}

TN_INLINE void vu32_spread(vi8 bytes, vu32 v[4]) {
    TN_UNROLL
    for (int32_t i = 0; i < 4; i++)
        v[i] = (vu32)_mm512_shuffle_epi8((__m512i)bytes,
                                         (__m512i)((TN_LANE_NUMBERS & 3) + (4 * i - 256)));
}

TN_INLINE vi8 vi8_narrow_spread(const vi32 v[4], vi16 addend) {
    const __m512i low = _mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]);
    const __m512i high = _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]);
    return (vi8)_mm512_packs_epi16(_mm512_adds_epi16(low, (__m512i)addend),
                                   _mm512_adds_epi16(high, (__m512i)addend));
}

TN_INLINE vi8 vi8_narrow(const vi32 v[4], vi16 addend) {
    const vi32 order = (TN_LANE_NUMBERS & 3) * 4 + (TN_LANE_NUMBERS >> 2);
    return (vi8)_mm512_permutexvar_epi32((__m512i)order, (__m512i)vi8_narrow_spread(v, addend));
}

TN_INLINE vi16 vi16_narrow(const vi32 v[2]) {
    const vu64 order = {0, 2, 4, 6, 1, 3, 5, 7};
    return (vi16)_mm512_permutexvar_epi64((__m512i)order,
                                          _mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]));
}

TN_INLINE vi32 vi32_load_u16(const void *from) {
    return (vi32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

TN_INLINE vi16 vi16_multiply_high(vi16 a, vi16 b) {
    return (vi16)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
}

TN_INLINE vu16 vu16_min(vu16 a, vu16 b) {
    return (vu16)_mm512_min_epu16((__m512i)a, (__m512i)b);
}

TN_INLINE vu16 vu16_max(vu16 a, vu16 b) {
    return (vu16)_mm512_max_epu16((__m512i)a, (__m512i)b);
}

TN_INLINE void vi8_zip(vi8 a, vi8 b, vi16 pairs[2]) {
    pairs[0] = (vi16)_mm512_unpacklo_epi8((__m512i)a, (__m512i)b);
    pairs[1] = (vi16)_mm512_unpackhi_epi8((__m512i)a, (__m512i)b);
}

/* An instruction looks up 32 entries, and each higher bit of the index chooses between two. */
TN_INLINE vi32 vi32_lookup(const int32_t table[256], const uint8_t *indices) {
    const __m512i index = (__m512i)vi32_load_u8(indices);
    __m512i found[8];
    TN_UNROLL
    for (size_t i = 0; i < 8; i++)
        found[i] = _mm512_permutex2var_epi32((__m512i)vu32_load(table + 32 * i), index,
                                             (__m512i)vu32_load(table + 32 * i + 16));
    TN_UNROLL
    for (int32_t bit = 0; bit < 3; bit++) {
        const __mmask16 is_set = _mm512_test_epi32_mask(index, (__m512i)vi32_splat(32 << bit));
        TN_UNROLL
        for (size_t i = 0; i < 4U >> bit; i++)
            found[i] = _mm512_mask_blend_epi32(is_set, found[2 * i], found[2 * i + 1]);
    }
    return (vi32)found[0];
}

TN_INLINE vi32 vi32_min(vi32 a, vi32 b) {
    return (vi32)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

TN_INLINE vi32 vi32_max(vi32 a, vi32 b) {
    return (vi32)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

TN_INLINE vi8 vi8_min(vi8 a, vi8 b) {
    return (vi8)_mm512_min_epi8((__m512i)a, (__m512i)b);
}

TN_INLINE vi8 vi8_max(vi8 a, vi8 b) {
    return (vi8)_mm512_max_epi8((__m512i)a, (__m512i)b);
}

TN_INLINE void vi8_store_half(void *to, vi8 v, size_t half) {
    _mm256_storeu_si256(to, half ? _mm512_extracti64x4_epi64((__m512i)v, 1)
                                 : _mm512_castsi512_si256((__m512i)v));
}

TN_INLINE void vi8_store_quarter(void *to, vi8 v, size_t quarter) {
    _mm_storeu_si128(to, quarter == 0   ? _mm512_castsi512_si128((__m512i)v)
                         : quarter == 1 ? _mm512_extracti32x4_epi32((__m512i)v, 1)
                         : quarter == 2 ? _mm512_extracti32x4_epi32((__m512i)v, 2)
                                        : _mm512_extracti32x4_epi32((__m512i)v, 3));
}

/* Entries i and i + 128 become the two bytes of one 16-bit entry. */
TN_INLINE void tn_cpu_prepare_lookup(uint8_t table[256]) {
    uint8_t plain[256];
    memcpy(plain, table, sizeof plain);
    for (size_t i = 0; i < 256; i++)
        table[i] = plain[i / 2 + i % 2 * 128];
}

/* One instruction looks up 64 of those. */
TN_INLINE vu16 lookup_pairs(const uint8_t table[256], vu16 index) {
    __m512i halves[2];
    TN_UNROLL
    for (size_t i = 0; i < 2; i++)
        halves[i] = _mm512_permutex2var_epi16((__m512i)vu32_load(table + 128 * i), (__m512i)index,
                                              (__m512i)vu32_load(table + 128 * i + 64));
    const __mmask32 is_high = _mm512_movepi16_mask((__m512i)(index << 9));
    return (vu16)_mm512_mask_blend_epi16(is_high, halves[0], halves[1]);
}

TN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 index) {
    const vu16 even = lookup_pairs(table, (vu16)index), odd = lookup_pairs(table, (vu16)index >> 8);
    const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaaU;
    const __m512i low = _mm512_mask_blend_epi8(odd_bytes, (__m512i)even, (__m512i)(odd << 8));
    const __m512i high = _mm512_mask_blend_epi8(odd_bytes, (__m512i)(even >> 8), (__m512i)odd);
    return (vi8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)index), low, high);
}

#endif
