/* The vector layer on AArch64's NEON. Include vector.h instead.
 *
 * The vectors are as wide as the portable layer's, much of which compiles to the best NEON code as
 * it is. So this starts from that layer, and replaces the functions that C cannot spell well. */
#ifndef TENON_CPU_KERNELS_ARM_NEON_H
#define TENON_CPU_KERNELS_ARM_NEON_H

#include <arm_neon.h>

#include "cpu/kernels/portable/baseline.h"

#undef TN_VECTOR_REGISTERS
#define TN_VECTOR_REGISTERS 32
#undef TN_FUSES_FMA
#define TN_FUSES_FMA 1

#define vf32_fma neon_fma
TN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}

#define vf64_fma neon_fma_f64
TN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return vfmaq_f64(c, a, b);
}

#define vi32_any neon_any
TN_INLINE bool vi32_any(vi32 mask) {
    return vmaxvq_u32((vu32)mask) != 0;
}

#define vf32_is_nan neon_is_nan
TN_INLINE vi32 vf32_is_nan(vf32 x) {
    return (vi32)~vceqq_f32(x, x);
}

#define vf32_sqrt neon_sqrt
TN_INLINE vf32 vf32_sqrt(vf32 x) {
    return vsqrtq_f32(x);
}

#define vf32_sum neon_sum
TN_INLINE float vf32_sum(vf32 v) {
    return vaddvq_f32(v);
}

#define vf32_transpose neon_transpose
TN_INLINE void vf32_transpose(vf32 v[TN_LANES]) {
    const float32x4x2_t even = vzipq_f32(v[0], v[2]), odd = vzipq_f32(v[1], v[3]);
    TN_UNROLL
    for (size_t i = 0; i < 2; i++) {
        v[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
        v[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
    }
}

#define vf32_sum_each neon_sum_each
TN_INLINE vf32 vf32_sum_each(const vf32 v[TN_LANES]) {
    return vpaddq_f32(vpaddq_f32(v[0], v[1]), vpaddq_f32(v[2], v[3]));
}

#define vf32_load_f16 neon_load_f16
TN_INLINE vf32 vf32_load_f16(const void *from) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}

#define vf32_store_f16 neon_store_f16
TN_INLINE void vf32_store_f16(void *to, vf32 v) {
    vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(v)));
}

#endif
