/* Attention and rotary embeddings. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

#include <math.h>

static tn_value *swap_heads_and_steps(tn_emitter *e, tn_value *x) {
    return BINARY(e, TRANSPOSE, x, TN_EMIT_INTS(e, 0, 2, 1, 3));
}

tn_value *tn_onnx_split_heads(tn_emitter *e, tn_value *x, int64_t heads) {
    return swap_heads_and_steps(e, regroup(e, x, TN_EMIT_INTS(e, 0, 0, heads, -1)));
}

tn_value *tn_onnx_join_heads(tn_emitter *e, tn_value *x) {
    return regroup(e, swap_heads_and_steps(e, x), TN_EMIT_INTS(e, 0, 0, -1));
}

static tn_value *additive_mask(tn_emitter *e, tn_value *allowed, tn_dtype dtype) {
    return choose(e, allowed, tn_emit_scalar(e, dtype, 0), tn_emit_scalar(e, dtype, -INFINITY));
}

void tn_onnx_set_window(tn_emitter *e, tn_onnx_attention *a, tn_value *first, int64_t before,
                        int64_t after) {
    tn_value *positions =
        add_optional(e, unsqueeze(e, count_to(e, length_of(e, a->q, 2)), 1), first);
    if (before >= 0)
        a->starts = BY_NUMBER(e, SUB, positions, (double)before);
    if (after < 0)
        return;
    tn_value *ends = BY_NUMBER(e, ADD, positions, fmin((double)after, INT32_MAX) + 1);
    a->ends = a->ends ? BINARY(e, MIN, a->ends, ends) : ends;
}

/* The bias, with what lies outside each query's range of keys hidden. */
static tn_value *bias_with_ranges(tn_emitter *e, const tn_onnx_attention *a) {
    if (!a->starts && !a->ends)
        return a->bias;
    tn_value *keys = count_to(e, length_of(e, a->k, 2));
    tn_value *allowed = a->ends ? BINARY(e, LESS, keys, a->ends) : NULL;
    if (a->starts) {
        tn_value *begun = BINARY(e, GREATER_EQUAL, keys, a->starts);
        allowed = allowed ? BINARY(e, AND, allowed, begun) : begun;
    }
    return add_optional(e, additive_mask(e, allowed, a->q->dtype), a->bias);
}

/* x [B, H, S, D] times y [B, G, D, E], where neighbouring heads of x share one of y. */
static tn_value *grouped_product(tn_emitter *e, tn_value *x, tn_value *y, bool transpose_y) {
    tn_value *grouped =
        reshape(e, x, CONCAT(e, 0, dims_of(e, y, 0, 2), TN_EMIT_INTS(e, -1), dims_of(e, x, 3, 4)));
    tn_value *product =
        TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = transpose_y}, grouped, y);
    return reshape(e, product, CONCAT(e, 0, dims_of(e, x, 0, 3), dims_of(e, product, 3, 4)));
}

/* A query that may see no key has weights of zero. */
static tn_value *weigh(tn_emitter *e, const tn_onnx_attention *a, tn_value *scores) {
    if (a->sinks) {
        tn_value *shape = CONCAT(e, 0, dims_of(e, scores, 0, -1), TN_EMIT_INTS(e, 1));
        tn_value *sinks = BINARY(e, EXPAND, from_end(e, a->sinks, -3), shape);
        return tn_onnx_slice(e, UNARY(e, SOFTMAX, CONCAT(e, -1, scores, sinks)), -1, 0, -1);
    }
    tn_value *weights = UNARY(e, SOFTMAX, scores);
    if (!a->bias)
        return weights;
    tn_value *best = reduce(e, TN_REDUCE_MAX, scores, TN_EMIT_INTS(e, -1), true);
    return choose(e, BY_NUMBER(e, EQUAL, best, -INFINITY), number_like(e, scores, 0), weights);
}

static tn_value *scaled_scores(tn_emitter *e, tn_value *q, tn_value *k, float scale) {
    tn_value *factor =
        scale != 0 ? number_like(e, q, scale)
                   : cast(e, UNARY(e, RSQRT, cast(e, length_of(e, q, 3), TN_F64)), q->dtype);
    return grouped_product(e, BINARY(e, MUL, q, factor), k, true);
}

static tn_value *spell_attention(tn_emitter *e, tn_onnx_attention *a) {
    tn_value *q = a->q;
    if (a->causal)
        tn_onnx_set_window(e, a, NULL, -1, 0);
    a->bias = bias_with_ranges(e, a);
    tn_value *x = a->stages[TN_ONNX_SCORES] = scaled_scores(e, q, a->k, a->scale);
    if (a->cap > 0)
        x = BY_NUMBER(e, MUL, UNARY(e, TANH, BY_NUMBER(e, DIV, x, a->cap)), a->cap);
    a->stages[TN_ONNX_CAPPED_SCORES] = x;
    x = a->stages[TN_ONNX_BIASED_SCORES] = add_optional(e, x, a->bias);
    x = a->stages[TN_ONNX_WEIGHTS] = weigh(e, a, x);
    return grouped_product(e, x, cast(e, a->v, q->dtype), false);
}

tn_value *tn_onnx_attend(tn_emitter *e, tn_onnx_attention *a) {
    if (a->gives_stages)
        return spell_attention(e, a);
    const tn_attention_attrs attrs = {a->scale, a->causal};
    tn_value *v = a->v->dtype == TN_I8 ? a->v : cast(e, a->v, a->q->dtype);
    if (!a->starts && !a->ends && !a->sinks && !(a->cap > 0))
        return TN_EMIT(e, ATTENTION, &attrs, a->q, a->k, v, a->bias);
    return TN_EMIT(e, BANDED_ATTENTION, &attrs, a->q, a->k, v, a->bias, a->starts, a->ends,
                   a->sinks ? from_end(e, a->sinks, -3) : NULL,
                   a->cap > 0 ? number_like(e, a->q, a->cap) : NULL);
}

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_LENGTHS,
    INPUT_COUNT
};

static tn_value *mask_as_bias(const tn_onnx_node *n, tn_value *q, tn_value *k) {
    tn_emitter *e = n->e;
    tn_value *bias = n->in[MASK]->dtype == TN_BOOL ? additive_mask(e, n->in[MASK], q->dtype)
                                                   : cast(e, n->in[MASK], q->dtype);
    if (n->opset < 24)
        return bias;
    /* It may stop short of the last keys. */
    tn_value *shape = CONCAT(e, 0, dims_of(e, bias, 0, -1),
                             BINARY(e, SUB, dims_of(e, k, 2, 3), dims_of(e, bias, -1, INT64_MAX)));
    return CONCAT(e, -1, bias, BINARY(e, EXPAND, number_like(e, q, -INFINITY), shape));
}

/* Hides the keys that are padding, or outside each query's window. */
static void hide_keys(const tn_onnx_node *n, tn_onnx_attention *a) {
    tn_emitter *e = n->e;
    const int64_t before = tn_onnx_int(n, "left_window_size", -1);
    int64_t after = tn_onnx_int(n, "right_window_size", -1);
    if (tn_onnx_flag(n, "is_causal", false))
        after = 0;
    if (n->in[KEY_LENGTHS])
        a->ends = reshape(e, n->in[KEY_LENGTHS], TN_EMIT_INTS(e, -1, 1, 1, 1));
    a->causal = after == 0 && before < 0 && !n->in[PAST_KEY] && !a->ends;
    if (a->causal || (before < 0 && after < 0))
        return;
    tn_value *first = n->in[PAST_KEY] ? length_of(e, n->in[PAST_KEY], 2)
                      : a->ends       ? BINARY(e, SUB, a->ends, length_of(e, a->q, 2))
                                      : NULL;
    tn_onnx_set_window(e, a, first, before, after);
}

static void lower_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value **in = tn_onnx_inputs(n, INPUT_COUNT);
    tn_onnx_attention a = {in[QUERY],
                           in[KEY],
                           in[VALUE],
                           .scale = tn_onnx_float(n, "scale", 0),
                           .cap = tn_onnx_float(n, "softcap", 0),
                           .gives_stages = tn_onnx_wants(n, 3)};
    /* Operands may have their heads apart already, and no softmax is taken in less than f32. */
    tn_onnx_dismiss(n, "q_num_heads,kv_num_heads,softmax_precision");
    const bool heads_joined =
        a.q->shape.rank < 0 ? tn_onnx_has(n, "q_num_heads") : a.q->shape.rank == 3;
    if (heads_joined) {
        a.q = tn_onnx_split_heads(e, a.q, tn_onnx_size(n, "q_num_heads"));
        a.k = tn_onnx_split_heads(e, a.k, tn_onnx_size(n, "kv_num_heads"));
        a.v = tn_onnx_split_heads(e, a.v, tn_onnx_size(n, "kv_num_heads"));
    }
    if (a.scale == 0 && tn_onnx_has(n, "scale"))
        a.q = BY_NUMBER(e, MUL, a.q, 0);
    n->out[1] = a.k = in[PAST_KEY] ? CONCAT(e, 2, in[PAST_KEY], a.k) : a.k;
    n->out[2] = a.v = in[PAST_VALUE] ? CONCAT(e, 2, in[PAST_VALUE], a.v) : a.v;
    a.bias = in[MASK] ? mask_as_bias(n, a.q, a.k) : NULL;
    hide_keys(n, &a);
    tn_value *y = tn_onnx_attend(e, &a);
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, y) : y;
    const uint64_t stage = (uint64_t)tn_onnx_int(n, "qk_matmul_output_mode", 0);
    n->out[3] = stage < TN_LENGTH(a.stages) ? a.stages[stage] : NULL;
}

tn_value *tn_onnx_rotate(const tn_onnx_node *n, tn_value *x, tn_value *const tables[2],
                         tn_value *positions, bool interleaved) {
    tn_emitter *e = n->e;
    const int64_t width = tn_onnx_int(n, "rotary_embedding_dim", 0);
    tn_value *rows[2];
    for (size_t i = 0; i < 2; i++) {
        rows[i] = positions ? gather(e, tables[i], positions, 0) : tables[i];
        rows[i] = width > 0 ? tn_onnx_slice(e, rows[i], -1, 0, width / 2) : rows[i];
    }
    /* Only in com.microsoft may the tables be narrower than the heads. */
    const bool is_free = tn_proto_is(tn_proto_child(n->proto, NODE_DOMAIN), "com.microsoft");
    const int64_t turned = width > 0 || is_free || x->shape.rank != 4 ? width : x->shape.dims[3];
    const int64_t angles = rows[0]->shape.rank == 3 ? rows[0]->shape.dims[2] : TN_UNKNOWN;
    if (turned > 0 && angles != TN_UNKNOWN && turned != 2 * angles)
        return tn_onnx_invalid(n, "its tables must have an angle for each two features that turn");
    return TN_EMIT(e, ROTARY, &(tn_rotary_attrs){interleaved}, x, unsqueeze(e, rows[0], -3),
                   unsqueeze(e, rows[1], -3));
}

static void lower_rotary_embedding(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_onnx_dismiss(n, "num_heads"); /* unless they are joined */
    const bool heads_joined = tn_onnx_rank(n, x) == 3;
    x = heads_joined ? tn_onnx_split_heads(e, x, tn_onnx_size(n, "num_heads")) : x;
    x = tn_onnx_rotate(n, x, n->in + 1, tn_onnx_optional(n, 3),
                       tn_onnx_flag(n, "interleaved", false));
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, x) : x;
}

static tn_value *modify(tn_onnx_node *n, const char *name, tn_value *x) {
    const tn_proto graph = tn_proto_child(tn_onnx_attribute(n, name), ATTRIBUTE_GRAPH);
    tn_value *y = x;
    if (graph.data)
        tn_onnx_inline_graph(n, graph, &x, 1, &y, 1);
    return y;
}

static void lower_flex_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_dtype dtype = n->in[QUERY]->dtype;
    const tn_dtype precision =
        tn_onnx_dtype_attribute(n, "softmax_precision", dtype == TN_F64 ? TN_F64 : TN_F32);
    tn_value *x = scaled_scores(e, cast(e, n->in[QUERY], precision), cast(e, n->in[KEY], precision),
                                tn_onnx_float(n, "scale", 0));
    x = modify(n, "prob_mod", UNARY(e, SOFTMAX, modify(n, "score_mod", x)));
    n->out[0] = cast(e, grouped_product(e, x, cast(e, n->in[VALUE], precision), false), dtype);
}

const tn_onnx_operator tn_onnx_preview_operators[] = {
    {"FlexAttention", lower_flex_attention, 3},
    {0},
};

const tn_onnx_operator tn_onnx_attention_operators[] = {
    {"Attention", lower_attention, 3},
    {"LinearAttention", tn_onnx_lower_linear_attention, 3},
    {"RotaryEmbedding", lower_rotary_embedding, 3},
    {0},
};
