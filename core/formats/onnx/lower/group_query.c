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
    QUERY_NORM = 14,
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
    tn_value *growth = BY_NUMBER(e, MAX, BINARY(e, SUB, length, length_of(e, cache, 2)), 0);
    tn_value *pads = BINARY(e, MUL, TN_EMIT_INTS(e, 0, 0, 0, 0, 0, 1, 0, 0), growth);
    cache = BINARY(e, PAD, cache, reshape(e, pads, TN_EMIT_INTS(e, 4, 2)));
    return TN_EMIT(e, SCATTER_ELEMENTS, &(tn_scatter_elements_attrs){2}, cache,
                   step_indices(e, positions_from(e, first, x), x), x);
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

void tn_onnx_lower_group_query_attention(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_onnx_choice(n, "k_quant_type", "NONE");
    tn_onnx_choice(n, "v_quant_type", "NONE");
    tn_onnx_dismiss(n, "kv_cache_bit_width"); /* of a quantized cache */
    tn_value *qkv[3];
    read_heads(n, qkv);
    const progress p = read_progress(n, qkv[QUERY]);
    for (size_t i = QUERY; i <= KEY; i++)
        qkv[i] = embed(n, i, qkv[i], &p);
    const bool slides = tn_onnx_flag(n, "sliding_window_cache", false);
    tn_value *dropped = NULL;
    for (size_t i = KEY; i <= VALUE; i++) {
        tn_value *cache = tn_onnx_optional(n, PAST_KEY + i - KEY);
        if (slides)
            qkv[i] = slide_cache(n, i, qkv[i], &p, &dropped);
        else
            n->out[i] = qkv[i] = cache ? append(e, cache, qkv[i], p.before, p.total) : qkv[i];
    }

    const int64_t shown = tn_onnx_int(n, "qk_output", 0);
    tn_onnx_attention a = {qkv[QUERY],
                           qkv[KEY],
                           qkv[VALUE],
                           .sinks = tn_onnx_optional(n, SINKS),
                           .scale = tn_onnx_float(n, "scale", 0),
                           .cap = tn_onnx_float(n, "softcap", 0),
                           .gives_stages = shown == 2 && !slides && tn_onnx_wants(n, 3)};
    if (tn_onnx_int(n, "smooth_softmax", 0) == 1 && !a.sinks)
        a.sinks = number_like(e, a.q, 0);
    if (!slides && tn_onnx_optional(n, BIAS))
        a.bias = bias_for(e, n->in[BIAS], a.k);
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
    n->out[0] = tn_onnx_join_heads(e, tn_onnx_attend(e, &a));
    if (a.gives_stages)
        n->out[3] = TN_EMIT(e, SLICE, NULL, a.stages[TN_ONNX_WEIGHTS], TN_EMIT_INTS(e, 0),
                            as_vector(e, p.total), TN_EMIT_INTS(e, -1));
}
