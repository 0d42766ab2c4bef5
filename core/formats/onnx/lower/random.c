/* Operators that draw random numbers. A model gives the same series each time that it is compiled
 * or its state is reset. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"
#include "tenon/half.h"

/* Gives f32. Each node keeps its place in its stream in a variable of its own. */
static tn_value *draw(const tn_onnx_node *n, tn_value *shape, bool normal) {
    /* Only in Dropout is it an int. */
    const bool is_int = tn_proto_is(tn_proto_child(n->proto, NODE_OP_TYPE), "Dropout");
    const int64_t seed =
        is_int ? tn_onnx_int(n, "seed", 0) : tn_f32_to_bits(tn_onnx_float(n, "seed", 0));
    tn_emitter *e = n->e;
    tn_variable_attrs position = {0};
    if (tn_onnx_ok(n->reader))
        tn_emit_check(e, tn_model_add_variable(e->model, "random position", &(tn_type){TN_I64},
                                               NULL, &position.variable, e->err));
    const tn_philox_attrs attrs = {seed, tn_onnx_has(n, "seed") ? 0 : 1 + position.variable,
                                   normal};
    tn_value *inputs[] = {shape, tn_emit(e, TN_OP_READ_VARIABLE, &position, NULL, NULL, 0)};
    tn_value *outputs[2];
    tn_emit_node(e, TN_OP_PHILOX, &attrs, inputs, 2, outputs, 2, NULL);
    tn_emit_node(e, TN_OP_WRITE_VARIABLE, &position, &outputs[1], 1, NULL, 0, NULL);
    return outputs[0];
}

enum {
    UNIFORM,
    NORMAL
};

static void lower_random(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *like = n->in[0];
    tn_value *y = draw(n, like ? shape_of(e, like) : tn_onnx_int_vector(n, "shape"),

                       n->variant == NORMAL);
    const double start = tn_onnx_float(n, n->variant == NORMAL ? "mean" : "low", 0);
    const double spread =
        n->variant == NORMAL ? tn_onnx_float(n, "scale", 1) : tn_onnx_float(n, "high", 1) - start;
    y = BY_NUMBER(e, MUL, y, spread);
    y = start == 0 ? y : BY_NUMBER(e, ADD, y, start);
    n->out[0] = cast(e, y, tn_onnx_dtype_attribute(n, "dtype", like ? like->dtype : TN_F32));
}

static void lower_bernoulli(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *chances = cast(e, n->in[0], TN_F32);
    tn_value *hits = BINARY(e, LESS, draw(n, shape_of(e, chances), false), chances);
    n->out[0] = cast(e, hits, tn_onnx_dtype_attribute(n, "dtype", n->in[0]->dtype));
}

/* The largest of the logits plus Gumbel noise is a sample of their distribution. */
static void lower_multinomial(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *logits = unsqueeze(e, cast(e, n->in[0], TN_F32), 1);
    tn_value *shape =
        CONCAT(e, 0, dims_of(e, logits, 0, 1), TN_EMIT_INTS(e, tn_onnx_int(n, "sample_size", 1)),
               dims_of(e, logits, 2, 3));
    tn_value *uniform = draw(n, shape, false);
    tn_value *noisy = BINARY(e, SUB, logits, UNARY(e, LOG, UNARY(e, NEG, UNARY(e, LOG, uniform))));
    const tn_arg_reduce_attrs attrs = {tn_onnx_dtype_attribute(n, "dtype", TN_I32)};
    n->out[0] = TN_EMIT(e, ARG_REDUCE, &attrs, noisy, integer(e, 2));
}

static void lower_dropout(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *given_ratio = tn_onnx_optional(n, 1);
    tn_value *training = tn_onnx_optional(n, 2);
    /* Before opset 12 the runtime chose whether to train, and Tenon does not. */
    tn_onnx_dismiss(n, n->opset < 12 ? "ratio,is_test" : "seed");
    if (!training || (tn_is_constant(training) && tn_value_count(training) == 1 &&
                      !tn_value_integer(training, 0))) {
        n->out[0] = x;
        if (tn_onnx_wants(n, 1))
            n->out[1] = BINARY(e, EXPAND, tn_emit_scalar(e, n->opset < 10 ? x->dtype : TN_BOOL, 1),
                               shape_of(e, x));
        return;
    }
    tn_value *ratio = given_ratio ? cast(e, given_ratio, TN_F32) : tn_emit_scalar(e, TN_F32, 0.5);
    ratio = BINARY(e, MUL, ratio, cast(e, training, TN_F32));
    n->out[1] = BINARY(e, GREATER_EQUAL, draw(n, shape_of(e, x), false), ratio);
    tn_value *kept_share = cast(e, BINARY(e, SUB, number_like(e, ratio, 1), ratio), x->dtype);
    n->out[0] = choose(e, n->out[1], BINARY(e, DIV, x, kept_share), number_like(e, x, 0));
}

const tn_onnx_operator tn_onnx_random_operators[] = {
    {"Bernoulli", lower_bernoulli, 1},
    {"Dropout", lower_dropout, 1},
    {"Multinomial", lower_multinomial, 1},
    {"RandomNormal", lower_random, 0, NORMAL},
    {"RandomNormalLike", lower_random, 1, NORMAL},
    {"RandomUniform", lower_random, 0, UNIFORM},
    {"RandomUniformLike", lower_random, 1, UNIFORM},
    {0},
};
