/* The fused float operators of the com.microsoft domain that optimized exports use. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

enum {
    BY_ERF,
    BY_TANH
};

static void lower_gelu(tn_onnx_node *n) {
    const tn_gelu_attrs attrs = {.approximate = n->variant == BY_TANH};
    n->out[0] = TN_EMIT(n->e, GELU, &attrs, add_optional(n->e, n->in[0], n->in[1]));
}

static void lower_quick_gelu(tn_onnx_node *n) {
    tn_value *scaled = BY_NUMBER(n->e, MUL, n->in[0], tn_onnx_float(n, "alpha", 1.702F));
    n->out[0] = BINARY(n->e, MUL, n->in[0], UNARY(n->e, SIGMOID, scaled));
}

static void lower_fused_mat_mul(tn_onnx_node *n) {
    if (tn_onnx_flag(n, "transBatchA", false) || tn_onnx_flag(n, "transBatchB", false))
        tn_onnx_unsupported(n, "transposed batches are not supported");
    n->out[0] = tn_onnx_gemm(n, n->in[0], n->in[1], NULL);
}

static tn_value *normalize(const tn_onnx_node *n, tn_op op, tn_value *x, tn_value *scale,
                           tn_value *bias) {
    const tn_norm_attrs attrs = {-1, tn_onnx_float(n, "epsilon", 1e-12F)};
    return tn_emit(n->e, op, &attrs, NULL, TN_LIST(tn_value *, x, scale, bias));
}

static void lower_skip_norm(tn_onnx_node *n) {
    const bool has_beta = n->variant == TN_OP_LAYER_NORM;
    n->out[3] = BINARY(n->e, ADD, add_optional(n->e, n->in[0], n->in[3 + has_beta]), n->in[1]);
    n->out[0] = normalize(n, (tn_op)n->variant, n->out[3], n->in[2], has_beta ? n->in[3] : NULL);
}

static void lower_embed_norm(tn_onnx_node *n) {
    enum {
        TOKENS,
        SEGMENTS,
        WORDS,
        PLACES,
        SEGMENT_TABLE,
        GAMMA,
        BETA,
        MASK,
        POSITIONS
    };
    tn_emitter *e = n->e;
    tn_value *tokens = n->in[TOKENS];
    tn_value *positions =
        n->in[POSITIONS] ? n->in[POSITIONS] : count_to(e, length_of(e, tokens, 1));
    tn_value *sum = BINARY(e, ADD, gather(e, tn_onnx_required(n, WORDS), tokens, 0),
                           gather(e, tn_onnx_required(n, PLACES), positions, 0));
    if (n->in[SEGMENTS])
        sum =
            BINARY(e, ADD, sum, gather(e, tn_onnx_required(n, SEGMENT_TABLE), n->in[SEGMENTS], 0));
    n->out[0] = normalize(n, TN_OP_LAYER_NORM, sum, n->in[GAMMA], n->in[BETA]);
    n->out[1] = reduce(e, TN_REDUCE_SUM, n->in[MASK] ? n->in[MASK] : BY_NUMBER(e, MUL, tokens, 0),
                       TN_EMIT_INTS(e, 1), false);
    n->out[2] = sum;
}

/* ---- Attention ---- */

/* A mask is each entry's number of keys [B], or flags for keys [B, T] or for pairs [B, S, T]. */
static tn_value *padding_bias(const tn_onnx_node *n, tn_value *mask, tn_value *k) {
    tn_emitter *e = n->e;
    const int32_t rank = tn_onnx_rank(n, mask);
    if (rank < 1 || rank > 3)
        return tn_onnx_unsupported(n, "a mask of rank %d is not supported", (int)rank);
    mask = BINARY(e, UNSQUEEZE, cast(e, mask, TN_I64),
                  tn_emit_ints(e, (const int64_t[]){1, 2, 3}, (size_t)(4 - rank)));
    tn_value *allowed = rank == 1 ? BINARY(e, LESS, count_to(e, length_of(e, k, 2)), mask)
                                  : BY_NUMBER(e, GREATER, mask, 0);
    return choose(e, allowed, number_like(e, k, 0),
                  number_like(e, k, tn_onnx_float(n, "mask_filter_value", -10000)));
}

/* How far each query [..., S] is beyond each key: [..., S, T]. */
static tn_value *distances(tn_emitter *e, tn_value *positions, tn_value *k) {
    return BINARY(e, SUB, unsqueeze(e, positions, -1), count_to(e, length_of(e, k, 2)));
}

/* q, k and v are [B, H, steps, D], and the keys end with those of the queries. */
static tn_value *attend(const tn_onnx_node *n, tn_value *const qkv[3], tn_value *mask,
                        tn_value *bias) {
    tn_emitter *e = n->e;
    tn_value *k = qkv[1];
    if (mask)
        bias = add_optional(e, padding_bias(n, mask, k), bias);
    if (tn_onnx_flag(n, "unidirectional", false)) {
        tn_value *queries = length_of(e, qkv[0], 2);
        tn_value *positions =
            BINARY(e, ADD, count_to(e, queries), BINARY(e, SUB, length_of(e, k, 2), queries));
        tn_value *allowed = BY_NUMBER(e, GREATER_EQUAL, distances(e, positions, k), 0);
        bias = add_optional(e, tn_onnx_additive_mask(e, allowed, k->dtype), bias);
    }
    const tn_attention_attrs attrs = {tn_onnx_float(n, "scale", 0)};
    return tn_onnx_join_heads(e, TN_EMIT(e, ATTENTION, &attrs, qkv[0], k, qkv[2], bias));
}

static void lower_packed_attention(tn_onnx_node *n) {
    enum {
        INPUT,
        WEIGHTS,
        BIAS,
        MASK,
        PAST,
        SCORE_BIAS
    };
    tn_emitter *e = n->e;
    if (tn_onnx_flag(n, "do_rotary", false) || tn_onnx_flag(n, "past_present_share_buffer", false))
        tn_onnx_unsupported(n, "do_rotary and past_present_share_buffer are not supported");
    tn_value *packed = TN_EMIT(e, MAT_MUL, NULL, n->in[INPUT], n->in[WEIGHTS], n->in[BIAS]);
    tn_value *sizes = tn_onnx_int_vector(n, "qkv_hidden_sizes");
    tn_value *qkv[3];
    tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){-1}, TN_LIST(tn_value *, packed, sizes), qkv, 3,
                 NULL);
    for (int64_t i = 0; i < 3; i++) {
        qkv[i] = tn_onnx_split_heads(e, qkv[i], tn_onnx_size(n, "num_heads"));
        if (i > 0 && n->in[PAST])
            qkv[i] = CONCAT(e, 2, item_of(e, n->in[PAST], i - 1), qkv[i]);
    }
    n->out[0] = attend(n, qkv, n->in[MASK], n->in[SCORE_BIAS]);
    if (tn_onnx_wants(n, 1))
        n->out[1] = CONCAT(e, 0, unsqueeze(e, qkv[1], 0), unsqueeze(e, qkv[2], 0));
}

static void lower_multi_head_attention(tn_onnx_node *n) {
    enum {
        QUERY,
        KEY,
        VALUE,
        BIAS,
        MASK,
        SCORE_BIAS,
        PAST_KEY,
        PAST_VALUE,
        PAST_LENGTH
    };
    tn_emitter *e = n->e;
    if (!n->in[KEY] || !n->in[VALUE] || n->in[PAST_LENGTH]) {
        tn_onnx_unsupported(n, "packed operands and shared caches are not supported");
        return;
    }
    tn_value *qkv[3] = {n->in[QUERY], n->in[KEY], n->in[VALUE]};
    tn_value *biases[3] = {0};
    if (n->in[BIAS]) {
        tn_value *width = dims_of(e, qkv[0], 2, 3);
        tn_value *inputs[] = {n->in[BIAS], CONCAT(e, 0, width, width, TN_EMIT_INTS(e, -1))};
        tn_emit_node(e, TN_OP_SPLIT, NULL, inputs, 2, biases, 3, NULL);
    }
    for (size_t i = QUERY; i <= VALUE; i++) {
        if (qkv[i]->shape.rank != 4)
            qkv[i] = tn_onnx_split_heads(e, add_optional(e, qkv[i], biases[i]),
                                         tn_onnx_size(n, "num_heads"));
        if (i >= KEY && n->in[PAST_KEY + i - KEY])
            qkv[i] = CONCAT(e, 2, n->in[PAST_KEY + i - KEY], qkv[i]);
        n->out[i] = qkv[i];
    }
    n->out[0] = attend(n, qkv, n->in[MASK], n->in[SCORE_BIAS]);
}

static tn_value *rotate_at(tn_emitter *e, tn_value *x, tn_value *const tables[2],
                           tn_value *positions, bool interleaved) {
    tn_value *width = BY_NUMBER(e, MUL, length_of(e, tables[0], 1), 2);
    return tn_onnx_rotate(e, x, gather(e, tables[0], positions, 0),
                          gather(e, tables[1], positions, 0), width, interleaved);
}

static void lower_rotary_embedding(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    const bool heads_joined = tn_onnx_rank(n, x) == 3;
    if (heads_joined && tn_onnx_int(n, "num_heads", 0)) {
        x = tn_onnx_split_heads(e, x, tn_onnx_size(n, "num_heads"));
    } else if (heads_joined) { /* the tables cover whole heads */
        tn_value *head_size = BY_NUMBER(e, MUL, dims_of(e, n->in[2], 1, 2), 2);
        x = regroup(e, x, CONCAT(e, 0, TN_EMIT_INTS(e, 0, 0, -1), head_size));
        x = BINARY(e, TRANSPOSE, x, TN_EMIT_INTS(e, 0, 2, 1, 3));
    }
    tn_value *positions = n->in[1];
    if (tn_onnx_rank(n, positions) < 2) /* only the first */
        positions = unsqueeze(e, BINARY(e, ADD, count_to(e, length_of(e, x, 2)), positions), 0);
    x = rotate_at(e, x, n->in + 2, positions, tn_onnx_flag(n, "interleaved", false));
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, x) : x;
}

/* The cache, grown to `total` steps if it is shorter, with x written at `positions` [B, S]. */
static tn_value *update_cache(tn_emitter *e, tn_value *cache, tn_value *x, tn_value *positions,
                              tn_value *total) {
    if (!cache)
        return x;
    tn_value *growth = BY_NUMBER(e, MAX, BINARY(e, SUB, total, length_of(e, cache, 2)), 0);
    tn_value *pads = BINARY(e, MUL, TN_EMIT_INTS(e, 0, 0, 0, 0, 0, 1, 0, 0), growth);
    cache = BINARY(e, PAD, cache, reshape(e, pads, TN_EMIT_INTS(e, 4, 2)));
    positions = BINARY(e, UNSQUEEZE, positions, TN_EMIT_INTS(e, 1, 3));
    return TN_EMIT(e, SCATTER_ELEMENTS, &(tn_scatter_elements_attrs){2}, cache,
                   BINARY(e, EXPAND, positions, shape_of(e, x)), x);
}

static void lower_group_query_attention(tn_onnx_node *n) {
    enum {
        QUERY,
        KEY,
        VALUE,
        PAST_KEY,
        PAST_VALUE,
        LAST_KEYS,
        TOTAL,
        COSINES,
        SINES,
        FURTHER
    };
    tn_emitter *e = n->e;
    bool further = tn_onnx_float(n, "softcap", 0) != 0 || tn_onnx_int(n, "smooth_softmax", 0) > 0;
    for (size_t i = FURTHER; i < n->input_count; i++)
        further |= n->in[i] != NULL;
    if (further)
        tn_onnx_unsupported(n,
                            "softcap, smooth_softmax and inputs after sin_cache are not supported");
    const int64_t heads = tn_onnx_size(n, "num_heads");
    const int64_t groups = tn_onnx_size(n, "kv_num_heads");
    tn_value *qkv[3];
    if (n->in[KEY]) {
        for (size_t i = QUERY; i <= VALUE; i++)
            qkv[i] = tn_onnx_split_heads(e, tn_onnx_required(n, i), i == QUERY ? heads : groups);
    } else {
        tn_value *inputs[] = {tn_onnx_split_heads(e, n->in[QUERY], heads + 2 * groups),
                              TN_EMIT_INTS(e, heads, groups, groups)};
        tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){1}, inputs, 2, qkv, 3, NULL);
    }
    tn_value *steps = length_of(e, qkv[QUERY], 2);
    tn_value *last =
        reshape(e, cast(e, tn_onnx_required(n, LAST_KEYS), TN_I64), TN_EMIT_INTS(e, -1, 1));
    tn_value *first = BY_NUMBER(e, MAX, BINARY(e, SUB, BY_NUMBER(e, ADD, last, 1), steps), 0);
    tn_value *positions = BINARY(e, ADD, first, count_to(e, steps));
    for (size_t i = QUERY; i <= KEY && tn_onnx_flag(n, "do_rotary", false); i++) {
        tn_value *const tables[] = {tn_onnx_required(n, COSINES), tn_onnx_required(n, SINES)};
        qkv[i] =
            rotate_at(e, qkv[i], tables, positions, tn_onnx_flag(n, "rotary_interleaved", false));
    }
    tn_value *total = cast(e, as_scalar(e, tn_onnx_required(n, TOTAL)), TN_I64);
    for (size_t i = KEY; i <= VALUE; i++)
        n->out[i] = qkv[i] = update_cache(e, n->in[PAST_KEY + i - KEY], qkv[i], positions, total);

    tn_value *distance = distances(e, unsqueeze(e, positions, 1), qkv[KEY]);
    tn_value *allowed = BY_NUMBER(e, GREATER_EQUAL, distance, 0);
    const int64_t window = tn_onnx_int(n, "local_window_size", -1);
    if (window > 0)
        allowed = BINARY(e, AND, allowed, BY_NUMBER(e, LESS, distance, (double)window));
    n->out[0] = attend(n, qkv, NULL, tn_onnx_additive_mask(e, allowed, qkv[KEY]->dtype));
}

const tn_onnx_operator tn_onnx_microsoft_operators[] = {
    {"Attention", lower_packed_attention, 2},
    {"BiasGelu", lower_gelu, 2, BY_ERF},
    {"EmbedLayerNormalization", lower_embed_norm, 1},
    {"FastGelu", lower_gelu, 1, BY_TANH},
    {"FusedMatMul", lower_fused_mat_mul, 2},
    {"Gelu", lower_gelu, 1, BY_ERF},
    {"GroupQueryAttention", lower_group_query_attention, 1},
    {"MultiHeadAttention", lower_multi_head_attention, 1},
    {"QuickGelu", lower_quick_gelu, 1},
    {"RotaryEmbedding", lower_rotary_embedding, 4},
    {"SkipLayerNormalization", lower_skip_norm, 3, TN_OP_LAYER_NORM},
    {"SkipSimplifiedLayerNormalization", lower_skip_norm, 3, TN_OP_RMS_NORM},
    {0},
};
