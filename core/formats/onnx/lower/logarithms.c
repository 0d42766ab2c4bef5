/* Exponentials and logarithms that must stay accurate where the plain formula cancels or overflows.
 */
#include "formats/onnx/formula.h"
#include "formats/onnx/subgraph.h"

#include <math.h>

/* The quotient makes up for what rounding 1 + x lost. */
static tn_value *log_of_one_plus(tn_emitter *e, tn_value *x) {
    tn_value *sum = BY_NUMBER(e, ADD, x, 1);
    tn_value *kept = BY_NUMBER(e, SUB, sum, 1);
    tn_value *y = BINARY(e, MUL, UNARY(e, LOG, sum), BINARY(e, DIV, x, kept));
    tn_value *unchanged =
        BINARY(e, OR, BY_NUMBER(e, EQUAL, kept, 0), BY_NUMBER(e, EQUAL, x, INFINITY));
    return choose(e, unchanged, x, y);
}

static void lower_log1p(tn_onnx_node *n) {
    n->out[0] = cast(n->e, log_of_one_plus(n->e, widen(n->e, n->in[0])), n->in[0]->dtype);
}

/* Near 0, exp(x) - 1 is tanh(x / 2) (exp(x) + 1), which subtracts nothing. */
static void lower_expm1(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = widen(e, n->in[0]);
    tn_value *size = UNARY(e, ABS, x);
    tn_value *power = UNARY(e, EXP, x);
    tn_value *near =
        BINARY(e, MUL, UNARY(e, TANH, BY_NUMBER(e, MUL, x, 0.5)), BY_NUMBER(e, ADD, power, 1));
    tn_value *y = choose(e, BY_NUMBER(e, LESS, size, 1), near, BY_NUMBER(e, SUB, power, 1));
    n->out[0] = cast(e, choose(e, BY_NUMBER(e, LESS, size, 1e-17), x, y), n->in[0]->dtype);
}

static tn_value *log_of_summed_powers(tn_emitter *e, tn_value *a, tn_value *b) {
    tn_value *larger = BINARY(e, MAX, a, b);
    tn_value *ratio = UNARY(e, EXP, BINARY(e, SUB, BINARY(e, MIN, a, b), larger));
    return choose(e, BY_NUMBER(e, LESS, UNARY(e, ABS, larger), INFINITY),
                  BINARY(e, ADD, larger, log_of_one_plus(e, ratio)), larger);
}

/* Each trip doubles the number of earlier elements that each one has taken in. */
static void lower_log_cum_sum_exp(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t axis = tn_onnx_axis(n, "axis", 0);
    tn_value *values[] = {tn_onnx_isolate_axis(e, widen(e, n->in[0]), axis), integer(e, 1)};
    tn_onnx_loop loop;
    if (!tn_onnx_begin_loop(n->reader, &loop, NULL, tn_emit_scalar(e, TN_BOOL, 1), values, 2))
        return;
    tn_value *x = loop.inputs[TN_LOOP_CARRIED];
    tn_value *reach = loop.inputs[TN_LOOP_CARRIED + 1];
    tn_value *earlier = BINARY(e, SUB, count_to(e, length_of(e, x, 1)), reach);
    tn_value *sums = log_of_summed_powers(e, x, gather(e, x, BY_NUMBER(e, MAX, earlier, 0), 1));
    values[0] = choose(e, unsqueeze(e, BY_NUMBER(e, LESS, earlier, 0), 1), x, sums);
    values[1] = BY_NUMBER(e, MUL, reach, 2);
    tn_onnx_end_loop(n->reader, &loop, BINARY(e, LESS, values[1], length_of(e, x, 1)), values, 2);
    n->out[0] = reshape(e, cast(e, values[0], n->in[0]->dtype), shape_of(e, n->in[0]));
}

const tn_onnx_operator tn_onnx_logarithm_operators[] = {
    {"Expm1", lower_expm1, 1},
    {"Log1p", lower_log1p, 1},
    {"LogCumSumExp", lower_log_cum_sum_exp, 1},
    {0},
};
