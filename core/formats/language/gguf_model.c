/* A language model from a GGUF file's settings. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/language/decoder.h"
#include "formats/language/gguf.h"
#include "graph/files.h"

#include <math.h>

#define REQUIRED NAN

/* The settings under the architecture's name. The first failure is kept. */
typedef struct settings {
    const tn_gguf *file;
    const char *architecture;
    tn_error *err;
    tn_status status;
} settings;

static const tn_gguf_setting *find(const settings *s, const char *name) {
    char key[96];
    tn_format(key, sizeof key, "%s.%s", s->architecture, name);
    return tn_gguf_find(s->file, key);
}

static double number(settings *s, const char *name, double fallback) {
    const tn_gguf_setting *setting = find(s, name);
    const double found = !setting                          ? fallback
                         : setting->kind == TN_GGUF_NUMBER ? setting->number
                                                           : -1;
    if (found >= 0 && found <= TN_MOST_SETTING)
        return found;
    if (s->status == TN_OK)
        s->status = tn_fail(s->err, TN_ERROR_FORMAT, "%s.%s is %s", s->architecture, name,
                            setting ? "not one number from 0 to 2^30" : "missing");
    return 0;
}

static int64_t count(settings *s, const char *name, double fallback) {
    return (int64_t)number(s, name, fallback);
}

static tn_bytes take_divisors(tn_weights *weights, const char *name) {
    tn_stored_weight *weight = tn_weights_take(weights, name);
    if (!weight || !(weight->taken = weight->dtype == TN_F32))
        return (tn_bytes){0};
    return (tn_bytes){weight->data, (size_t)tn_shape_bytes(&weight->shape, TN_F32)};
}

static tn_status describe_rope(settings *s, tn_weights *weights, tn_decoder *decoder) {
    const tn_architecture *family = decoder->architecture;
    tn_rope *rope = &decoder->rope;
    *rope = (tn_rope){.share = 1, .factor = 1, .features = count(s, "rope.dimension_count", 0)};
    decoder->local_rope = *rope;
    decoder->local_rope.base = number(s, "rope.freq_base_swa", family->local_base);
    rope->base = number(s, "rope.freq_base", family->base);
    rope->factor = number(s, "rope.scaling.factor", number(s, "rope.scale_linear", 1));
    rope->factor = rope->factor > 0 ? rope->factor : 1;
    rope->original_context =
        number(s, "rope.scaling.original_context_length", (double)decoder->context);
    rope->slow_turns = number(s, "rope.scaling.yarn_beta_slow", 1);
    rope->fast_turns = number(s, "rope.scaling.yarn_beta_fast", 32);
    rope->long_divisors = take_divisors(weights, "rope_factors_long.weight");
    rope->divisors = take_divisors(weights, rope->long_divisors.size ? "rope_factors_short.weight"
                                                                     : "rope_freqs.weight");
    const double amplitude = number(s, "rope.scaling.attn_factor", 1);
    rope->amplitude = number(s, "rope.scaling.yarn_attn_factor", 0); /* instead of YaRN's own */
    TN_TRY(s->status);
    const tn_gguf_setting *scaling = find(s, "rope.scaling.type");
    rope->scaling = TN_ROPE_LINEAR;
    if (scaling)
        TN_TRY(tn_rope_find_scaling(scaling->bytes, &rope->scaling, s->err));
    rope->amplitude = amplitude * (rope->scaling == TN_ROPE_YARN ? tn_rope_amplitude(rope) : 1);
    return TN_OK;
}

/* The pattern is a period, or a flag for each layer. */
static void describe_windows(settings *s, tn_decoder *decoder) {
    static const char name[] = "attention.sliding_window_pattern";
    const tn_gguf_setting *pattern = find(s, name);
    decoder->window = count(s, "attention.sliding_window", decoder->architecture->window);
    if (!pattern || pattern->kind != TN_GGUF_ARRAY ||
        (int64_t)pattern->bytes.size != decoder->layers)
        tn_decoder_slide(decoder, count(s, name, decoder->architecture->global_every));
    else
        for (size_t i = 0; i < pattern->bytes.size && i < TN_MOST_LAYERS; i++)
            decoder->slides[i] = ((const uint8_t *)pattern->bytes.data)[i];
}

static tn_status describe(const tn_gguf *file, tn_weights *weights, tn_decoder *decoder,
                          tn_error *err) {
    const tn_architecture *family = decoder->architecture;
    settings s = {file, family->names[TN_FROM_GGUF], err};
    if (count(&s, "expert_count", 0) > 0)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "%s with a mixture of experts is not supported",
                       s.architecture);
    decoder->uses_gelu = family->uses_gelu;
    decoder->layers = count(&s, "block_count", REQUIRED);
    decoder->context = count(&s, "context_length", REQUIRED);
    decoder->heads = count(&s, "attention.head_count", REQUIRED);
    decoder->head_size = count(&s, "attention.key_length", 0);
    decoder->epsilon = number(&s, "attention.layer_norm_rms_epsilon", REQUIRED);
    describe_windows(&s, decoder);
    decoder->score_cap = number(&s, "attn_logit_softcapping", family->score_cap);
    decoder->logit_cap = number(&s, "final_logit_softcapping", family->logit_cap);
    if (decoder->layers == family->wide_scale_layers && decoder->heads)
        decoder->score_divisor = number(&s, "embedding_length", REQUIRED) / (double)decoder->heads;
    return describe_rope(&s, weights, decoder);
}

/* The parts of a split file are NAME-00001-of-00003.gguf and so on. */
static tn_status read_other_parts(const tn_gguf *first, tn_weights *weights, tn_error *err) {
    const size_t suffix = strlen("00001-of-00003.gguf"), digits = 5;
    const tn_gguf_setting *parts = tn_gguf_find(first, "split.count");
    const tn_gguf_setting *place = tn_gguf_find(first, "split.no");
    tn_model *model = weights->model;
    const char *path = model->files[0].path;
    if (!parts || !(parts->number > 1))
        return TN_OK;
    if (place && place->number != 0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "is a later part of a split file; name the first");
    const size_t length = path ? strlen(path) : 0;
    if (length < suffix || memcmp(path + length - suffix, "00001-of-", digits + 4) != 0)
        return tn_fail(err, TN_ERROR_FORMAT,
                       "is split into %g parts, whose names must end as in -00001-of-00002.gguf",
                       parts->number);
    char *other = tn_arena_string(&model->arena, path, length, err);
    if (!other)
        return TN_ERROR_MEMORY;
    const char *name = other + tn_folder_length(other);
    for (int part = 2; part <= parts->number && part < 100000; part++) {
        int rest = part;
        for (size_t i = digits; i-- > 0; rest /= 10)
            other[length - suffix + i] = (char)('0' + rest % 10);
        tn_mapping bytes;
        tn_gguf file;
        tn_status status = tn_model_add_file(model, other, (tn_bytes){0}, &bytes, err);
        if (status == TN_OK)
            status = tn_gguf_read(bytes, &file, weights, err);
        TN_TRY(tn_context(err, status, "%s", name));
    }
    return TN_OK;
}

static tn_status keep_settings(const tn_gguf *file, tn_model *model, tn_error *err) {
    for (size_t i = 0; i < file->setting_count; i++) {
        const tn_gguf_setting *setting = &file->settings[i];
        const double x = setting->number;
        char text[40];
        tn_bytes contents = setting->bytes;
        if (setting->kind == TN_GGUF_NUMBER)
            contents = (tn_bytes){text, x == floor(x) && fabs(x) < 0x1p62
                                            ? tn_format(text, sizeof text, "%lld", (long long)x)
                                            : tn_format(text, sizeof text, "%g", x)};
        TN_TRY(tn_model_add_metadata(model, TN_CUSTOM_METADATA, setting->key, contents, err));
    }
    return TN_OK;
}

static tn_status import(tn_weights *weights, const tn_language_options *options, tn_error *err) {
    tn_model *model = weights->model;
    tn_gguf file;
    tn_decoder decoder = {.format = TN_FROM_GGUF, .prefix = "", .may_tie = true};
    TN_TRY(tn_gguf_read(model->files[0].bytes, &file, weights, err));
    TN_TRY(read_other_parts(&file, weights, err));
    const tn_gguf_setting *name = tn_gguf_find(&file, "general.architecture");
    if (!name || name->kind != TN_GGUF_TEXT)
        return tn_fail(err, TN_ERROR_FORMAT, "general.architecture is missing");
    TN_TRY(tn_architecture_find(TN_FROM_GGUF, name->bytes, &decoder.architecture, err));
    TN_TRY(describe(&file, weights, &decoder, err));
    TN_TRY(tn_decoder_build(&decoder, weights, model, options, err));
    return keep_settings(&file, model, err);
}

tn_status tn_gguf_import(tn_model *model, const tn_language_options *options, tn_error *err) {
    tn_weights weights = {model, {model->heap}};
    model->format = "gguf";
    const tn_status status = import(&weights, options, err);
    tn_name_map_clear(&weights.by_name);
    return status;
}
