/* Arithmetic, logic and casts. */
#include "base/number.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

#include <math.h>

static void lower_unary(tn_onnx_node *n) {
    n->out[0] = tn_onnx_apply(n->e, (tn_op)n->variant, n->in[0], NULL);
}

/* Before opset 7, the second operand could be lined up with any axis of the first. */
static tn_value *second_operand(const tn_onnx_node *n) {
    tn_value *b = n->in[1];
    const bool broadcast = tn_onnx_flag(n, "broadcast", false);
    if (n->opset >= 7 || !tn_onnx_has(n, "axis"))
        return b;
    const int64_t axis = tn_onnx_axis(n, "axis", 0);
    if (!broadcast)
        return b;
    const int64_t rank = axis < 0 ? -axis : tn_onnx_rank(n, n->in[0]) - axis;
    for (int64_t i = tn_onnx_rank(n, b); i < rank; i++)
        b = unsqueeze(n->e, b, -1);
    return b;
}

static void lower_binary(tn_onnx_node *n) {
    n->out[0] = tn_onnx_apply(n->e, (tn_op)n->variant, n->in[0], second_operand(n));
}

static void lower_variadic(tn_onnx_node *n) {
    n->out[0] = n->in[0];
    for (size_t i = 1; i < n->input_count; i++)
        n->out[0] = tn_onnx_apply(n->e, (tn_op)n->variant, n->out[0], tn_onnx_required(n, i));
}

static void lower_mean(tn_onnx_node *n) {
    lower_variadic(n);
    n->out[0] = BY_NUMBER(n->e, DIV, n->out[0], (double)n->input_count);
}

static void lower_mod(tn_onnx_node *n) {
    n->variant = tn_onnx_flag(n, "fmod", false) ? TN_OP_REM : TN_OP_MOD;
    lower_binary(n);
}

static void lower_bit_shift(tn_onnx_node *n) {
    n->variant =
        tn_onnx_choice(n, "direction", "LEFT,RIGHT") ? TN_OP_SHIFT_RIGHT : TN_OP_SHIFT_LEFT;
    lower_binary(n);
}

static void lower_where(tn_onnx_node *n) {
    n->out[0] = choose(n->e, n->in[0], n->in[1], n->in[2]);
}

static void lower_is_nan(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, NOT_EQUAL, n->in[0], n->in[0]);
}

static void lower_is_inf(tn_onnx_node *n) {
    /* Nothing equals NaN. */
    const double high = tn_onnx_flag(n, "detect_positive", true) ? INFINITY : NAN;
    const double low = tn_onnx_flag(n, "detect_negative", true) ? -INFINITY : NAN;
    n->out[0] = BINARY(n->e, OR, BY_NUMBER(n->e, EQUAL, n->in[0], high),
                       BY_NUMBER(n->e, EQUAL, n->in[0], low));
}

/* Whether a bound is absent, or a constant that a float attribute can hold. */
static bool read_bound(const tn_value *bound, float *number) {
    if (!bound)
        return true;
    if (!tn_is_constant(bound) || tn_value_count(bound) != 1 || bound->dtype == TN_F64 ||
        !tn_dtype_is_float(bound->dtype))
        return false;
    *number = (float)tn_load_number(bound->dtype, bound->data, 0);
    return true;
}

static void lower_clip(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *low = tn_onnx_optional(n, 1);
    tn_value *high = tn_onnx_optional(n, 2);
    if (tn_onnx_has(n, "min"))
        low = number_like(e, x, tn_onnx_float(n, "min", 0));
    if (tn_onnx_has(n, "max"))
        high = number_like(e, x, tn_onnx_float(n, "max", 0));
    tn_clip_attrs attrs = {-INFINITY, INFINITY};
    if ((low || high) && read_bound(low, &attrs.min) && read_bound(high, &attrs.max) &&
        attrs.min <= attrs.max) {
        n->out[0] = TN_EMIT(e, CLIP, &attrs, x);
        return;
    }
    x = low ? BINARY(e, MAX, x, as_scalar(e, low)) : x;
    n->out[0] = high ? BINARY(e, MIN, x, as_scalar(e, high)) : x;
}

static void lower_prelu(tn_onnx_node *n) {
    tn_value *slope = n->in[1];
    if (n->opset < 7 && slope->shape.rank == 1)
        slope = tn_onnx_along_axis(n->e, slope, n->in[0], 1);
    n->out[0] = BINARY(n->e, PRELU, n->in[0], slope);
}

static void lower_scale(tn_onnx_node *n) {
    n->out[0] = BY_NUMBER(n->e, MUL, n->in[0], tn_onnx_float(n, "scale", 1));
}

static void lower_image_scaler(tn_onnx_node *n) {
    lower_scale(n);
    tn_value *bias = cast(n->e, tn_onnx_float_vector(n, "bias"), n->in[0]->dtype);
    if (bias)
        n->out[0] = BINARY(n->e, ADD, n->out[0], from_end(n->e, bias, -3));
}

static void lower_shrink(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = widen(e, n->in[0]);
    const float bias = tn_onnx_float(n, "bias", 0);
    const float limit = tn_onnx_float(n, "lambd", 0.5F);
    tn_value *upper = choose(e, BY_NUMBER(e, GREATER, x, limit), BY_NUMBER(e, SUB, x, bias),
                             number_like(e, x, 0));
    tn_value *y = choose(e, BY_NUMBER(e, LESS, x, -limit), BY_NUMBER(e, ADD, x, bias), upper);
    n->out[0] = cast(e, y, n->in[0]->dtype);
}

/* `narrow` is NULL, or the type that `dtype` stands for. */
static void convert(tn_onnx_node *n, tn_dtype dtype, const tn_onnx_narrow *narrow) {
    tn_emitter *e = n->e;
    const tn_onnx_rounding how = tn_onnx_read_rounding(n);
    tn_value *x = n->in[0];
    n->narrow_out[0] = narrow;
    if (narrow && narrow->encoding != TN_ONNX_TWO_BITS) {
        n->out[0] = tn_onnx_encode(e, x, narrow, how);
        return;
    }
    /* A float that is out of range has no defined result. It wraps, as in ONNX Runtime. */
    if (narrow || (tn_dtype_size(dtype) == 0 && tn_dtype_is_float(x->dtype)))
        x = cast(e, x, TN_I32);
    if (narrow) {
        const int sign = dtype == TN_I4 ? 2 : 0;
        x = BY_NUMBER(e, SUB, BY_NUMBER(e, XOR, BY_NUMBER(e, AND, x, 3), sign), sign);
    }
    n->out[0] = cast(e, x, dtype);
}

static void lower_cast(tn_onnx_node *n) {
    /* The first opset gives the type by name. */
    static const tn_dtype named[] = {TN_F32, TN_U8,   TN_I8,  TN_U16, TN_I16, TN_I32,
                                     TN_I64, TN_BOOL, TN_F16, TN_F64, TN_U32, TN_U64};
    const char *names =
        "FLOAT,UINT8,INT8,UINT16,INT16,INT32,INT64,BOOL,FLOAT16,DOUBLE,UINT32,UINT64";
    if (tn_proto_child(tn_onnx_attribute(n, "to"), ATTRIBUTE_STRING).size > 0) {
        convert(n, named[tn_onnx_choice(n, "to", names)], NULL);
        return;
    }
    const tn_onnx_narrow *narrow = tn_onnx_narrow_attribute(n, "to", NULL);
    convert(n, narrow ? narrow->storage : tn_onnx_dtype_attribute(n, "to", TN_DTYPE_NONE), narrow);
}

static void lower_cast_like(tn_onnx_node *n) {
    convert(n, n->in[1]->dtype, n->narrow_in[1]);
}

static void lower_bit_cast(tn_onnx_node *n) {
    const tn_onnx_narrow *from = n->narrow_in[0], *to = tn_onnx_narrow_attribute(n, "to", NULL);
    const tn_cast_attrs attrs = {to ? to->storage
                                    : tn_onnx_dtype_attribute(n, "to", TN_DTYPE_NONE)};
    if ((from && !tn_onnx_fills_storage(from)) || (to && !tn_onnx_fills_storage(to)))
        tn_onnx_unsupported(n, "types of 2 and 6 bits are not supported here");
    n->narrow_out[0] = to;
    n->out[0] = TN_EMIT(n->e, BITCAST, &attrs, n->in[0]);
}

const tn_onnx_operator tn_onnx_elementwise_operators[] = {
    {"Abs", lower_unary, 1, TN_OP_ABS},
    {"Acos", lower_unary, 1, TN_OP_ACOS},
    {"Acosh", lower_unary, 1, TN_OP_ACOSH},
    {"Add", lower_binary, 2, TN_OP_ADD},
    {"And", lower_binary, 2, TN_OP_AND},
    {"Asin", lower_unary, 1, TN_OP_ASIN},
    {"Asinh", lower_unary, 1, TN_OP_ASINH},
    {"Atan", lower_unary, 1, TN_OP_ATAN},
    {"Atanh", lower_unary, 1, TN_OP_ATANH},
    {"BitCast", lower_bit_cast, 1, 0, TN_ONNX_KEEPS_CODES},
    {"BitShift", lower_bit_shift, 2},
    {"BitwiseAnd", lower_binary, 2, TN_OP_AND},
    {"BitwiseNot", lower_unary, 1, TN_OP_NOT},
    {"BitwiseOr", lower_binary, 2, TN_OP_OR},
    {"BitwiseXor", lower_binary, 2, TN_OP_XOR},
    {"Cast", lower_cast, 1, 0, TN_ONNX_DECODES},
    {"CastLike", lower_cast_like, 2, 0, TN_ONNX_DECODES},
    {"Ceil", lower_unary, 1, TN_OP_CEIL},
    {"Clip", lower_clip, 1},
    {"Cos", lower_unary, 1, TN_OP_COS},
    {"Cosh", lower_unary, 1, TN_OP_COSH},
    {"Div", lower_binary, 2, TN_OP_DIV},
    {"Equal", lower_binary, 2, TN_OP_EQUAL},
    {"Erf", lower_unary, 1, TN_OP_ERF},
    {"Exp", lower_unary, 1, TN_OP_EXP},
    {"Floor", lower_unary, 1, TN_OP_FLOOR},
    {"Greater", lower_binary, 2, TN_OP_GREATER},
    {"GreaterOrEqual", lower_binary, 2, TN_OP_GREATER_EQUAL},
    {"ImageScaler", lower_image_scaler, 1},
    {"IsInf", lower_is_inf, 1, 0, TN_ONNX_DECODES},
    {"IsNaN", lower_is_nan, 1, 0, TN_ONNX_DECODES},
    {"Less", lower_binary, 2, TN_OP_LESS},
    {"LessOrEqual", lower_binary, 2, TN_OP_LESS_EQUAL},
    {"Log", lower_unary, 1, TN_OP_LOG},
    {"Max", lower_variadic, 1, TN_OP_MAX},
    {"Mean", lower_mean, 1, TN_OP_ADD},
    {"Min", lower_variadic, 1, TN_OP_MIN},
    {"Mod", lower_mod, 2},
    {"Mul", lower_binary, 2, TN_OP_MUL},
    {"Neg", lower_unary, 1, TN_OP_NEG},
    {"Not", lower_unary, 1, TN_OP_NOT},
    {"Or", lower_binary, 2, TN_OP_OR},
    {"PRelu", lower_prelu, 2},
    {"Pow", lower_binary, 2, TN_OP_POW},
    {"Reciprocal", lower_unary, 1, TN_OP_RECIPROCAL},
    {"Round", lower_unary, 1, TN_OP_ROUND},
    {"Scale", lower_scale, 1},
    {"Shrink", lower_shrink, 1},
    {"Sign", lower_unary, 1, TN_OP_SIGN},
    {"Sin", lower_unary, 1, TN_OP_SIN},
    {"Sinh", lower_unary, 1, TN_OP_SINH},
    {"Sqrt", lower_unary, 1, TN_OP_SQRT},
    {"Sub", lower_binary, 2, TN_OP_SUB},
    {"Sum", lower_variadic, 1, TN_OP_ADD},
    {"Tan", lower_unary, 1, TN_OP_TAN},
    {"Where", lower_where, 3},
    {"Xor", lower_binary, 2, TN_OP_XOR},
    {0},
};
