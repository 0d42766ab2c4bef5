/* Stands in for the compiler's header, so that the kernels for AVX-512 and VNNI run unchanged on a
 * CPU with AVX2. SIMDe emulates the intrinsics. Those that it lacks are here, as are the masked
 * loads and stores, which must not touch the memory that is masked out. */
#ifndef TENON_TESTS_CPU_EMULATION_IMMINTRIN_H
#define TENON_TESTS_CPU_EMULATION_IMMINTRIN_H
#pragma GCC system_header

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "tenon/half.h"

#include <math.h>
#include <string.h>

static inline void emulated_masked_copy(void *to, const void *from, uint64_t mask, size_t size) {
    for (size_t at = 0; mask; mask >>= 1, at += size)
        if (mask & 1)
            memcpy((char *)to + at, (const char *)from + at, size);
}

#define EMULATED_MASKED_LOAD(type, mask, from, size)                                               \
    __extension__({                                                                                \
        type loaded = {0};                                                                         \
        emulated_masked_copy(&loaded, from, mask, size);                                           \
        loaded;                                                                                    \
    })

#define EMULATED_MASKED_STORE(to, mask, v, size)                                                   \
    __extension__({                                                                                \
        const __typeof__(v) stored = (v);                                                          \
        emulated_masked_copy(to, &stored, mask, size);                                             \
    })

/* Lane `i` of the result is `formula`, of the lanes `in` of v. */
#define EMULATED_MAP(result, result_lane, lane, count, v, formula)                                 \
    __extension__({                                                                                \
        const __typeof__(v) operand = (v);                                                         \
        lane in[count];                                                                            \
        result_lane out[count];                                                                    \
        result mapped;                                                                             \
        memcpy(in, &operand, sizeof in);                                                           \
        for (size_t i = 0; i < (count); i++)                                                       \
            out[i] = (formula);                                                                    \
        memcpy(&mapped, out, sizeof mapped);                                                       \
        mapped;                                                                                    \
    })

static inline float emulated_sum(__m512 v) {
    for (size_t half = 8; half > 0; half /= 2)
        for (size_t i = 0; i < half; i++)
            v[i] += v[i + half];
    return v[0];
}

#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_epi8
#undef _mm512_cvtps_ph
#undef _mm512_shuffle_epi32
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_maskz_loadu_ps(mask, from) EMULATED_MASKED_LOAD(__m512, mask, from, 4)
#define _mm512_maskz_loadu_epi8(mask, from) EMULATED_MASKED_LOAD(__m512i, mask, from, 1)
#define _mm512_mask_storeu_ps(to, mask, v) EMULATED_MASKED_STORE(to, mask, v, 4)
#define _mm512_mask_storeu_epi8(to, mask, v) EMULATED_MASKED_STORE(to, mask, v, 1)
#define _mm512_reduce_add_ps(v) emulated_sum(v)
#define _mm512_cvtepu8_epi16(v) EMULATED_MAP(__m512i, int16_t, uint8_t, 32, v, in[i])
#define _mm512_cvtepu8_epi32(v) EMULATED_MAP(__m512i, int32_t, uint8_t, 16, v, in[i])
#define _mm512_cvtepu16_epi32(v) EMULATED_MAP(__m512i, int32_t, uint16_t, 16, v, in[i])
#define _mm512_cvtepi8_epi32(v) EMULATED_MAP(__m512i, int32_t, int8_t, 16, v, in[i])
#define _mm512_cvtph_ps(v) EMULATED_MAP(__m512, float, uint16_t, 16, v, tn_f16_to_f32(in[i]))
#define _mm512_cvtps_ph(v, rounding)                                                               \
    EMULATED_MAP(__m256i, uint16_t, float, 16, v, tn_f32_to_f16(in[i]))
#define _mm512_cvtps_epi32(v)                                                                      \
    EMULATED_MAP(__m512i, int32_t, float, 16, v,                                                   \
                 fabsf(in[i]) < 0x1p31F ? (int32_t)nearbyintf(in[i]) : INT32_MIN)
#define _mm512_movehdup_ps(v) EMULATED_MAP(__m512, uint32_t, uint32_t, 16, v, in[i | 1])
#define _mm512_shuffle_epi32(v, order)                                                             \
    EMULATED_MAP(__m512i, uint32_t, uint32_t, 16, v, in[i / 4 * 4 + ((order) >> i % 4 * 2 & 3)])

static inline __m512 emulated_bf16_products(__m512 sums, const void *a, const void *b) {
    uint16_t x[32], y[32];
    memcpy(x, a, sizeof x);
    memcpy(y, b, sizeof y);
    for (size_t i = 32; i-- > 0;)
        sums[i / 2] += tn_bf16_to_f32(x[i]) * tn_bf16_to_f32(y[i]);
    return sums;
}

#undef _mm512_dpbf16_ps
#define _mm512_dpbf16_ps(sums, a, b) emulated_bf16_products(sums, (__m512bh[]){a}, (__m512bh[]){b})

/* AVX-VNNI's instructions compute what AVX-512's do. */
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32

#endif
