/* A value's quantization as plain numbers, and the conversions between stored and real. */
#ifndef TENON_COMMON_QUANT_AFFINE_H
#define TENON_COMMON_QUANT_AFFINE_H

#include "common/quant/fixed_point.h"
#include "common/support.h"

typedef struct tn_affine {
    float scale;
    int32_t zero_point;
    int32_t min, max; /* of the stored numbers */
} tn_affine;

/* Whether a value is of an 8- or 16-bit type, with one scale and a zero point in its range. */
bool tn_is_per_tensor(const tn_value *value);

/* The scale and zero point number `index` of an integer value of up to 32 bits. A value that is
 * not quantized has scale 1 and zero point 0. */
tn_affine tn_affine_at(const tn_value *value, size_t index);

static inline tn_affine tn_affine_of(const tn_value *value) {
    return tn_affine_at(value, 0);
}

/* Narrows the range to these real bounds. */
tn_affine tn_affine_bounded(tn_affine affine, tn_bounds bounds, tn_rounding rounding);

/* Of a node's first output, with the range narrowed by its activation. */
tn_affine tn_affine_of_result(const tn_node *node);

/* Whether a stored number means the same in both. */
static inline bool tn_affine_same(const tn_affine *a, const tn_affine *b) {
    return a->scale == b->scale && a->zero_point == b->zero_point;
}

/* Adds the zero point to a number of steps, and clamps. */
static inline int32_t tn_affine_offset(const tn_affine *affine, int32_t steps) {
    return tn_saturate((int64_t)steps + affine->zero_point, affine->min, affine->max);
}

/* The same for steps that need rounding: halves go away from zero under the fixed-point rule.
 * NaN gives the least stored number. */
int32_t tn_affine_round(const tn_affine *affine, float steps, tn_rounding rounding);

static inline int32_t tn_quantize(const tn_affine *affine, float real, tn_rounding rounding) {
    return tn_affine_round(affine, real / affine->scale, rounding);
}

static inline float tn_dequantize(const tn_affine *affine, int32_t stored) {
    return affine->scale * (float)((int64_t)stored - affine->zero_point);
}

/* An aligned element of an integer type of up to 32 bits, or of bool. */
static inline int32_t tn_stored_get(tn_dtype dtype, const void *data, size_t index) {
    switch (dtype) {
    case TN_I8:
        return ((const int8_t *)data)[index];
    case TN_U8:
        return ((const uint8_t *)data)[index];
    case TN_I16:
        return ((const int16_t *)data)[index];
    default:
        return (int32_t)tn_load_integer(dtype, data, index);
    }
}

/* Writing the low half of a byte of a 4-bit type clears the high half. */
void tn_stored_set(tn_dtype dtype, void *data, size_t index, int32_t stored);

#endif
