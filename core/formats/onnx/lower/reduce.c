/* Reductions, and the losses that are made of them. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

#include <math.h>

/* NULL for all axes. */
static tn_value *reduced_axes(const tn_onnx_node *n) {
    tn_value *axes = tn_onnx_list(n, 1, "axes");
    tn_emitter *e = n->e;
    const int64_t count = axes ? tn_shape_count(&axes->shape) : 0;
    if (tn_onnx_flag(n, "noop_with_empty_axes", false) || count > 0)
        return axes ? axes : tn_emit_ints(e, NULL, 0);
    if (count == 0)
        return NULL;
    /* The list may yet turn out empty, which means every axis. */
    tn_value *is_empty = cast(e, BY_NUMBER(e, EQUAL, length_of(e, axes, 0), 0), TN_I64);
    return CONCAT(e, 0, cast(e, axes, TN_I64),
                  count_to(e, BINARY(e, MUL, rank_of(e, n->in[0]), is_empty)));
}

static tn_value *reduce_as_asked(const tn_onnx_node *n, tn_reduction kind, tn_value *x) {
    return reduce(n->e, kind, x, reduced_axes(n), tn_onnx_flag(n, "keepdims", true));
}

static void lower_reduce(tn_onnx_node *n) {
    n->out[0] = reduce_as_asked(n, (tn_reduction)n->variant, n->in[0]);
}

/* The variant is what is done to each element first. */
static void lower_sum_of(tn_onnx_node *n) {
    n->out[0] =
        reduce_as_asked(n, TN_REDUCE_SUM, tn_onnx_apply(n->e, (tn_op)n->variant, n->in[0], NULL));
}

static void lower_l2(tn_onnx_node *n) {
    tn_value *sum = reduce_as_asked(n, TN_REDUCE_SUM, UNARY(n->e, SQUARE, widen(n->e, n->in[0])));
    n->out[0] = cast(n->e, UNARY(n->e, SQRT, sum), n->in[0]->dtype);
}

static void lower_log_sum(tn_onnx_node *n) {
    tn_value *sum = reduce_as_asked(n, TN_REDUCE_SUM, widen(n->e, n->in[0]));
    n->out[0] = cast(n->e, UNARY(n->e, LOG, sum), n->in[0]->dtype);
}

static void lower_log_sum_exp(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = widen(e, n->in[0]);
    tn_value *peak = reduce(e, TN_REDUCE_MAX, x, reduced_axes(n), true);
    peak = choose(e, BY_NUMBER(e, LESS, UNARY(e, ABS, peak), INFINITY), peak, number_like(e, x, 0));
    tn_value *sum = reduce_as_asked(n, TN_REDUCE_SUM, UNARY(e, EXP, BINARY(e, SUB, x, peak)));
    tn_value *y = BINARY(e, ADD, UNARY(e, LOG, sum), reduce_as_asked(n, TN_REDUCE_MAX, peak));
    n->out[0] = cast(e, y, n->in[0]->dtype);
}

static void lower_arg_reduce(tn_onnx_node *n) {
    const tn_arg_reduce_attrs attrs = {TN_I64, n->variant == TN_REDUCE_MIN,
                                       tn_onnx_flag(n, "select_last_index", false),
                                       tn_onnx_flag(n, "keepdims", true)};
    n->out[0] =
        TN_EMIT(n->e, ARG_REDUCE, &attrs, n->in[0], integer(n->e, tn_onnx_axis(n, "axis", 0)));
}

static void lower_cumulate(tn_onnx_node *n) {
    const tn_cumulate_attrs attrs = {n->variant, tn_onnx_flag(n, "exclusive", false),
                                     tn_onnx_flag(n, "reverse", false)};
    n->out[0] = TN_EMIT(n->e, CUMULATE, &attrs, n->in[0], as_scalar(n->e, n->in[1]));
}

static tn_value *negative_log_likelihood(const tn_onnx_node *n, tn_value *log_probabilities) {
    enum {
        MEAN,
        SUM,
        NONE
    };
    tn_emitter *e = n->e;
    tn_value *labels = cast(e, n->in[1], TN_I64);
    tn_value *zero = number_like(e, log_probabilities, 0);
    tn_value *ignored = tn_emit_scalar(e, TN_BOOL, 0);
    if (tn_onnx_has(n, "ignore_index")) {
        tn_value *index = as_scalar(e, TN_EMIT_INTS(e, tn_onnx_int(n, "ignore_index", 0)));
        ignored = BINARY(e, EQUAL, labels, index);
        labels = choose(e, ignored, integer(e, 0), labels);
    }
    tn_value *weights = tn_onnx_optional(n, 2)
                            ? gather(e, n->in[2], labels, 0)
                            : BINARY(e, EXPAND, number_like(e, zero, 1), shape_of(e, labels));
    tn_value *picked = TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){1}, log_probabilities,
                               unsqueeze(e, labels, 1));
    tn_value *loss =
        choose(e, ignored, zero, BINARY(e, MUL, UNARY(e, NEG, squeeze(e, picked, 1)), weights));
    const int32_t reduction = tn_onnx_choice(n, "reduction", "mean,sum,none");
    if (reduction == NONE)
        return loss;
    loss = reduce(e, TN_REDUCE_SUM, loss, NULL, false);
    if (reduction == SUM)
        return loss;
    return BINARY(e, DIV, loss,
                  reduce(e, TN_REDUCE_SUM, choose(e, ignored, zero, weights), NULL, false));
}

static void lower_likelihood_loss(tn_onnx_node *n) {
    n->out[0] = negative_log_likelihood(n, n->in[0]);
}

static void lower_cross_entropy_loss(tn_onnx_node *n) {
    const tn_softmax_attrs attrs = {.axis = 1, .beta = 1};
    n->out[1] = TN_EMIT(n->e, LOG_SOFTMAX, &attrs, n->in[0]);
    n->out[0] = negative_log_likelihood(n, n->out[1]);
}

const tn_onnx_operator tn_onnx_reduce_operators[] = {
    {"ArgMax", lower_arg_reduce, 1, TN_REDUCE_MAX},
    {"ArgMin", lower_arg_reduce, 1, TN_REDUCE_MIN},
    {"CumProd", lower_cumulate, 2, TN_REDUCE_PRODUCT},
    {"CumSum", lower_cumulate, 2, TN_REDUCE_SUM},
    {"NegativeLogLikelihoodLoss", lower_likelihood_loss, 2},
    {"ReduceL1", lower_sum_of, 1, TN_OP_ABS},
    {"ReduceL2", lower_l2, 1},
    {"ReduceLogSum", lower_log_sum, 1},
    {"ReduceLogSumExp", lower_log_sum_exp, 1},
    {"ReduceMax", lower_reduce, 1, TN_REDUCE_MAX},
    {"ReduceMean", lower_reduce, 1, TN_REDUCE_MEAN},
    {"ReduceMin", lower_reduce, 1, TN_REDUCE_MIN},
    {"ReduceProd", lower_reduce, 1, TN_REDUCE_PRODUCT},
    {"ReduceSum", lower_reduce, 1, TN_REDUCE_SUM},
    {"ReduceSumSquare", lower_sum_of, 1, TN_OP_SQUARE},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy_loss, 2},
    {0},
};
