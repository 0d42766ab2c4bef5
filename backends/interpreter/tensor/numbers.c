#include "interpreter/tensor/numbers.h"

#include "tenon/half.h"

#include <math.h>

tn_number_class tn_class_of(tn_dtype dtype) {
    switch (tn_dtype_describe(dtype)->family) {
    case 'i':
        return TN_CLASS_SIGNED;
    case 'u':
        return TN_CLASS_UNSIGNED;
    case 'b':
        return TN_CLASS_BOOL;
    default:
        return TN_CLASS_REAL;
    }
}

#define LOAD(member, type, widen)                                                                  \
    for (ptrdiff_t i = 0; i < count; i++)                                                          \
        numbers[i].member = widen(((const type *)data)[first + i * stride]);                       \
    return

void tn_numbers_load(const tn_value *value, ptrdiff_t first, ptrdiff_t stride, ptrdiff_t count,
                     tn_number *numbers) {
    const void *data = value->data;
    if (value->dtype == TN_C64 || value->dtype == TN_C128) {
        first *= 2;
        stride *= 2;
    }
    switch (value->dtype) {
    case TN_F16:
        LOAD(f, uint16_t, tn_f16_to_f32);
    case TN_BF16:
        LOAD(f, uint16_t, tn_bf16_to_f32);
    case TN_F32:
    case TN_C64:
        LOAD(f, float, (double));
    case TN_F64:
    case TN_C128:
        LOAD(f, double, (double));
    case TN_I8:
        LOAD(i, int8_t, (int64_t));
    case TN_I32:
        LOAD(i, int32_t, (int64_t));
    case TN_U8:
        LOAD(u, uint8_t, (uint64_t));
    case TN_BOOL:
        LOAD(u, uint8_t, (bool));
    case TN_I64:
    case TN_U64:
        LOAD(u, uint64_t, (uint64_t));
    default:
        for (ptrdiff_t i = 0; i < count; i++)
            numbers[i].i = tn_value_integer(value, (size_t)(first + i * stride));
    }
}

/* Rounds to odd, so that rounding again to a 16-bit float is as good as rounding once. */
static float narrow_to_odd(double real) {
    const float nearest = (float)real;
    const uint32_t bits = tn_f32_to_bits(nearest);
    if (nearest == real || isnan(real) || (bits & 1))
        return nearest;
    return tn_f32_from_bits(fabsf(nearest) < fabs(real) ? bits + 1 : bits - 1);
}

static void store_nibbles(const tn_value *value, ptrdiff_t first, ptrdiff_t count,
                          const tn_number *numbers) {
    uint8_t *bytes = value->data;
    const ptrdiff_t end = first + count;
    for (ptrdiff_t i = first; i < end; i++) {
        const unsigned shift = i % 2 * 4;
        bytes[i / 2] =
            (uint8_t)((bytes[i / 2] & 0xf0U >> shift) | (numbers[i - first].u & 15) << shift);
    }
    if (end % 2 == 1 && (size_t)end == tn_value_count(value))
        bytes[end / 2] &= 15;
}

/* `element` is an expression in i. */
#define STORE(type, parts, element)                                                                \
    for (ptrdiff_t i = 0; i < count * (parts); i++)                                                \
        ((type *)data)[first * (parts) + i] = (type)(element);                                     \
    return

void tn_numbers_store(const tn_value *value, ptrdiff_t first, ptrdiff_t count,
                      const tn_number *numbers) {
    void *data = value->data;
    switch (value->dtype) {
    case TN_F16:
        STORE(uint16_t, 1, tn_f32_to_f16(narrow_to_odd(numbers[i].f)));
    case TN_BF16:
        STORE(uint16_t, 1, tn_f32_to_bf16(narrow_to_odd(numbers[i].f)));
    case TN_F32:
        STORE(float, 1, numbers[i].f);
    case TN_C64:
        STORE(float, 2, i % 2 ? 0 : numbers[i / 2].f);
    case TN_F64:
        STORE(double, 1, numbers[i].f);
    case TN_C128:
        STORE(double, 2, i % 2 ? 0 : numbers[i / 2].f);
    case TN_BOOL:
        STORE(uint8_t, 1, numbers[i].u != 0);
    case TN_I8:
    case TN_U8:
        STORE(uint8_t, 1, numbers[i].u);
    case TN_I16:
    case TN_U16:
        STORE(uint16_t, 1, numbers[i].u);
    case TN_I32:
    case TN_U32:
        STORE(uint32_t, 1, numbers[i].u);
    case TN_I64:
    case TN_U64:
        STORE(uint64_t, 1, numbers[i].u);
    default:
        store_nibbles(value, first, count, numbers);
    }
}

tn_number tn_number_saturate(tn_dtype dtype, double real) {
    const tn_number_class kind = tn_class_of(dtype);
    if (kind == TN_CLASS_REAL)
        return (tn_number){.f = real};
    const int bits = kind == TN_CLASS_BOOL ? 1 : tn_dtype_describe(dtype)->bits;
    const uint64_t highest = UINT64_MAX >> (64 - bits + (kind == TN_CLASS_SIGNED));
    const int64_t lowest = kind == TN_CLASS_SIGNED ? -(int64_t)highest - 1 : 0;
    if (isnan(real))
        return (tn_number){.u = 0};
    if (real >= (double)highest)
        return (tn_number){.u = highest};
    if (real <= (double)lowest)
        return (tn_number){.i = lowest};
    return real < 0 ? (tn_number){.i = (int64_t)real} : (tn_number){.u = (uint64_t)real};
}

static double integer_to_real(tn_number number, bool is_signed, tn_dtype to) {
    const bool negative = is_signed && number.i < 0;
    uint64_t magnitude = negative ? 0 - number.u : number.u;
    /* Rounds to odd where a narrower float will round again. */
    if (to != TN_F64 && to != TN_C128 && magnitude >> 53 != 0 && (magnitude & 0x7ff) != 0)
        magnitude = (magnitude & ~(uint64_t)0x7ff) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

void tn_numbers_convert(tn_number_class from, tn_dtype to, ptrdiff_t count, tn_number *numbers) {
    if ((from == TN_CLASS_REAL) == (tn_class_of(to) == TN_CLASS_REAL))
        return;
    for (ptrdiff_t i = 0; i < count; i++) {
        if (from != TN_CLASS_REAL)
            numbers[i].f = integer_to_real(numbers[i], from == TN_CLASS_SIGNED, to);
        else if (to == TN_BOOL)
            numbers[i].u = numbers[i].f != 0;
        else
            numbers[i] = tn_number_saturate(to, numbers[i].f);
    }
}

int tn_number_order(tn_number_class kind, tn_number a, tn_number b) {
    if (kind == TN_CLASS_SIGNED)
        return (a.i > b.i) - (a.i < b.i);
    if (kind != TN_CLASS_REAL)
        return (a.u > b.u) - (a.u < b.u);
    if (isnan(a.f) || isnan(b.f))
        return !isnan(b.f) - !isnan(a.f);
    return (a.f > b.f) - (a.f < b.f);
}
