/* A language model from config.json and the safetensors files beside it. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/json/reader.h"
#include "formats/language/decoder.h"
#include "formats/tensor/safetensors.h"
#include "graph/files.h"

#include <math.h>

#define REQUIRED NAN

/* The first failure is kept. */
typedef struct config {
    tn_json root;
    tn_model *model;
    tn_status status;
} config;

/* A member that is null counts as missing. */
static tn_json member(const tn_json *object, const char *key) {
    tn_json found = tn_json_member(object, key);
    if (cJSON_IsNull(found.item))
        found.item = NULL;
    return found;
}

static const char *text(const tn_json *object, const char *key, const char *fallback) {
    const char *found = cJSON_GetStringValue(member(object, key).item);
    return found ? found : fallback;
}

static bool flag(const tn_json *object, const char *key, bool fallback) {
    const cJSON *item = member(object, key).item;
    return item ? cJSON_IsTrue(item) : fallback;
}

static double as_number(config *c, const tn_json *at, double fallback) {
    const double found = at->item ? cJSON_GetNumberValue(at->item) : fallback;
    if (found >= 0 && found <= TN_MOST_SETTING)
        return found;
    if (c->status == TN_OK)
        c->status = tn_json_expected(at, "a number from 0 to 2^30");
    return 0;
}

static double number_in(config *c, const tn_json *object, const char *key, double fallback) {
    const tn_json at = member(object, key);
    return as_number(c, &at, fallback);
}

static double number(config *c, const char *key, double fallback) {
    return number_in(c, &c->root, key, fallback);
}

/* For a setting that null turns off. */
static double number_or_none(config *c, const char *key, double fallback) {
    return number(c, key, tn_json_member(&c->root, key).item ? 0 : fallback);
}

static tn_bytes bytes_of(const char *string) {
    return (tn_bytes){string, strlen(string)};
}

/* ---- The description ---- */

static tn_status read_divisors(config *c, const tn_json *object, const char *key, tn_bytes *bytes) {
    const tn_json list = member(object, key);
    const size_t count = tn_json_count(&list);
    float *divisors = tn_arena_alloc(&c->model->arena, count, sizeof *divisors, list.err);
    if (!divisors)
        return TN_ERROR_MEMORY;
    *bytes = (tn_bytes){divisors, count * sizeof *divisors};
    TN_JSON_EACH (item, &list)
        *divisors++ = (float)as_number(c, &item, REQUIRED);
    return c->status;
}

/* Older files have some of these settings at the top. */
static tn_status describe_rope(config *c, const tn_json *at, double base, double context,
                               tn_rope *rope) {
    TN_TRY(c->status);
    TN_TRY(tn_rope_find_scaling(bytes_of(text(at, "rope_type", text(at, "type", "default"))),
                                &rope->scaling, at->err));
    /* The first Phi-3 models called LongRoPE by YaRN's name. */
    if (rope->scaling == TN_ROPE_YARN && member(at, "long_factor").item)
        rope->scaling = TN_ROPE_LONG;
    const bool is_yarn = rope->scaling == TN_ROPE_YARN;
    rope->base = number_in(c, at, "rope_theta", base);
    rope->share = number_in(c, at, "partial_rotary_factor", number(c, "partial_rotary_factor", 1));
    rope->original_context = number(c, "original_max_position_embeddings",
                                    number_in(c, at, "original_max_position_embeddings", context));
    rope->factor = number_in(c, at, "factor", context / fmax(rope->original_context, 1));
    rope->amplitude = number_in(c, at, "attention_factor", 0);
    rope->slow_turns = number_in(c, at, is_yarn ? "beta_slow" : "low_freq_factor", 1);
    rope->fast_turns =
        number_in(c, at, is_yarn ? "beta_fast" : "high_freq_factor", is_yarn ? 32 : 4);
    rope->keeps_fractions = !flag(at, "truncate", true);
    if (c->status == TN_OK && member(at, "mscale_all_dim").item)
        return tn_fail(at->err, TN_ERROR_UNSUPPORTED, "the rope's mscale_all_dim is not supported");
    TN_TRY(read_divisors(c, at, "short_factor", &rope->divisors));
    return read_divisors(c, at, "long_factor", &rope->long_divisors);
}

static tn_status describe_ropes(config *c, tn_decoder *decoder) {
    const tn_architecture *family = decoder->architecture;
    const double context = (double)decoder->context;
    tn_json all = member(&c->root, "rope_parameters");
    if (!all.item)
        all = member(&c->root, "rope_scaling");
    const tn_json global = member(&all, "full_attention"),
                  local = member(&all, "sliding_attention");
    if (family->local_base)
        TN_TRY(describe_rope(c, &local, number(c, "rope_local_base_freq", family->local_base),
                             context, &decoder->local_rope));
    return describe_rope(c, global.item ? &global : &all, number(c, "rope_theta", family->base),
                         context, &decoder->rope);
}

static void describe_windows(config *c, tn_decoder *decoder) {
    const tn_architecture *family = decoder->architecture;
    if (family->window_is_optional && !flag(&c->root, "use_sliding_window", false))
        return;
    decoder->window = (int64_t)number_or_none(c, "sliding_window", family->window);
    tn_decoder_slide(decoder, (int64_t)number(c, "sliding_window_pattern", family->global_every));
    const int64_t without = (int64_t)number(c, "max_window_layers", 0);
    for (int64_t i = 0; i < without && i < TN_MOST_LAYERS; i++)
        decoder->slides[i] = false;
    const tn_json kinds = member(&c->root, "layer_types");
    TN_JSON_EACH (kind, &kinds)
        if (kind.index < TN_MOST_LAYERS && cJSON_IsString(kind.item))
            decoder->slides[kind.index] = strcmp(kind.item->valuestring, "sliding_attention") == 0;
}

static tn_status describe(config *c, tn_decoder *decoder, tn_error *err) {
    const char *name = text(&c->root, "model_type", NULL);
    if (!name)
        return tn_fail(err, TN_ERROR_FORMAT, "model_type is missing");
    TN_TRY(tn_architecture_find(TN_FROM_HUGGING_FACE, bytes_of(name), &decoder->architecture, err));
    const tn_architecture *family = decoder->architecture;
    const tn_json quantization = member(&c->root, "quantization_config");
    if (quantization.item)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "weights quantized by %s are not supported",
                       text(&quantization, "quant_method", "another tool"));
    const char *activation = family->uses_gelu
                                 ? text(&c->root, "hidden_activation", "gelu_pytorch_tanh")
                                 : text(&c->root, "hidden_act", "silu");
    decoder->uses_gelu =
        !strcmp(activation, "gelu_pytorch_tanh") || !strcmp(activation, "gelu_new");
    if (!decoder->uses_gelu && strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "the activation \"%s\" is not supported",
                       activation);
    decoder->layers = (int64_t)number(c, "num_hidden_layers", REQUIRED);
    decoder->context = (int64_t)number(c, "max_position_embeddings", 131072);
    decoder->heads = (int64_t)number(c, "num_attention_heads", family->head_size ? 0 : REQUIRED);
    decoder->head_size = (int64_t)number(c, "head_dim", family->head_size);
    decoder->epsilon = number(c, "rms_norm_eps", 1e-6);
    decoder->score_divisor = number(c, "query_pre_attn_scalar", family->head_size);
    decoder->score_cap = number_or_none(c, "attn_logit_softcapping", family->score_cap);
    decoder->logit_cap = number_or_none(c, "final_logit_softcapping", family->logit_cap);
    decoder->may_tie = flag(&c->root, "tie_word_embeddings", true);
    describe_windows(c, decoder);
    return describe_ropes(c, decoder);
}

/* ---- The weights ---- */

static tn_status add_file_beside(tn_model *model, const char *name, tn_mapping *bytes,
                                 tn_error *err) {
    char *path;
    if (tn_folder_length(name) > 0)
        return tn_fail(err, TN_ERROR_FORMAT, "is outside the model's folder");
    TN_TRY(tn_model_path_for(model, bytes_of(name), &path, err));
    const tn_status status = tn_model_add_file(model, path, bytes_of(name), bytes, err);
    tn_free(model->heap, path);
    return status;
}

/* Older files store the rope's frequencies, and others have parts that read pictures. */
static bool is_needed(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 && !tn_find_text(name, "rotary_emb.inv_freq");
}

static tn_status add_shard(tn_weights *weights, const char *name, const char *prefix,
                           tn_error *err) {
    tn_mapping bytes = {0};
    tn_safetensors file = {0};
    tn_status status = add_file_beside(weights->model, name, &bytes, err);
    if (status == TN_OK)
        status = tn_safetensors_open(weights->model->heap, bytes, &file, err);
    for (size_t i = 0; status == TN_OK && i < file.count; i++) {
        const tn_named_tensor *tensor = &file.tensors[i];
        const tn_stored_weight weight = {NULL, tensor->dtype, tensor->shape, tensor->data};
        if (is_needed(tensor->name, prefix))
            status = tn_weights_add(weights, bytes_of(tensor->name), &weight, err);
    }
    tn_safetensors_close(&file);
    return tn_context(err, status, "%s", name);
}

static tn_status add_listed_shards(tn_weights *weights, const tn_json *index, const char *prefix) {
    const tn_json map = member(index, "weight_map");
    TN_JSON_EACH (entry, &map) {
        const char *name;
        TN_TRY(tn_json_string(&entry, &name));
        if (!tn_model_file_named(weights->model, bytes_of(name)))
            TN_TRY(add_shard(weights, name, prefix, index->err));
    }
    return TN_OK;
}

static bool lies_beside(const tn_model *model, const char *name) {
    char *path = NULL;
    const bool found =
        tn_model_path_for(model, bytes_of(name), &path, NULL) == TN_OK && tn_path_is_taken(path);
    tn_free(model->heap, path);
    return found;
}

static tn_status add_weights(tn_weights *weights, const char *prefix, tn_error *err) {
    static const char whole[] = "model.safetensors", index[] = "model.safetensors.index.json";
    if (lies_beside(weights->model, whole))
        return add_shard(weights, whole, prefix, err);
    if (!lies_beside(weights->model, index))
        return tn_fail(err, TN_ERROR_IO, "has neither %s nor %s", whole, index);
    tn_mapping bytes = {0};
    cJSON *tree = NULL;
    tn_status status = add_file_beside(weights->model, index, &bytes, err);
    if (status == TN_OK)
        status = tn_json_parse(bytes, &tree, err);
    if (status == TN_OK)
        status = add_listed_shards(weights, &(tn_json){tree, .err = err}, prefix);
    cJSON_Delete(tree);
    return tn_context(err, status, "%s", index);
}

tn_status tn_hugging_face_import(tn_model *model, const tn_language_options *options,
                                 tn_error *err) {
    cJSON *tree;
    model->format = "safetensors";
    TN_TRY(tn_context(err, tn_json_parse(model->files[0].bytes, &tree, err), "config.json"));
    const tn_json top = {tree, .err = err}, inner = member(&top, "text_config");
    const bool sees_too = inner.item && strcmp(text(&top, "model_type", ""), "gemma3") == 0;
    config c = {sees_too ? inner : top, model};
    tn_decoder decoder = {.format = TN_FROM_HUGGING_FACE,
                          .prefix = sees_too ? "language_model." : ""};
    tn_weights weights = {model, {model->heap}};
    tn_status status = tn_context(err, describe(&c, &decoder, err), "config.json");
    cJSON_Delete(tree);
    if (status == TN_OK)
        status = add_weights(&weights, decoder.prefix, err);
    if (status == TN_OK)
        status = tn_decoder_build(&decoder, &weights, model, options, err);
    tn_name_map_clear(&weights.by_name);
    return status;
}
