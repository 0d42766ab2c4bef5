/* The families of language model. Another that is made of the same parts needs only a row. */
#include "base/error.h"
#include "base/text.h"
#include "formats/language/decoder.h"

#define GEMMA                                                                                      \
    .scales_embedding = true, .norms_branches = true, .norms_add_one = true, .uses_gelu = true,    \
    .head_size = 256, .window = 4096

static const tn_architecture architectures[] = {
    {{"llama", "llama"}, .gguf_interleaves = true, .window_is_optional = true, .base = 1e4F},
    {{NULL, "mistral"}, .window = 4096, .base = 1e4F},
    {{"qwen2", "qwen2"}, .window_is_optional = true, .base = 1e4F},
    {{"qwen3", "qwen3"}, .window_is_optional = true, .base = 1e4F},
    {{"gemma2", "gemma2"},
     GEMMA,
     .global_every = 2,
     .wide_scale_layers = 46,
     .base = 1e4F,
     .score_cap = 50,
     .logit_cap = 30},
    {{"gemma3", "gemma3_text"},
     GEMMA,
     .global_every = 6,
     .wide_scale_layers = 62,
     .base = 1e6F,
     .local_base = 1e4F},
    {{"phi3", "phi3"}, .base = 1e4F},
};

tn_status tn_architecture_find(tn_language_format format, tn_bytes name,
                               const tn_architecture **architecture, tn_error *err) {
    for (size_t i = 0; i < TN_LENGTH(architectures); i++) {
        *architecture = &architectures[i];
        const char *known = architectures[i].names[format];
        if (known && tn_item_is(name.data, name.size, known))
            return TN_OK;
    }
    tn_fail(err, TN_ERROR_UNSUPPORTED, "the architecture \"%.*s\" is not supported; Tenon has",
            (int)(name.size < 80 ? name.size : 80), (const char *)name.data);
    for (size_t i = 0; i < TN_LENGTH(architectures); i++)
        if (architectures[i].names[format])
            tn_error_append(err, "%s %s", i ? "," : "", architectures[i].names[format]);
    return TN_ERROR_UNSUPPORTED;
}
