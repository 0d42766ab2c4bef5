/* The integer vector layer on AVX2. baseline_integers.h describes it; include integers.h instead.
 */
#ifndef TENON_CPU_KERNELS_X86_AVX2_INTEGERS_H
#define TENON_CPU_KERNELS_X86_AVX2_INTEGERS_H

TN_INLINE vi8 vi8_load_part(const void *from, size_t count) {
    vi8 v = {0};
    tn_cpu_copy_few(&v, from, count);
    return v;
}

TN_INLINE void vi8_store_part(void *to, vi8 v, size_t count) {
    const vi8 copy = v;
    tn_cpu_copy_few(to, &copy, count);
}

TN_INLINE vi16 vi16_load_i8(const void *from) {
    return (vi16)_mm256_cvtepi8_epi16(_mm_loadu_si128(from));
}

TN_INLINE vi16 vi16_load_u8(const void *from) {
    return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

TN_INLINE vi32 vi32_load_u8(const void *from) {
    return (vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

TN_INLINE vi32 vi32_load_i8(const void *from) {
    return (vi32)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

#ifdef TN_CPU_VNNI
#define TN_QUAD_TILE .input = TN_U8, .cost = 8
#define TN_QUAD_SPARE 1

TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    return (vu32)_mm256_dpwssd_avx_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
}

TN_INLINE vu32 vu32_add_quad_products(vu32 sums, vu8 a, vi8 b) {
    return (vu32)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
}

/* Unpacking works within halves, so each half first gets every other word. */
TN_INLINE void vu32_zip_quads(const vu32 bytes[4], vu32 quads[4]) {
    __m256i v[4];
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        v[i] = _mm256_permutevar8x32_epi32((__m256i)bytes[i],
                                           _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    const __m256i low[] = {_mm256_unpacklo_epi8(v[0], v[1]), _mm256_unpacklo_epi8(v[2], v[3])};
    const __m256i high[] = {_mm256_unpackhi_epi8(v[0], v[1]), _mm256_unpackhi_epi8(v[2], v[3])};
    quads[0] = (vu32)_mm256_unpacklo_epi16(low[0], low[1]);
    quads[1] = (vu32)_mm256_unpackhi_epi16(low[0], low[1]);
    quads[2] = (vu32)_mm256_unpacklo_epi16(high[0], high[1]);
    quads[3] = (vu32)_mm256_unpackhi_epi16(high[0], high[1]);
}
#else
TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    sums += (vu32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    TN_IN_REGISTER(sums); /* or the compiler regroups the sums, which costs registers */
    return sums;
}
#endif

TN_INLINE vi16 vi16_times(vi16 v, int16_t constant) {
    vi16 factor = vi16_splat(constant);
    TN_IN_REGISTER(factor); /* or the compiler spells it as several shifts and additions */
    return v * factor;
}

/* Unpacking works within each half of a vector, so the halves get alternate fours. */
TN_INLINE vi16 vi16_load_for_zip(const void *from) {
    const vi16 order = {0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15};
    const __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
    return (vi16)_mm256_shuffle_epi8(bytes, (__m256i)(order | INT16_MIN));
}

TN_INLINE vi16 vi16_order_for_zip(vi16 v) {
    return (vi16)_mm256_permute4x64_epi64((__m256i)v, 0xd8);
}

TN_INLINE void vi16_zip(vi16 a, vi16 b, vi16 pairs[2]) {
    pairs[0] = (vi16)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
    pairs[1] = (vi16)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
}

TN_INLINE vi8 vi8_load_once(const void *from) {
    vi8 v = (vi8)_mm256_loadu_si256(from);
    TN_IN_REGISTER(v);
    return v;
}

TN_INLINE vi16 vi16_byte_products(vu8 a, vi8 b) {
    return (vi16)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

TN_INLINE vi16 vi16_add_byte_products(vi16 sums, vu8 a, vi8 b) {
    sums += vi16_byte_products(a, b);
    TN_IN_REGISTER(sums);
    return sums;
}

TN_INLINE vu8 vu8_excess(vu8 a, vu8 b) {
    return (vu8)_mm256_subs_epu8((__m256i)a, (__m256i)b);
}

TN_INLINE uint32_t vi32_lane_bits(vi32 mask) {
    return (uint32_t)_mm256_movemask_ps((__m256)mask);
}

TN_INLINE __m256i odd_lanes(vu32 v) {
    return _mm256_shuffle_epi32((__m256i)v, 0xf5);
}

TN_INLINE vi32 vi32_multiply_high(vi32 a, vi32 b) {
    const __m256i half = _mm256_set1_epi64x(1 << 30);
    const __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b) + half;
    const __m256i odd = _mm256_mul_epi32(odd_lanes((vu32)a), odd_lanes((vu32)b)) + half;
    return (vi32)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xaa);
}

TN_INLINE vu32 vu32_cross(vu32 v) {
    return (vu32)_mm256_shuffle_epi32((__m256i)v, 0xd8);
}

TN_INLINE vu32 high_words(__m256i even, __m256i odd, vu32 b) {
    return (vu32)_mm256_shuffle_ps((__m256)_mm256_mul_epu32(even, (__m256i)b),
                                   (__m256)_mm256_mul_epu32(odd, odd_lanes(b)), 0xdd);
}

TN_INLINE vu32 vu32_multiply_high(vu32 a, vu32 b) {
    return high_words((__m256i)a, odd_lanes(a), b);
}

TN_INLINE vu32 vu32_load_multiply_high(const uint32_t *a, const uint32_t *again, vu32 b) {
    return high_words((__m256i)vu32_load(a), (__m256i)vu32_load(again + 1), b);
}

TN_INLINE vi8 vi8_uncross(vi8 v) {
    const __m128i order = _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    return (vi8)_mm256_shuffle_epi8((__m256i)v, _mm256_broadcastsi128_si256(order));
}

TN_INLINE vi32 vi32_nearest(vf32 x) {
    return (vi32)_mm256_cvtps_epi32(vf32_at_most(x, vf32_splat(0x1p20F)));
}

TN_INLINE void vu32_spread(vi8 bytes, vu32 v[4]) {
    TN_UNROLL
    for (int32_t i = 0; i < 4; i++) {
        const vi32 order = (vi32){0, 1, 2, 3, 0, 1, 2, 3} + (4 * i - 256);
        v[i] = (vu32)_mm256_shuffle_epi8((__m256i)bytes, (__m256i)order);
    }
}

TN_INLINE vi8 vi8_narrow_spread(const vi32 v[4], vi16 addend) {
    const __m256i low = _mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]);
    const __m256i high = _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]);
    return (vi8)_mm256_packs_epi16(_mm256_adds_epi16(low, (__m256i)addend),
                                   _mm256_adds_epi16(high, (__m256i)addend));
}

TN_INLINE vi8 vi8_narrow(const vi32 v[4], vi16 addend) {
    return (vi8)_mm256_permutevar8x32_epi32((__m256i)vi8_narrow_spread(v, addend),
                                            _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

TN_INLINE vi16 vi16_narrow(const vi32 v[2]) {
    return (vi16)_mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]), 0xd8);
}

TN_INLINE vi32 vi32_load_u16(const void *from) {
    return (vi32)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

TN_INLINE vi16 vi16_multiply_high(vi16 a, vi16 b) {
    return (vi16)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
}

TN_INLINE vu16 vu16_min(vu16 a, vu16 b) {
    return (vu16)_mm256_min_epu16((__m256i)a, (__m256i)b);
}

TN_INLINE vu16 vu16_max(vu16 a, vu16 b) {
    return (vu16)_mm256_max_epu16((__m256i)a, (__m256i)b);
}

TN_INLINE void vi8_zip(vi8 a, vi8 b, vi16 pairs[2]) {
    pairs[0] = (vi16)_mm256_unpacklo_epi8((__m256i)a, (__m256i)b);
    pairs[1] = (vi16)_mm256_unpackhi_epi8((__m256i)a, (__m256i)b);
}

TN_INLINE vi32 vi32_lookup(const int32_t table[256], const uint8_t *indices) {
    vi32 entries;
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        entries[i] = table[indices[i]];
    return entries;
}

TN_INLINE vi32 vi32_min(vi32 a, vi32 b) {
    return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

TN_INLINE vi32 vi32_max(vi32 a, vi32 b) {
    return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

TN_INLINE vi8 vi8_min(vi8 a, vi8 b) {
    return (vi8)_mm256_min_epi8((__m256i)a, (__m256i)b);
}

TN_INLINE vi8 vi8_max(vi8 a, vi8 b) {
    return (vi8)_mm256_max_epi8((__m256i)a, (__m256i)b);
}

TN_INLINE void vi8_store_half(void *to, vi8 v, size_t half) {
    _mm_storeu_si128(to, half ? _mm256_extracti128_si256((__m256i)v, 1)
                              : _mm256_castsi256_si128((__m256i)v));
}

TN_INLINE void vi8_store_quarter(void *to, vi8 v, size_t quarter) {
    const __m128 half =
        quarter / 2 ? _mm256_extractf128_ps((__m256)v, 1) : _mm256_castps256_ps128((__m256)v);
    if (quarter % 2)
        _mm_storeh_pi(to, half);
    else
        _mm_storel_pi(to, half);
}

/* A shuffle looks up 16 entries, and gives 0 for a negative index. Stepping the index down by 16
 * lets it through for the rows up to its own, so each row holds its XOR with the one before. */
TN_INLINE void tn_cpu_prepare_lookup(uint8_t table[256]) {
    for (size_t i = 256; i-- > 0;)
        if (i % 128 >= 16)
            table[i] ^= table[i - 16];
}

TN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 index) {
    __m256i halves[2] = {0};
    vu8 rest = (vu8)index & 127;
    TN_UNROLL
    for (size_t row = 0; row < 8; row++, rest -= 16) {
        TN_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const __m128i entries = _mm_loadu_si128((const void *)(table + 128 * half + 16 * row));
            halves[half] ^=
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), (__m256i)rest);
        }
    }
    return (vi8)_mm256_blendv_epi8(halves[0], halves[1], (__m256i)index);
}

#endif
