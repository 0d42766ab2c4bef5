/* Arithmetic, activations, comparisons and conversions. */
#include "formats/tflite/lowering.h"

#include <math.h>

static tn_value *lower_unary(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    return tn_tfl_result(op, (tn_op)op->variant, NULL, &x, 1);
}

static tn_value *binary(const tfl_operator *op, const void *attrs) {
    tn_value *inputs[2];
    for (size_t i = 0; i < 2; i++)
        inputs[i] = tn_tfl_input(op, i);
    return tn_tfl_result(op, (tn_op)op->variant, attrs, inputs, 2);
}

static tn_value *lower_binary(const tfl_operator *op) {
    return binary(op, NULL);
}

static tn_value *lower_arithmetic(const tfl_operator *op) {
    /* pot_scale_int16 only offers a shortcut, which microcontrollers do not take either. */
    if (op->variant == TN_OP_ADD || op->variant == TN_OP_SUB)
        tn_tfl_dismiss(op, 1);
    const tn_arithmetic_attrs attrs = {tn_tfl_activation(op, 0)};
    return tn_tfl_finish_activation(op, 0, binary(op, &attrs));
}

/* The amount is clamped to the width of the type. */
static tn_value *lower_right_shift(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    const tn_clip_attrs bounds = {0, (float)tn_dtype_describe(x->dtype)->bits - 1};
    return TFL_RESULT(op, SHIFT_RIGHT, NULL, x, TN_EMIT(op->e, CLIP, &bounds, tn_tfl_input(op, 1)));
}

static tn_value *lower_add_n(const tfl_operator *op) {
    tn_value **inputs = tn_tfl_inputs(op);
    return inputs ? tn_emit(op->e, TN_OP_ADD_N, NULL, NULL, inputs, op->inputs.count) : NULL;
}

enum {
    ZERO_TO_SIX,
    ZERO_TO_ONE,
    AROUND_ZERO
};

static tn_value *lower_clip(const tfl_operator *op) {
    static const tn_clip_attrs bounds[] = {
        [ZERO_TO_SIX] = {0, 6}, [ZERO_TO_ONE] = {0, 1}, [AROUND_ZERO] = {-1, 1}};
    return TFL_RESULT(op, CLIP, &bounds[op->variant], tn_tfl_input(op, 0));
}

static tn_value *lower_leaky_relu(const tfl_operator *op) {
    const tn_leaky_relu_attrs attrs = {tn_tfl_float(op, 0)};
    return TFL_RESULT(op, LEAKY_RELU, &attrs, tn_tfl_input(op, 0));
}

static tn_value *lower_gelu(const tfl_operator *op) {
    const tn_gelu_attrs attrs = {tn_tfl_byte(op, 0)};
    return TFL_RESULT(op, GELU, &attrs, tn_tfl_input(op, 0));
}

enum {
    SELECT_BROADCASTS,
    SELECT_ROWS
};

/* Quantized values are chosen as they are stored. */
static tn_value *lower_select(const tfl_operator *op) {
    tn_value *condition = tn_tfl_input(op, 0);
    if (op->variant == SELECT_ROWS && tn_tfl_input_shape(op, 0).rank == 1)
        condition = tn_tfl_append_axes(op->e, condition, tn_tfl_input_shape(op, 1).rank - 1);
    tn_value *chosen = tn_tfl_input(op, 1);
    tn_value *other = tn_tfl_relabel(op->e, tn_tfl_input(op, 2), chosen->quant);
    const tn_type type = tn_value_type(chosen);
    return TN_EMIT_AS(op->e, SELECT, NULL, &type, condition, chosen, other);
}

static tn_value *lower_cast(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the tensors have both types */
    tn_tfl_dismiss(op, 1);
    return tn_tfl_cast(op->e, tn_tfl_input(op, 0), tn_tfl_output_dtype(op, 0));
}

static tn_value *lower_bitcast(const tfl_operator *op) {
    const tn_cast_attrs attrs = {tn_tfl_output_dtype(op, 0)};
    return TFL_RESULT(op, BITCAST, &attrs, tn_tfl_input(op, 0));
}

/* An output of an MX type is held as f32, and is rounded as it is set. */
static tn_value *lower_quantize(const tfl_operator *op) {
    if (TN_BUILD_OS && op->scope->reader->circle && tn_tfl_output_dtype(op, 0) == TN_F32)
        return tn_tfl_real(op->e, tn_tfl_input(op, 0));
    return lower_unary(op);
}

/* The same operator widens 16-bit float weights. */
static tn_value *lower_dequantize(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    if (tn_dtype_is_float(x->dtype))
        return tn_tfl_cast(op->e, x, tn_tfl_output_dtype(op, 0));
    return TFL_RESULT(op, DEQUANTIZE, NULL, x);
}

/* A sparse constant is made dense when it is read. */
static tn_value *lower_densify(const tfl_operator *op) {
    return tn_tfl_input(op, 0);
}

/* Rounds to a grid between two bounds, which are first nudged so that zero lies on it. */
static tn_value *lower_fake_quant(const tfl_operator *op) {
    enum {
        MIN,
        MAX,
        BITS,
        NARROW_RANGE
    };
    tn_emitter *e = op->e;
    const float min = tn_tfl_float(op, MIN), max = tn_tfl_float(op, MAX);
    const int64_t bits = tn_tfl_int(op, BITS, 0);
    if (bits < 2 || bits > 24 || !(min < max))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "%lld bits from %g to %g make no grid",
                           (long long)bits, (double)min, (double)max);
    const float lowest = tn_tfl_byte(op, NARROW_RANGE) ? 1 : 0;
    const float highest = (float)((1 << bits) - 1);
    const float step = (max - min) / (highest - lowest);
    const float zero = fminf(fmaxf(roundf(lowest - min / step), lowest), highest);
    const tn_clip_attrs bounds = {(lowest - zero) * step, (highest - zero) * step};

    tn_value *start = tn_emit_scalar(e, TN_F32, bounds.min);
    tn_value *y = TN_EMIT(e, CLIP, &bounds, tn_tfl_input(op, 0));
    y = TN_EMIT(e, SUB, NULL, y, start);
    y = TN_EMIT(e, MUL, NULL, y, tn_emit_scalar(e, TN_F32, 1 / step));
    y = TN_EMIT(e, ADD, NULL, y, tn_emit_scalar(e, TN_F32, 0.5));
    y = TN_EMIT(e, FLOOR, NULL, y);
    y = TN_EMIT(e, MUL, NULL, y, tn_emit_scalar(e, TN_F32, step));
    return TN_EMIT(e, ADD, NULL, y, start);
}

/* How many boundaries each element is not below. */
static tn_value *lower_bucketize(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const tn_flat_vector list = tn_tfl_list(op, 0, TN_F32);
    const tn_type type = {TN_F32, .shape = {1, {list.count}}};
    tn_value *x = tn_tfl_input(op, 0);
    const tn_dtype compared = x->dtype == TN_F64 ? TN_F64 : TN_F32;
    tn_value *boundaries = tn_emit_constant(
        e, "", &type, list.items ? (const void *)list.items : "", list.count * sizeof(float));
    boundaries = tn_tfl_cast(e, boundaries, compared);
    x = tn_tfl_unsqueeze(e, tn_tfl_cast(e, x, compared), -1);
    tn_value *below = TN_EMIT(e, LESS, NULL, x, boundaries);
    tn_value *passed = tn_tfl_cast(e, TN_EMIT(e, NOT, NULL, below), TN_I32);
    return TN_EMIT(e, REDUCE, NULL, passed, TFL_INTS(e, -1));
}

const tfl_builtin tn_tfl_elementwise[] = {
    TFL_BUILTIN(0, ADD, lower_arithmetic, TN_OP_ADD),
    TFL_BUILTIN(41, SUB, lower_arithmetic, TN_OP_SUB),
    TFL_BUILTIN(18, MUL, lower_arithmetic, TN_OP_MUL),
    TFL_BUILTIN(42, DIV, lower_arithmetic, TN_OP_DIV),
    TFL_BUILTIN(106, ADD_N, lower_add_n, 0),
    TFL_BUILTIN(78, POW, lower_binary, TN_OP_POW),
    TFL_BUILTIN(55, MAXIMUM, lower_binary, TN_OP_MAX),
    TFL_BUILTIN(57, MINIMUM, lower_binary, TN_OP_MIN),
    TFL_BUILTIN(90, FLOOR_DIV, lower_binary, TN_OP_FLOOR_DIV),
    TFL_BUILTIN(95, FLOOR_MOD, lower_binary, TN_OP_MOD),
    TFL_BUILTIN(99, SQUARED_DIFFERENCE, lower_binary, TN_OP_SQUARED_DIFFERENCE),
    TFL_BUILTIN(54, PRELU, lower_binary, TN_OP_PRELU),
    TFL_BUILTIN(156, ATAN2, lower_binary, TN_OP_ATAN2),
    TFL_BUILTIN(86, LOGICAL_AND, lower_binary, TN_OP_AND),
    TFL_BUILTIN(84, LOGICAL_OR, lower_binary, TN_OP_OR),
    TFL_BUILTIN(160, BITWISE_XOR, lower_binary, TN_OP_XOR),
    TFL_BUILTIN(161, RIGHT_SHIFT, lower_right_shift, 0),
    TFL_BUILTIN(71, EQUAL, lower_binary, TN_OP_EQUAL),
    TFL_BUILTIN(72, NOT_EQUAL, lower_binary, TN_OP_NOT_EQUAL),
    TFL_BUILTIN(58, LESS, lower_binary, TN_OP_LESS),
    TFL_BUILTIN(63, LESS_EQUAL, lower_binary, TN_OP_LESS_EQUAL),
    TFL_BUILTIN(61, GREATER, lower_binary, TN_OP_GREATER),
    TFL_BUILTIN(62, GREATER_EQUAL, lower_binary, TN_OP_GREATER_EQUAL),
    TFL_BUILTIN(64, SELECT, lower_select, SELECT_ROWS),
    TFL_BUILTIN(123, SELECT_V2, lower_select, SELECT_BROADCASTS),

    TFL_BUILTIN(101, ABS, lower_unary, TN_OP_ABS),
    TFL_BUILTIN(59, NEG, lower_unary, TN_OP_NEG),
    TFL_BUILTIN(158, SIGN, lower_unary, TN_OP_SIGN),
    TFL_BUILTIN(8, FLOOR, lower_unary, TN_OP_FLOOR),
    TFL_BUILTIN(104, CEIL, lower_unary, TN_OP_CEIL),
    TFL_BUILTIN(116, ROUND, lower_unary, TN_OP_ROUND),
    TFL_BUILTIN(75, SQRT, lower_unary, TN_OP_SQRT),
    TFL_BUILTIN(76, RSQRT, lower_unary, TN_OP_RSQRT),
    TFL_BUILTIN(92, SQUARE, lower_unary, TN_OP_SQUARE),
    TFL_BUILTIN(47, EXP, lower_unary, TN_OP_EXP),
    TFL_BUILTIN(73, LOG, lower_unary, TN_OP_LOG),
    TFL_BUILTIN(66, SIN, lower_unary, TN_OP_SIN),
    TFL_BUILTIN(108, COS, lower_unary, TN_OP_COS),
    TFL_BUILTIN(87, LOGICAL_NOT, lower_unary, TN_OP_NOT),
    TFL_BUILTIN(134, REAL, lower_unary, TN_OP_REAL),
    TFL_BUILTIN(133, IMAG, lower_unary, TN_OP_IMAG),
    TFL_BUILTIN(135, COMPLEX_ABS, lower_unary, TN_OP_ABS),

    TFL_BUILTIN(19, RELU, lower_unary, TN_OP_RELU),
    TFL_BUILTIN(21, RELU6, lower_clip, ZERO_TO_SIX),
    TFL_BUILTIN(152, RELU_0_TO_1, lower_clip, ZERO_TO_ONE),
    TFL_BUILTIN(20, RELU_N1_TO_1, lower_clip, AROUND_ZERO),
    TFL_BUILTIN(98, LEAKY_RELU, lower_leaky_relu, 0),
    TFL_BUILTIN(111, ELU, lower_unary, TN_OP_ELU),
    TFL_BUILTIN(150, GELU, lower_gelu, 0),
    TFL_BUILTIN(14, LOGISTIC, lower_unary, TN_OP_SIGMOID),
    TFL_BUILTIN(28, TANH, lower_unary, TN_OP_TANH),
    TFL_BUILTIN(117, HARD_SWISH, lower_unary, TN_OP_HARD_SWISH),

    TFL_BUILTIN(53, CAST, lower_cast, 0),
    TFL_BUILTIN(159, BITCAST, lower_bitcast, 0),
    TFL_BUILTIN(114, QUANTIZE, TN_BUILD_OS ? lower_quantize : lower_unary, TN_OP_QUANTIZE),
    TFL_BUILTIN(6, DEQUANTIZE, lower_dequantize, 0),
    TFL_BUILTIN(124, DENSIFY, lower_densify, 0),
    TFL_BUILTIN(80, FAKE_QUANT, lower_fake_quant, 0),
    TFL_BUILTIN(147, BUCKETIZE, lower_bucketize, 0),
    {0},
};
