/* The vector layer on AVX2, FMA and F16C. baseline.h describes it; include vector.h instead. */
#ifndef TENON_CPU_KERNELS_X86_AVX2_H
#define TENON_CPU_KERNELS_X86_AVX2_H

#include <immintrin.h>

#define TN_VECTOR_REGISTERS 16
#define TN_HAS_MASKS 0
#define TN_FUSES_FMA 1

TN_INLINE vf32 vf32_splat(float x) {
    return _mm256_set1_ps(x);
}

TN_INLINE vf32 vf32_load_part(const void *from, size_t count) {
    const vi32 lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    return _mm256_maskload_ps(from, (__m256i)(lanes < (int32_t)count));
}

/* In pieces, since a masked store is very slow on AMD's cores. */
TN_INLINE void vf32_store_part(float *to, vf32 v, size_t count) {
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1)
        _mm_store_ss(to, rest);
}

TN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

TN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return _mm256_fmadd_pd(a, b, c);
}

TN_INLINE vf32 vf32_select(vi32 mask, vf32 if_set, vf32 if_clear) {
    return _mm256_blendv_ps(if_clear, if_set, (__m256)mask);
}

TN_INLINE bool vi32_any(vi32 mask) {
    return _mm256_movemask_ps((__m256)mask) != 0;
}

TN_INLINE vi32 vf32_is_nan(vf32 x) {
    return (vi32)_mm256_cmp_ps(x, x, _CMP_UNORD_Q);
}

TN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return _mm256_max_ps(low, x);
}

TN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return _mm256_min_ps(high, x);
}

TN_INLINE vf32 vf32_sqrt(vf32 x) {
    return _mm256_sqrt_ps(x);
}

TN_INLINE float vf32_sum(vf32 v) {
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

TN_INLINE void vf32_transpose(vf32 v[TN_LANES]) {
    vf32 pairs[8], quads[8];
    TN_UNROLL
    for (size_t i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(v[i], v[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(v[i], v[i + 1]);
    }
    TN_UNROLL
    for (size_t i = 0; i < 8; i += 2) {
        const size_t first = i / 4 * 4 + i / 2 % 2;
        quads[i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
    }
    TN_UNROLL
    for (size_t i = 0; i < 4; i++) {
        v[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        v[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

TN_INLINE vf32 vf32_sum_each(const vf32 v[TN_LANES]) {
    vf32 pairs[4], quads[2];
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        pairs[i] = _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0x44) +
                   _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0xee);
    TN_UNROLL
    for (size_t i = 0; i < 2; i++)
        quads[i] = _mm256_shuffle_ps(pairs[2 * i], pairs[2 * i + 1], 0x88) +
                   _mm256_shuffle_ps(pairs[2 * i], pairs[2 * i + 1], 0xdd);
    return _mm256_blend_ps(quads[0], quads[1], 0xf0) +
           _mm256_permute2f128_ps(quads[0], quads[1], 0x21);
}

TN_INLINE vf32 vf32_load_f16(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

TN_INLINE void vf32_store_f16(void *to, vf32 v) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

#endif
