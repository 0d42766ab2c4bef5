/* Choosing a token from logits. */
#ifndef TENON_TEXT_SAMPLER_H
#define TENON_TEXT_SAMPLER_H

#include "support.h"

typedef struct text_sampler {
    tn_generate_options options;
    uint64_t random;
    size_t vocabulary;
    bool *seen;
    struct text_choice *choices;
} text_sampler;

/* Release it even if this fails. */
tn_status text_sampler_create(text_sampler *sampler, size_t vocabulary, tn_error *err);
void text_sampler_release(text_sampler *sampler);

/* Checks the options. The prompt's tokens are within the vocabulary. */
tn_status text_sampler_start(text_sampler *sampler, const tn_generate_options *options,
                             const int32_t *prompt, size_t count, tn_error *err);

/* Fails if no logit is a number. */
tn_status text_sampler_choose(text_sampler *sampler, const float *logits, int32_t *token,
                              tn_error *err);

#endif
