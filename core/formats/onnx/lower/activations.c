/* Activations. Recurrent layers and fused operators name them too, and give their coefficients in
 * attributes of their own. */
#include "base/text.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

#include <math.h>

static tn_value *affine(tn_emitter *e, tn_value *x, const float *c) {
    return BY_NUMBER(e, ADD, BY_NUMBER(e, MUL, x, c[0]), c[1]);
}

static tn_value *celu(tn_emitter *e, tn_value *x, const float *c) {
    tn_value *growth = BY_NUMBER(e, SUB, UNARY(e, EXP, BY_NUMBER(e, DIV, widen(e, x), c[0])), 1);
    return choose(e, BY_NUMBER(e, GREATER, x, 0), x,
                  cast(e, BY_NUMBER(e, MUL, growth, c[0]), x->dtype));
}

static tn_value *clip(tn_emitter *e, tn_value *x, const float *c) {
    return TN_EMIT(e, CLIP, (&(tn_clip_attrs){c[0], c[1]}), x);
}

static tn_value *elu(tn_emitter *e, tn_value *x, const float *c) {
    return TN_EMIT(e, ELU, &(tn_elu_attrs){c[0]}, x);
}

static tn_value *hard_sigmoid(tn_emitter *e, tn_value *x, const float *c) {
    return TN_EMIT(e, HARD_SIGMOID, (&(tn_hard_sigmoid_attrs){c[0], c[1]}), x);
}

static tn_value *leaky_relu(tn_emitter *e, tn_value *x, const float *c) {
    return TN_EMIT(e, LEAKY_RELU, &(tn_leaky_relu_attrs){c[0]}, x);
}

static tn_value *parametric_softplus(tn_emitter *e, tn_value *x, const float *c) {
    return BY_NUMBER(e, MUL, UNARY(e, SOFTPLUS, BY_NUMBER(e, MUL, x, c[1])), c[0]);
}

static tn_value *scaled_tanh(tn_emitter *e, tn_value *x, const float *c) {
    return BY_NUMBER(e, MUL, UNARY(e, TANH, BY_NUMBER(e, MUL, x, c[1])), c[0]);
}

static tn_value *selu(tn_emitter *e, tn_value *x, const float *c) {
    return BY_NUMBER(e, MUL, elu(e, x, c), c[1]);
}

static tn_value *softsign(tn_emitter *e, tn_value *x, const float *c) {
    (void)c;
    return BINARY(e, DIV, x, BY_NUMBER(e, ADD, UNARY(e, ABS, x), 1));
}

static tn_value *thresholded_relu(tn_emitter *e, tn_value *x, const float *c) {
    return choose(e, BY_NUMBER(e, GREATER, x, c[0]), x, number_like(e, x, 0));
}

tn_value *tn_onnx_swish(tn_emitter *e, tn_value *x, float alpha) {
    return alpha == 1 ? UNARY(e, SILU, x)
                      : BINARY(e, MUL, x, UNARY(e, SIGMOID, BY_NUMBER(e, MUL, x, alpha)));
}

static const tn_onnx_activation activations[] = {
    {"Affine", affine, {"alpha", "beta"}, {1, 0}},
    {"Celu", celu, {"alpha"}, {1}},
    {"Clip", clip, {"min", "max"}, {-INFINITY, INFINITY}},
    {"Elu", elu, {"alpha"}, {1}},
    {"HardSigmoid", hard_sigmoid, {"alpha", "beta"}, {0.2F, 0.5F}},
    {"HardSwish", .op = TN_OP_HARD_SWISH},
    {"LeakyRelu", leaky_relu, {"alpha"}, {0.01F}},
    {"ParametricSoftplus", parametric_softplus, {"alpha", "beta"}, {1, 1}},
    {"Relu", .op = TN_OP_RELU},
    {"ScaledTanh", scaled_tanh, {"alpha", "beta"}, {1, 1}},
    {"Selu", selu, {"alpha", "gamma"}, {1.67326324F, 1.05070102F}},
    {"Sigmoid", .op = TN_OP_SIGMOID},
    {"Softplus", .op = TN_OP_SOFTPLUS},
    {"Softsign", softsign},
    {"Tanh", .op = TN_OP_TANH},
    {"ThresholdedRelu", thresholded_relu, {"alpha"}, {1}},
};

tn_onnx_activation tn_onnx_find_activation(const tn_onnx_node *n, tn_proto name) {
    char text[32];
    tn_format(text, sizeof text, "%.*s", TN_PROTO_TEXT(name));
    for (size_t i = 0; i < TN_LENGTH(activations); i++)
        if (tn_equal_ignoring_case(text, activations[i].name))
            return activations[i];
    tn_onnx_unsupported(n, "activation \"%s\" is not supported", text);
    return activations[0];
}

void tn_onnx_read_coefficients(const tn_onnx_node *n, const char *prefix, tn_onnx_activation *f) {
    for (size_t i = 0; i < TN_LENGTH(f->coefficients) && f->attributes[i]; i++) {
        char name[32];
        tn_format(name, sizeof name, "%s%s", prefix, f->attributes[i]);
        f->coefficients[i] = tn_onnx_float(n, name, f->coefficients[i]);
    }
}

tn_value *tn_onnx_activate(tn_emitter *e, const tn_onnx_activation *f, tn_value *x) {
    return f->formula ? f->formula(e, x, f->coefficients) : tn_onnx_apply(e, f->op, x, NULL);
}

static void lower_by_name(tn_onnx_node *n) {
    tn_onnx_activation f = tn_onnx_find_activation(n, tn_proto_child(n->proto, NODE_OP_TYPE));
    tn_onnx_read_coefficients(n, "", &f);
    n->out[0] = tn_onnx_activate(n->e, &f, n->in[0]);
}

enum {
    PLAIN,
    GATES /* the result multiplies a second input */
};

static void give(tn_onnx_node *n, tn_value *y) {
    n->out[0] = n->variant == GATES ? BINARY(n->e, MUL, y, n->in[1]) : y;
}

static void lower_gelu(tn_onnx_node *n) {
    const tn_gelu_attrs attrs = {tn_onnx_choice(n, "approximate", "none,tanh")};
    give(n, TN_EMIT(n->e, GELU, &attrs, n->in[0]));
}

static void lower_swish(tn_onnx_node *n) {
    give(n, tn_onnx_swish(n->e, n->in[0], tn_onnx_float(n, "alpha", 1)));
}

static void lower_mish(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, MUL, n->in[0], UNARY(n->e, TANH, UNARY(n->e, SOFTPLUS, n->in[0])));
}

const tn_onnx_operator tn_onnx_activation_operators[] = {
    {"Affine", lower_by_name, 1},
    {"Celu", lower_by_name, 1},
    {"Elu", lower_by_name, 1},
    {"GeGLU", lower_gelu, 2, GATES},
    {"Gelu", lower_gelu, 1, PLAIN},
    {"HardSigmoid", lower_by_name, 1},
    {"HardSwish", lower_by_name, 1},
    {"LeakyRelu", lower_by_name, 1},
    {"Mish", lower_mish, 1},
    {"ParametricSoftplus", lower_by_name, 1},
    {"Relu", lower_by_name, 1},
    {"ScaledTanh", lower_by_name, 1},
    {"Selu", lower_by_name, 1},
    {"Sigmoid", lower_by_name, 1},
    {"Softplus", lower_by_name, 1},
    {"Softsign", lower_by_name, 1},
    {"SwiGLU", lower_swish, 2, GATES},
    {"Swish", lower_swish, 1, PLAIN},
    {"Tanh", lower_by_name, 1},
    {"ThresholdedRelu", lower_by_name, 1},
    {0},
};
