#include "sampler.h"

#include <math.h>

typedef struct text_choice {
    float score; /* a logit, and later a weight */
    int32_t token;
} text_choice;

tn_status text_sampler_create(text_sampler *sampler, size_t vocabulary, tn_error *err) {
    *sampler = (text_sampler){.vocabulary = vocabulary,
                              .seen = calloc(vocabulary, sizeof(bool)),
                              .choices = calloc(vocabulary, sizeof(text_choice))};
    return sampler->seen && sampler->choices ? TN_OK : text_no_memory(err);
}

void text_sampler_release(text_sampler *sampler) {
    free(sampler->seen);
    free(sampler->choices);
}

tn_status text_sampler_start(text_sampler *sampler, const tn_generate_options *options,
                             const int32_t *prompt, size_t count, tn_error *err) {
    if (!(options->top_p >= 0 && options->top_p <= 1 && options->min_p >= 0 && options->min_p <= 1))
        return text_fail(err, TN_ERROR_ARGUMENT, "top-p and min-p are from 0 to 1");
    if (!(options->temperature >= 0 && options->repetition_penalty >= 0) ||
        !isfinite(options->temperature + options->repetition_penalty))
        return text_fail(err, TN_ERROR_ARGUMENT,
                         "the temperature and the repetition penalty are finite, and 0 or more");
    sampler->options = *options;
    sampler->random = options->seed;
    memset(sampler->seen, 0, sampler->vocabulary);
    for (size_t i = 0; i < count; i++)
        sampler->seen[prompt[i]] = true;
    return TN_OK;
}

/* From 0 up to 1, by SplitMix64. */
static double draw(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static int best_first(const void *first, const void *second) {
    const text_choice *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->token - b->token;
}

/* Keeps the `most` best. Whenever twice that many have gathered, the bar for the rest goes up. */
static size_t gather(text_sampler *sampler, const float *logits, size_t most) {
    const float penalty = (float)sampler->options.repetition_penalty;
    const size_t vocabulary = sampler->vocabulary;
    text_choice *choices = sampler->choices;
    float bar = -INFINITY;
    size_t count = 0;
    for (size_t i = 0; i < vocabulary; i++) {
        float logit = logits[i];
        if (penalty > 0 && sampler->seen[i])
            logit = logit > 0 ? logit / penalty : logit * penalty;
        if (!(logit > bar))
            continue;
        choices[count++] = (text_choice){logit, (int32_t)i};
        if (count == 2 * most) {
            qsort(choices, count, sizeof *choices, best_first);
            count = most;
            bar = choices[most - 1].score;
        }
    }
    qsort(choices, count, sizeof *choices, best_first);
    return count < most ? count : most;
}

static int32_t choose_among(text_sampler *sampler, size_t count) {
    const tn_generate_options *options = &sampler->options;
    text_choice *choices = sampler->choices;
    const double best = choices[0].score;
    double total = 0, kept = 0;
    for (size_t i = 0; i < count; i++)
        total += choices[i].score = (float)exp((choices[i].score - best) / options->temperature);
    const double enough = options->top_p > 0 ? options->top_p * total : INFINITY;
    size_t last = 0;
    for (size_t i = 0; i < count && kept < enough && choices[i].score >= options->min_p; i++)
        kept += choices[last = i].score;
    double left = draw(&sampler->random) * kept;
    size_t chosen = 0;
    while (chosen < last && (left -= choices[chosen].score) >= 0)
        chosen++;
    return choices[chosen].token;
}

tn_status text_sampler_choose(text_sampler *sampler, const float *logits, int32_t *token,
                              tn_error *err) {
    const tn_generate_options *options = &sampler->options;
    const bool keeps_all = !options->top_k || options->top_k > sampler->vocabulary;
    const size_t count = gather(sampler, logits,
                                options->temperature == 0 ? 1
                                : keeps_all               ? sampler->vocabulary
                                                          : options->top_k);
    if (count == 0)
        return text_fail(err, TN_ERROR_MODEL,
                         "the model's logits are not numbers; its weights may be damaged");
    *token = count == 1 ? sampler->choices[0].token : choose_among(sampler, count);
    sampler->seen[*token] = true;
    return TN_OK;
}
