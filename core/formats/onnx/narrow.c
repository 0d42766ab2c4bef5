#include "formats/onnx/narrow.h"

#include "formats/onnx/formula.h"

#include <math.h>

enum {
    F32_MANTISSA_BITS = 23,
    F32_BIAS = 127
};

static const tn_onnx_narrow types[] = {
    {17, "float8e4m3fn", 8, TN_U8, TN_ONNX_WITH_NAN, 3, 7, 0x7e},
    {18, "float8e4m3fnuz", 8, TN_U8, TN_ONNX_ONE_ZERO, 3, 8, 0x7f},
    {19, "float8e5m2", 8, TN_U8, TN_ONNX_WITH_INF, 2, 15, 0x7b},
    {20, "float8e5m2fnuz", 8, TN_U8, TN_ONNX_ONE_ZERO, 2, 16, 0x7f},
    {23, "float4e2m1", 4, TN_U4, TN_ONNX_FINITE, 1, 1, 7},
    {24, "float8e8m0", 8, TN_U8, TN_ONNX_POWER_OF_TWO, 0, 127, 0xfe},
    {25, "uint2", 2, TN_U4, TN_ONNX_TWO_BITS},
    {26, "int2", 2, TN_I4, TN_ONNX_TWO_BITS},
    {27, "float6e2m3", 6, TN_U8, TN_ONNX_FINITE, 3, 1, 0x1f},
    {28, "float6e3m2", 6, TN_U8, TN_ONNX_FINITE, 2, 3, 0x1f},
};

const tn_onnx_narrow *tn_onnx_narrow_type(int64_t number) {
    for (size_t i = 0; i < TN_LENGTH(types); i++)
        if (types[i].number == number)
            return &types[i];
    return NULL;
}

static int sign_bit(const tn_onnx_narrow *type) {
    return 1 << (type->bits - 1);
}

static float number_of(const tn_onnx_narrow *type, int code) {
    if (type->encoding == TN_ONNX_POWER_OF_TWO)
        return code > type->largest ? NAN : ldexpf(1, code - type->bias);
    const int magnitude = code & (sign_bit(type) - 1);
    const int exponent = magnitude >> type->mantissa_bits;
    const int one = 1 << type->mantissa_bits;
    float number = ldexpf((float)(magnitude % one + (exponent ? one : 0)),
                          (exponent ? exponent : 1) - type->bias - type->mantissa_bits);
    if (magnitude > type->largest)
        number =
            type->encoding == TN_ONNX_WITH_INF && magnitude == type->largest + 1 ? INFINITY : NAN;
    if (type->encoding == TN_ONNX_ONE_ZERO && code == sign_bit(type))
        return NAN;
    return code == magnitude ? number : -number;
}

tn_value *tn_onnx_decode(tn_emitter *e, tn_value *x, const tn_onnx_narrow *type) {
    if (type->encoding == TN_ONNX_TWO_BITS)
        return x;
    const int count = 2 * sign_bit(type);
    tn_value *table = tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {1, {count}}});
    for (int code = 0; code < count && e->status == TN_OK; code++)
        ((float *)table->data)[code] = number_of(type, code);
    return gather(e, table, cast(e, x, TN_I32), 0);
}

static tn_value *bits_as(tn_emitter *e, tn_value *x, tn_dtype dtype) {
    return TN_EMIT(e, BITCAST, &(tn_cast_attrs){dtype}, x);
}

static tn_value *code_if(tn_emitter *e, tn_value *condition, int code, tn_value *otherwise) {
    return choose(e, condition, number_like(e, otherwise, code), otherwise);
}

/* The code is the exponent of an f32, after a carry from its mantissa. */
static tn_value *encode_power(tn_emitter *e, tn_value *x, const tn_onnx_narrow *type,
                              tn_onnx_rounding how) {
    static const int carries[] = {(1 << F32_MANTISSA_BITS) - 1, 0, 1 << (F32_MANTISSA_BITS - 1)};
    const double least = ldexp(1, -type->bias);
    const double most = ldexp(1, type->largest - type->bias);
    tn_value *size = UNARY(e, ABS, x);
    tn_value *bits = bits_as(e, BY_NUMBER(e, MIN, size, most), TN_I32);
    tn_value *codes = BY_NUMBER(e, SHIFT_RIGHT, BY_NUMBER(e, ADD, bits, carries[how.direction]),
                                F32_MANTISSA_BITS);
    codes = code_if(e, BY_NUMBER(e, LESS_EQUAL, size, least), 0, codes);
    tn_value *fits = how.saturates ? BINARY(e, EQUAL, x, x)
                                   : BINARY(e, AND, BY_NUMBER(e, GREATER_EQUAL, size, least),
                                            BY_NUMBER(e, LESS_EQUAL, size, most));
    return code_if(e, UNARY(e, NOT, fits), type->largest + 1, codes);
}

/* Within each power of two, codes count equal steps, and run on into the next power. */
static tn_value *encode_magnitude(tn_emitter *e, tn_value *size, const tn_onnx_narrow *type) {
    const int least_exponent = F32_BIAS + 1 - type->bias;
    size = BY_NUMBER(e, MIN, size, 1e6); /* beyond every type */
    tn_value *exponent =
        BY_NUMBER(e, MAX, BY_NUMBER(e, SHIFT_RIGHT, bits_as(e, size, TN_I32), F32_MANTISSA_BITS),
                  least_exponent);
    tn_value *step =
        bits_as(e,
                BY_NUMBER(e, SHIFT_LEFT, BY_NUMBER(e, SUB, exponent, type->mantissa_bits),
                          F32_MANTISSA_BITS),
                TN_F32);
    return BINARY(
        e, ADD,
        BY_NUMBER(e, SHIFT_LEFT, BY_NUMBER(e, SUB, exponent, least_exponent), type->mantissa_bits),
        cast(e, UNARY(e, ROUND, BINARY(e, DIV, size, step)), TN_I32));
}

tn_value *tn_onnx_encode(tn_emitter *e, tn_value *x, const tn_onnx_narrow *type,
                         tn_onnx_rounding how) {
    x = cast(e, x, TN_F32);
    if (type->encoding == TN_ONNX_POWER_OF_TWO)
        return cast(e, encode_power(e, x, type, how), type->storage);
    /* The code after the largest is infinity or NaN, in each type that has either. */
    const bool saturates = how.saturates || type->encoding == TN_ONNX_FINITE;
    const int nan = type->encoding == TN_ONNX_WITH_INF ? type->largest + 3 : type->largest + 1;
    tn_value *size = UNARY(e, ABS, x);
    tn_value *codes =
        BY_NUMBER(e, MIN, encode_magnitude(e, size, type), type->largest + !saturates);
    tn_value *lost = BINARY(e, NOT_EQUAL, x, x);
    if (type->encoding == TN_ONNX_ONE_ZERO && how.infinity_stays)
        lost = BINARY(e, OR, lost, BY_NUMBER(e, EQUAL, size, INFINITY));
    codes = code_if(e, lost, nan, codes);
    tn_value *negative = BY_NUMBER(e, LESS, bits_as(e, x, TN_I32), 0);
    if (type->encoding == TN_ONNX_ONE_ZERO)
        negative = BINARY(e, AND, negative, BY_NUMBER(e, GREATER, codes, 0));
    return cast(e, choose(e, negative, BY_NUMBER(e, OR, codes, sign_bit(type)), codes),
                type->storage);
}
