/* The attention operators of the com.microsoft domain. Within them, queries, keys and values are
 * [B, H, steps, D]. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

enum {
    QUERY,
    KEY,
    VALUE
};

/* A vector starts with each entry's number of keys. If it is [2B], the first key of each follows.
 * If it is [3B + 2], the offsets that follow say nothing more. */
static tn_value *keys_in_range(tn_emitter *e, tn_value *mask, tn_value *k) {
    tn_value *batch = length_of(e, k, 0);
    tn_value *entries = BINARY(e, UNSQUEEZE, count_to(e, batch), TN_EMIT_INTS(e, 1, 2, 3));
    tn_value *has_starts =
        cast(e, BINARY(e, EQUAL, length_of(e, mask, 0), BY_NUMBER(e, MUL, batch, 2)), TN_I64);
    tn_value *starts =
        gather(e, mask, BINARY(e, ADD, entries, BINARY(e, MUL, batch, has_starts)), 0);
    tn_value *keys = count_to(e, length_of(e, k, 2));
    return BINARY(e, AND, BINARY(e, GREATER_EQUAL, keys, BINARY(e, MUL, starts, has_starts)),
                  BINARY(e, LESS, keys, gather(e, mask, entries, 0)));
}

/* A mask gives ranges of keys, or flags for keys [B, T] or for pairs [B, S, T]. */
static tn_value *padding_bias(const tn_onnx_node *n, tn_value *mask, tn_value *k) {
    tn_emitter *e = n->e;
    const int32_t rank = tn_onnx_rank(n, mask);
    if (rank < 1 || rank > 3)
        return tn_onnx_unsupported(n, "a mask of rank %d is not supported", (int)rank);
    mask = cast(e, mask, TN_I64);
    tn_value *allowed = rank == 1
                            ? keys_in_range(e, mask, k)
                            : BINARY(e, UNSQUEEZE, BY_NUMBER(e, GREATER, mask, 0),
                                     tn_emit_ints(e, (const int64_t[]){1, 2}, (size_t)(4 - rank)));
    return choose(e, allowed, number_like(e, k, 0),
                  number_like(e, k, tn_onnx_float(n, "mask_filter_value", -10000)));
}

/* `earlier` is the number of keys from a cache. It may be NULL, and so may the mask. */
static tn_value *attend(const tn_onnx_node *n, tn_onnx_attention *a, tn_value *mask,
                        tn_value *earlier) {
    tn_emitter *e = n->e;
    tn_onnx_dismiss(n, "mask_filter_value"); /* unless there is a mask */
    if (mask)
        a->bias = add_optional(e, padding_bias(n, mask, a->k), a->bias);
    if (tn_onnx_flag(n, "unidirectional", false)) {
        tn_value *keys = a->ends ? a->ends : length_of(e, a->k, 2);
        a->ends = NULL;
        tn_onnx_set_window(e, a, earlier, -1, 0);
        /* The last query sees every key, even if there are more new keys than queries. */
        tn_value *is_last =
            BINARY(e, EQUAL, a->ends, add_optional(e, length_of(e, a->q, 2), earlier));
        a->ends = choose(e, is_last, keys, BINARY(e, MIN, a->ends, keys));
    }
    a->scale = tn_onnx_float(n, "scale", 0);
    return tn_onnx_join_heads(e, tn_onnx_attend(e, a));
}

/* `packed` is [B, S, the features of q, k and v], and `past` is [2, B, H, steps, D]. */
static void attend_packed(tn_onnx_node *n, tn_value *packed, tn_value *mask, tn_value *past,
                          tn_value *bias) {
    tn_emitter *e = n->e;
    tn_onnx_allow_default(n, "do_rotary", 0);
    tn_onnx_allow_default(n, "past_present_share_buffer", 0);
    tn_onnx_dismiss(n, "rotary_embedding_dim"); /* without do_rotary */
    tn_value *sizes = tn_onnx_int_vector(n, "qkv_hidden_sizes");
    tn_value *qkv[3];
    tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){-1}, TN_LIST(tn_value *, packed, sizes), qkv, 3,
                 NULL);
    for (int64_t i = QUERY; i <= VALUE; i++) {
        qkv[i] = tn_onnx_split_heads(e, qkv[i], tn_onnx_size(n, "num_heads"));
        if (i >= KEY && past)
            qkv[i] = CONCAT(e, 2, item_of(e, past, i - KEY), qkv[i]);
    }
    tn_onnx_attention a = {qkv[QUERY], qkv[KEY], qkv[VALUE], bias};
    n->out[0] = attend(n, &a, mask, past ? length_of(e, past, 3) : NULL);
    if (tn_onnx_wants(n, 1))
        n->out[1] = CONCAT(e, 0, unsqueeze(e, a.k, 0), unsqueeze(e, a.v, 0));
}

static void lower_attention(tn_onnx_node *n) {
    enum {
        INPUT,
        WEIGHTS,
        BIAS,
        MASK,
        PAST,
        SCORE_BIAS,
        INPUT_COUNT
    };
    tn_value **in = tn_onnx_inputs(n, INPUT_COUNT);
    attend_packed(n, TN_EMIT(n->e, MAT_MUL, NULL, in[INPUT], in[WEIGHTS], in[BIAS]), in[MASK],
                  in[PAST], in[SCORE_BIAS]);
}

static void lower_quantized_attention(tn_onnx_node *n) {
    enum {
        INPUT,
        WEIGHTS,
        BIAS,
        INPUT_SCALE,
        WEIGHTS_SCALE,
        MASK,
        INPUT_ZERO,
        WEIGHTS_ZERO,
        PAST,
        INPUT_COUNT
    };
    tn_value **in = tn_onnx_inputs(n, INPUT_COUNT);
    tn_value *const x[] = {in[INPUT], in[INPUT_SCALE], in[INPUT_ZERO]};
    tn_value *const w[] = {in[WEIGHTS], in[WEIGHTS_SCALE], in[WEIGHTS_ZERO]};
    attend_packed(n, tn_onnx_scaled_product(n->e, x, w, in[BIAS]), in[MASK], in[PAST], NULL);
}

/* Each of the three is [B, S, H * D], or has its heads apart as a cache has. Absent ones are packed
 * with the one before, as [B, S, H, 2 or 3, D]. */
static void read_heads(const tn_onnx_node *n, tn_value *bias, tn_value *qkv[3]) {
    tn_emitter *e = n->e;
    tn_value *biases[3] = {0};
    const int64_t present = n->in[VALUE] ? VALUE : n->in[KEY] ? KEY : QUERY;
    for (int64_t i = QUERY; i <= VALUE; i++) {
        qkv[i] = tn_onnx_required(n, (size_t)(i < present ? i : present));
        if (present != VALUE && i >= present)
            qkv[i] = regroup(e, gather(e, qkv[i], integer(e, i - present), 3),
                             TN_EMIT_INTS(e, 0, 0, -1));
    }
    if (bias) {
        tn_value *width = dims_of(e, qkv[QUERY], 2, 3);
        tn_value *inputs[] = {bias, CONCAT(e, 0, width, width, TN_EMIT_INTS(e, -1))};
        tn_emit_node(e, TN_OP_SPLIT, NULL, inputs, 2, biases, 3, NULL);
    }
    const int64_t heads = tn_onnx_size(n, "num_heads");
    for (size_t i = QUERY; i <= VALUE; i++)
        if (qkv[i]->shape.rank != 4)
            qkv[i] = tn_onnx_split_heads(e, add_optional(e, qkv[i], biases[i]), heads);
}

/* The first `count` steps of a cache. In a beam search each step lies with the beam that `origins`
 * [B / beams, beams, capacity] names; it may be NULL. */
static tn_value *steps_in_use(tn_emitter *e, tn_value *cache, tn_value *count, tn_value *origins) {
    tn_value *zero = TN_EMIT_INTS(e, 0);
    tn_value *axis = TN_EMIT_INTS(e, 2);
    cache = TN_EMIT(e, SLICE, NULL, cache, zero, as_vector(e, count), axis);
    if (!origins)
        return cache;
    origins = cast(e, TN_EMIT(e, SLICE, NULL, origins, zero, as_vector(e, count), axis), TN_I64);
    tn_value *first_beams =
        BINARY(e, MUL, count_to(e, length_of(e, origins, 0)), length_of(e, origins, 1));
    tn_value *entries =
        tn_onnx_to_matrix(e, BINARY(e, ADD, origins, from_end(e, first_beams, -3)), 2);
    entries = BINARY(e, UNSQUEEZE, entries, TN_EMIT_INTS(e, 1, 3));
    return BINARY(e, GATHER_ELEMENTS, cache, BINARY(e, EXPAND, entries, shape_of(e, cache)));
}

static void lower_multi_head_attention(tn_onnx_node *n) {
    enum {
        BIAS = 3,
        MASK,
        SCORE_BIAS,
        PAST_KEY,
        PAST_VALUE,
        PAST_LENGTH,
        BEAM_ORIGINS
    };
    tn_emitter *e = n->e;
    tn_value *qkv[3];
    read_heads(n, tn_onnx_optional(n, BIAS), qkv);
    /* With a length, the caches are buffers of a fixed capacity. */
    tn_value *length = cast(e, as_scalar(e, tn_onnx_optional(n, PAST_LENGTH)), TN_I64);
    /* Attention reads such a buffer where it lies, unless it needs a column for each key in use. */
    const bool reads_buffer = length && tn_onnx_optional(n, PAST_KEY) && !tn_onnx_wants(n, 3) &&
                              !tn_onnx_optional(n, MASK) && !tn_onnx_optional(n, SCORE_BIAS) &&
                              !tn_onnx_optional(n, BEAM_ORIGINS);
    tn_value *ends = reads_buffer ? BINARY(e, ADD, length, length_of(e, qkv[KEY], 2)) : NULL;
    tn_value *earlier = NULL;
    for (size_t i = KEY; i <= VALUE; i++) {
        tn_value *past = tn_onnx_optional(n, PAST_KEY + i - KEY);
        n->out[i] = qkv[i];
        if (!past)
            continue;
        earlier = length ? length : length_of(e, past, 2);
        tn_value *fresh = qkv[i];
        tn_value *origins = length ? tn_onnx_optional(n, BEAM_ORIGINS) : NULL;
        if (!reads_buffer)
            qkv[i] = CONCAT(e, 2, length ? steps_in_use(e, past, length, origins) : past, fresh);
        n->out[i] = length ? TN_EMIT(e, UPDATE_CACHE, NULL, past, fresh, length) : qkv[i];
        qkv[i] = reads_buffer ? n->out[i] : qkv[i];
    }
    tn_onnx_attention a = {qkv[QUERY],   qkv[KEY],
                           qkv[VALUE],   tn_onnx_optional(n, SCORE_BIAS),
                           .ends = ends, .gives_stages = tn_onnx_wants(n, 3)};
    n->out[0] = attend(n, &a, tn_onnx_optional(n, MASK), earlier);
    n->out[3] = a.stages[TN_ONNX_BIASED_SCORES];
}

/* A token of a picture or a film has three positions [3, B, S], and each pair of features follows
 * one of them. The pairs of each kind lie together, or take turns. Gives the angles' rows. */
static tn_value *rows_for_three_positions(const tn_onnx_node *n, tn_value *table) {
    tn_emitter *e = n->e;
    tn_value *counts = tn_onnx_int_vector(n, "mrope_section");
    if (!counts)
        return tn_onnx_invalid(n, "attribute mrope_section is missing");
    tn_value *pairs = count_to(e, length_of(e, table, 1));
    tn_value *kinds = NULL;
    if (tn_onnx_flag(n, "mrope_layout", false)) {
        kinds = BY_NUMBER(e, MOD, pairs, 3);
        tn_value *in_turn =
            BINARY(e, LESS, BY_NUMBER(e, DIV, pairs, 3), gather(e, counts, kinds, 0));
        kinds = choose(e, in_turn, kinds, integer(e, 0));
    } else {
        tn_value *ends = BINARY(e, CUMULATE, tn_onnx_slice(e, counts, 0, 0, 2), integer(e, 0));
        tn_value *passed = cast(e, BINARY(e, GREATER_EQUAL, unsqueeze(e, pairs, 1), ends), TN_I64);
        kinds = reduce(e, TN_REDUCE_SUM, passed, TN_EMIT_INTS(e, 1), false);
    }
    tn_value *positions =
        gather(e, BINARY(e, TRANSPOSE, n->in[1], TN_EMIT_INTS(e, 1, 2, 0)), kinds, 2);
    tn_value *places = BINARY(e, ADD, BINARY(e, MUL, positions, length_of(e, table, 1)), pairs);
    return gather(e, flatten(e, table), places, 0);
}

enum {
    ONE_POSITION,
    THREE_POSITIONS
};

static void lower_rotary_embedding(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_onnx_dismiss(n, "is_packed_batching"); /* it only waives a check of the lengths */
    if (tn_onnx_float(n, "scale", 1) != 1 && tn_onnx_float(n, "scale", 1) != 0)
        tn_onnx_unsupported(n, "attribute scale is not supported");
    const bool has_heads = tn_onnx_flag(n, "num_heads", false);
    const bool heads_joined = tn_onnx_rank(n, x) == 3;
    if (heads_joined && has_heads) {
        x = tn_onnx_split_heads(e, x, tn_onnx_size(n, "num_heads"));
    } else if (heads_joined) { /* the tables cover whole heads */
        tn_value *head_size = BY_NUMBER(e, MUL, dims_of(e, n->in[2], 1, 2), 2);
        x = regroup(e, x, CONCAT(e, 0, TN_EMIT_INTS(e, 0, 0, -1), head_size));
        x = BINARY(e, TRANSPOSE, x, TN_EMIT_INTS(e, 0, 2, 1, 3));
    }
    tn_value *positions = n->in[1];
    tn_value *tables[] = {n->in[2], n->in[3]};
    if (n->variant == THREE_POSITIONS) {
        for (size_t i = 0; i < TN_LENGTH(tables); i++)
            tables[i] = rows_for_three_positions(n, tables[i]);
        positions = NULL;
    } else if (tn_onnx_rank(n, positions) < 2) { /* only the first */
        positions = unsqueeze(e, BINARY(e, ADD, count_to(e, length_of(e, x, 2)), positions), 0);
    }
    x = tn_onnx_rotate(n, x, tables, positions, tn_onnx_flag(n, "interleaved", false));
    n->out[0] = heads_joined ? tn_onnx_join_heads(e, x) : x;
}

const tn_onnx_operator tn_onnx_microsoft_attention_operators[] = {
    {"Attention", lower_attention, 2},
    {"GroupQueryAttention", tn_onnx_lower_group_query_attention, 1},
    {"MRotaryEmbedding", lower_rotary_embedding, 4, THREE_POSITIONS},
    {"MultiHeadAttention", lower_multi_head_attention, 1},
    {"QAttention", lower_quantized_attention, 5},
    {"RotaryEmbedding", lower_rotary_embedding, 4, ONE_POSITION},
    {0},
};
