/* Loading a language model with settings. tn_model_load reads the same files with the defaults, and
 * tenon/text.h generates text from them.
 *
 * A .gguf file or a Hugging Face folder becomes an ordinary graph, whose variables are the
 * key/value cache. Its inputs are `tokens`, i32 [S]; their `positions`, i64 [S], which are
 * consecutive; and `rows`, i64 [R], the indices among those S whose `logits`, f32 [R, vocabulary],
 * it gives. A run sees what earlier runs left in the cache at lower positions.
 *
 * A LongRoPE model also takes `is_long`, bool [1]: whether the whole sequence has more tokens than
 * the metadata's "language.short_context". When that changes, run the sequence again. */
#ifndef TENON_LANGUAGE_H
#define TENON_LANGUAGE_H

#include "tenon/model.h"

TN_BEGIN_DECLS

typedef struct tn_language_options {
    size_t size;
    /* The tokens that the cache has room for; only the part in use takes memory. Default: as many
     * as the model was trained on, or as fit in a quarter of the runtime's `max_memory`. */
    uint64_t context;
    tn_dtype cache; /* TN_F16, the default, TN_BF16, TN_F32 or TN_Q8_0 */
    /* TN_Q8_0 or TN_Q4_0 rounds the float matrices whose rows are whole blocks. The embedding and
     * the output get TN_Q8_0 either way. */
    tn_dtype quantize;
    bool mapped; /* as tn_model_load_mapped */
    /* The model is to be compiled at once, and after that only its metadata may be read. It then
     * starts sooner, and rounded weights are not kept beside their packed form. Writers of its
     * files may have to wait for that compile, whose result does not depend on the files. */
    bool single_use;
} tn_language_options;

/* `path` is a .gguf file, the first of a split one, or a folder with config.json and safetensors.
 * `options` may be NULL. The entry "language.context" of the metadata tells the cache's room. */
TN_API tn_status tn_model_load_language(tn_runtime *runtime, const char *path,
                                        const tn_language_options *options, tn_model **model,
                                        tn_error *err);

TN_END_DECLS

#endif
