/* Unquantized arithmetic that does nothing, or that a cheaper operator can do. */
#include "passes/rules.h"

#include <math.h>

/* Whether every number of one type is also one of the other. */
static bool cast_is_exact(tn_dtype from, tn_dtype to) {
    const tn_dtype_info *narrow = tn_dtype_describe(from), *wide = tn_dtype_describe(to);
    if (narrow->family == 'c' || wide->family == 'c')
        return false;
    return from == TN_BOOL || (narrow->family == wide->family && narrow->bits < wide->bits);
}

static bool simplify_cast(tn_rewriter *r, tn_node *node) {
    const tn_node *source = tn_plain_source(node->inputs[0], TN_OP_CAST);
    if (tn_replace(r, node, node->inputs[0]))
        return true;
    return source && cast_is_exact(source->inputs[0]->dtype, node->inputs[0]->dtype) &&
           tn_replace(r, node, tn_emit_again(r, node, NULL, source->inputs[0]));
}

static bool drop_neutral_operand(tn_rewriter *r, tn_node *node, double neutral) {
    const bool commutes = node->op == TN_OP_ADD || node->op == TN_OP_MUL;
    double number;
    tn_value *x = tn_beside_scalar(node, &number);
    if (!x || number != neutral || (!commutes && x != node->inputs[0]))
        return false;
    /* Adding 0 turns -0 into 0, which a later division could tell. */
    if (neutral == 0 && tn_dtype_is_float(x->dtype) && (signbit(number) != 0) != commutes)
        return false;
    return tn_replace(r, node, x);
}

/* Whether it is sure to be NaN or at least 0, as a variance is, and not -0 unless `or_minus_zero`.
 */
static bool is_never_negative(const tn_value *value, bool or_minus_zero, int steps) {
    const tn_node *node = tn_source(value);
    double number;
    if (!node || steps == 0 || node->outputs[0]->quant)
        return false;
    const tn_activation activation = tn_activation_of(node);
    if (node->op == TN_OP_RELU || activation == TN_ACTIVATION_RELU)
        return or_minus_zero;
    const tn_value *x = tn_scaled_operand(node, &number);
    if (x)
        return number > 0 && is_never_negative(x, or_minus_zero, steps - 1);
    if (node->op == TN_OP_ADD && (x = tn_beside_scalar(node, &number)))
        return !signbit(number) && is_never_negative(x, true, steps - 1);
    if (tn_is_reshaping(node) || (node->op == TN_OP_REDUCE &&
                                  ((const tn_reduce_attrs *)node->attrs)->kind <= TN_REDUCE_MEAN))
        return is_never_negative(node->inputs[0], or_minus_zero, steps - 1);
    return node->op == TN_OP_SQUARE || node->op == TN_OP_SQUARED_DIFFERENCE ||
           node->op == TN_OP_ABS || node->op == TN_OP_EXP;
}

static bool simplify_power(tn_rewriter *r, tn_node *node) {
    enum {
        MOST_STEPS = 8
    };
    tn_emitter *e = &r->e;
    double exponent;
    tn_value *x = tn_beside_scalar(node, &exponent);
    if (x != node->inputs[0] || !tn_is_f32(x))
        return false;
    /* Sqrt and Rsqrt differ from Pow at -0 and -infinity. */
    if (fabs(exponent) == 0.5 && !is_never_negative(x, false, MOST_STEPS))
        return false;
    return tn_replace(r, node,
                      exponent == 1      ? x
                      : exponent == 2    ? TN_EMIT(e, SQUARE, NULL, x)
                      : exponent == 3    ? TN_EMIT(e, MUL, NULL, TN_EMIT(e, SQUARE, NULL, x), x)
                      : exponent == 0.5  ? TN_EMIT(e, SQRT, NULL, x)
                      : exponent == -0.5 ? TN_EMIT(e, RSQRT, NULL, x)
                      : exponent == -1   ? TN_EMIT(e, RECIPROCAL, NULL, x)
                                         : NULL);
}

static bool simplify_division(tn_rewriter *r, tn_node *node) {
    double number;
    int exponent;
    tn_value *x = tn_beside_scalar(node, &number);
    if (!tn_is_f32(x))
        return false;
    if (x != node->inputs[0])
        return number == 1 && tn_replace(r, node, TN_EMIT(&r->e, RECIPROCAL, NULL, x));
    /* Only a power of two has an exact reciprocal. */
    return fabs(frexp(number, &exponent)) == 0.5 && exponent > -100 && exponent < 100 &&
           tn_replace(r, node,
                      TN_EMIT(&r->e, MUL, NULL, x, tn_emit_scalar(&r->e, TN_F32, 1 / number)));
}

static bool bound_as_clip(tn_rewriter *r, tn_node *node) {
    double bound;
    tn_value *x = tn_beside_scalar(node, &bound);
    /* A clamp at -0 would become Relu, whose zeros are positive. */
    if (!tn_is_f32(x) || isnan(bound) || (bound == 0 && signbit(bound)))
        return false;
    const tn_clip_attrs attrs = {node->op == TN_OP_MAX ? (float)bound : -INFINITY,
                                 node->op == TN_OP_MIN ? (float)bound : INFINITY};
    return tn_replace(r, node, TN_EMIT(&r->e, CLIP, &attrs, x));
}

static bool merge_clamps(tn_rewriter *r, tn_node *node) {
    tn_clip_attrs range, earlier;
    tn_value *x = node->inputs[0];
    const tn_node *source = tn_source(x);
    if (!tn_is_f32(x) || !tn_read_clamp(node, &range))
        return false;
    if (tn_is_plain(source) && tn_read_clamp(source, &earlier) && earlier.min <= range.max &&
        range.min <= earlier.max) {
        range.min = earlier.min > range.min ? earlier.min : range.min;
        range.max = earlier.max < range.max ? earlier.max : range.max;
        return tn_replace(r, node, TN_EMIT(&r->e, CLIP, &range, source->inputs[0]));
    }
    if (node->op == TN_OP_RELU || range.max != INFINITY)
        return false;
    return tn_replace(r, node,
                      range.min == 0           ? TN_EMIT(&r->e, RELU, NULL, x)
                      : range.min == -INFINITY ? x
                                               : NULL);
}

static bool merge_unary(tn_rewriter *r, tn_node *node) {
    const tn_node *difference = tn_plain_source(node->inputs[0], TN_OP_SUB);
    tn_value *root_of = tn_argument_of(node->inputs[0], TN_OP_SQRT);
    if (!tn_is_f32(node->inputs[0]) || node->inputs[0]->use_count > 1)
        return false;
    if (node->op == TN_OP_RECIPROCAL)
        return root_of && tn_replace(r, node, TN_EMIT(&r->e, RSQRT, NULL, root_of));
    return difference && tn_replace(r, node,
                                    TN_EMIT(&r->e, SQUARED_DIFFERENCE, NULL, difference->inputs[0],
                                            difference->inputs[1]));
}

/* An operand need not be expanded to a shape that another one has anyway. */
static bool broadcast_instead(tn_rewriter *r, tn_node *node) {
    for (uint32_t i = 0; i < node->input_count && node->input_count <= 3; i++) {
        const tn_node *expand = tn_plain_source(node->inputs[i], TN_OP_EXPAND);
        for (uint32_t other = 0; expand && other < node->input_count; other++) {
            if (other == i || !tn_broadcasts_into(r, node->inputs[i], node->inputs[other]))
                continue;
            tn_value *inputs[3];
            memcpy(inputs, node->inputs, node->input_count * sizeof *inputs);
            inputs[i] = expand->inputs[0];
            return tn_replace(r, node, tn_emit_like(r, node, NULL, inputs, node->input_count));
        }
    }
    return false;
}

static bool simplify_operator(tn_rewriter *r, tn_node *node) {
    tn_value *x = node->inputs[0];
    double condition;
    switch (node->op) {
    case TN_OP_CAST:
        return simplify_cast(r, node);
    case TN_OP_ADD:
    case TN_OP_SUB:
        return drop_neutral_operand(r, node, 0);
    case TN_OP_MUL:
        if (x == node->inputs[1] && tn_is_f32(x))
            return tn_replace(r, node, TN_EMIT(&r->e, SQUARE, NULL, x));
        return drop_neutral_operand(r, node, 1);
    case TN_OP_DIV:
        return drop_neutral_operand(r, node, 1) || simplify_division(r, node);
    case TN_OP_POW:
        return simplify_power(r, node);
    case TN_OP_MAX:
    case TN_OP_MIN:
        return bound_as_clip(r, node);
    case TN_OP_RELU:
    case TN_OP_CLIP:
        return merge_clamps(r, node);
    case TN_OP_SQUARE:
    case TN_OP_RECIPROCAL:
        return merge_unary(r, node);
    case TN_OP_ADD_N:
        if (node->input_count == 2)
            return tn_replace(r, node, TN_EMIT(&r->e, ADD, NULL, x, node->inputs[1]));
        return node->input_count == 1 && tn_replace(r, node, x);
    case TN_OP_SELECT:
        if (!tn_read_scalar(x, &condition))
            return false;
        tn_value *chosen = node->inputs[condition != 0 ? 1 : 2];
        return tn_same_shape(r, chosen, node->outputs[0]) && tn_replace(r, node, chosen);
    default:
        return false;
    }
}

bool tn_simplify_arithmetic(tn_rewriter *r, tn_node *node) {
    return tn_has_trait(node, TN_TRAIT_ELEMENTWISE) && tn_is_plain(node) &&
           (simplify_operator(r, node) || broadcast_instead(r, node));
}
