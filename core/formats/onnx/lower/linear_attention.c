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

/* From a stack of the steps' results to [B, T, ...]. With no steps, it lacks their shape. */
static tn_value *batch_first(tn_emitter *e, tn_value *stack, tn_value *steps, tn_value *shape,
                             size_t rank) {
    return BINARY(e, TRANSPOSE, reshape(e, stack, CONCAT(e, 0, steps, shape)),
                  tn_emit_ints(e, (const int64_t[]){1, 0, 2, 3, 4}, rank + 1));
}

/* Repeats the heads of x [B, T, heads, ...] until there are as many as groups. */
static tn_value *repeat_heads(tn_emitter *e, tn_value *x, int64_t groups) {
    tn_value *scaled = BINARY(e, MUL, count_to(e, integer(e, groups)), length_of(e, x, 2));
    return gather(e, x, BY_NUMBER(e, DIV, scaled, (double)groups), 2);
}

void tn_onnx_lower_linear_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t heads = tn_onnx_size(n, "q_num_heads");
    const int64_t key_heads = tn_onnx_size(n, "kv_num_heads");
    const int64_t groups =
        tn_onnx_int(n, "v_num_heads", 0) ? tn_onnx_size(n, "v_num_heads") : key_heads;
    const int64_t sharing = heads > groups ? heads / groups : 1;
    if (groups % key_heads || (heads > groups ? heads % groups : groups % heads))
        tn_onnx_invalid(n, "its numbers of heads must divide each other");
    tn_onnx_dismiss(n, "chunk_size"); /* a hint for speed */
    const int32_t rule = tn_onnx_choice(n, "update_rule", "gated_delta,gated,delta,linear");
    tn_value *series[INPUT_COUNT] = {
        [QUERY] = regroup(e, widen(e, n->in[QUERY]),
                          TN_EMIT_INTS(e, 0, 0, heads / sharing, sharing, -1))};
    /* In com.microsoft, kv_num_heads counts the values' heads, and the keys may have fewer. */
    series[KEY] = regroup(e, widen(e, n->in[KEY]),
                          CONCAT(e, 0, TN_EMIT_INTS(e, 0, 0, -1), dims_of(e, series[QUERY], 4, 5),
                                 TN_EMIT_INTS(e, 1)));
    series[KEY] = repeat_heads(e, series[KEY], groups);
    if (heads < groups)
        series[QUERY] = repeat_heads(e, series[QUERY], groups);
    series[VALUE] = regroup(e, widen(e, n->in[VALUE]), TN_EMIT_INTS(e, 0, 0, groups, 1, -1));
    if (rule == GATED_DELTA || rule == GATED)
        series[DECAY] = as_columns(e, tn_onnx_required(n, DECAY), groups);
    if (rule == GATED_DELTA || rule == DELTA)
        series[BETA] =
            regroup(e, widen(e, tn_onnx_required(n, BETA)), TN_EMIT_INTS(e, 0, 0, -1, 1, 1));
    tn_value *keys = series[KEY];
    tn_value *state = tn_onnx_optional(n, PAST_STATE)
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
    tn_value *results[3] = {loop.inputs[TN_LOOP_CARRIED]};
    results[1] = take_step(e, series, &results[0]);
    results[1] = regroup(e, results[1], TN_EMIT_INTS(e, 0, -1));
    results[2] = results[0];
    tn_onnx_end_loop(n->reader, &loop, NULL, results, 2 + tn_onnx_wants(n, 2));

    const float scale = tn_onnx_float(n, "scale", 0);
    tn_value *factor = scale != 0 ? number_like(e, keys, scale)
                                  : UNARY(e, RSQRT, cast(e, length_of(e, keys, 3), keys->dtype));
    tn_value *steps = dims_of(e, keys, 1, 2);
    tn_value *width = BY_NUMBER(e, MUL, dims_of(e, state, 3, 4), (double)(groups * sharing));
    tn_value *y = BINARY(
        e, MUL, batch_first(e, results[1], steps, CONCAT(e, 0, dims_of(e, state, 0, 1), width), 2),
        factor);
    n->out[0] = cast(e, y, n->in[QUERY]->dtype);
    n->out[1] = cast(e, results[0], n->in[n->in[PAST_STATE] ? PAST_STATE : QUERY]->dtype);
    if (tn_onnx_wants(n, 2))
        n->out[2] =
            cast(e, batch_first(e, results[2], steps, shape_of(e, state), 4), n->out[1]->dtype);
}
