/* The integer vector layer on AArch64's NEON. Include integers.h instead. Like vector/neon.h, it
 * replaces some of the portable layer's functions, and keeps that layer's order of lanes. */
#ifndef TENON_CPU_KERNELS_ARM_NEON_INTEGERS_H
#define TENON_CPU_KERNELS_ARM_NEON_INTEGERS_H

#include "cpu/kernels/portable/baseline_integers.h"

#define vi16_load_i8 neon_load_i8
TN_INLINE vi16 vi16_load_i8(const void *from) {
    return vmovl_s8(vld1_s8(from));
}

#define vi16_load_u8 neon_load_u8
#define vi16_load_for_zip neon_load_u8
TN_INLINE vi16 vi16_load_u8(const void *from) {
    return (vi16)vmovl_u8(vld1_u8(from));
}

#define vi32_load_u8 neon_load_four_u8
TN_INLINE vi32 vi32_load_u8(const void *from) {
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

/* The first of each pair, then the second of each. A tile sorts each of its operands only once. */
TN_INLINE vi16 neon_sort_pairs(vi16 v) {
    const vu8 order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (vi16)vqtbl1q_u8((vu8)v, order);
}

#define vu32_add_pair_products neon_add_pair_products
TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    a = neon_sort_pairs(a);
    b = neon_sort_pairs(b);
    return (vu32)vmlal_high_s16(vmlal_s16((vi32)sums, vget_low_s16(a), vget_low_s16(b)), a, b);
}

/* These are for kernels/portable/tile_i8.c. The bytes of `a` count as signed. */
#ifdef TN_CPU_NEON_DOT
#define TN_QUAD_TILE .input = TN_I8, .cost = 8
#define TN_QUAD_SPARE 2

TN_INLINE vu32 vu32_add_quad_products(vu32 sums, vu8 a, vi8 b) {
    return (vu32)vdotq_s32((vi32)sums, b, (vi8)a);
}
#else
#define TN_QUAD_TILE .input = TN_I8, .cost = 18, .refuses_least_weight = true
#define TN_QUAD_SPARE 4

/* Two products fit in 16 bits together, unless all four of their factors are -128. */
TN_INLINE vu32 vu32_add_quad_products(vu32 sums, vu8 a, vi8 b) {
    const vi8 x = (vi8)neon_sort_pairs((vi16)a), y = (vi8)neon_sort_pairs((vi16)b);
    return (vu32)vpadalq_s16((vi32)sums,
                             vmlal_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(y)), x, y));
}
#endif

TN_INLINE void vu32_zip_quads(const vu32 bytes[4], vu32 quads[4]) {
    const uint8x16x2_t first = vzipq_u8((vu8)bytes[0], (vu8)bytes[1]);
    const uint8x16x2_t second = vzipq_u8((vu8)bytes[2], (vu8)bytes[3]);
    TN_UNROLL
    for (size_t i = 0; i < 2; i++) {
        quads[2 * i] = (vu32)vzip1q_u16((vu16)first.val[i], (vu16)second.val[i]);
        quads[2 * i + 1] = (vu32)vzip2q_u16((vu16)first.val[i], (vu16)second.val[i]);
    }
}

#define vi16_zip neon_zip
TN_INLINE void vi16_zip(vi16 a, vi16 b, vi16 pairs[2]) {
    pairs[0] = vzip1q_s16(a, b);
    pairs[1] = vzip2q_s16(a, b);
}

#define vi32_multiply_high neon_multiply_high
TN_INLINE vi32 vi32_multiply_high(vi32 a, vi32 b) {
    return vqrdmulhq_s32(a, b);
}

#define vu32_multiply_high neon_high_words
TN_INLINE vu32 vu32_multiply_high(vu32 a, vu32 b) {
    return vuzp2q_u32((vu32)vmull_u32(vget_low_u32(a), vget_low_u32(b)),
                      (vu32)vmull_high_u32(a, b));
}

#define vu32_load_multiply_high neon_load_high_words
TN_INLINE vu32 vu32_load_multiply_high(const uint32_t *a, const uint32_t *again, vu32 b) {
    (void)again;
    return vu32_multiply_high(vu32_load(a), b);
}

#define vi32_nearest neon_nearest
TN_INLINE vi32 vi32_nearest(vf32 x) {
    const vf32 limit = vf32_splat(0x1p20F);
    return vcvtnq_s32_f32(vf32_select(x > -limit, vminq_f32(x, limit), -limit));
}

#define vi8_narrow neon_narrow
#define vi8_narrow_spread neon_narrow
TN_INLINE vi8 vi8_narrow(const vi32 v[4], vi16 addend) {
    const vi16 low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), addend);
    const vi16 high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2]), v[3]), addend);
    return vqmovn_high_s16(vqmovn_s16(low), high);
}

#define vu32_spread neon_spread
TN_INLINE void vu32_spread(vi8 bytes, vu32 v[4]) {
    const vu16 halves[] = {vmovl_u8(vget_low_u8((vu8)bytes)), vmovl_high_u8((vu8)bytes)};
    TN_UNROLL
    for (size_t i = 0; i < 2; i++) {
        v[2 * i] = vmovl_u16(vget_low_u16(halves[i]));
        v[2 * i + 1] = vmovl_high_u16(halves[i]);
    }
}

#define vi16_narrow neon_narrow_to_halves
TN_INLINE vi16 vi16_narrow(const vi32 v[2]) {
    return vuzp1q_s16((vi16)v[0], (vi16)v[1]);
}

#define vi16_multiply_high neon_multiply_high_halves
TN_INLINE vi16 vi16_multiply_high(vi16 a, vi16 b) {
    return vqrdmulhq_s16(a, b);
}

#define vu16_min neon_min_halves
TN_INLINE vu16 vu16_min(vu16 a, vu16 b) {
    return vminq_u16(a, b);
}

#define vu16_max neon_max_halves
TN_INLINE vu16 vu16_max(vu16 a, vu16 b) {
    return vmaxq_u16(a, b);
}

#define vi32_min neon_min_words
TN_INLINE vi32 vi32_min(vi32 a, vi32 b) {
    return vminq_s32(a, b);
}

#define vi32_max neon_max_words
TN_INLINE vi32 vi32_max(vi32 a, vi32 b) {
    return vmaxq_s32(a, b);
}

#define vi8_min neon_min
TN_INLINE vi8 vi8_min(vi8 a, vi8 b) {
    return vminq_s8(a, b);
}

#define vi8_max neon_max
TN_INLINE vi8 vi8_max(vi8 a, vi8 b) {
    return vmaxq_s8(a, b);
}

/* An instruction looks up 64 entries, and leaves a lane alone if its index is beyond them. */
#define vi8_lookup neon_lookup
TN_INLINE vi8 vi8_lookup(const uint8_t table[256], vi8 index) {
    vu8 found = vqtbl4q_u8(vld1q_u8_x4(table), (vu8)index);
    TN_UNROLL
    for (size_t first = 64; first < 256; first += 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), (vu8)index - (uint8_t)first);
    return (vi8)found;
}

#endif
