/* The element-wise kernels that take f32 to f32. */
#include "cpu/kernels/portable/elementary.h"
#include "cpu/tensor/formulas.h"

typedef vf32 vector_function(vf32 a, vf32 b);

/* A cheap function gets a loop that is unrolled, and a costly one is spelled out only once. */
TN_INLINE void map(vector_function *function, bool cheap, float *to, const float *a, const float *b,
                   size_t count) {
    size_t i = 0;
    for (; cheap && i + 4 * TN_LANES <= count; i += 4 * TN_LANES) {
        TN_UNROLL
        for (size_t j = 0; j < 4 * TN_LANES; j += TN_LANES)
            vf32_store(to + i + j, function(vf32_load(a + i + j), vf32_load(b + i + j)));
    }
    for (; i < count; i += TN_LANES) {
        const size_t left = count - i;
        vf32_store_upto(to + i, function(vf32_load_upto(a + i, left), vf32_load_upto(b + i, left)),
                        left);
    }
}

#define KERNEL(name, cheap, expression)                                                            \
    TN_INLINE vf32 name##_vector(vf32 a, vf32 b) {                                                 \
        (void)b;                                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    static void name(void *to, const void *a, const void *b, const void *c, size_t count) {        \
        (void)c;                                                                                   \
        map(name##_vector, cheap, to, a, b, count);                                                \
    }
#define CHEAP(name, expression) KERNEL(name, true, expression)
#define COSTLY(name, expression) KERNEL(name, false, expression)

/* What networks seldom use is left to libm. */
#define SCALAR(name, expression)                                                                   \
    static void name(void *to, const void *first, const void *second, const void *c,               \
                     size_t count) {                                                               \
        const float *a = first, *b = second;                                                       \
        (void)b, (void)c;                                                                          \
        for (size_t i = 0; i < count; i++)                                                         \
            ((float *)to)[i] = expression;                                                         \
    }

static float floored_remainder(float a, float b) {
    const float rest = fmodf(a, b);
    if (rest == 0)
        return copysignf(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* clang-format off */
CHEAP(add, a + b)
CHEAP(subtract, a - b)
CHEAP(multiply, (a * b))
CHEAP(maximum, vf32_max(a, b))
CHEAP(minimum, vf32_min(a, b))
CHEAP(squared_difference, (a - b) * (a - b))
CHEAP(prelu, vf32_leaky_relu(a, b))
CHEAP(absolute, vf32_abs(a))
CHEAP(negate, -a)
CHEAP(square, (a * a))
CHEAP(cube, (a * a * a))
COSTLY(divide, a / b)
COSTLY(floor_divide, vf32_floor(a / b))
COSTLY(sign, vf32_sign(a))
COSTLY(round_down, vf32_floor(a))
COSTLY(round_up, -vf32_floor(-a))
COSTLY(round_even, vf32_round(a))
COSTLY(root, vf32_sqrt(a))
COSTLY(half_power, vf32_select(a == -INFINITY, -a, vf32_sqrt(a + 0)))
COSTLY(reciprocal_root, 1 / vf32_sqrt(a))
COSTLY(reciprocal, 1 / a)
COSTLY(exponential, vf32_exp(a))
COSTLY(logarithm, vf32_log(a))
COSTLY(sine, vf32_sine(a, 0))
COSTLY(cosine, vf32_sine(a, 1))
COSTLY(error_function, vf32_erf(a))
COSTLY(softplus, vf32_softplus(a))
COSTLY(power, vf32_pow(a, b))
SCALAR(modulo, floored_remainder(a[i], b[i]))
SCALAR(rest, fmodf(a[i], b[i]))
SCALAR(angle, atan2f(a[i], b[i]))
SCALAR(tangent, tanf(a[i]))
SCALAR(arc_sine, asinf(a[i]))
SCALAR(arc_cosine, acosf(a[i]))
SCALAR(arc_tangent, atanf(a[i]))
/* clang-format on */

static tn_cpu_formula power_formula(const tn_value *exponent) {
    const bool known = tn_cpu_is_constant(exponent) && tn_value_count(exponent) == 1;
    const float number = known ? tn_cpu_load_f32(exponent->data, 0) : 0;
    return number == 2      ? (tn_cpu_formula){square, 2}
           : number == 3    ? (tn_cpu_formula){cube, 2}
           : number == 0.5F ? (tn_cpu_formula){half_power, 6}
           : number == -1   ? (tn_cpu_formula){reciprocal, 4}
                            : (tn_cpu_formula){power, 30};
}

tn_cpu_formula tn_cpu_real_formula(const tn_node *node) {
    static const tn_cpu_formula formulas[TN_OP_ADD_N + 1] = {
        [TN_OP_ADD] = {add, 2},
        [TN_OP_ADD_N] = {add, 2},
        [TN_OP_SUB] = {subtract, 2},
        [TN_OP_MUL] = {multiply, 2},
        [TN_OP_MAX] = {maximum, 2},
        [TN_OP_MIN] = {minimum, 2},
        [TN_OP_SQUARED_DIFFERENCE] = {squared_difference, 2},
        [TN_OP_PRELU] = {prelu, 2},
        [TN_OP_ABS] = {absolute, 2},
        [TN_OP_NEG] = {negate, 2},
        [TN_OP_SQUARE] = {square, 2},
        [TN_OP_DIV] = {divide, 4},
        [TN_OP_FLOOR_DIV] = {floor_divide, 6},
        [TN_OP_SIGN] = {sign, 3},
        [TN_OP_FLOOR] = {round_down, 4},
        [TN_OP_CEIL] = {round_up, 4},
        [TN_OP_ROUND] = {round_even, 3},
        [TN_OP_SQRT] = {root, 5},
        [TN_OP_RSQRT] = {reciprocal_root, 8},
        [TN_OP_RECIPROCAL] = {reciprocal, 4},
        [TN_OP_EXP] = {exponential, 8},
        [TN_OP_LOG] = {logarithm, 10},
        [TN_OP_SIN] = {sine, 20},
        [TN_OP_COS] = {cosine, 20},
        [TN_OP_ERF] = {error_function, 12},
        [TN_OP_SOFTPLUS] = {softplus, 16},
        [TN_OP_MOD] = {modulo, 200},
        [TN_OP_REM] = {rest, 200},
        [TN_OP_ATAN2] = {angle, 200},
        [TN_OP_TAN] = {tangent, 200},
        [TN_OP_ASIN] = {arc_sine, 200},
        [TN_OP_ACOS] = {arc_cosine, 200},
        [TN_OP_ATAN] = {arc_tangent, 200},
    };
    if (node->op == TN_OP_POW)
        return power_formula(node->inputs[1]);
    return node->op < TN_LENGTH(formulas) ? formulas[node->op] : (tn_cpu_formula){0};
}
