/* Rounds float weights to a block type. */
#include "base/error.h"
#include "tenon/builder.h"
#include "tenon/half.h"

#include <math.h>

enum {
    LENGTH = 32, /* of a block of either type */
    HALF_EXPONENT = 0x7c00,
};

static void read_block(tn_dtype dtype, const char *from, float reals[LENGTH]) {
    uint16_t halves[LENGTH];
    if (dtype == TN_F32) {
        memcpy(reals, from, LENGTH * sizeof *reals);
        return;
    }
    memcpy(halves, from, sizeof halves);
    for (size_t i = 0; dtype == TN_BF16 && i < LENGTH; i++)
        reals[i] = tn_bf16_to_f32(halves[i]);
    for (size_t i = 0; dtype == TN_F16 && i < LENGTH; i++)
        reals[i] = tn_f16_to_f32(halves[i]);
}

/* The first weight of the largest magnitude, or a NaN. */
static float extreme_of(const float reals[LENGTH]) {
    uint32_t largest = 0;
    for (size_t i = 0; i < LENGTH; i++) {
        const uint32_t magnitude = tn_f32_to_bits(reals[i]) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    while ((tn_f32_to_bits(*reals) & INT32_MAX) != largest)
        reals++;
    return *reals;
}

static void store_bytes(const float reals[LENGTH], float inverse, uint8_t *to) {
    for (size_t i = 0; i < LENGTH; i++) {
        const float steps = reals[i] * inverse;
        to[i] = (uint8_t)(int32_t)(steps + copysignf(0.49999997F, steps));
    }
}

static void store_nibbles(const float reals[LENGTH], float inverse, uint8_t *to) {
    uint8_t codes[LENGTH];
    for (size_t i = 0; i < LENGTH; i++) {
        const int32_t code = (int32_t)(reals[i] * inverse + 8.5F);
        codes[i] = (uint8_t)(code < 15 ? code : 15);
    }
    for (size_t i = 0; i < LENGTH / 2; i++)
        to[i] = (uint8_t)(codes[i] | codes[i + LENGTH / 2] << 4);
}

tn_status tn_quantize_weights(tn_dtype block_type, void *blocks, tn_dtype dtype,
                              const void *weights, size_t count, tn_error *err) {
    if ((block_type != TN_Q8_0 && block_type != TN_Q4_0) || !tn_dtype_is_float(dtype) ||
        dtype == TN_F64)
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "f32, f16 and bf16 can be quantized to q8_0 and q4_0, but not %s to %s",
                       tn_dtype_name(dtype), tn_dtype_name(block_type));
    if (count % LENGTH != 0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%zu weights are not whole blocks of %d", count,
                       LENGTH);
    uint8_t *to = blocks;
    for (size_t first = 0; first < count; first += LENGTH) {
        float reals[LENGTH];
        read_block(dtype, (const char *)weights + first * tn_dtype_size(dtype), reals);
        /* Four bits reach further on the negative side, so the extreme weight goes there. */
        const float extreme = extreme_of(reals);
        const float scale = block_type == TN_Q8_0 ? fabsf(extreme) / 127 : extreme / -8;
        const uint16_t half = tn_f32_to_f16(scale);
        if ((half & HALF_EXPONENT) == HALF_EXPONENT)
            return tn_fail(err, TN_ERROR_ARGUMENT, "%s cannot hold the weight %g",
                           tn_dtype_name(block_type), (double)extreme);
        memcpy(to, &half, sizeof half);
        const float inverse = half & INT16_MAX ? 1 / scale : 0;
        (block_type == TN_Q8_0 ? store_bytes : store_nibbles)(reals, inverse, to + sizeof half);
        to += tn_dtype_describe(block_type)->block_bytes;
    }
    return TN_OK;
}
