#include "common/quant/real.h"

#include <math.h>

static float (*const library_functions[])(float) = {
    [TN_OP_ABS] = fabsf,    [TN_OP_FLOOR] = floorf, [TN_OP_CEIL] = ceilf,   [TN_OP_ROUND] = rintf,
    [TN_OP_SQRT] = sqrtf,   [TN_OP_EXP] = expf,     [TN_OP_LOG] = logf,     [TN_OP_SIN] = sinf,
    [TN_OP_COS] = cosf,     [TN_OP_TAN] = tanf,     [TN_OP_ASIN] = asinf,   [TN_OP_ACOS] = acosf,
    [TN_OP_ATAN] = atanf,   [TN_OP_SINH] = sinhf,   [TN_OP_COSH] = coshf,   [TN_OP_TANH] = tanhf,
    [TN_OP_ASINH] = asinhf, [TN_OP_ACOSH] = acoshf, [TN_OP_ATANH] = atanhf, [TN_OP_ERF] = erff,
};

bool tn_real_has_unary(tn_op op) {
    return (op >= TN_OP_ABS && op <= TN_OP_ERF) || (op >= TN_OP_RELU && op <= TN_OP_GELU);
}

static float clamp(float x, float min, float max) {
    return fminf(fmaxf(x, min), max);
}

static float gelu(const tn_gelu_attrs *attrs, float x) {
    if (attrs->approximate)
        return 0.5F * x * (1 + tanhf(0.7978845608F * (x + 0.044715F * x * x * x)));
    return 0.5F * x * erfcf(x * -0.7071067812F);
}

static float activate(const tn_node *node, float x) {
    const tn_clip_attrs *clip = node->attrs;
    const tn_hard_sigmoid_attrs *line = node->attrs;
    switch (node->op) {
    case TN_OP_RELU:
        return fmaxf(x, 0);
    case TN_OP_SIGMOID:
        return 1 / (1 + expf(-x));
    case TN_OP_SOFTPLUS:
        return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
    case TN_OP_SILU:
        return x / (1 + expf(-x));
    case TN_OP_HARD_SWISH:
        return x * clamp(x + 3, 0, 6) / 6;
    case TN_OP_CLIP:
        return clamp(x, clip->min, clip->max);
    case TN_OP_LEAKY_RELU:
        return x < 0 ? x * ((const tn_leaky_relu_attrs *)node->attrs)->alpha : x;
    case TN_OP_ELU:
        return x < 0 ? expm1f(x) * ((const tn_elu_attrs *)node->attrs)->alpha : x;
    case TN_OP_HARD_SIGMOID:
        return clamp(line->alpha * x + line->beta, 0, 1);
    case TN_OP_GELU:
        return gelu(node->attrs, x);
    default:
        return x;
    }
}

float tn_real_unary(const tn_node *node, float x) {
    switch (node->op) {
    case TN_OP_NEG:
        return -x;
    case TN_OP_SIGN:
        return (float)((x > 0) - (x < 0));
    case TN_OP_RSQRT:
        return 1 / sqrtf(x);
    case TN_OP_RECIPROCAL:
        return 1 / x;
    case TN_OP_SQUARE:
        return x * x;
    default:
        return node->op <= TN_OP_ERF ? library_functions[node->op](x) : activate(node, x);
    }
}

bool tn_real_has_binary(tn_op op) {
    return (op >= TN_OP_ADD && op <= TN_OP_ATAN2) || tn_op_compares(op);
}

static float modulo(float a, float b) {
    const float rest = fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static bool compare(tn_op op, float a, float b) {
    if (a < b)
        return op == TN_OP_NOT_EQUAL || op == TN_OP_LESS || op == TN_OP_LESS_EQUAL;
    if (a > b)
        return op == TN_OP_NOT_EQUAL || op == TN_OP_GREATER || op == TN_OP_GREATER_EQUAL;
    return op == TN_OP_EQUAL || op == TN_OP_LESS_EQUAL || op == TN_OP_GREATER_EQUAL;
}

float tn_real_binary(tn_op op, float a, float b) {
    switch (op) {
    case TN_OP_ADD:
        return a + b;
    case TN_OP_SUB:
        return a - b;
    case TN_OP_MUL:
        return a * b;
    case TN_OP_DIV:
        return a / b;
    case TN_OP_POW:
        return powf(a, b);
    case TN_OP_MAX:
        return a > b ? a : b;
    case TN_OP_MIN:
        return a < b ? a : b;
    case TN_OP_FLOOR_DIV:
        return floorf(a / b);
    case TN_OP_MOD:
        return modulo(a, b);
    case TN_OP_REM:
        return fmodf(a, b);
    case TN_OP_SQUARED_DIFFERENCE:
        return (a - b) * (a - b);
    case TN_OP_PRELU:
        return a < 0 ? a * b : a;
    case TN_OP_ATAN2:
        return atan2f(a, b);
    default:
        return compare(op, a, b);
    }
}
