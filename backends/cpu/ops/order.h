/* The order of stored numbers, for the operators that rank them. */
#ifndef TENON_CPU_OPS_ORDER_H
#define TENON_CPU_OPS_ORDER_H

#include "common/ranking.h"
#include "cpu/engine/plan.h"
#include "tenon/half.h"

#include <math.h>
#include <stdlib.h>

/* Whether tn_cpu_order_of takes the value's type, and a greater number there is a greater real. */
static inline bool tn_cpu_is_ordered(const tn_value *value) {
    const tn_dtype dtype = value->dtype;
    return (tn_dtype_is_float(dtype) || dtype == TN_I8 || dtype == TN_U8 || dtype == TN_I16 ||
            dtype == TN_I32 || dtype == TN_I64) &&
           (!value->quant || (value->quant->count == 1 && value->quant->scales[0] > 0));
}

/* Grows with element `index`, where NaN is the largest and the two zeros are equal. It has 32 bits
 * unless the type has more. */
TN_TEMPLATE uint64_t tn_cpu_order_of(tn_dtype dtype, const void *data, size_t index) {
    const uint64_t sign = (uint64_t)1 << 63;
    switch (dtype) {
    case TN_F32:
        return tn_score_order(((const float *)data)[index]);
    case TN_F16:
        return tn_score_order(tn_f16_to_f32(((const uint16_t *)data)[index]));
    case TN_BF16:
        return tn_score_order(tn_bf16_to_f32(((const uint16_t *)data)[index]));
    case TN_F64: {
        const double number = ((const double *)data)[index] + 0.0;
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        return isnan(number) ? UINT64_MAX : bits ^ ((0 - (bits >> 63)) | sign);
    }
    case TN_I64:
        return ((const uint64_t *)data)[index] ^ sign;
    case TN_I32:
        return ((const uint32_t *)data)[index] ^ 0x80000000U;
    case TN_I16:
        return ((const uint16_t *)data)[index] ^ 0x8000U;
    default:
        return ((const uint8_t *)data)[index] ^ (dtype == TN_I8 ? 0x80U : 0);
    }
}

typedef struct tn_cpu_ranked {
    uint64_t order;
    size_t index;
} tn_cpu_ranked;

/* For qsort: by order, and then by index. */
static inline int tn_cpu_compare_ranked(const void *first, const void *second) {
    const tn_cpu_ranked *a = first, *b = second;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : (a->index > b->index) - (a->index < b->index);
}

/* Into an i32 or i64 tensor. */
static inline void tn_cpu_store_index(void *indices, bool wide, size_t position, size_t index) {
    if (wide)
        ((int64_t *)indices)[position] = (int64_t)index;
    else
        ((int32_t *)indices)[position] = (int32_t)index;
}

#endif
