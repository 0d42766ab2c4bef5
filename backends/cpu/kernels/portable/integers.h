/* The integer part of the vector layer. Only TN_CPU_INTEGER_LAYER knows an
 * instruction set; baseline_integers.h describes their functions.
 *
 * Kernels treat i8 and u8 alike: flipping the top bit of an i8 gives a u8 that is 128 larger. */
#ifndef TENON_CPU_KERNELS_PORTABLE_INTEGERS_H
#define TENON_CPU_KERNELS_PORTABLE_INTEGERS_H

#include "cpu/kernels/portable/vector.h"
#include "cpu/kernels/quantized.h"

/* The channels that kernels work on together: a vector of 16-bit numbers, or two of sums. */
#define TN_PANEL (2 * TN_LANES)

typedef int8_t vi8 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef uint8_t vu8 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef int16_t vi16 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(TN_VECTOR_BYTES)));

TN_INLINE vu32 vu32_load(const void *from) {
    return (vu32)vf32_load(from);
}

TN_INLINE vi16 vi16_load(const void *from) {
    return (vi16)vf32_load(from);
}

TN_INLINE void vu32_store(uint32_t *to, vu32 v) {
    typedef uint32_t loose __attribute__((vector_size(TN_VECTOR_BYTES), aligned(1)));
    *(loose *)to = v;
}

TN_INLINE void vi16_store(int16_t *to, vi16 v) {
    typedef int16_t loose __attribute__((vector_size(TN_VECTOR_BYTES), aligned(1)));
    *(loose *)to = v;
}

TN_INLINE vi32 vi32_splat(int32_t x) {
    return (vi32){0} + x;
}

TN_INLINE vi16 vi16_splat(int32_t x) {
    return (vi16){0} + (int16_t)x;
}

TN_INLINE vi8 vi8_splat(int32_t x) {
    return (vi8){0} + (int8_t)x;
}

/* Two neighbouring numbers, over and over. */
TN_INLINE vi16 vi16_splat_pair(const int16_t *from) {
    int32_t pair;
    memcpy(&pair, from, sizeof pair);
    return (vi16)vi32_splat(pair);
}

TN_INLINE vu8 vu8_splat_quad(uint32_t quad) {
    return (vu8)((vu32){0} + quad);
}

/* Copies fewer than TN_VECTOR_BYTES, with no call. */
TN_INLINE void tn_cpu_copy_few(void *to, const void *from, size_t count) {
    size_t done = 0;
    TN_UNROLL
    for (size_t piece = TN_VECTOR_BYTES / 2; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy((char *)to + done, (const char *)from + done, piece);
            done += piece;
        }
    }
}

#include TN_CPU_INTEGER_LAYER

/* For the end of a run: `count` bytes are left, which may be more than a vector holds. */
TN_INLINE vi8 vi8_load_upto(const void *from, size_t count) {
    return count >= TN_VECTOR_BYTES ? (vi8)vu32_load(from) : vi8_load_part(from, count);
}

TN_INLINE void vi8_store_upto(void *to, vi8 v, size_t count) {
    if (count >= TN_VECTOR_BYTES)
        memcpy(to, &v, sizeof v);
    else
        vi8_store_part(to, v, count);
}

/* A vector of bytes, of which only `count` may be there, as four vectors of steps. */
TN_INLINE void vi32_load_steps(const uint8_t *from, size_t count, tn_cpu_widening widening,
                               vi32 steps[4]) {
    vi8 few;
    if (count < TN_VECTOR_BYTES) {
        few = vi8_load_upto(from, count);
        from = (const uint8_t *)&few;
    }
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        steps[i] = (vi32_load_u8(from + i * TN_LANES) ^ widening.flip) - widening.zero_point;
}

/* How to store steps as bytes. The zero point and the bounds are those of the i8 form. */
typedef struct tn_cpu_narrowing {
    vi16 zero_point;
    vi8 min, max, flip;
    bool only_saturates;
} tn_cpu_narrowing;

TN_INLINE tn_cpu_narrowing tn_cpu_narrowing_of(tn_dtype dtype, const tn_affine *affine) {
    const int32_t flip = dtype == TN_U8 ? 128 : 0;
    return (tn_cpu_narrowing){vi16_splat(affine->zero_point - flip), vi8_splat(affine->min - flip),
                              vi8_splat(affine->max - flip), vi8_splat(-flip),
                              affine->min == INT8_MIN && affine->max == INT8_MAX};
}

/* Takes bytes from vi8_narrow. */
TN_INLINE vi8 vi8_bound(vi8 bytes, const tn_cpu_narrowing *narrowing) {
    if (narrowing->only_saturates)
        return bytes;
    return vi8_min(vi8_max(bytes, narrowing->min), narrowing->max) ^ narrowing->flip;
}

/* tn_affine_offset of four vectors. */
TN_INLINE vi8 vi8_from_steps(const vi32 steps[4], const tn_cpu_narrowing *narrowing) {
    return vi8_bound(vi8_narrow(steps, narrowing->zero_point), narrowing);
}

/* tn_rescale, for multipliers that are not negative. */
TN_INLINE vi32 vi32_rescale(vi32 x, vi32 value, vi32 shift) {
    const vi32 left = shift & (shift > 0), right = left - shift;
    const vi32 high = vi32_multiply_high((vi32)((vu32)x << (vu32)left), value);
    const vi32 mask = (vi32)(((vu32)vi32_splat(1) << (vu32)right) - 1);
    return (high >> right) - ((high & mask) > (mask >> 1) - (high >> 31));
}

/* tn_affine_round without the zero point; see vi32_nearest for the limits. */
TN_INLINE vi32 vi32_round(vf32 x, tn_rounding rounding) {
    const vi32 even = vi32_nearest(x);
    if (rounding == TN_ROUNDING_HALF_EVEN)
        return even;
    const vf32 rest = x - vf32_from_i32(even);
    return even - ((rest == 0.5F) & (x > 0)) + ((rest == -0.5F) & (x < 0));
}

TN_INLINE vi32 vi32_rescale_by(vi32 x, tn_multiplier m) {
    return vi32_rescale(x, vi32_splat(m.value), vi32_splat(m.shift));
}

/* A tn_cpu_fast_rescale for each lane. All but the multiplier are in the order of
 * vu32_multiply_high's result. */
typedef struct tn_cpu_fast_rescales {
    vu32 multiplier, addend;
    vi32 shift, negative_below;
} tn_cpu_fast_rescales;

TN_INLINE tn_cpu_fast_rescales tn_cpu_fast_rescales_splat(const tn_cpu_fast_rescale *rescale) {
    return (tn_cpu_fast_rescales){(vu32){0} + rescale->multiplier, (vu32){0} + rescale->addend,
                                  vi32_splat(rescale->shift), vi32_splat(rescale->negative_below)};
}

/* x >> shift, to be narrowed to bytes: beyond 2^20 either way a set need keep only the sign. */
#ifndef vi32_shift_to_steps
#define vi32_shift_to_steps(x, shift) ((x) >> (shift))
#endif

/* Takes the high words of the products. Unless `is_signed`, a negative result may be 1 too large.
 */
TN_INLINE vi32 vi32_finish_rescale(vu32 high, const tn_cpu_fast_rescales *rescales,
                                   bool is_signed) {
    vi32 sum = (vi32)(high + rescales->addend);
    if (is_signed)
        sum += sum < rescales->negative_below;
    return vi32_shift_to_steps(sum, rescales->shift);
}

#endif
