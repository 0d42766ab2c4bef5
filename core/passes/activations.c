/* Raises spelled-out element-wise functions. Most are x times a gate, (a * f(p(x)) + b), for a
 * function f and a polynomial p, however the exporter has grouped the constants. */
#include "passes/rules.h"

#include <math.h>

enum {
    TERMS = 4,
    MOST_STEPS = 24,
    MOST_SCALINGS = 4
};

typedef struct polynomial {
    double of[TERMS]; /* the coefficient of each power */
} polynomial;

static bool multiply(const polynomial *a, const polynomial *b, polynomial *product) {
    *product = (polynomial){{0}};
    for (size_t i = 0; i < TERMS; i++)
        for (size_t j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product->of[i + j] += a->of[i] * b->of[j];
            else if (a->of[i] != 0 && b->of[j] != 0)
                return false;
        }
    return true;
}

static bool expand(const tn_value *value, const tn_value *x, int *steps, polynomial *p);

/* The node's result before its activation. */
static bool expand_node(const tn_node *node, const tn_value *x, int *steps, polynomial *p) {
    polynomial a, b = {{-1}};
    double factor;
    const tn_value *scaled = tn_scaled_operand(node, &factor);
    if (scaled) {
        b.of[0] = factor;
        return expand(scaled, x, steps, &a) && multiply(&a, &b, p);
    }
    if (node->op == TN_OP_SQUARE || node->op == TN_OP_NEG)
        return expand(node->inputs[0], x, steps, &a) &&
               multiply(&a, node->op == TN_OP_SQUARE ? &a : &b, p);
    if ((node->op != TN_OP_ADD && node->op != TN_OP_SUB && node->op != TN_OP_MUL) ||
        !expand(node->inputs[0], x, steps, &a) || !expand(node->inputs[1], x, steps, &b))
        return false;
    for (size_t i = 0; i < TERMS; i++)
        p->of[i] = node->op == TN_OP_SUB ? a.of[i] - b.of[i] : a.of[i] + b.of[i];
    return node->op != TN_OP_MUL || multiply(&a, &b, p);
}

static bool expand(const tn_value *value, const tn_value *x, int *steps, polynomial *p) {
    *p = (polynomial){{0, value == x}};
    if (value == x)
        return true;
    if (tn_read_scalar(value, &p->of[0]))
        return tn_is_moderate_term(p->of[0]) &&
               (p->of[0] == 0 || tn_is_moderate_factor(p->of[0])) &&
               (value->shape.rank == 0 || value->shape.rank <= x->shape.rank);
    return (*steps)-- > 0 && tn_is_plain(tn_source(value)) &&
           expand_node(value->producer, x, steps, p);
}

static bool is_close(double got, double expected) {
    return fabs(got - expected) <= 2e-5 * fabs(expected);
}

static bool equals(const polynomial *p, double scale, polynomial expected) {
    for (size_t i = 0; i < TERMS; i++)
        if (!is_close(p->of[i] * scale, expected.of[i]))
            return false;
    return true;
}

/* slope * f + offset, where `function` makes f. */
typedef struct gate {
    const tn_node *function;
    double slope, offset;
} gate;

static gate read_gate(const tn_value *value, double factor) {
    gate g = {tn_source(value), factor, 0};
    for (int step = 0; step < MOST_SCALINGS && tn_is_plain(g.function); step++) {
        const tn_node *node = g.function;
        double number;
        const tn_value *inner = tn_scaled_operand(node, &number);
        if (inner) {
            g.slope *= number;
        } else if ((node->op == TN_OP_ADD || node->op == TN_OP_SUB) &&
                   (inner = tn_beside_scalar(node, &number)) && tn_is_moderate_term(number)) {
            const bool subtracts = node->op == TN_OP_SUB, constant_first = inner != node->inputs[0];
            g.offset += g.slope * (subtracts && !constant_first ? -number : number);
            g.slope *= subtracts && constant_first ? -1 : 1;
        } else {
            break;
        }
        g.function = tn_source(inner);
    }
    return g;
}

/* If the gate is clamp(p(x), 0, 1) for some p, gives p. */
static bool read_hard_gate(const gate *g, const tn_value *x, polynomial *p) {
    const tn_node *node = g->function;
    tn_clip_attrs range = {0, 6};
    polynomial inner, line = {{0}};
    int steps = MOST_STEPS;
    if (g->offset != 0)
        return false;
    if (node->op == TN_OP_HARD_SIGMOID) {
        const tn_hard_sigmoid_attrs *attrs = node->attrs;
        *p = (polynomial){{attrs->beta, attrs->alpha}};
        return node->inputs[0] == x && is_close(g->slope, 1);
    }
    if (tn_activation_of(node) == TN_ACTIVATION_RELU6
            ? !expand_node(node, x, &steps, &inner)
            : !tn_read_clamp(node, &range) || !expand(node->inputs[0], x, &steps, &inner))
        return false;
    line.of[0] = g->slope;
    return range.min == 0 && is_close(g->slope * range.max, 1) && multiply(&inner, &line, p);
}

static tn_value *emit_gated(tn_rewriter *r, tn_value *x, const gate *g) {
    const tn_op op = g->function->op;
    polynomial p;
    int steps = MOST_STEPS;
    if (read_hard_gate(g, x, &p))
        return equals(&p, 1, (polynomial){{0.5, 1.0 / 6}}) ? TN_EMIT(&r->e, HARD_SWISH, NULL, x)
                                                           : NULL;
    if ((op != TN_OP_SIGMOID && op != TN_OP_ERF && op != TN_OP_TANH) ||
        !expand(g->function->inputs[0], x, &steps, &p))
        return NULL;
    if (op == TN_OP_SIGMOID)
        return is_close(g->slope, 1) && g->offset == 0 && equals(&p, 1, (polynomial){{0, 1}})
                   ? TN_EMIT(&r->e, SILU, NULL, x)
                   : NULL;
    const double root_two_over_pi = 0.7978845608028654;
    const polynomial by_tanh = {{0, root_two_over_pi, 0, root_two_over_pi * 0.044715}};
    const polynomial by_erf = {{0, sqrt(0.5)}};
    const tn_gelu_attrs attrs = {.approximate = op == TN_OP_TANH};
    /* Both functions are odd, so a sign may stand inside or outside. */
    return is_close(fabs(g->slope), 0.5) && is_close(g->offset, 0.5) &&
                   equals(&p, g->slope < 0 ? -1 : 1, attrs.approximate ? by_tanh : by_erf)
               ? TN_EMIT(&r->e, GELU, &attrs, x)
               : NULL;
}

static bool raise_product(tn_rewriter *r, tn_node *node, const tn_node *product, double factor) {
    for (size_t side = 0; side < 2; side++) {
        tn_value *x = product->inputs[side];
        double scale = factor, number = 1;
        for (int step = 0; x && step < MOST_SCALINGS; step++) {
            const gate g = read_gate(product->inputs[1 - side], scale);
            tn_value *raised = g.function && x->shape.rank == node->outputs[0]->shape.rank
                                   ? emit_gated(r, x, &g)
                                   : NULL;
            if (raised)
                return tn_replace(r, node, raised);
            x = tn_scaled_operand(tn_source(x), &number);
            scale *= number;
        }
    }
    return false;
}

/* relu6(x + 3) / 6 and its like. */
static bool raise_hard_sigmoid(tn_rewriter *r, tn_node *node) {
    const gate g = read_gate(node->outputs[0], 1);
    if (!g.function || g.function->outputs[0]->use_count > 1)
        return false;
    const tn_node *sum =
        g.function->op == TN_OP_CLIP ? tn_source(g.function->inputs[0]) : g.function;
    double number;
    polynomial p;
    tn_value *x = sum && sum->op == TN_OP_ADD ? tn_beside_scalar(sum, &number) : NULL;
    if (!x || !read_hard_gate(&g, x, &p))
        return false;
    const tn_hard_sigmoid_attrs attrs = {(float)p.of[1], (float)p.of[0]};
    return tn_replace(r, node, TN_EMIT(&r->e, HARD_SIGMOID, &attrs, x));
}

/* max(x, a * x), for an a between 0 and 1. */
static bool raise_leaky_relu(tn_rewriter *r, tn_node *node) {
    for (size_t side = 0; side < 2; side++) {
        tn_value *x = node->inputs[side];
        double alpha;
        if (tn_scaled_operand(tn_source(node->inputs[1 - side]), &alpha) != x ||
            !(alpha > 0 && alpha < 1))
            continue;
        const tn_leaky_relu_attrs attrs = {(float)alpha};
        return tn_replace(r, node, TN_EMIT(&r->e, LEAKY_RELU, &attrs, x));
    }
    return false;
}

/* Whether it is value > 0 or value >= 0 (for a sign of 1) or the reverse (for -1), however the
 * operands are ordered. */
static bool tests_sign(const tn_value *condition, const tn_value *value, int sign) {
    const tn_node *test = tn_source(condition);
    double zero;
    if (!tn_is_plain(test) || test->op < TN_OP_LESS || test->op > TN_OP_GREATER_EQUAL ||
        tn_beside_scalar(test, &zero) != value || zero != 0)
        return false;
    return ((test->op >= TN_OP_GREATER) == (test->inputs[0] == value)) == (sign > 0);
}

/* Whether it is angle + sign * pi, with pi as exact as f32 or a 16-bit float has it. */
static bool turns_half(const tn_value *value, const tn_value *angle, int sign) {
    const tn_node *node = tn_source(value);
    double turn;
    if (!tn_is_plain(node) || (node->op != TN_OP_ADD && node->op != TN_OP_SUB) ||
        tn_beside_scalar(node, &turn) != angle ||
        (node->op == TN_OP_SUB && node->inputs[0] != angle))
        return false;
    turn *= node->op == TN_OP_SUB ? -sign : sign;
    return fabs(turn - 3.14159265358979) < 1e-6 || turn == 3.140625;
}

/* ONNX has no Atan2, so PyTorch writes a = atan(y / x), and a + pi or a - pi where x < 0. That is
 * NaN at the origin and -pi along the negative axis, which the model did not mean. */
static bool raise_atan2(tn_rewriter *r, tn_node *node) {
    const tn_value *angle = node->inputs[2];
    const tn_node *slope = tn_plain_source(tn_argument_of(angle, TN_OP_ATAN), TN_OP_DIV);
    const tn_node *left = tn_plain_source(node->inputs[1], TN_OP_SELECT);
    if (!slope || !left)
        return false;
    tn_value *y = slope->inputs[0], *x = slope->inputs[1];
    const int sign = tests_sign(left->inputs[0], y, 1) ? 1 : -1;
    return tests_sign(node->inputs[0], x, -1) && tests_sign(left->inputs[0], y, sign) &&
           turns_half(left->inputs[1], angle, sign) && turns_half(left->inputs[2], angle, -sign) &&
           tn_replace(r, node, TN_EMIT(&r->e, ATAN2, NULL, y, x));
}

bool tn_raise_activations(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_SELECT)
        return raise_atan2(r, node);
    if (node->op == TN_OP_MAX && tn_is_f32(node->outputs[0]))
        return raise_leaky_relu(r, node);
    if ((node->op != TN_OP_MUL && node->op != TN_OP_DIV) || !tn_is_f32(node->outputs[0]) ||
        !tn_is_plain(node))
        return false;
    const tn_node *product = node;
    double factor = 1, number;
    const tn_value *inner;
    for (int step = 0; step < MOST_SCALINGS && (inner = tn_scaled_operand(product, &number));
         step++) {
        product = tn_source(inner);
        factor *= number;
    }
    if (product && product->op == TN_OP_MUL && tn_is_plain(product) &&
        raise_product(r, node, product, factor))
        return true;
    return product != node && raise_hard_sigmoid(r, node);
}
