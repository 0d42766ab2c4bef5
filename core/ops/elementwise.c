/* Element-wise operators, and conversions between number formats. */
#include "ops/operands.h"

static tn_status set_broadcast_output(const tn_configure *c, tn_dtype dtype) {
    tn_shape shape = tn_in(c, 0)->shape;
    for (size_t i = 1; i < c->node->input_count; i++)
        TN_TRY(tn_broadcast(c, &shape, &tn_in(c, i)->shape));
    return tn_set_output(c, 0, dtype, &shape);
}

static tn_status same_type(const tn_configure *c) {
    TN_TRY(tn_check_alike(c, 0));
    return set_broadcast_output(c, tn_in(c, 0)->dtype);
}

static tn_status real_type(const tn_configure *c) {
    const tn_dtype dtype = tn_in(c, 0)->dtype;
    return set_broadcast_output(c, dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype);
}

static tn_status power(const tn_configure *c) {
    return set_broadcast_output(c, tn_in(c, 0)->dtype);
}

static tn_status comparison(const tn_configure *c) {
    TN_TRY(tn_check_alike(c, 0));
    return set_broadcast_output(c, TN_BOOL);
}

static tn_status selection(const tn_configure *c) {
    TN_TRY(tn_check_dtype(c, "condition", tn_in(c, 0), TN_BOOL));
    TN_TRY(tn_check_alike(c, 1));
    return set_broadcast_output(c, tn_in(c, 1)->dtype);
}

static tn_status cast(const tn_configure *c) {
    const tn_cast_attrs *attrs = c->node->attrs;
    return set_broadcast_output(c, attrs->to);
}

static tn_status quantize(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *y = tn_out(c, 0);
    if (!x->quant && !tn_dtype_is_float(x->dtype))
        return tn_invalid(c, "input %pV is neither float nor quantized", (const void *)x);
    if (!y->quant || !tn_dtype_is_integer(y->dtype))
        return tn_invalid(c, "the output must declare an integer type and a quantization");
    return set_broadcast_output(c, y->dtype);
}

static tn_status dequantize(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0);
    const tn_dtype declared = tn_out(c, 0)->dtype;
    if (!x->quant)
        return tn_invalid(c, "input %pV is not quantized", (const void *)x);
    return set_broadcast_output(c, tn_dtype_is_float(declared) ? declared : TN_F32);
}

static tn_status dynamic_quantize(const tn_configure *c) {
    const tn_shape scalar = {0};
    TN_TRY(tn_check_dtype(c, "input", tn_in(c, 0), TN_F32));
    TN_TRY(set_broadcast_output(c, TN_U8));
    TN_TRY(tn_set_output(c, 1, TN_F32, &scalar));
    return tn_set_output(c, 2, TN_U8, &scalar);
}

const tn_configure_row tn_elementwise_rows[] = {
    TN_CONFIGURE(ABS, real_type),
    TN_CONFIGURE(NEG, same_type),
    TN_CONFIGURE(SIGN, same_type),
    TN_CONFIGURE(FLOOR, same_type),
    TN_CONFIGURE(CEIL, same_type),
    TN_CONFIGURE(ROUND, same_type),
    TN_CONFIGURE(SQRT, same_type),
    TN_CONFIGURE(RSQRT, same_type),
    TN_CONFIGURE(RECIPROCAL, same_type),
    TN_CONFIGURE(SQUARE, same_type),
    TN_CONFIGURE(EXP, same_type),
    TN_CONFIGURE(LOG, same_type),
    TN_CONFIGURE(SIN, same_type),
    TN_CONFIGURE(COS, same_type),
    TN_CONFIGURE(TAN, same_type),
    TN_CONFIGURE(ASIN, same_type),
    TN_CONFIGURE(ACOS, same_type),
    TN_CONFIGURE(ATAN, same_type),
    TN_CONFIGURE(SINH, same_type),
    TN_CONFIGURE(COSH, same_type),
    TN_CONFIGURE(TANH, same_type),
    TN_CONFIGURE(ASINH, same_type),
    TN_CONFIGURE(ACOSH, same_type),
    TN_CONFIGURE(ATANH, same_type),
    TN_CONFIGURE(ERF, same_type),
    TN_CONFIGURE(NOT, same_type),
    TN_CONFIGURE(REAL, real_type),
    TN_CONFIGURE(IMAG, real_type),
    TN_CONFIGURE(RELU, same_type),
    TN_CONFIGURE(SIGMOID, same_type),
    TN_CONFIGURE(SOFTPLUS, same_type),
    TN_CONFIGURE(SILU, same_type),
    TN_CONFIGURE(HARD_SWISH, same_type),
    TN_CONFIGURE(CLIP, same_type),
    TN_CONFIGURE(LEAKY_RELU, same_type),
    TN_CONFIGURE(ELU, same_type),
    TN_CONFIGURE(HARD_SIGMOID, same_type),
    TN_CONFIGURE(GELU, same_type),
    TN_CONFIGURE(ADD, same_type),
    TN_CONFIGURE(SUB, same_type),
    TN_CONFIGURE(MUL, same_type),
    TN_CONFIGURE(DIV, same_type),
    TN_CONFIGURE(POW, power),
    TN_CONFIGURE(MAX, same_type),
    TN_CONFIGURE(MIN, same_type),
    TN_CONFIGURE(FLOOR_DIV, same_type),
    TN_CONFIGURE(MOD, same_type),
    TN_CONFIGURE(REM, same_type),
    TN_CONFIGURE(SQUARED_DIFFERENCE, same_type),
    TN_CONFIGURE(PRELU, same_type),
    TN_CONFIGURE(ATAN2, same_type),
    TN_CONFIGURE(AND, same_type),
    TN_CONFIGURE(OR, same_type),
    TN_CONFIGURE(XOR, same_type),
    TN_CONFIGURE(SHIFT_LEFT, same_type),
    TN_CONFIGURE(SHIFT_RIGHT, same_type),
    TN_CONFIGURE(EQUAL, comparison),
    TN_CONFIGURE(NOT_EQUAL, comparison),
    TN_CONFIGURE(LESS, comparison),
    TN_CONFIGURE(LESS_EQUAL, comparison),
    TN_CONFIGURE(GREATER, comparison),
    TN_CONFIGURE(GREATER_EQUAL, comparison),
    TN_CONFIGURE(SELECT, selection),
    TN_CONFIGURE(ADD_N, same_type),
    TN_CONFIGURE(CAST, cast),
    TN_CONFIGURE(QUANTIZE, quantize),
    TN_CONFIGURE(DEQUANTIZE, dequantize),
    TN_CONFIGURE(DYNAMIC_QUANTIZE, dynamic_quantize),
    {0},
};
