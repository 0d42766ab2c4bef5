/* LinearAttention, as a loop over time that carries a [B, G, key size, value size] state. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "formats/onnx/subgraph.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_STATE,
    DECAY,
    BETA,
    INPUT_COUNT
};
enum {
    GATED_DELTA,
    GATED,
    DELTA,
    LINEAR
};

/* From [B, T, G * size] to [B, T, G, size, 1]. Beta may have one number for all groups. */
static tn_value *as_columns(tn_emitter *e, tn_value *x, int64_t groups) {
    return x ? regroup(e, widen(e, x), TN_EMIT_INTS(e, 0, 0, groups, -1, 1)) : NULL;
}

/* Updates the state with one step's operands, and returns the queries' results. */
static tn_value *take_step(tn_emitter *e, tn_value *const *step, tn_value **state) {
    const tn_mat_mul_attrs by_columns = {.transpose_a = true};
    if (step[DECAY])
        *state = BINARY(e, MUL, *state, UNARY(e, EXP, step[DECAY]));
    tn_value *news = step[VALUE];
    if (step[BETA]) {
        tn_value *remembered = TN_EMIT(e, MAT_MUL, &by_columns, step[KEY], *state);
        news = BINARY(e, MUL, BINARY(e, SUB, news, remembered), step[BETA]);
    }
    *state = BINARY(e, ADD, *state, BINARY(e, MUL, step[KEY], news));
    return BINARY(e, MAT_MUL, step[QUERY], *state);
}

void tn_onnx_lower_linear_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t groups = tn_onnx_size(n, "kv_num_heads");
    const int64_t sharing = tn_onnx_size(n, "q_num_heads") / groups;
    const int32_t rule = tn_onnx_choice(n, "update_rule", "gated_delta,gated,delta,linear");
    tn_value *series[INPUT_COUNT] = {
        [QUERY] = regroup(e, widen(e, n->in[QUERY]), TN_EMIT_INTS(e, 0, 0, groups, sharing, -1)),
        [KEY] = as_columns(e, n->in[KEY], groups)};
    series[VALUE] = regroup(e, widen(e, n->in[VALUE]), TN_EMIT_INTS(e, 0, 0, groups, 1, -1));
    if (rule == GATED_DELTA || rule == GATED)
        series[DECAY] = as_columns(e, tn_onnx_required(n, DECAY), groups);
    if (rule == GATED_DELTA || rule == DELTA)
        series[BETA] =
            regroup(e, widen(e, tn_onnx_required(n, BETA)), TN_EMIT_INTS(e, 0, 0, -1, 1, 1));
    tn_value *keys = series[KEY];
    tn_value *state = n->in[PAST_STATE]
                          ? widen(e, n->in[PAST_STATE])
                          : BINARY(e, EXPAND, number_like(e, keys, 0),
                                   CONCAT(e, 0, dims_of(e, keys, 0, 1), dims_of(e, keys, 2, 4),
                                          dims_of(e, series[VALUE], 4, 5)));
    tn_onnx_loop loop;
    if (!tn_onnx_begin_loop(n->reader, &loop, length_of(e, keys, 1), NULL, &state, 1))
        return;
    for (size_t i = 0; i < INPUT_COUNT; i++)
        if (series[i])
            series[i] =
                gather(e, tn_onnx_capture(n->reader, series[i]), loop.inputs[TN_LOOP_TRIP], 1);
    tn_value *results[2] = {loop.inputs[TN_LOOP_CARRIED]};
    results[1] = take_step(e, series, &results[0]);
    results[1] = regroup(e, results[1], TN_EMIT_INTS(e, 0, -1));
    tn_onnx_end_loop(n->reader, &loop, NULL, results, 2);

    const float scale = tn_onnx_float(n, "scale", 0);
    tn_value *factor = scale != 0 ? number_like(e, keys, scale)
                                  : UNARY(e, RSQRT, cast(e, length_of(e, keys, 3), keys->dtype));
    tn_value *y =
        BINARY(e, MUL, BINARY(e, TRANSPOSE, results[1], TN_EMIT_INTS(e, 1, 0, 2)), factor);
    n->out[0] = cast(e, y, n->in[QUERY]->dtype);
    n->out[1] = cast(e, results[0], n->in[n->in[PAST_STATE] ? PAST_STATE : QUERY]->dtype);
}
