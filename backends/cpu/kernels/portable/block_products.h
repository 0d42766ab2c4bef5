/* What the kernels for block weights need of each instruction set:
 *
 *   BYTE_ZERO       see kernels/blocks.h
 *   TILE_VECTORS    the vectors of columns that a tile has registers for
 *   bits_class      the most bits that need the same instructions as codes of `bits` do
 *   step_words      how many words of such codes are best taken together: 1 or 4
 *   add_words       adds the products of that many words with the input's steps
 *   look_up_levels  replaces codes of 4 bits with their levels, as packed bytes */
#ifndef TENON_CPU_KERNELS_PORTABLE_BLOCK_PRODUCTS_H
#define TENON_CPU_KERNELS_PORTABLE_BLOCK_PRODUCTS_H

#include "cpu/kernels/blocks.h"
#include "cpu/kernels/portable/integers.h"

TN_INLINE vi8 splat_steps(const int8_t *steps, size_t word) {
    uint32_t quad;
    memcpy(&quad, steps + 4 * word, sizeof quad);
    return (vi8)vu8_splat_quad(quad);
}

#if defined TN_CPU_AVX2 || defined TN_CPU_AVX512
#define BYTE_ZERO (TN_VECTOR_BYTES == 32 ? 0 : 128)
#define TILE_VECTORS ((size_t)(TN_VECTOR_REGISTERS < 32 ? 1 : 2))

TN_INLINE size_t step_words(unsigned bits) {
    return bits == 8 && BYTE_ZERO == 0 ? 1 : 4;
}

TN_INLINE unsigned bits_class(unsigned bits) {
    return bits <= 5 ? 5 : bits;
}

/* Eight products with codes of 5 bits fit in 16 bits, as 8 * 31 * 127 < 2^15, and so do four with
 * codes of 6. AVX2 moves a byte's sign to the step, so that two products fit, as
 * 2 * 128 * 127 < 2^15. AVX-512 has no instruction for that, and takes a byte as two nibbles. */
TN_INLINE vu32 add_words(vu32 sums, const vu32 *words, const int8_t *steps, unsigned bits) {
#ifdef TN_CPU_AVX2
    if (bits == 8) {
        const __m256i codes = (__m256i)*words;
        const vi8 quad = (vi8)_mm256_sign_epi8((__m256i)splat_steps(steps, 0), codes);
        return vu32_add_pair_products(sums, vi16_byte_products((vu8)_mm256_abs_epi8(codes), quad),
                                      vi16_splat(1));
    }
#endif
    const size_t together = bits == 6 ? 2 : 4;
    const unsigned last_shift = bits == 8 ? 4 : 0;
    TN_UNROLL
    for (unsigned shift = 0; shift <= last_shift; shift += 4) {
        vi16 pairs = {0};
        TN_UNROLL
        for (size_t w = 0; w < 4; w++) {
            const vu8 codes = (vu8)(bits == 8 ? words[w] >> shift & 0x0f0f0f0f : words[w]);
            pairs = w % together ? vi16_add_byte_products(pairs, codes, splat_steps(steps, w))
                                 : vi16_byte_products(codes, splat_steps(steps, w));
            if ((w + 1) % together == 0)
                sums = vu32_add_pair_products(sums, pairs, vi16_splat(1 << shift));
        }
    }
    return sums;
}
#else
#ifdef TN_CPU_VNNI
#define BYTE_ZERO 128
#else
#define BYTE_ZERO 0
#endif
#define TILE_VECTORS ((size_t)2)

TN_INLINE size_t step_words(unsigned bits) {
    (void)bits;
#ifdef TN_CPU_NEON_DOT
    return 4;
#else
    return 1;
#endif
}

TN_INLINE unsigned bits_class(unsigned bits) {
    (void)bits;
    return 8;
}

TN_INLINE vu32 add_words(vu32 sums, const vu32 *words, const int8_t *steps, unsigned bits) {
    (void)bits;
#ifdef TN_CPU_NEON_DOT
    const vi8 all = vld1q_s8(steps);
    vi32 wide = vdotq_laneq_s32((vi32)sums, (vi8)words[0], all, 0);
    wide = vdotq_laneq_s32(wide, (vi8)words[1], all, 1);
    wide = vdotq_laneq_s32(wide, (vi8)words[2], all, 2);
    return (vu32)vdotq_laneq_s32(wide, (vi8)words[3], all, 3);
#elif defined TN_CPU_VNNI
    return vu32_add_quad_products(sums, (vu8)*words, splat_steps(steps, 0));
#elif defined TN_CPU_NEON
    return vu32_add_quad_products(sums, (vu8)splat_steps(steps, 0), (vi8)*words); /* none is -128 */
#else
    const vi16 codes = (vi16)*words, quad = (vi16)splat_steps(steps, 0);
    sums = vu32_add_pair_products(sums, codes >> 8, quad >> 8);
    return vu32_add_pair_products(sums, (vi16)((vu16)codes << 8) >> 8,
                                  (vi16)((vu16)quad << 8) >> 8);
#endif
}
#endif

TN_INLINE vu32 add_half_run(vu32 sums, const vu32 words[4], const int8_t *steps, unsigned bits) {
    const size_t step = step_words(bits);
    TN_UNROLL
    for (size_t w = 0; w < 4; w += step)
        sums = add_words(sums, words + w, steps + 4 * w, bits);
    return sums;
}

/* `levels` holds the 16 of them over and over. */
TN_INLINE vu32 look_up_levels(vi8 levels, vu32 codes) {
#if TN_VECTOR_BYTES == 64
    return (vu32)_mm512_shuffle_epi8((__m512i)levels, (__m512i)codes);
#elif TN_VECTOR_BYTES == 32
    return (vu32)_mm256_shuffle_epi8((__m256i)levels, (__m256i)codes);
#elif defined TN_CPU_NEON || defined TN_CPU_NEON_DOT
    return (vu32)vqtbl1q_s8(levels, (vu8)codes);
#else
    vi8 found = {0};
    for (size_t i = 0; i < TN_VECTOR_BYTES; i++)
        found[i] = levels[((vu8)codes)[i]];
    return (vu32)found;
#endif
}

#endif
