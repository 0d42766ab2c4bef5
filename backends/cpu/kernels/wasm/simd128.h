/* The vector layer on WebAssembly's 128-bit SIMD. Include vector.h instead.
 *
 * It starts from the portable layer, and replaces what the compiler would do lane by lane. An
 * engine compiles the module again for its own CPU, so these use instructions that are single ones
 * on both x86 and Arm. */
#ifndef TENON_CPU_KERNELS_WASM_SIMD128_H
#define TENON_CPU_KERNELS_WASM_SIMD128_H

#include <wasm_simd128.h>

#include "cpu/kernels/portable/baseline.h"

/* Of x86's sixteen, an engine keeps one for itself, and a product needs one before it is added. */
#undef TN_VECTOR_REGISTERS
#define TN_VECTOR_REGISTERS 14

/* These two are called, since a copy at the end of every run would make a larger download. */
#define vf32_load_part simd128_load_part
static TN_NOINLINE __attribute__((unused)) vf32 vf32_load_part(const void *from, size_t count) {
    const float *lanes = from;
    if (count < 2)
        return count ? (vf32)wasm_v128_load32_zero(lanes) : (vf32){0};
    const v128_t pair = wasm_v128_load64_zero(lanes);
    return (vf32)(count > 2 ? wasm_v128_load32_lane(lanes + 2, pair, 2) : pair);
}

#define vf32_store_part simd128_store_part
static TN_NOINLINE __attribute__((unused)) void vf32_store_part(float *to, vf32 v, size_t count) {
    if (count == 1)
        wasm_v128_store32_lane(to, (v128_t)v, 0);
    if (count > 1)
        wasm_v128_store64_lane(to, (v128_t)v, 0);
    if (count > 2)
        wasm_v128_store32_lane(to + 2, (v128_t)v, 2);
}

#define vi32_any simd128_any
TN_INLINE bool vi32_any(vi32 mask) {
    return wasm_v128_any_true(mask);
}

#define vf32_is_nan simd128_is_nan
TN_INLINE vi32 vf32_is_nan(vf32 x) {
    return wasm_f32x4_ne((v128_t)x, (v128_t)x);
}

#define vf32_at_least simd128_at_least
TN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return (vf32)wasm_f32x4_pmax((v128_t)x, (v128_t)low);
}

#define vf32_at_most simd128_at_most
TN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return (vf32)wasm_f32x4_pmin((v128_t)x, (v128_t)high);
}

#define vf32_sqrt simd128_sqrt
TN_INLINE vf32 vf32_sqrt(vf32 x) {
    return (vf32)wasm_f32x4_sqrt((v128_t)x);
}

/* tn_f16_to_f32, in each lane. */
#define vf32_load_f16 simd128_load_f16
TN_INLINE vf32 vf32_load_f16(const void *from) {
    const vi32 halves = wasm_i32x4_load16x4(from), size = halves & 0x7fff;
    const int32_t exponent_gap = (127 - 15) << 23;
    const vi32 normal = (size << 13) + exponent_gap + ((size >= 0x7c00) & exponent_gap);
    const vf32 subnormal = __builtin_convertvector(size, vf32) * 0x1p-24F;
    return (vf32)((vi32)vf32_select(size < 0x400, subnormal, (vf32)normal) | (halves & INT32_MIN));
}

#endif
