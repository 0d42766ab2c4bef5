#include "formats/language/decoder.h"

#include "base/error.h"
#include "base/text.h"

#include <math.h>

typedef enum part {
    EMBEDDING,
    OUTPUT_NORM,
    OUTPUT,
    ATTENTION_NORM, /* this and the rest are in each layer */
    QUERY,
    KEY,
    VALUE,
    QUERY_KEY_VALUE,
    QUERY_NORM,
    KEY_NORM,
    ATTENTION_OUTPUT,
    AFTER_ATTENTION_NORM,
    FEED_NORM,
    FEED_NORM_OF_TWO, /* its name where the branch has a norm at each end */
    GATE,
    UP,
    GATE_UP,
    DOWN,
    AFTER_FEED_NORM,
} part;

static const char *const layer_names[TN_LANGUAGE_FORMATS] = {"blk", "model.layers"};
static const char *const part_names[][TN_LANGUAGE_FORMATS] = {
    [EMBEDDING] = {"token_embd", "model.embed_tokens"},
    [OUTPUT_NORM] = {"output_norm", "model.norm"},
    [OUTPUT] = {"output", "lm_head"},
    [ATTENTION_NORM] = {"attn_norm", "input_layernorm"},
    [QUERY] = {"attn_q", "self_attn.q_proj"},
    [KEY] = {"attn_k", "self_attn.k_proj"},
    [VALUE] = {"attn_v", "self_attn.v_proj"},
    [QUERY_KEY_VALUE] = {"attn_qkv", "self_attn.qkv_proj"},
    [QUERY_NORM] = {"attn_q_norm", "self_attn.q_norm"},
    [KEY_NORM] = {"attn_k_norm", "self_attn.k_norm"},
    [ATTENTION_OUTPUT] = {"attn_output", "self_attn.o_proj"},
    [AFTER_ATTENTION_NORM] = {"post_attention_norm", "post_attention_layernorm"},
    [FEED_NORM] = {"ffn_norm", "post_attention_layernorm"},
    [FEED_NORM_OF_TWO] = {"ffn_norm", "pre_feedforward_layernorm"},
    [GATE] = {"ffn_gate", "mlp.gate_proj"},
    [UP] = {"ffn_up", "mlp.up_proj"},
    [GATE_UP] = {"ffn_up", "mlp.gate_up_proj"},
    [DOWN] = {"ffn_down", "mlp.down_proj"},
    [AFTER_FEED_NORM] = {"post_ffw_norm", "post_feedforward_layernorm"},
};

typedef struct turns {
    tn_value *cosines, *sines;
} turns;

typedef struct build {
    tn_emitter *e;
    const tn_decoder *decoder;
    tn_weights *weights;
    tn_language_options options; /* with the defaults filled in */
    int64_t width, heads, key_heads, head_size;
    int64_t layer;
    char name[128]; /* the latest that was looked up */
    /* What the layers share. */
    tn_value *start, *ends, *window_starts, *rows;
    turns global, local;
} build;

/* ---- Weights ---- */

static const tn_stored_weight *find(build *b, part which, const char *kind) {
    const tn_decoder *decoder = b->decoder;
    char layer[40] = "";
    if (which >= ATTENTION_NORM)
        tn_format(layer, sizeof layer, "%s.%d.", layer_names[decoder->format], (int)b->layer);
    tn_format(b->name, sizeof b->name, "%s%s%s.%s", decoder->prefix, layer,
              part_names[which][decoder->format], kind);
    return tn_weights_take(b->weights, b->name);
}

/* After a failure, a stand-in. */
static const tn_stored_weight *need(build *b, part which) {
    static const tn_stored_weight missing = {"", TN_F32, {2, {1, 1}}};
    const tn_stored_weight *weight = find(b, which, "weight");
    if (!weight)
        tn_emit_fail(b->e, TN_ERROR_FORMAT, "the tensor \"%s\" is missing", b->name);
    else if (tn_shape_count(&weight->shape) <= 0 || weight->shape.rank < 1 ||
             weight->shape.dims[0] > TN_MOST_SETTING || weight->shape.dims[1] > TN_MOST_SETTING)
        tn_emit_fail(b->e, TN_ERROR_FORMAT, "the tensor \"%s\" cannot be %pS", b->name,
                     (const void *)&weight->shape);
    if (!weight || b->e->status != TN_OK)
        return &missing;
    b->e->name = weight->name;
    return weight;
}

static int64_t rows_of(build *b, part which) {
    return need(b, which)->shape.dims[0];
}

/* The product of x with `count` rows of a matrix that has `total`. */
static tn_value *project_rows(build *b, part which, tn_value *x, int64_t first, int64_t count,
                              int64_t total) {
    tn_emitter *e = b->e;
    const tn_stored_weight *matrix = need(b, which), *bias = find(b, which, "bias");
    if (matrix->shape.dims[0] != total)
        return tn_emit_fail(e, TN_ERROR_FORMAT,
                            "the tensor \"%s\" has %lld rows, where the model needs %lld",
                            matrix->name, (long long)matrix->shape.dims[0], (long long)total);
    tn_value *weights =
        tn_emit_weight_rows(e, matrix, first, count, x->shape.dims[1], b->options.quantize);
    tn_value *biases = bias ? tn_emit_weight_vector(e, bias, total, 0) : NULL;
    if (biases && count != total)
        biases =
            TN_EMIT(e, SLICE, NULL, biases, TN_EMIT_INTS(e, first), TN_EMIT_INTS(e, first + count));
    return TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x, weights, biases);
}

static tn_value *project(build *b, part which, tn_value *x, int64_t count) {
    return project_rows(b, which, x, 0, count, count);
}

static tn_value *normalize(build *b, part which, tn_value *x, int64_t length) {
    const tn_decoder *decoder = b->decoder;
    const bool adds_one = decoder->architecture->norms_add_one && decoder->format != TN_FROM_GGUF;
    const tn_norm_attrs attrs = {-1, (float)decoder->epsilon};
    return TN_EMIT(b->e, RMS_NORM, &attrs, x,
                   tn_emit_weight_vector(b->e, need(b, which), length, adds_one));
}

/* ---- Sizes ---- */

static void find_sizes(build *b) {
    const tn_decoder *decoder = b->decoder;
    const int64_t mixed = need(b, ATTENTION_OUTPUT)->shape.dims[1];
    b->width = need(b, EMBEDDING)->shape.dims[1];
    b->heads = decoder->heads;
    b->head_size = decoder->head_size ? decoder->head_size : b->heads ? mixed / b->heads : 0;
    if (!b->heads && b->head_size)
        b->heads = mixed / b->head_size;
    const int64_t keys = find(b, QUERY_KEY_VALUE, "weight")
                             ? (rows_of(b, QUERY_KEY_VALUE) - mixed) / 2
                             : rows_of(b, KEY);
    b->key_heads = b->head_size ? keys / b->head_size : 0;
    if (b->heads < 1 || b->key_heads < 1 || b->heads * b->head_size != mixed ||
        b->heads % b->key_heads != 0)
        tn_emit_fail(b->e, TN_ERROR_FORMAT,
                     "%lld heads of size %lld do not fit %lld features of queries and %lld of keys",
                     (long long)b->heads, (long long)b->head_size, (long long)mixed,
                     (long long)keys);
}

static void choose_context(build *b) {
    if (b->options.context)
        return;
    const tn_shape token = {2, {2 * b->decoder->layers, b->key_heads * b->head_size}};
    const uint64_t each = (uint64_t)tn_shape_bytes(&token, b->options.cache) + 1;
    b->options.context = (uint64_t)b->decoder->context;
    while (b->options.context > 1 && b->options.context > b->e->model->heap->limit / 4 / each)
        b->options.context /= 2;
}

/* ---- The graph ---- */

static tn_value *scaled(tn_emitter *e, tn_value *x, double factor) {
    return factor == 1 ? x : TN_EMIT(e, MUL, NULL, x, tn_emit_scalar(e, TN_F32, factor));
}

static tn_value *make_frequencies(tn_emitter *e, const tn_rope *rope, bool is_long, int64_t pairs) {
    tn_value *frequencies = tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {1, {pairs}}});
    if (e->status == TN_OK)
        tn_emit_check(e,
                      tn_rope_frequencies(rope, is_long, frequencies->data, (size_t)pairs, e->err));
    return frequencies;
}

static turns make_turns(build *b, const tn_rope *rope, tn_value *positions) {
    tn_emitter *e = b->e;
    const double features =
        rope->features ? (double)rope->features : floor(rope->share * (double)b->head_size);
    if (!(features >= 2 && features <= (double)b->head_size) || fmod(features, 2) != 0)
        tn_emit_fail(e, TN_ERROR_FORMAT, "the rope cannot turn %g of a head's %lld features",
                     features, (long long)b->head_size);
    const int64_t pairs = e->status == TN_OK ? (int64_t)features / 2 : 0;
    tn_value *frequencies = make_frequencies(e, rope, false, pairs);
    if (rope == &b->decoder->rope && rope->long_divisors.size) {
        tn_value *is_long = tn_emit_input(e, "is_long", &(tn_type){TN_BOOL, .shape = {1, {1}}});
        frequencies =
            TN_EMIT(e, SELECT, NULL, is_long, make_frequencies(e, rope, true, pairs), frequencies);
    }
    tn_value *angles = TN_EMIT(e, MUL, NULL, TN_EMIT(e, CAST, NULL, positions), frequencies);
    tn_value *cosines = scaled(e, TN_EMIT(e, COS, NULL, angles), tn_rope_amplitude(rope));
    return (turns){cosines, scaled(e, TN_EMIT(e, SIN, NULL, angles), tn_rope_amplitude(rope))};
}

static void emit_shared(build *b, tn_value *positions) {
    tn_emitter *e = b->e;
    const tn_decoder *decoder = b->decoder;
    e->name = "positions";
    b->start = TN_EMIT(e, SLICE, NULL, positions, TN_EMIT_INTS(e, 0), TN_EMIT_INTS(e, 1));
    tn_value *column = TN_EMIT(e, RESHAPE, NULL, positions, TN_EMIT_INTS(e, -1, 1));
    b->ends = TN_EMIT(e, ADD, NULL, column, TN_EMIT_INTS(e, 1));
    if (decoder->window)
        b->window_starts = TN_EMIT(e, SUB, NULL, b->ends, TN_EMIT_INTS(e, decoder->window));
    b->global = make_turns(b, &decoder->rope, column);
    b->local = decoder->local_rope.base ? make_turns(b, &decoder->local_rope, column) : b->global;
}

static tn_value *swap_heads_and_steps(tn_emitter *e, tn_value *x) {
    return TN_EMIT(e, TRANSPOSE, NULL, x, TN_EMIT_INTS(e, 0, 2, 1, 3));
}

/* Queries, keys or values, as [1, heads, S, head size]. */
static tn_value *make_heads(build *b, part which, tn_value *x, const turns *by) {
    tn_emitter *e = b->e;
    const int64_t queries = b->heads * b->head_size, keys = b->key_heads * b->head_size;
    const int64_t count = which == QUERY ? queries : keys;
    const int64_t first = which == QUERY ? 0 : which == KEY ? queries : queries + keys;
    x = find(b, QUERY_KEY_VALUE, "weight")
            ? project_rows(b, QUERY_KEY_VALUE, x, first, count, queries + 2 * keys)
            : project(b, which, x, count);
    x = TN_EMIT(e, RESHAPE, NULL, x, TN_EMIT_INTS(e, 1, -1, count / b->head_size, b->head_size));
    if (which == VALUE)
        return swap_heads_and_steps(e, x);
    const part norm = which == QUERY ? QUERY_NORM : KEY_NORM;
    if (find(b, norm, "weight"))
        x = normalize(b, norm, x, b->head_size);
    const tn_rotary_attrs attrs = {b->decoder->format == TN_FROM_GGUF &&
                                   b->decoder->architecture->gguf_interleaves};
    return TN_EMIT(e, ROTARY, &attrs, swap_heads_and_steps(e, x), by->cosines, by->sines);
}

/* Adds the new steps to a variable of their own, and gives all of it. */
static tn_value *remember(build *b, const char *what, tn_value *steps) {
    enum {
        NAME_ROOM = 32
    };
    tn_emitter *e = b->e;
    const tn_type type = {
        b->options.cache,
        .shape = {4, {1, b->key_heads, (int64_t)b->options.context, b->head_size}}};
    tn_variable_attrs variable;
    char *name = tn_emit_alloc(e, NAME_ROOM, 1);
    if (!name)
        return tn_emit_placeholder(e);
    tn_format(name, NAME_ROOM, "%s.%d", what, (int)b->layer);
    tn_emit_check(e,
                  tn_model_add_variable(e->model, name, &type, NULL, &variable.variable, e->err));
    tn_value *cache = tn_emit(e, TN_OP_READ_VARIABLE, &variable, NULL, NULL, 0);
    cache = TN_EMIT(e, UPDATE_CACHE, NULL, cache, steps, b->start);
    tn_emit_node(e, TN_OP_WRITE_VARIABLE, &variable, &cache, 1, NULL, 0, NULL);
    return cache;
}

/* Up to, but without, the output's matrix. */
static tn_value *attend(build *b, tn_value *x) {
    tn_emitter *e = b->e;
    const tn_decoder *decoder = b->decoder;
    const bool slides = decoder->window && decoder->slides[b->layer];
    const turns *by = slides ? &b->local : &b->global;
    tn_value *q = make_heads(b, QUERY, x, by);
    tn_value *k = remember(b, "keys", make_heads(b, KEY, x, by));
    tn_value *v = remember(b, "values", make_heads(b, VALUE, x, by));
    const tn_attention_attrs attrs = {
        .scale = decoder->score_divisor > 0 ? (float)(1 / sqrt(decoder->score_divisor)) : 0};
    tn_value *cap = decoder->score_cap > 0 ? tn_emit_scalar(e, TN_F32, decoder->score_cap) : NULL;
    x = TN_EMIT(e, BANDED_ATTENTION, &attrs, q, k, v, NULL, slides ? b->window_starts : NULL,
                b->ends, NULL, cap);
    return TN_EMIT(e, RESHAPE, NULL, swap_heads_and_steps(e, x),
                   TN_EMIT_INTS(e, -1, b->heads * b->head_size));
}

static tn_value *feed_forward(build *b, tn_value *x) {
    tn_emitter *e = b->e;
    const int64_t inner = need(b, DOWN)->shape.dims[1];
    const bool is_fused = !find(b, GATE, "weight") && find(b, GATE_UP, "weight");
    tn_value *gate =
        is_fused ? project_rows(b, GATE_UP, x, 0, inner, 2 * inner) : project(b, GATE, x, inner);
    gate = b->decoder->uses_gelu ? TN_EMIT(e, GELU, &(tn_gelu_attrs){true}, gate)
                                 : TN_EMIT(e, SILU, NULL, gate);
    tn_value *up =
        is_fused ? project_rows(b, GATE_UP, x, inner, inner, 2 * inner) : project(b, UP, x, inner);
    return project(b, DOWN, TN_EMIT(e, MUL, NULL, gate, up), b->width);
}

static tn_value *emit_layer(build *b, tn_value *x) {
    tn_emitter *e = b->e;
    const bool norms_branches = b->decoder->architecture->norms_branches;
    e->source_index = (int32_t)b->layer;
    tn_value *branch = attend(b, normalize(b, ATTENTION_NORM, x, b->width));
    if (b->layer == b->decoder->layers - 1) { /* no cache needs the other rows from here on */
        branch = TN_EMIT(e, GATHER, NULL, branch, b->rows);
        x = TN_EMIT(e, GATHER, NULL, x, b->rows);
    }
    branch = project(b, ATTENTION_OUTPUT, branch, b->width);
    if (norms_branches)
        branch = normalize(b, AFTER_ATTENTION_NORM, branch, b->width);
    x = TN_EMIT(e, ADD, NULL, x, branch);
    branch =
        feed_forward(b, normalize(b, norms_branches ? FEED_NORM_OF_TWO : FEED_NORM, x, b->width));
    if (norms_branches)
        branch = normalize(b, AFTER_FEED_NORM, branch, b->width);
    return TN_EMIT(e, ADD, NULL, x, branch);
}

/* Four bits cost the most quality in the matrices at the two ends. */
static tn_value *vocabulary_matrix(build *b, part which) {
    return tn_emit_weight_rows(b->e, need(b, which), 0, rows_of(b, which), b->width,
                               b->options.quantize ? TN_Q8_0 : TN_DTYPE_NONE);
}

/* Some files spell out a tied output. */
static bool ties_output(build *b) {
    const tn_stored_weight *output = find(b, OUTPUT, "weight");
    return b->decoder->may_tie &&
           (!output || tn_weights_are_equal(b->e->model, output, need(b, EMBEDDING)));
}

static tn_value *add_input(tn_emitter *e, const char *name, tn_dtype dtype) {
    return tn_emit_input(e, name, &(tn_type){dtype, .shape = {1, {TN_UNKNOWN}}});
}

static void emit_decoder(build *b) {
    tn_emitter *e = b->e;
    const tn_decoder *decoder = b->decoder;
    tn_value *tokens = add_input(e, "tokens", TN_I32);
    tn_value *positions = add_input(e, "positions", TN_I64);
    b->rows = add_input(e, "rows", TN_I64);
    emit_shared(b, positions);

    const bool is_tied = ties_output(b);
    tn_value *table = vocabulary_matrix(b, EMBEDDING);
    tn_value *x = TN_EMIT(e, GATHER, NULL, table, tokens);
    if (x->dtype != TN_F32)
        x = TN_EMIT(e, CAST, NULL, x);
    x = scaled(e, x, decoder->architecture->scales_embedding ? sqrt((double)b->width) : 1);
    for (b->layer = 0; b->layer < decoder->layers && e->status == TN_OK; b->layer++)
        x = emit_layer(b, x);
    x = normalize(b, OUTPUT_NORM, x, b->width);

    if (!is_tied)
        table = vocabulary_matrix(b, OUTPUT);
    e->name = "logits";
    x = TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x, table);
    if (decoder->logit_cap > 0)
        x = scaled(e, TN_EMIT(e, TANH, NULL, scaled(e, x, 1 / decoder->logit_cap)),
                   decoder->logit_cap);
    tn_emit_output(e, "logits", x);
}

static tn_status note(tn_model *model, const char *name, const char *text, tn_error *err) {
    return tn_model_add_metadata(model, "language.", (tn_bytes){name, strlen(name)},
                                 (tn_bytes){text, strlen(text)}, err);
}

static tn_status note_count(tn_model *model, const char *name, int count, tn_error *err) {
    char text[16];
    tn_format(text, sizeof text, "%d", count);
    return note(model, name, text, err);
}

static tn_status check_options(const tn_language_options *options, tn_error *err) {
    if (options->quantize && options->quantize != TN_Q8_0 && options->quantize != TN_Q4_0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "weights can be quantized to q8_0 or q4_0, not %s",
                       tn_dtype_name(options->quantize));
    if (options->context > TN_MOST_SETTING)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a context has at most %d tokens", TN_MOST_SETTING);
    return TN_OK;
}

tn_status tn_decoder_build(const tn_decoder *decoder, tn_weights *weights, tn_model *model,
                           const tn_language_options *options, tn_error *err) {
    TN_TRY(check_options(options, err));
    if (decoder->layers < 1 || decoder->layers > TN_MOST_LAYERS || decoder->context < 1)
        return tn_fail(err, TN_ERROR_FORMAT,
                       "a model cannot have %lld layers and a context of %lld tokens",
                       (long long)decoder->layers, (long long)decoder->context);
    if (decoder->rope.scaling == TN_ROPE_DYNAMIC && options->context > (uint64_t)decoder->context)
        return tn_fail(err, TN_ERROR_UNSUPPORTED,
                       "dynamic rope scaling beyond the model's %d tokens is not supported",
                       (int)decoder->context);
    if (!(model->main = tn_graph_create(model, "main", err)))
        return TN_ERROR_MEMORY;
    tn_emitter e;
    tn_emitter_init(&e, model, model->main, err);
    build b = {&e, decoder, weights, *options};
    b.options.cache = options->cache ? options->cache : TN_F16;
    find_sizes(&b);
    TN_TRY(e.status);
    choose_context(&b);
    emit_decoder(&b);
    TN_TRY(e.status);
    TN_TRY(tn_weights_check_all_taken(weights, err));

    TN_TRY(note(model, "architecture", decoder->architecture->names[decoder->format], err));
    if (decoder->rope.long_divisors.size)
        TN_TRY(note_count(model, "short_context", (int)decoder->rope.original_context, err));
    return note_count(model, "context", (int)b.options.context, err);
}
