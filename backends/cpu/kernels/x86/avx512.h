/* The vector layer on AVX-512 F, BW, DQ and VL. baseline.h describes it; include vector.h instead.
 */
#ifndef TENON_CPU_KERNELS_X86_AVX512_H
#define TENON_CPU_KERNELS_X86_AVX512_H

#include <immintrin.h>

#define TN_VECTOR_REGISTERS 32
#define TN_CPU_NARROWER_ISA avx2
#define TN_HAS_MASKS 1
#define TN_FUSES_FMA 1

TN_INLINE vf32 vf32_splat(float x) {
    return (vf32)_mm512_set1_ps(x);
}

TN_INLINE vf32 vf32_load_part(const void *from, size_t count) {
    return (vf32)_mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

TN_INLINE void vf32_store_part(float *to, vf32 v, size_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), (__m512)v);
}

TN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return (vf32)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c);
}

TN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return (vf64)_mm512_fmadd_pd((__m512d)a, (__m512d)b, (__m512d)c);
}

TN_INLINE vf32 vf32_select(vi32 mask, vf32 if_set, vf32 if_clear) {
    return (vf32)((mask & (vi32)if_set) | (~mask & (vi32)if_clear));
}

TN_INLINE bool vi32_any(vi32 mask) {
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

TN_INLINE vi32 vf32_is_nan(vf32 x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

TN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return (vf32)_mm512_max_ps((__m512)low, (__m512)x);
}

TN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return (vf32)_mm512_min_ps((__m512)high, (__m512)x);
}

/* The instructions give their second operand if either is NaN; the mask keeps a NaN in the first.
 */
#define TN_HAS_OWN_EXTREMES
TN_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    const __mmask16 is_number = _mm512_cmp_ps_mask((__m512)b, (__m512)b, _CMP_ORD_Q);
    return (vf32)_mm512_mask_max_ps((__m512)b, is_number, (__m512)b, (__m512)a);
}

TN_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    const __mmask16 is_number = _mm512_cmp_ps_mask((__m512)b, (__m512)b, _CMP_ORD_Q);
    return (vf32)_mm512_mask_min_ps((__m512)b, is_number, (__m512)b, (__m512)a);
}

TN_INLINE vf32 vf32_sqrt(vf32 x) {
    return (vf32)_mm512_sqrt_ps((__m512)x);
}

TN_INLINE float vf32_sum(vf32 v) {
    return _mm512_reduce_add_ps((__m512)v);
}

#define TN_LANE_NUMBERS ((vi32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

/* Lanes 0 to 15 are a's, and 16 to 31 are b's. */
TN_INLINE vf32 pick_lanes(vf32 a, vf32 b, vi32 lanes) {
    return (vf32)_mm512_permutex2var_ps((__m512)a, (__m512i)lanes, (__m512)b);
}

/* Each round interleaves the first eight vectors with the last eight. */
TN_INLINE void vf32_transpose(vf32 v[TN_LANES]) {
    const vi32 low = (TN_LANE_NUMBERS >> 1) + ((TN_LANE_NUMBERS & 1) << 4);
    TN_UNROLL
    for (size_t round = 0; round < 4; round++) {
        vf32 mixed[TN_LANES];
        TN_UNROLL
        for (size_t i = 0; i < TN_LANES; i++)
            mixed[i] = pick_lanes(v[i / 2], v[i / 2 + 8], i % 2 ? low + 8 : low);
        TN_UNROLL
        for (size_t i = 0; i < TN_LANES; i++)
            v[i] = mixed[i];
    }
}

/* Lane i is the sum of lanes 2i and 2i + 1 of a and b, taken end to end. */
TN_INLINE vf32 add_neighbours(vf32 a, vf32 b) {
    return pick_lanes(a, b, TN_LANE_NUMBERS * 2) + pick_lanes(a, b, TN_LANE_NUMBERS * 2 + 1);
}

TN_INLINE vf32 vf32_sum_each(const vf32 v[TN_LANES]) {
    vf32 fours[4];
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        fours[i] = add_neighbours(add_neighbours(v[4 * i], v[4 * i + 1]),
                                  add_neighbours(v[4 * i + 2], v[4 * i + 3]));
    return add_neighbours(add_neighbours(fours[0], fours[1]), add_neighbours(fours[2], fours[3]));
}

TN_INLINE vf32 vf32_load_f16(const void *from) {
    return (vf32)_mm512_cvtph_ps(_mm256_loadu_si256(from));
}

TN_INLINE void vf32_store_f16(void *to, vf32 v) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph((__m512)v, _MM_FROUND_TO_NEAREST_INT));
}

#endif
