#include "decoder.h"

#include "tenon/tensor.h"

#include <stdio.h>

enum {
    BATCH = 256,
    GENAI_BATCH = 128, /* its graphs make logits for every position */
    GENAI_DEFAULT_CONTEXT = 32768,
};

/* ---- GenAI's interface ---- */

static const char *port_name(const cJSON *settings, const char *side, const char *key,
                             const char *fallback) {
    return text_string(text_member(settings, side), key, fallback);
}

static tn_tensor *find_input(tn_executable *executable, const cJSON *settings, const char *key) {
    size_t index;
    const char *name = port_name(settings, "inputs", key, key);
    return tn_executable_find_input(executable, name, &index, NULL) == TN_OK
               ? tn_executable_input(executable, index)
               : NULL;
}

/* The names have "%d" where the layer's number goes. */
static void spell_name(char *name, size_t room, const char *pattern, int32_t layer) {
    const char *mark = strstr(pattern, "%d");
    snprintf(name, room, "%.*s%d%s", (int)(mark ? (size_t)(mark - pattern) : strlen(pattern)),
             pattern, (int)layer, mark ? mark + 2 : "");
}

/* One buffer is both the past and the present, so that it is updated in place. */
static tn_status bind_cache(text_decoder *decoder, tn_runtime *runtime, const cJSON *settings,
                            const char *past, const char *present, tn_error *err) {
    tn_executable *executable = decoder->executable;
    size_t input, output;
    TRY(tn_executable_find_input(executable, past, &input, err));
    TRY(tn_executable_find_output(executable, present, &output, err));
    const tn_type type = {
        tn_tensor_type(tn_executable_input(executable, input))->dtype,
        .shape = {4,
                  {1, text_index(text_member(settings, "num_key_value_heads")),
                   (int64_t)decoder->context, text_index(text_member(settings, "head_size"))}}};
    const int64_t size = tn_shape_bytes(&type.shape, type.dtype);
    if (size <= 0 || (uint64_t)size > SIZE_MAX || decoder->caches[input])
        return text_fail(err, TN_ERROR_FORMAT, "genai_config.json does not describe %.80s", past);
    if (!(decoder->caches[input] = calloc(decoder->device ? 1 : (size_t)size, 1)))
        return text_no_memory(err);
    tn_tensor *cache;
    TRY(decoder->device
            ? tn_backend_create_tensor(decoder->device, &type, &cache, err)
            : tn_tensor_wrap(runtime, &type, decoder->caches[input], (size_t)size, &cache, err));
    tn_status status = tn_executable_bind_input(executable, input, cache, err);
    if (status == TN_OK)
        status = tn_executable_bind_output(executable, output, cache, err);
    tn_tensor_release(cache);
    return status;
}

static tn_status bind_caches(text_decoder *decoder, tn_runtime *runtime, const cJSON *settings,
                             tn_error *err) {
    static const char *const names[][4] = {
        {"past_key_names", "past_key_values.%d.key", "present_key_names", "present.%d.key"},
        {"past_value_names", "past_key_values.%d.value", "present_value_names", "present.%d.value"},
    };
    decoder->caches = calloc(tn_executable_input_count(decoder->executable) + 1, sizeof(void *));
    if (!decoder->caches)
        return text_no_memory(err);
    for (int32_t layer = 0; layer < text_index(text_member(settings, "num_hidden_layers")); layer++)
        for (size_t i = 0; i < LENGTH(names); i++) {
            char past[128], present[128];
            spell_name(past, sizeof past, port_name(settings, "inputs", names[i][0], names[i][1]),
                       layer);
            spell_name(present, sizeof present,
                       port_name(settings, "outputs", names[i][2], names[i][3]), layer);
            TRY(bind_cache(decoder, runtime, settings, past, present, err));
        }
    return TN_OK;
}

static void note_cache_device(void *name, const tn_placement *placed) {
    if (placed->node->op == TN_OP_UPDATE_CACHE && placed->on_device)
        *(const char **)name = placed->backend;
}

/* NULL if the caches are updated in the host's memory. */
static tn_backend *find_cache_device(const tn_executable *executable,
                                     const tn_compile_options *options) {
    const char *name = NULL;
    tn_executable_list_placements(executable, note_cache_device, (void *)&name);
    for (size_t i = 0; name && i < options->backend_count; i++)
        if (strcmp(tn_backend_name(options->backends[i]), name) == 0)
            return options->backends[i];
    return NULL;
}

static bool holds_indices(const tn_tensor *tensor) {
    return tn_tensor_type(tensor)->dtype == TN_I32 || tn_tensor_type(tensor)->dtype == TN_I64;
}

static tn_status connect_genai(text_decoder *decoder, tn_runtime *runtime, const cJSON *genai,
                               tn_error *err) {
    const cJSON *model = text_member(genai, "model"), *settings = text_member(model, "decoder");
    const int32_t longest = text_index(text_member(model, "context_length"));
    tn_executable *executable = decoder->executable;
    if (longest < 1 || decoder->context > (size_t)longest)
        return text_fail(err, TN_ERROR_ARGUMENT, "genai_config.json allows a context of %d tokens",
                         longest < 0 ? 0 : (int)longest);
    if (!decoder->context)
        decoder->context =
            longest < GENAI_DEFAULT_CONTEXT ? (size_t)longest : GENAI_DEFAULT_CONTEXT;
    decoder->batch = GENAI_BATCH;
    decoder->tokens = find_input(executable, settings, "input_ids");
    decoder->positions = find_input(executable, settings, "position_ids");
    decoder->mask = find_input(executable, settings, "attention_mask");
    if (!decoder->tokens || !decoder->mask ||
        !text_flag(text_member(genai, "search"), "past_present_share_buffer", true))
        return text_fail(err, TN_ERROR_UNSUPPORTED,
                         "the model must take input_ids and attention_mask, and share its cache's "
                         "buffers, as those built for the CPU do");
    size_t index;
    TRY(tn_executable_find_output(executable, port_name(settings, "outputs", "logits", "logits"),
                                  &index, err));
    decoder->logits = tn_executable_output(executable, index);
    TRY(bind_caches(decoder, runtime, settings, err));
    for (size_t i = 0; i < tn_executable_input_count(executable); i++) {
        const tn_tensor *input = tn_executable_input(executable, i);
        const bool is_fed =
            input == decoder->tokens || input == decoder->positions || input == decoder->mask;
        if (!decoder->caches[i] && !(is_fed && holds_indices(input)))
            return text_fail(err, TN_ERROR_UNSUPPORTED, "the model's input %.80s is not supported",
                             tn_tensor_name(input));
    }
    return TN_OK;
}

/* A LongRoPE model picks its factors with an If, by whether the mask is wider than a constant. */
static size_t find_short_context(const tn_graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        const tn_node *test = node->op == TN_OP_IF ? node->inputs[0]->producer : NULL;
        const tn_value *limit = test && test->op == TN_OP_GREATER ? test->inputs[1] : NULL;
        const bool is_known =
            limit && limit->known == TN_KNOWN_CONSTANT && tn_value_count(limit) == 1;
        const int64_t count = is_known ? tn_value_integer(limit, 0) : 0;
        if (count > 0 && count <= INT32_MAX)
            return (size_t)count;
    }
    return 0;
}

static void store(tn_tensor *tensor, size_t index, size_t number) {
    if (tn_tensor_type(tensor)->dtype == TN_I32)
        ((int32_t *)tn_tensor_data(tensor))[index] = (int32_t)number;
    else
        ((int64_t *)tn_tensor_data(tensor))[index] = (int64_t)number;
}

/* The mask is as wide as it may get with the present factors, so that nothing is planned again. */
static tn_status unmask(text_decoder *decoder, size_t length, tn_error *err) {
    const bool is_short = !decoder->uses_long_factors && decoder->short_context &&
                          decoder->short_context < decoder->context;
    const size_t width = is_short ? decoder->short_context : decoder->context;
    if (width != decoder->mask_width) {
        TRY(tn_tensor_resize(decoder->mask, &(tn_shape){2, {1, (int64_t)width}}, err));
        memset(tn_tensor_data(decoder->mask), 0, tn_tensor_bytes(decoder->mask));
        decoder->mask_width = width;
        decoder->unmasked = 0;
    }
    while (decoder->unmasked < length)
        store(decoder->mask, decoder->unmasked++, 1);
    while (decoder->unmasked > length)
        store(decoder->mask, --decoder->unmasked, 0);
    return TN_OK;
}

/* ---- Both kinds ---- */

static size_t noted_count(const tn_model *model, const char *name) {
    return strtoul(tn_model_find_metadata(model, name)->data, NULL, 10);
}

tn_status text_decoder_create(text_decoder *decoder, tn_runtime *runtime, const tn_model *model,
                              const cJSON *genai, uint64_t context,
                              const tn_compile_options *options, tn_error *err) {
    *decoder = (text_decoder){.context = context > INT32_MAX ? INT32_MAX : (size_t)context,
                              .batch = BATCH};
    if (genai)
        decoder->short_context = find_short_context(tn_model_graph(model));
    TRY(tn_compile(model, options, &decoder->executable, err));
    if (genai) {
        decoder->device = find_cache_device(decoder->executable, options);
        TRY(connect_genai(decoder, runtime, genai, err));
    } else {
        decoder->tokens = tn_executable_input(decoder->executable, 0);
        decoder->positions = tn_executable_input(decoder->executable, 1);
        decoder->rows = tn_executable_input(decoder->executable, 2);
        decoder->is_long = tn_executable_input(decoder->executable, 3);
        if (decoder->is_long)
            decoder->short_context = noted_count(model, "language.short_context");
        decoder->logits = tn_executable_output(decoder->executable, 0);
        decoder->context = noted_count(model, "language.context");
    }
    const tn_type *type = tn_tensor_type(decoder->logits);
    int64_t vocabulary = type->shape.rank > 0 ? type->shape.dims[type->shape.rank - 1] : TN_UNKNOWN;
    if (vocabulary == TN_UNKNOWN)
        vocabulary = text_index(text_member(text_member(genai, "model"), "vocab_size"));
    if (type->dtype != TN_F32 || vocabulary < 1 || vocabulary > INT32_MAX)
        return text_fail(err, TN_ERROR_UNSUPPORTED, "the logits must be f32, and of a known size");
    decoder->vocabulary = (size_t)vocabulary;
    return TN_OK;
}

void text_decoder_release(text_decoder *decoder) {
    const size_t count = decoder->caches ? tn_executable_input_count(decoder->executable) : 0;
    tn_executable_release(decoder->executable);
    for (size_t i = 0; i < count; i++)
        free(decoder->caches[i]);
    free((void *)decoder->caches);
}

bool text_decoder_expect(text_decoder *decoder, size_t length) {
    const bool was_long = decoder->uses_long_factors;
    decoder->uses_long_factors =
        (decoder->is_long || decoder->short_context) && length > decoder->short_context;
    if (decoder->is_long)
        *(bool *)tn_tensor_data(decoder->is_long) = decoder->uses_long_factors;
    return decoder->uses_long_factors == was_long;
}

/* With these ids, or else with the numbers from `first` on. */
static tn_status feed(tn_tensor *tensor, const int32_t *ids, size_t first, size_t count,
                      tn_error *err) {
    if (!tensor)
        return TN_OK;
    const tn_shape list = {1, {(int64_t)count}}, row = {2, {1, (int64_t)count}};
    TRY(tn_tensor_resize(tensor, tn_tensor_type(tensor)->shape.rank == 1 ? &list : &row, err));
    for (size_t i = 0; i < count; i++)
        store(tensor, i, ids ? (size_t)ids[i] : first + i);
    return TN_OK;
}

tn_status text_decoder_run(text_decoder *decoder, const int32_t *tokens, size_t count, size_t start,
                           size_t wanted, const float **logits, tn_error *err) {
    TRY(feed(decoder->tokens, tokens, 0, count, err));
    TRY(feed(decoder->positions, NULL, start, count, err));
    TRY(feed(decoder->rows, NULL, count - wanted, wanted, err));
    if (decoder->mask)
        TRY(unmask(decoder, start + count, err));
    TRY(tn_executable_run(decoder->executable, err));
    const size_t rows = tn_tensor_bytes(decoder->logits) / sizeof(float) / decoder->vocabulary;
    if (rows < wanted)
        return text_fail(err, TN_ERROR_UNSUPPORTED,
                         "the model gives the logits of %zu positions, not %zu", rows, wanted);
    *logits =
        (const float *)tn_tensor_data(decoder->logits) + (rows - wanted) * decoder->vocabulary;
    return TN_OK;
}
