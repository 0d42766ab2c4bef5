/* The integer vector layer on WebAssembly's 128-bit SIMD. Include integers.h instead. Like
 * simd128.h, it replaces some of the portable layer's functions, and keeps its order of lanes. */
#ifndef TENON_CPU_KERNELS_WASM_SIMD128_INTEGERS_H
#define TENON_CPU_KERNELS_WASM_SIMD128_INTEGERS_H

#include "cpu/kernels/portable/baseline_integers.h"

#define vi8_load_part simd128_load_bytes
static TN_NOINLINE __attribute__((unused)) vi8 vi8_load_part(const void *from, size_t count) {
    vi8 v = {0};
    tn_cpu_copy_few(&v, from, count);
    return v;
}

#define vi8_store_part simd128_store_bytes
static TN_NOINLINE __attribute__((unused)) void vi8_store_part(void *to, vi8 v, size_t count) {
    tn_cpu_copy_few(to, &v, count);
}

#define vi16_load_i8 simd128_load_i8
TN_INLINE vi16 vi16_load_i8(const void *from) {
    return (vi16)wasm_i16x8_load8x8(from);
}

#define vi16_load_u8 simd128_load_u8
#define vi16_load_for_zip simd128_load_u8
TN_INLINE vi16 vi16_load_u8(const void *from) {
    return (vi16)wasm_u16x8_load8x8(from);
}

#define vi32_load_u8 simd128_load_four_u8
TN_INLINE vi32 vi32_load_u8(const void *from) {
    return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
}

#define vi32_load_i8 simd128_load_four_i8
TN_INLINE vi32 vi32_load_i8(const void *from) {
    return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}

#define vi32_load_u16 simd128_load_u16
TN_INLINE vi32 vi32_load_u16(const void *from) {
    return wasm_u32x4_load16x4(from);
}

#define vu32_add_pair_products simd128_add_pair_products
TN_INLINE vu32 vu32_add_pair_products(vu32 sums, vi16 a, vi16 b) {
    return sums + (vu32)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
}

#define vi16_zip simd128_zip_halves
TN_INLINE void vi16_zip(vi16 a, vi16 b, vi16 pairs[2]) {
    pairs[0] = (vi16)wasm_i16x8_shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    pairs[1] = (vi16)wasm_i16x8_shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

#define vi8_zip simd128_zip
TN_INLINE void vi8_zip(vi8 a, vi8 b, vi16 pairs[2]) {
    pairs[0] =
        (vi16)wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    pairs[1] = (vi16)wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30,
                                        15, 31);
}

#define vu32_spread simd128_spread
TN_INLINE void vu32_spread(vi8 bytes, vu32 v[4]) {
    const v128_t halves[] = {wasm_u16x8_extend_low_u8x16((v128_t)bytes),
                             wasm_u16x8_extend_high_u8x16((v128_t)bytes)};
    TN_UNROLL
    for (size_t i = 0; i < 2; i++) {
        v[2 * i] = (vu32)wasm_u32x4_extend_low_u16x8(halves[i]);
        v[2 * i + 1] = (vu32)wasm_u32x4_extend_high_u16x8(halves[i]);
    }
}

#define vi32_lane_bits simd128_lane_bits
TN_INLINE uint32_t vi32_lane_bits(vi32 mask) {
    return wasm_i32x4_bitmask(mask);
}

/* The compiler would widen a constant factor ahead of its loop, and multiply in 64 bits. */
TN_INLINE v128_t simd128_keep_narrow(v128_t factor) {
    return *(const volatile v128_t *)&factor;
}

#define vu32_multiply_high simd128_high_words
TN_INLINE vu32 vu32_multiply_high(vu32 a, vu32 b) {
    b = (vu32)simd128_keep_narrow((v128_t)b);
    return (vu32)wasm_i32x4_shuffle(wasm_u64x2_extmul_low_u32x4((v128_t)a, (v128_t)b),
                                    wasm_u64x2_extmul_high_u32x4((v128_t)a, (v128_t)b), 1, 3, 5, 7);
}

#define vu32_load_multiply_high simd128_load_high_words
TN_INLINE vu32 vu32_load_multiply_high(const uint32_t *a, const uint32_t *again, vu32 b) {
    (void)again;
    return vu32_multiply_high(vu32_load(a), b);
}

#define vi32_multiply_high simd128_multiply_high
TN_INLINE vi32 vi32_multiply_high(vi32 a, vi32 b) {
    b = simd128_keep_narrow(b);
    const vu64 low = (vu64)wasm_i64x2_extmul_low_i32x4(a, b) + (1 << 30);
    const vu64 high = (vu64)wasm_i64x2_extmul_high_i32x4(a, b) + (1 << 30);
    return wasm_i32x4_shuffle(low + low, high + high, 1, 3, 5, 7);
}

#define vi16_multiply_high simd128_multiply_high_halves
TN_INLINE vi16 vi16_multiply_high(vi16 a, vi16 b) {
    return (vi16)wasm_i16x8_q15mulr_sat((v128_t)a, (v128_t)b);
}

/* No instruction shifts each lane by its own count. A multiple of 2^shift is exact as a float,
 * though, if the quotient is small. */
#define vi32_shift_to_steps simd128_shift_to_steps
TN_INLINE vi32 vi32_shift_to_steps(vi32 x, vi32 shift) {
    const vi32 multiples = wasm_i32x4_trunc_sat_f32x4((v128_t)(-(vf32)((127 + shift) << 23)));
    const vf32 quotient =
        __builtin_convertvector(x & multiples, vf32) * (vf32)((127 - shift) << 23);
    const vf32 rounder = vf32_splat(0x1.8p23F);
    return (vi32)(vf32_at_least(quotient, vf32_splat(-0x1p20F)) + rounder) - (vi32)rounder;
}

#define vi32_nearest simd128_nearest
TN_INLINE vi32 vi32_nearest(vf32 x) {
    const vf32 limit = vf32_splat(0x1p20F), rounder = vf32_splat(0x1.8p23F);
    return (vi32)(vf32_at_most(vf32_at_least(-limit, x), limit) + rounder) - (vi32)rounder;
}

#define vi8_narrow simd128_narrow
#define vi8_narrow_spread simd128_narrow
TN_INLINE vi8 vi8_narrow(const vi32 v[4], vi16 addend) {
    return (vi8)wasm_i8x16_narrow_i16x8(
        wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(v[0], v[1]), (v128_t)addend),
        wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(v[2], v[3]), (v128_t)addend));
}

#define vi16_narrow simd128_narrow_to_halves
TN_INLINE vi16 vi16_narrow(const vi32 v[2]) {
    return (vi16)wasm_i16x8_narrow_i32x4(v[0], v[1]);
}

#define vu16_min(a, b) (vu16) wasm_u16x8_min((v128_t)(a), (v128_t)(b))
#define vu16_max(a, b) (vu16) wasm_u16x8_max((v128_t)(a), (v128_t)(b))
#define vi32_min wasm_i32x4_min
#define vi32_max wasm_i32x4_max
#define vi8_min(a, b) (vi8) wasm_i8x16_min((v128_t)(a), (v128_t)(b))
#define vi8_max(a, b) (vi8) wasm_i8x16_max((v128_t)(a), (v128_t)(b))

#endif
