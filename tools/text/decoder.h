/* A compiled language model, of either kind: one that keeps its cache in variables, as
 * tenon/language.h describes, or ONNX Runtime GenAI's, whose cache is its inputs and outputs. */
#ifndef TENON_TEXT_DECODER_H
#define TENON_TEXT_DECODER_H

#include "support.h"

typedef struct text_decoder {
    tn_executable *executable;
    size_t vocabulary, context;
    size_t short_context; /* the most tokens for a LongRoPE model's short factors; or 0 */
    bool uses_long_factors;
    size_t batch; /* the most tokens for one run */
    /* The last four may be NULL. */
    tn_tensor *logits, *tokens, *positions, *rows, *mask, *is_long;
    size_t mask_width, unmasked; /* the latter is how many ones the mask starts with */
    void **caches;               /* the memory of GenAI's, by the index of the input */
    tn_backend *device;          /* that has the caches instead; borrowed, or NULL */
} text_decoder;

/* `genai` is the folder's genai_config.json, or NULL. Release the decoder even if this fails. */
tn_status text_decoder_create(text_decoder *decoder, tn_runtime *runtime, const tn_model *model,
                              const cJSON *genai, uint64_t context,
                              const tn_compile_options *options, tn_error *err);
void text_decoder_release(text_decoder *decoder);

/* Tells how long the sequence will be. False if what the cache holds is of no use to it then. */
bool text_decoder_expect(text_decoder *decoder, size_t length);

/* Runs 1 to `batch` tokens that follow `start` others, and lends the logits of the last `wanted`.
 */
tn_status text_decoder_run(text_decoder *decoder, const int32_t *tokens, size_t count, size_t start,
                           size_t wanted, const float **logits, tn_error *err);

#endif
