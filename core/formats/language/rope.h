/* The frequencies of a rotary embedding, and the ways of stretching them for long contexts. */
#ifndef TENON_FORMATS_LANGUAGE_ROPE_H
#define TENON_FORMATS_LANGUAGE_ROPE_H

#include "tenon/ops.h"

typedef enum tn_rope_scaling {
    TN_ROPE_PLAIN,
    TN_ROPE_LINEAR,
    TN_ROPE_LLAMA3,
    TN_ROPE_YARN,
    TN_ROPE_LONG,
    TN_ROPE_DYNAMIC, /* which is plain within the model's own context */
} tn_rope_scaling;

typedef struct tn_rope {
    double base;      /* 0 if there is no such rope */
    int64_t features; /* that turn; 0 for `share` of each head */
    double share;
    tn_rope_scaling scaling;
    double factor, original_context;
    double amplitude; /* of sine and cosine; 0 for what the scaling implies */
    /* A pair that turns fewer times than this within the original context is slowed by the whole
     * factor, and one that turns more often than that is left alone. */
    double slow_turns, fast_turns;
    bool keeps_fractions; /* of the pairs at which YaRN's blend starts and ends */
    /* An f32 divisor for each pair, or none. The long ones serve beyond the original context. */
    tn_bytes divisors, long_divisors;
} tn_rope;

tn_status tn_rope_find_scaling(tn_bytes name, tn_rope_scaling *scaling, tn_error *err);

/* Writes the angle by which each pair turns from one position to the next. */
tn_status tn_rope_frequencies(const tn_rope *rope, bool is_long, float *frequencies, size_t pairs,
                              tn_error *err);

double tn_rope_amplitude(const tn_rope *rope);

#endif
