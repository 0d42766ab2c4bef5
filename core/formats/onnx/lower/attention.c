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

tn_value *tn_onnx_additive_mask(tn_emitter *e, tn_value *allowed, tn_dtype dtype) {
    return choose(e, allowed, tn_emit_scalar(e, dtype, 0), tn_emit_scalar(e, dtype, -INFINITY));
}

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_LENGTHS
};

/* What is added to the scores; NULL for nothing. `causal` asks for that to be part of it. */
static tn_value *attention_bias(const tn_onnx_node *n, tn_value *q, tn_value *k, bool causal) {
    tn_emitter *e = n->e;
    tn_value *bias = n->in[MASK];
    if (bias)
        bias = bias->dtype == TN_BOOL ? tn_onnx_additive_mask(e, bias, q->dtype)
                                      : cast(e, bias, q->dtype);
    if (bias && n->opset >= 24) { /* it may stop short of the last keys */
        tn_value *shape =
            CONCAT(e, 0, dims_of(e, bias, 0, -1),
                   BINARY(e, SUB, dims_of(e, k, 2, 3), dims_of(e, bias, -1, INT64_MAX)));
        bias = CONCAT(e, -1, bias, BINARY(e, EXPAND, number_like(e, q, -INFINITY), shape));
    }
    if (!causal && !n->in[KEY_LENGTHS])
        return bias;
    tn_value *lengths =
        n->in[KEY_LENGTHS] ? reshape(e, n->in[KEY_LENGTHS], TN_EMIT_INTS(e, -1, 1, 1, 1)) : NULL;
    tn_value *seen = lengths;
    if (causal) {
        tn_value *queries = length_of(e, q, 2);
        tn_value *earlier = n->in[PAST_KEY] ? length_of(e, n->in[PAST_KEY], 2)
                            : lengths       ? BINARY(e, SUB, lengths, queries)
                                            : NULL;
        seen =
            add_optional(e, BY_NUMBER(e, ADD, unsqueeze(e, count_to(e, queries), 1), 1), earlier);
    }
    tn_value *allowed = BINARY(e, LESS, count_to(e, length_of(e, k, 2)), seen);
    return add_optional(e, tn_onnx_additive_mask(e, allowed, q->dtype), bias);
}

/* x [B, H, S, D] times y [B, G, D, E], where neighbouring heads of x share one of y. */
static tn_value *grouped_product(tn_emitter *e, tn_value *x, tn_value *y, bool transpose_y) {
    tn_value *grouped =
        reshape(e, x, CONCAT(e, 0, dims_of(e, y, 0, 2), TN_EMIT_INTS(e, -1), dims_of(e, x, 3, 4)));
    tn_value *product =
        TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = transpose_y}, grouped, y);
    return reshape(e, product, CONCAT(e, 0, dims_of(e, x, 0, 3), dims_of(e, product, 3, 4)));
}

/* Step by step, for a node that caps its scores or gives them as an output. */
static tn_value *spell_attention(tn_onnx_node *n, tn_value *q, tn_value *k, tn_value *v,
                                 tn_value *bias) {
    tn_emitter *e = n->e;
    tn_value *scale = tn_onnx_has(n, "scale")
                          ? number_like(e, q, tn_onnx_float(n, "scale", 1))
                          : cast(e, UNARY(e, RSQRT, cast(e, length_of(e, q, 3), TN_F64)), q->dtype);
    const float cap = tn_onnx_float(n, "softcap", 0);
    tn_value *stages[4];
    stages[0] = grouped_product(e, BINARY(e, MUL, q, scale), k, true);
    stages[1] = cap > 0 ? BY_NUMBER(e, MUL, UNARY(e, TANH, BY_NUMBER(e, DIV, stages[0], cap)), cap)
                        : stages[0];
    stages[2] = add_optional(e, stages[1], bias);
    stages[3] = UNARY(e, SOFTMAX, stages[2]);
    const uint64_t stage = (uint64_t)tn_onnx_int(n, "qk_matmul_output_mode", 0);
    n->out[3] = stage < TN_LENGTH(stages) ? stages[stage] : NULL;
    return grouped_product(e, stages[3], cast(e, v, q->dtype), false);
}

static void lower_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *q = n->in[QUERY];
    tn_value *k = n->in[KEY];
    tn_value *v = n->in[VALUE];
    if (tn_onnx_int(n, "left_window_size", -1) >= 0 || tn_onnx_int(n, "right_window_size", -1) >= 0)
        tn_onnx_unsupported(n, "sliding windows are not supported");
    const bool heads_joined =
        q->shape.rank < 0 ? tn_onnx_has(n, "q_num_heads") : q->shape.rank == 3;
    if (heads_joined) {
        q = tn_onnx_split_heads(e, q, tn_onnx_size(n, "q_num_heads"));
        k = tn_onnx_split_heads(e, k, tn_onnx_size(n, "kv_num_heads"));
        v = tn_onnx_split_heads(e, v, tn_onnx_size(n, "kv_num_heads"));
    }
    n->out[1] = k = n->in[PAST_KEY] ? CONCAT(e, 2, n->in[PAST_KEY], k) : k;
    n->out[2] = v = n->in[PAST_VALUE] ? CONCAT(e, 2, n->in[PAST_VALUE], v) : v;

    const bool spelled = tn_onnx_wants(n, 3) || tn_onnx_float(n, "softcap", 0) > 0;
    const bool causal = tn_onnx_flag(n, "is_causal", false);
    const tn_attention_attrs attrs = {tn_onnx_float(n, "scale", 0), .causal = causal && !spelled &&
                                                                              !n->in[PAST_KEY] &&
                                                                              !n->in[KEY_LENGTHS]};
    tn_value *bias = attention_bias(n, q, k, causal && !attrs.causal);
    tn_value *y = spelled ? spell_attention(n, q, k, v, bias)
                          : TN_EMIT(e, ATTENTION, &attrs, q, k, cast(e, v, q->dtype), bias);
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, y) : y;
}

tn_value *tn_onnx_rotate(tn_emitter *e, tn_value *x, tn_value *cosines, tn_value *sines,
                         tn_value *width, bool interleaved) {
    tn_value *parts[2] = {x};
    if (width) {
        tn_value *sizes = CONCAT(e, 0, as_vector(e, width), TN_EMIT_INTS(e, -1));
        tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){3}, TN_LIST(tn_value *, x, sizes), parts, 2,
                     NULL);
    }
    const int64_t pair_axis = interleaved ? 4 : 3;
    tn_value *pairs =
        regroup(e, parts[0],
                interleaved ? TN_EMIT_INTS(e, 0, 0, 0, -1, 2) : TN_EMIT_INTS(e, 0, 0, 0, 2, -1));
    tn_value *a = tn_onnx_slice(e, pairs, pair_axis, 0, 1);
    tn_value *b = tn_onnx_slice(e, pairs, pair_axis, 1, 2);
    tn_value *added_axes = TN_EMIT_INTS(e, 1, pair_axis);
    cosines = BINARY(e, UNSQUEEZE, cosines, added_axes);
    sines = BINARY(e, UNSQUEEZE, sines, added_axes);
    tn_value *real = BINARY(e, SUB, BINARY(e, MUL, a, cosines), BINARY(e, MUL, b, sines));
    tn_value *imaginary = BINARY(e, ADD, BINARY(e, MUL, a, sines), BINARY(e, MUL, b, cosines));
    tn_value *y = regroup(e, CONCAT(e, pair_axis, real, imaginary), TN_EMIT_INTS(e, 0, 0, 0, -1));
    return width ? CONCAT(e, 3, y, parts[1]) : y;
}

static void lower_rotary_embedding(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *positions = n->in[3];
    const int64_t width = tn_onnx_int(n, "rotary_embedding_dim", 0);
    const bool heads_joined = tn_onnx_rank(n, x) == 3;
    x = heads_joined ? tn_onnx_split_heads(e, x, tn_onnx_size(n, "num_heads")) : x;
    x = tn_onnx_rotate(e, x, positions ? gather(e, n->in[1], positions, 0) : n->in[1],
                       positions ? gather(e, n->in[2], positions, 0) : n->in[2],
                       width ? integer(e, width) : NULL, tn_onnx_flag(n, "interleaved", false));
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, x) : x;
}

const tn_onnx_operator tn_onnx_attention_operators[] = {
    {"Attention", lower_attention, 3},
    {"LinearAttention", tn_onnx_lower_linear_attention, 3},
    {"RotaryEmbedding", lower_rotary_embedding, 3},
    {0},
};
