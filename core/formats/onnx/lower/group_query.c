/* com.microsoft's GroupQueryAttention. Each batch entry has its own number of tokens. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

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
    POSITIONS,
    BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_COUNTS
};

/* The numbers of tokens [B, 1] before and after this step, and the most of the latter. */
typedef struct progress {
    tn_value *before, *after, *total;
} progress;

static tn_value *as_column(tn_emitter *e, tn_value *counts) {
    return reshape(e, cast(e, counts, TN_I64), TN_EMIT_INTS(e, -1, 1));
}

static progress read_progress(const tn_onnx_node *n, tn_value *q) {
    tn_emitter *e = n->e;
    tn_value *after = BY_NUMBER(e, ADD, as_column(e, tn_onnx_required(n, LAST_KEYS)), 1);
    tn_value *counts = tn_onnx_optional(n, QUERY_COUNTS);
    counts = counts ? as_column(e, counts) : length_of(e, q, 2);
    return (progress){BY_NUMBER(e, MAX, BINARY(e, SUB, after, counts), 0), after,
                      cast(e, as_scalar(e, tn_onnx_required(n, TOTAL)), TN_I64)};
}

/* [B, steps of x], counting from `first`. */
static tn_value *positions_from(tn_emitter *e, tn_value *first, tn_value *x) {
    return BINARY(e, ADD, first, count_to(e, length_of(e, x, 2)));
}

static void read_heads(const tn_onnx_node *n, tn_value *qkv[3]) {
    tn_emitter *e = n->e;
    const int64_t heads = tn_onnx_size(n, "num_heads");
    const int64_t groups = tn_onnx_size(n, "kv_num_heads");
    if (n->in[KEY]) {
        for (size_t i = QUERY; i <= VALUE; i++)
            qkv[i] = tn_onnx_split_heads(e, tn_onnx_required(n, i), i == QUERY ? heads : groups);
        return;
    }
    tn_value *inputs[] = {tn_onnx_split_heads(e, n->in[QUERY], heads + 2 * groups),
                          TN_EMIT_INTS(e, heads, groups, groups)};
    tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){1}, inputs, 2, qkv, 3, NULL);
}

/* Normalizes and rotates the queries or the keys, if the node asks for that. */
static tn_value *embed(const tn_onnx_node *n, size_t role, tn_value *x, const progress *p) {
    tn_emitter *e = n->e;
    const tn_norm_attrs norm = {
        -1, tn_onnx_float(n, role == QUERY ? "q_norm_epsilon" : "k_norm_epsilon",
                          tn_onnx_float(n, "qk_norm_epsilon", 1e-6F))};
    tn_value *scale = tn_onnx_optional(n, QUERY_NORM + role);
    if (scale)
        x = TN_EMIT(e, RMS_NORM, &norm, x, scale);
    const bool interleaved = tn_onnx_flag(n, "rotary_interleaved", false);
    tn_value **in = tn_onnx_inputs(n, POSITIONS + 1);
    if (!tn_onnx_flag(n, "do_rotary", false))
        return x;
    tn_value *positions = positions_from(e, p->before, x);
    if (in[POSITIONS] && !tn_onnx_optional(n, QUERY_COUNTS)) {
        /* A first prompt runs on from the first position. */
        tn_value *given = cast(e, in[POSITIONS], TN_I64);
        positions = choose(e, BINARY(e, EQUAL, p->total, length_of(e, x, 2)),
                           positions_from(e, item_of(e, flatten(e, given), 0), x), given);
    } else if (in[POSITIONS]) {
        positions = in[POSITIONS];
    }
    tn_value *const tables[] = {tn_onnx_required(n, COSINES), tn_onnx_required(n, SINES)};
    return tn_onnx_rotate(n, x, tables, positions, interleaved);
}

/* From steps [B, count] to indices for all the heads and features of x. */
static tn_value *step_indices(tn_emitter *e, tn_value *steps, tn_value *x) {
    tn_value *shape = CONCAT(e, 0, dims_of(e, x, 0, 2), TN_EMIT_INTS(e, 1), dims_of(e, x, 3, 4));
    return BINARY(e, EXPAND, BINARY(e, UNSQUEEZE, steps, TN_EMIT_INTS(e, 1, 3)), shape);
}

/* The cache with x written into it, from step `first` on, and grown to `length` if it is shorter.
 */
static tn_value *append(tn_emitter *e, tn_value *cache, tn_value *x, tn_value *first,
                        tn_value *length) {
    return TN_EMIT(e, UPDATE_CACHE, NULL, cache, x, first, length);
}

/* How many of that many tokens a cache for a window has dropped. When it is full, it drops all
 * that the next token will not see. */
static tn_value *evicted(tn_emitter *e, tn_value *tokens, tn_value *cache, int64_t window) {
    tn_value *capacity = length_of(e, cache, 2);
    tn_value *at_once = BY_NUMBER(e, MAX, BY_NUMBER(e, SUB, capacity, (double)window - 1), 1);
    tn_value *room = BY_NUMBER(e, MIN, BINARY(e, SUB, capacity, tokens), 0);
    return UNARY(e, NEG, BINARY(e, MUL, BINARY(e, FLOOR_DIV, room, at_once), at_once));
}

/* Sets the output for one cache, and gives all that the queries may see of it. `dropped` becomes
 * the position of the first step of that. */
static tn_value *slide_cache(tn_onnx_node *n, size_t role, tn_value *x, const progress *p,
                             tn_value **dropped) {
    tn_emitter *e = n->e;
    tn_value *cache = tn_onnx_required(n, PAST_KEY + role - KEY);
    const int64_t window = tn_onnx_size(n, "local_window_size");
    *dropped = evicted(e, p->before, cache, window);
    tn_value *room = BINARY(e, ADD, length_of(e, cache, 2), length_of(e, x, 2));
    tn_value *joined = append(e, cache, x, BINARY(e, SUB, p->before, *dropped), room);
    tn_value *kept = positions_from(e, evicted(e, p->after, cache, window), cache);
    kept = choose(e, BINARY(e, LESS, kept, p->after), BINARY(e, SUB, kept, *dropped),
                  count_to(e, length_of(e, cache, 2)));
    n->out[role] =
        TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){2}, joined, step_indices(e, kept, cache));
    return joined;
}

/* The bias has a column for each token, and a cache may have room for more. */
static tn_value *bias_for(tn_emitter *e, tn_value *bias, tn_value *k) {
    tn_value *last = BY_NUMBER(e, SUB, length_of(e, bias, -1), 1);
    return gather(e, bias, BINARY(e, MIN, count_to(e, length_of(e, k, 2)), last), -1);
}

/* The steps of a cache of bytes, as [1 or groups, 1, 1 or features]; NULL for one of floats. */
static tn_value *cache_scale(const tn_onnx_node *n, size_t role) {
    enum {
        PER_TENSOR = 1
    };
    const char *name = role == KEY ? "k_quant_type" : "v_quant_type";
    const int kind = (int)tn_onnx_choice(n, name, "NONE,PER_TENSOR,PER_CHANNEL");
    const tn_value *cache = tn_onnx_optional(n, PAST_KEY + role - KEY);
    if (kind == 0)
        return NULL;
    if (!cache || cache->dtype != TN_I8 || tn_onnx_flag(n, "sliding_window_cache", false) ||
        tn_onnx_wants(n, 3)) {
        tn_onnx_unsupported(n, "attribute %s needs an i8 cache of all tokens, and no scores", name);
        return NULL;
    }
    const int64_t groups = kind == PER_TENSOR ? 1 : tn_onnx_size(n, "kv_num_heads");
    return reshape(n->e, cast(n->e, tn_onnx_required(n, KEY_SCALE + role - KEY), TN_F32),
                   TN_EMIT_INTS(n->e, groups, 1, -1));
}

/* x [B, H, S, D], times the scale of the cache's head that each of its own heads uses. */
static tn_value *scaled_by_head(const tn_onnx_node *n, tn_value *x, tn_value *scale) {
    tn_emitter *e = n->e;
    if (!scale)
        return x;
    tn_value *heads = integer(e, tn_onnx_size(n, "num_heads"));
    tn_value *used =
        BINARY(e, DIV, BINARY(e, MUL, count_to(e, heads), length_of(e, scale, 0)), heads);
    return BINARY(e, MUL, x, gather(e, scale, used, 0));
}

void tn_onnx_lower_group_query_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_onnx_dismiss(n, "kv_cache_bit_width"); /* the cache's type tells */
    tn_value *const scales[] = {[KEY] = cache_scale(n, KEY), [VALUE] = cache_scale(n, VALUE)};
    const bool has_bytes = scales[KEY] || scales[VALUE];
    tn_value *qkv[3];
    read_heads(n, qkv);
    const progress p = read_progress(n, qkv[QUERY]);
    for (size_t i = QUERY; i <= KEY; i++)
        qkv[i] = embed(n, i, qkv[i], &p);
    /* Attention reads the bytes as they are, so the queries and the result take their scales. */
    const tn_dtype dtype = qkv[QUERY]->dtype;
    if (has_bytes)
        qkv[QUERY] = scaled_by_head(n, cast(e, qkv[QUERY], TN_F32), scales[KEY]);
    const bool slides = tn_onnx_flag(n, "sliding_window_cache", false);
    tn_value *dropped = NULL;
    for (size_t i = KEY; i <= VALUE; i++) {
        tn_value *cache = tn_onnx_optional(n, PAST_KEY + i - KEY);
        if (scales[i])
            qkv[i] = BINARY(e, DIV, cast(e, qkv[i], TN_F32), scales[i]);
        if (slides)
            qkv[i] = slide_cache(n, i, qkv[i], &p, &dropped);
        else
            n->out[i] = qkv[i] = cache ? append(e, cache, qkv[i], p.before, p.total) : qkv[i];
    }

    const int64_t shown = tn_onnx_int(n, "qk_output", 0);
    tn_onnx_attention a = {qkv[QUERY],
                           qkv[KEY],
                           qkv[VALUE],
                           .sinks = cast(e, tn_onnx_optional(n, SINKS), qkv[QUERY]->dtype),
                           .scale = tn_onnx_float(n, "scale", 0),
                           .cap = tn_onnx_float(n, "softcap", 0),
                           .gives_stages = shown == 2 && !slides && tn_onnx_wants(n, 3)};
    if (tn_onnx_int(n, "smooth_softmax", 0) == 1 && !a.sinks)
        a.sinks = number_like(e, a.q, 0);
    if (!slides && tn_onnx_optional(n, BIAS))
        a.bias = bias_for(e, cast(e, n->in[BIAS], a.q->dtype), a.k);
    tn_value *head_axes = TN_EMIT_INTS(e, 1, 2);
    if (tn_onnx_flag(n, "causal", true)) {
        const int64_t window = tn_onnx_int(n, "local_window_size", -1);
        tn_value *first = dropped ? BINARY(e, SUB, p.before, dropped) : p.before;
        tn_onnx_set_window(e, &a, BINARY(e, UNSQUEEZE, first, head_axes),
                           window > 0 ? window - 1 : -1, 0);
    } else {
        tn_onnx_allow_default(n, "local_window_size", -1);
        a.ends = BINARY(e, UNSQUEEZE, p.after, head_axes);
    }
    n->out[0] = tn_onnx_join_heads(
        e, cast(e, scaled_by_head(n, tn_onnx_attend(e, &a), scales[VALUE]), dtype));
    if (a.gives_stages)
        n->out[3] = TN_EMIT(e, SLICE, NULL, a.stages[TN_ONNX_WEIGHTS], TN_EMIT_INTS(e, 0),
                            as_vector(e, p.total), TN_EMIT_INTS(e, -1));
}
