#include "base/number.h"

#include "tenon/half.h"

#include <math.h>

double tn_load_number(tn_dtype dtype, const void *data, size_t index) {
    union {
        uint16_t half;
        float single;
        double full;
    } element = {0};
    if (!tn_dtype_is_float(dtype)) {
        const int64_t integer = tn_load_integer(dtype, data, index);
        return dtype == TN_U64 ? (double)(uint64_t)integer : (double)integer;
    }
    memcpy(&element, (const char *)data + index * tn_dtype_size(dtype), tn_dtype_size(dtype));
    if (dtype == TN_F16 || dtype == TN_BF16)
        return dtype == TN_F16 ? tn_f16_to_f32(element.half) : tn_bf16_to_f32(element.half);
    return dtype == TN_F32 ? element.single : element.full;
}

void tn_store_integer(tn_dtype dtype, void *data, size_t index, int64_t number) {
    uint8_t *bytes = data;
    const size_t size = tn_dtype_size(dtype);
    if (tn_dtype_describe(dtype)->bits == 4) {
        const unsigned shift = index % 2 * 4;
        bytes[index / 2] = (bytes[index / 2] & ~(15U << shift)) | ((number & 15U) << shift);
    }
    for (size_t i = 0; i < size && i < sizeof number; i++)
        bytes[index * size + i] = (uint8_t)((uint64_t)number >> (8 * i));
}

/* The integer's bits, which for u64 may read as negative. */
static int64_t saturate(tn_dtype dtype, double number) {
    const tn_dtype_info *type = tn_dtype_describe(dtype);
    const uint64_t largest = UINT64_MAX >> (64 - type->bits + (type->family == 'i'));
    const int64_t smallest = type->family == 'i' ? -(int64_t)largest - 1 : 0;
    if (isnan(number))
        return 0;
    if (number >= (double)largest)
        return (int64_t)largest;
    if (number <= (double)smallest)
        return smallest;
    return number < 0 ? (int64_t)number : (int64_t)(uint64_t)number;
}

void tn_store_number(tn_dtype dtype, void *data, size_t index, double number) {
    const float single = (float)number;
    if (dtype == TN_F64)
        memcpy((char *)data + index * sizeof number, &number, sizeof number);
    else if (dtype == TN_F32)
        memcpy((char *)data + index * sizeof single, &single, sizeof single);
    else if (dtype == TN_F16)
        tn_store_integer(TN_U16, data, index, tn_f32_to_f16(single));
    else if (dtype == TN_BF16)
        tn_store_integer(TN_U16, data, index, tn_f32_to_bf16(single));
    else if (dtype == TN_BOOL)
        tn_store_integer(TN_U8, data, index, number != 0);
    else if (tn_dtype_is_integer(dtype))
        tn_store_integer(dtype, data, index, saturate(dtype, number));
}
