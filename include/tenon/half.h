/* Conversions of the 16-bit float types. Narrowing rounds to nearest, ties to even. */
#ifndef TENON_HALF_H
#define TENON_HALF_H

#include "tenon/base.h"

TN_BEGIN_DECLS

static inline uint32_t tn_f32_to_bits(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline float tn_f32_from_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* bits / 2^shift, to nearest, ties to even. */
static inline uint32_t tn_shift_half_even(uint32_t bits, unsigned shift) {
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static inline float tn_f16_to_f32(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    const uint32_t magnitude = half & 0x7fffU;
    if (magnitude < 0x400U) /* subnormal: a count of 2^-24 */
        return tn_f32_from_bits(sign | tn_f32_to_bits((float)magnitude / 16777216.0F));
    const uint32_t exponent_gap = magnitude >= 0x7c00U ? 255U - 31U : 127U - 15U;
    return tn_f32_from_bits(sign | ((magnitude << 13) + (exponent_gap << 23)));
}

static inline uint16_t tn_f32_to_f16(float number) {
    const uint32_t sign = (tn_f32_to_bits(number) >> 16) & 0x8000U;
    const uint32_t magnitude = tn_f32_to_bits(number) & 0x7fffffffU;
    const uint32_t exponent = magnitude >> 23;
    uint32_t half = 0;
    if (magnitude > 0x7f800000U)
        half = 0x7e00U;
    else if (exponent > 127 + 15)
        half = 0x7c00U;
    else if (exponent > 127 - 15)
        half = tn_shift_half_even(magnitude - ((127U - 15U) << 23), 13);
    else if (exponent >= 127 - 25)
        half = tn_shift_half_even((magnitude & 0x7fffffU) | 0x800000U, 126 - exponent);
    return (uint16_t)(sign | half);
}

static inline float tn_bf16_to_f32(uint16_t half) {
    return tn_f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t tn_f32_to_bf16(float number) {
    const uint32_t bits = tn_f32_to_bits(number);
    if ((bits & 0x7fffffffU) > 0x7f800000U)
        return (uint16_t)((bits >> 16) | 0x40U);
    return (uint16_t)tn_shift_half_even(bits, 16);
}

TN_END_DECLS

#endif
