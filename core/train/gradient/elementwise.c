/* Gradients of the element-wise operators. Where a function has a corner, they take one side. */
#include "train/gradient/rule.h"

#include <math.h>

#define PI 3.14159265358979323846

/* dy where min < x < max, and otherwise 0. */
static tn_value *within(tn_emitter *e, tn_value *x, float min, float max, tn_value *dy) {
    return TN_EMIT(e, CLIP_GRADIENT, (&(tn_clip_attrs){min, max}), x, dy);
}

static tn_value *is_positive(tn_emitter *e, tn_value *x) {
    return APPLY(e, GREATER, x, number(e, 0));
}

static tn_value *gaussian(tn_emitter *e, tn_value *x, double sharpness) {
    return APPLY(e, EXP, scale(e, square(e, x), -sharpness));
}

static tn_value *gelu_slope(tn_emitter *e, tn_value *x, bool approximate) {
    if (!approximate) {
        tn_value *below = scale(e, shift(e, APPLY(e, ERF, scale(e, x, sqrt(0.5))), 1), 0.5);
        return add(e, below, multiply(e, x, scale(e, gaussian(e, x, 0.5), 1 / sqrt(2 * PI))));
    }
    /* This form is x * sigmoid(linear * x + cubic * x^3). */
    const double linear = 2 * sqrt(2 / PI), cubic = linear * 0.044715;
    tn_value *squared = square(e, x);
    tn_value *gate = APPLY(e, SIGMOID, multiply(e, x, shift(e, scale(e, squared, cubic), linear)));
    tn_value *inner = multiply(e, x, shift(e, scale(e, squared, 3 * cubic), linear));
    return multiply(e, gate, shift(e, multiply(e, one_minus(e, gate), inner), 1));
}

static tn_value *silu_slope(tn_emitter *e, tn_value *x, tn_value *y) {
    tn_value *gate = APPLY(e, SIGMOID, x);
    return add(e, gate, multiply(e, y, one_minus(e, gate)));
}

static tn_value *hard_swish_slope(tn_emitter *e, tn_value *x) {
    tn_value *gate = TN_EMIT(e, HARD_SIGMOID, (&(tn_hard_sigmoid_attrs){1.0F / 6, 0.5F}), x);
    return add(e, gate, within(e, x, -3, 3, scale(e, x, 1.0 / 6)));
}

/* The derivative of a function of one operand. */
static tn_value *slope(tn_emitter *e, const tn_node *node, tn_value *x, tn_value *y) {
    /* clang-format off */
    switch (node->op) {
    case TN_OP_ABS:        return APPLY(e, SIGN, x);
    case TN_OP_NEG:        return number(e, -1);
    case TN_OP_SQRT:       return divide(e, number(e, 0.5), y);
    case TN_OP_RSQRT:      return multiply(e, square(e, y), scale(e, y, -0.5));
    case TN_OP_RECIPROCAL: return scale(e, square(e, y), -1);
    case TN_OP_SQUARE:     return scale(e, x, 2);
    case TN_OP_EXP:        return y;
    case TN_OP_LOG:        return APPLY(e, RECIPROCAL, x);
    case TN_OP_SIN:        return APPLY(e, COS, x);
    case TN_OP_COS:        return scale(e, APPLY(e, SIN, x), -1);
    case TN_OP_TAN:        return shift(e, square(e, y), 1);
    case TN_OP_ASIN:       return APPLY(e, RSQRT, one_minus(e, square(e, x)));
    case TN_OP_ACOS:       return scale(e, APPLY(e, RSQRT, one_minus(e, square(e, x))), -1);
    case TN_OP_ATAN:       return APPLY(e, RECIPROCAL, shift(e, square(e, x), 1));
    case TN_OP_SINH:       return APPLY(e, COSH, x);
    case TN_OP_COSH:       return APPLY(e, SINH, x);
    case TN_OP_TANH:       return one_minus(e, square(e, y));
    case TN_OP_ASINH:      return APPLY(e, RSQRT, shift(e, square(e, x), 1));
    case TN_OP_ACOSH:      return APPLY(e, RSQRT, shift(e, square(e, x), -1));
    case TN_OP_ATANH:      return APPLY(e, RECIPROCAL, one_minus(e, square(e, x)));
    case TN_OP_ERF:        return scale(e, gaussian(e, x, 1), 2 / sqrt(PI));
    case TN_OP_SIGMOID:    return multiply(e, y, one_minus(e, y));
    case TN_OP_SOFTPLUS:   return APPLY(e, SIGMOID, x);
    case TN_OP_SILU:       return silu_slope(e, x, y);
    case TN_OP_HARD_SWISH: return hard_swish_slope(e, x);
    default:               return gelu_slope(e, x, ((const tn_gelu_attrs *)node->attrs)->approximate);
    }
    /* clang-format on */
}

static tn_value *by_slope(const tn_backward *b, size_t input) {
    (void)input;
    return multiply(b->e, b->dy, slope(b->e, b->node, b->x, b->y));
}

static tn_value *of_clamp(const tn_backward *b, size_t input) {
    const tn_clip_attrs relu = {0, INFINITY};
    const tn_clip_attrs *range = b->node->op == TN_OP_CLIP ? b->node->attrs : &relu;
    (void)input;
    return within(b->e, b->y, range->min, range->max, b->dy);
}

static tn_value *of_hard_sigmoid(const tn_backward *b, size_t input) {
    const tn_hard_sigmoid_attrs *attrs = b->node->attrs;
    (void)input;
    return scale(b->e, within(b->e, b->y, 0, 1, b->dy), attrs->alpha);
}

/* For a function that is x above 0, and has this slope below. */
static tn_value *bent(const tn_backward *b, tn_value *slope_below) {
    tn_value *below = multiply(b->e, b->dy, slope_below);
    return APPLY(b->e, SELECT, is_positive(b->e, b->x), b->dy, below);
}

static tn_value *of_leaky_relu(const tn_backward *b, size_t input) {
    (void)input;
    return bent(b, number(b->e, ((const tn_leaky_relu_attrs *)b->node->attrs)->alpha));
}

static tn_value *of_elu(const tn_backward *b, size_t input) {
    (void)input;
    return bent(b, shift(b->e, b->y, ((const tn_elu_attrs *)b->node->attrs)->alpha));
}

static tn_value *of_prelu(const tn_backward *b, size_t input) {
    return input == 0 ? bent(b, b->node->inputs[1])
                      : multiply(b->e, b->dy, clamp(b->e, b->x, -INFINITY, 0));
}

static tn_value *of_sum(const tn_backward *b, size_t input) {
    return b->node->op == TN_OP_SUB && input == 1 ? APPLY(b->e, NEG, b->dy) : b->dy;
}

static tn_value *of_product(const tn_backward *b, size_t input) {
    return multiply(b->e, b->dy, b->node->inputs[1 - input]);
}

static tn_value *of_quotient(const tn_backward *b, size_t input) {
    tn_value *share = divide(b->e, b->dy, b->node->inputs[1]);
    return input == 0 ? share : APPLY(b->e, NEG, multiply(b->e, share, b->y));
}

static tn_value *of_remainder(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    if (input == 0)
        return b->dy;
    return multiply(e, b->dy, divide(e, subtract(e, b->y, b->x), b->node->inputs[1]));
}

static tn_value *of_power(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    if (input == 1) {
        tn_value *logarithm = only_if(e, is_positive(e, b->x), APPLY(e, LOG, b->x));
        return multiply(e, multiply(e, b->dy, b->y), logarithm);
    }
    tn_value *exponent = as_f32(e, b->node->inputs[1]);
    tn_value *lower = APPLY(e, POW, b->x, shift(e, exponent, -1));
    return multiply(e, multiply(e, b->dy, exponent), lower);
}

/* Of two equals, the first takes it. */
static tn_value *of_extreme(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    tn_value *first_won = APPLY(e, EQUAL, b->x, b->y);
    return only_if(e, input == 0 ? first_won : APPLY(e, NOT, first_won), b->dy);
}

static tn_value *of_squared_difference(const tn_backward *b, size_t input) {
    tn_value *const *inputs = b->node->inputs;
    return multiply(b->e, b->dy, scale(b->e, subtract(b->e, inputs[input], inputs[1 - input]), 2));
}

static tn_value *of_angle(const tn_backward *b, size_t input) {
    tn_emitter *e = b->e;
    tn_value *rise = b->x, *run = b->node->inputs[1], *rise_squared = square(e, rise);
    tn_value *share = divide(e, b->dy, add(e, rise_squared, square(e, run)));
    return multiply(e, share, input == 0 ? run : APPLY(e, NEG, rise));
}

static tn_value *of_select(const tn_backward *b, size_t input) {
    return only_if(b->e, input == 1 ? b->x : APPLY(b->e, NOT, b->x), b->dy);
}

const tn_gradient_row tn_elementwise_gradients[] = {
    TN_GRADIENT(ADD, of_sum),
    TN_GRADIENT(SUB, of_sum),
    TN_GRADIENT(ADD_N, of_sum),
    TN_GRADIENT(CAST, of_sum),
    TN_GRADIENT(MUL, of_product),
    TN_GRADIENT(DIV, of_quotient),
    TN_GRADIENT(MOD, of_remainder),
    TN_GRADIENT(REM, of_remainder),
    TN_GRADIENT(POW, of_power),
    TN_GRADIENT(MAX, of_extreme),
    TN_GRADIENT(MIN, of_extreme),
    TN_GRADIENT(SQUARED_DIFFERENCE, of_squared_difference),
    TN_GRADIENT(ATAN2, of_angle),
    TN_GRADIENT(SELECT, of_select),
    TN_GRADIENT(RELU, of_clamp),
    TN_GRADIENT(CLIP, of_clamp),
    TN_GRADIENT(HARD_SIGMOID, of_hard_sigmoid),
    TN_GRADIENT(LEAKY_RELU, of_leaky_relu),
    TN_GRADIENT(ELU, of_elu),
    TN_GRADIENT(PRELU, of_prelu),
    TN_GRADIENT(ABS, by_slope),
    TN_GRADIENT(NEG, by_slope),
    TN_GRADIENT(SQRT, by_slope),
    TN_GRADIENT(RSQRT, by_slope),
    TN_GRADIENT(RECIPROCAL, by_slope),
    TN_GRADIENT(SQUARE, by_slope),
    TN_GRADIENT(EXP, by_slope),
    TN_GRADIENT(LOG, by_slope),
    TN_GRADIENT(SIN, by_slope),
    TN_GRADIENT(COS, by_slope),
    TN_GRADIENT(TAN, by_slope),
    TN_GRADIENT(ASIN, by_slope),
    TN_GRADIENT(ACOS, by_slope),
    TN_GRADIENT(ATAN, by_slope),
    TN_GRADIENT(SINH, by_slope),
    TN_GRADIENT(COSH, by_slope),
    TN_GRADIENT(TANH, by_slope),
    TN_GRADIENT(ASINH, by_slope),
    TN_GRADIENT(ACOSH, by_slope),
    TN_GRADIENT(ATANH, by_slope),
    TN_GRADIENT(ERF, by_slope),
    TN_GRADIENT(SIGMOID, by_slope),
    TN_GRADIENT(SOFTPLUS, by_slope),
    TN_GRADIENT(SILU, by_slope),
    TN_GRADIENT(HARD_SWISH, by_slope),
    TN_GRADIENT(GELU, by_slope),
    TN_GRADIENT(SIGN, NULL),
    TN_GRADIENT(FLOOR, NULL),
    TN_GRADIENT(CEIL, NULL),
    TN_GRADIENT(ROUND, NULL),
    TN_GRADIENT(FLOOR_DIV, NULL),
    {0},
};
