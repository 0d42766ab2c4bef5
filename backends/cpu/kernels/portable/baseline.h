/* The vector layer in portable C, which any target can build. Include vector.h instead. */
#ifndef TENON_CPU_KERNELS_PORTABLE_BASELINE_H
#define TENON_CPU_KERNELS_PORTABLE_BASELINE_H

/* How many vectors a kernel can keep in registers. */
#define TN_VECTOR_REGISTERS 16
/* Whether a partial load or store is as quick as a whole one. It may then be whole, as may any
 * partial load of a vector that is wider than this one. */
#define TN_HAS_MASKS 0
/* Whether vf32_fma rounds only once. */
#define TN_FUSES_FMA 0

TN_INLINE vf32 vf32_splat(float x) {
    return (vf32){x, x, x, x};
}

/* These two touch only `count` elements, fewer than TN_LANES. The other lanes load as 0. */
TN_INLINE vf32 vf32_load_part(const void *from, size_t count) {
    float lanes[3] = {0};
    TN_UNROLL
    for (size_t i = 0; i < 3; i++)
        if (i < count)
            memcpy(&lanes[i], (const char *)from + i * sizeof(float), sizeof(float));
    return (vf32){lanes[0], lanes[1], lanes[2], 0};
}

TN_INLINE void vf32_store_part(float *to, vf32 v, size_t count) {
    TN_UNROLL
    for (size_t i = 0; i < 3; i++)
        if (i < count)
            to[i] = v[i];
}

/* a * b + c, with one rounding where the instruction set has that. */
TN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
    return a * b + c;
}

TN_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
    return a * b + c;
}

/* Each lane of `mask` is 0 or -1. */
TN_INLINE vf32 vf32_select(vi32 mask, vf32 if_set, vf32 if_clear) {
    return (vf32)((mask & (vi32)if_set) | (~mask & (vi32)if_clear));
}

TN_INLINE bool vi32_any(vi32 mask) {
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

TN_INLINE vi32 vf32_is_nan(vf32 x) {
    return ((vi32)x & 0x7fffffff) > 0x7f800000;
}

/* These two give x if either is NaN. */
TN_INLINE vf32 vf32_at_least(vf32 x, vf32 low) {
    return vf32_select(low > x, low, x);
}

TN_INLINE vf32 vf32_at_most(vf32 x, vf32 high) {
    return vf32_select(high < x, high, x);
}

TN_INLINE vf32 vf32_sqrt(vf32 x) {
    return (vf32){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                  __builtin_sqrtf(x[3])};
}

/* The sum of the lanes. */
TN_INLINE float vf32_sum(vf32 v) {
    return (v[0] + v[2]) + (v[1] + v[3]);
}

/* Swaps lane j of vector i with lane i of vector j. */
TN_INLINE void vf32_transpose(vf32 v[TN_LANES]) {
    const vf32 a = v[0], b = v[1], c = v[2], d = v[3];
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        v[i] = (vf32){a[i], b[i], c[i], d[i]};
}

/* Lane i is the sum of the lanes of vector i. */
TN_INLINE vf32 vf32_sum_each(const vf32 v[TN_LANES]) {
    vf32 columns[] = {v[0], v[1], v[2], v[3]};
    vf32_transpose(columns);
    return (columns[0] + columns[1]) + (columns[2] + columns[3]);
}

/* TN_LANES halves. */
TN_INLINE vf32 vf32_load_f16(const void *from) {
    uint16_t h[TN_LANES];
    memcpy(h, from, sizeof h);
    return (vf32){tn_f16_to_f32(h[0]), tn_f16_to_f32(h[1]), tn_f16_to_f32(h[2]),
                  tn_f16_to_f32(h[3])};
}

TN_INLINE void vf32_store_f16(void *to, vf32 v) {
    const uint16_t h[] = {tn_f32_to_f16(v[0]), tn_f32_to_f16(v[1]), tn_f32_to_f16(v[2]),
                          tn_f32_to_f16(v[3])};
    memcpy(to, h, sizeof h);
}

#endif
