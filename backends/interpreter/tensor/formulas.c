#include "interpreter/tensor/formulas.h"

#include <math.h>

/* A tn_scalar_fn whose result is the `member` of a tn_number. */
#define SCALAR(name, member, expression)                                                           \
    static tn_number name(tn_number a, tn_number b) {                                              \
        (void)a, (void)b;                                                                          \
        return (tn_number){.member = (expression)};                                                \
    }

#define ATTRS(set) ((const tn_##set##_attrs *)b.attrs)

/* ---- Real numbers ---- */

static double reciprocal(double x) {
    return 1 / x;
}

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

/* Unlike rint, this does not depend on the rounding mode. */
static double round_half_even(double x) {
    return fabs(x - trunc(x)) == 0.5 ? 2 * round(x / 2) : round(x);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double clamp_to_unit(double x) {
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which loses no digits for negative x. */
static double gelu_gate(double x, bool approximate) {
    const double twice_root_of_2_over_pi = 1.5957691216057308, root_of_half = 0.7071067811865476;
    if (approximate)
        return sigmoid(twice_root_of_2_over_pi * (x + 0.044715 * x * x * x));
    return erfc(-x * root_of_half) / 2;
}

static double floored_remainder(double a, double b) {
    const double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

SCALAR(same, u, a.u)
SCALAR(zero, u, 0)
SCALAR(negate_real, f, -a.f)
SCALAR(sign_real, f, a.f > 0 ? 1 : a.f < 0 ? -1 : a.f)
SCALAR(square_real, f, (a.f * a.f))
SCALAR(silu, f, (a.f * sigmoid(a.f)))
SCALAR(hard_swish, f, (a.f * clamp_to_unit((a.f + 3) / 6)))
SCALAR(gelu, f, (a.f * gelu_gate(a.f, ATTRS(gelu)->approximate)))
SCALAR(leaky_relu, f, a.f < 0 ? ATTRS(leaky_relu)->alpha * a.f : a.f)
SCALAR(elu, f, a.f < 0 ? ATTRS(elu)->alpha * expm1(a.f) : a.f)
SCALAR(hard_sigmoid, f, clamp_to_unit(a.f *ATTRS(hard_sigmoid)->alpha + ATTRS(hard_sigmoid)->beta))
SCALAR(add_real, f, a.f + b.f)
SCALAR(subtract_real, f, a.f - b.f)
SCALAR(multiply_real, f, (a.f * b.f))
SCALAR(divide_real, f, a.f / b.f)
SCALAR(power_real, f, b.f == 2 ? a.f * a.f : pow(a.f, b.f))
SCALAR(max_real, f, a.f > b.f || isnan(a.f) ? a.f : b.f)
SCALAR(min_real, f, a.f < b.f || isnan(a.f) ? a.f : b.f)
SCALAR(floor_div_real, f, floor(a.f / b.f))
SCALAR(floor_div_narrow, f, floor((double)(float)(a.f / b.f)))
SCALAR(mod_real, f, floored_remainder(a.f, b.f))
SCALAR(rem_real, f, fmod(a.f, b.f))
SCALAR(squared_difference_real, f, (a.f - b.f) * (a.f - b.f))
SCALAR(prelu_real, f, a.f < 0 ? a.f * b.f : a.f)
SCALAR(angle, f, atan2(a.f, b.f))

/* ---- Integers. What may overflow is done unsigned, which gives the same bits. ---- */

static uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

static int64_t truncated_quotient(int64_t a, int64_t b) {
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t truncated_rest(int64_t a, int64_t b) {
    return b == -1 ? 0 : a % b;
}

/* Whether the floor of a / b is below its truncation. */
static bool rounds_down(int64_t a, int64_t b) {
    return truncated_rest(a, b) != 0 && (a < 0) != (b < 0);
}

static uint64_t shifted_right(uint64_t bits, uint64_t amount) {
    return amount < 64 ? bits >> amount : 0;
}

SCALAR(negate, u, 0 - a.u)
SCALAR(abs_signed, u, a.i < 0 ? 0 - a.u : a.u)
SCALAR(sign_signed, i, (a.i > 0) - (a.i < 0))
SCALAR(sign_unsigned, u, a.u > 0)
SCALAR(square, u, (a.u * a.u))
SCALAR(not_bits, u, ~a.u)
SCALAR(not_bool, u, !a.u)
SCALAR(add, u, a.u + b.u)
SCALAR(subtract, u, a.u - b.u)
SCALAR(multiply, u, (a.u * b.u))
SCALAR(divide_signed, i, truncated_quotient(a.i, b.i))
SCALAR(divide_unsigned, u, a.u / b.u)
/* A negative power truncates to 0, unless the base is 1 or -1. */
SCALAR(power_signed, u, b.i < 0 && a.i != 1 && a.i != -1 ? 0 : wrapping_power(a.u, b.u))
SCALAR(power_unsigned, u, wrapping_power(a.u, b.u))
SCALAR(max_signed, i, a.i > b.i ? a.i : b.i)
SCALAR(max_unsigned, u, a.u > b.u ? a.u : b.u)
SCALAR(min_signed, i, a.i < b.i ? a.i : b.i)
SCALAR(min_unsigned, u, a.u < b.u ? a.u : b.u)
SCALAR(floor_div_signed, i, truncated_quotient(a.i, b.i) - rounds_down(a.i, b.i))
SCALAR(mod_signed, i, truncated_rest(a.i, b.i) + (rounds_down(a.i, b.i) ? b.i : 0))
SCALAR(rem_signed, i, truncated_rest(a.i, b.i))
SCALAR(rem_unsigned, u, a.u % b.u)
SCALAR(squared_difference, u, (a.u - b.u) * (a.u - b.u))
SCALAR(prelu_signed, u, a.i < 0 ? a.u * b.u : a.u)
SCALAR(and_bits, u, (a.u & b.u))
SCALAR(or_bits, u, a.u | b.u)
SCALAR(xor_bits, u, a.u ^ b.u)
SCALAR(shift_left, u, b.u < 64 ? a.u << b.u : 0)
SCALAR(shift_right_signed, u, a.i < 0 ? ~shifted_right(~a.u, b.u) : shifted_right(a.u, b.u))
SCALAR(shift_right_unsigned, u, shifted_right(a.u, b.u))

/* ---- Comparisons ---- */

enum {
    BELOW = 1,
    SAME = 2,
    ABOVE = 4,
    UNORDERED = 8
};

SCALAR(compare_real, u, a.f<b.f ? BELOW : a.f> b.f ? ABOVE : a.f == b.f ? SAME : UNORDERED)
SCALAR(compare_signed, u, a.i<b.i ? BELOW : a.i> b.i ? ABOVE : SAME)
SCALAR(compare_unsigned, u, a.u<b.u ? BELOW : a.u> b.u ? ABOVE : SAME)

#define COMPARISON(true_for)                                                                       \
    { {compare_real, compare_signed, compare_unsigned, compare_unsigned}, .outcomes = (true_for) }

const tn_formula tn_narrow_floor_div = {{floor_div_narrow}};

/* The functions are for real, signed, unsigned and bool operands. */
static const tn_formula formulas[] = {
    [TN_OP_ABS] = {{NULL, abs_signed, same}, fabs},
    [TN_OP_NEG] = {{negate_real, negate, negate}},
    [TN_OP_SIGN] = {{sign_real, sign_signed, sign_unsigned}},
    [TN_OP_FLOOR] = {{NULL, same, same}, floor},
    [TN_OP_CEIL] = {{NULL, same, same}, ceil},
    [TN_OP_ROUND] = {{NULL, same, same}, round_half_even},
    [TN_OP_RSQRT] = {.math = reciprocal_root},
    [TN_OP_SQUARE] = {{square_real, square, square}},
    [TN_OP_SQRT] = {.math = sqrt},
    [TN_OP_RECIPROCAL] = {.math = reciprocal},
    [TN_OP_EXP] = {.math = exp},
    [TN_OP_LOG] = {.math = log},
    [TN_OP_SIN] = {.math = sin},
    [TN_OP_COS] = {.math = cos},
    [TN_OP_TAN] = {.math = tan},
    [TN_OP_ASIN] = {.math = asin},
    [TN_OP_ACOS] = {.math = acos},
    [TN_OP_ATAN] = {.math = atan},
    [TN_OP_SINH] = {.math = sinh},
    [TN_OP_COSH] = {.math = cosh},
    [TN_OP_TANH] = {.math = tanh},
    [TN_OP_ASINH] = {.math = asinh},
    [TN_OP_ACOSH] = {.math = acosh},
    [TN_OP_ATANH] = {.math = atanh},
    [TN_OP_ERF] = {.math = erf},
    [TN_OP_SIGMOID] = {.math = sigmoid},
    [TN_OP_SOFTPLUS] = {.math = softplus},
    [TN_OP_SILU] = {{silu}},
    [TN_OP_HARD_SWISH] = {{hard_swish}},
    [TN_OP_LEAKY_RELU] = {{leaky_relu}},
    [TN_OP_ELU] = {{elu}},
    [TN_OP_HARD_SIGMOID] = {{hard_sigmoid}},
    [TN_OP_GELU] = {{gelu}},
    [TN_OP_NOT] = {{NULL, not_bits, not_bits, not_bool}},
    [TN_OP_REAL] = {{same, same, same}},
    [TN_OP_IMAG] = {{zero, zero, zero}},
    [TN_OP_ADD] = {{add_real, add, add}},
    [TN_OP_SUB] = {{subtract_real, subtract, subtract}},
    [TN_OP_MUL] = {{multiply_real, multiply, multiply}},
    [TN_OP_DIV] = {{divide_real, divide_signed, divide_unsigned}, .divides = true},
    [TN_OP_POW] = {{power_real, power_signed, power_unsigned}},
    [TN_OP_MAX] = {{max_real, max_signed, max_unsigned, max_unsigned}},
    [TN_OP_MIN] = {{min_real, min_signed, min_unsigned, min_unsigned}},
    [TN_OP_FLOOR_DIV] = {{floor_div_real, floor_div_signed, divide_unsigned}, .divides = true},
    [TN_OP_MOD] = {{mod_real, mod_signed, rem_unsigned}, .divides = true},
    [TN_OP_REM] = {{rem_real, rem_signed, rem_unsigned}, .divides = true},
    [TN_OP_SQUARED_DIFFERENCE] = {{squared_difference_real, squared_difference,
                                   squared_difference}},
    [TN_OP_PRELU] = {{prelu_real, prelu_signed, same}},
    [TN_OP_ATAN2] = {{angle}},
    [TN_OP_AND] = {{NULL, and_bits, and_bits, and_bits}},
    [TN_OP_OR] = {{NULL, or_bits, or_bits, or_bits}},
    [TN_OP_XOR] = {{NULL, xor_bits, xor_bits, xor_bits}},
    [TN_OP_SHIFT_LEFT] = {{NULL, shift_left, shift_left}},
    [TN_OP_SHIFT_RIGHT] = {{NULL, shift_right_signed, shift_right_unsigned}},
    [TN_OP_EQUAL] = COMPARISON(SAME),
    [TN_OP_NOT_EQUAL] = COMPARISON(BELOW | ABOVE | UNORDERED),
    [TN_OP_LESS] = COMPARISON(BELOW),
    [TN_OP_LESS_EQUAL] = COMPARISON(BELOW | SAME),
    [TN_OP_GREATER] = COMPARISON(ABOVE),
    [TN_OP_GREATER_EQUAL] = COMPARISON(ABOVE | SAME),
};

const tn_formula *tn_formula_of(tn_op op) {
    return &formulas[op];
}
