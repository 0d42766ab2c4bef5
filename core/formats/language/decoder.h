/* A decoder-only transformer, described as data. The readers of GGUF files and of Hugging Face
 * folders fill in a description and the weights, and tn_decoder_build makes the graph. */
#ifndef TENON_FORMATS_LANGUAGE_DECODER_H
#define TENON_FORMATS_LANGUAGE_DECODER_H

#include "formats/language/rope.h"
#include "formats/language/weights.h"

enum {
    TN_MOST_LAYERS = 1024,
    TN_MOST_SETTING = 1 << 30, /* of any count in a description */
};

typedef enum tn_language_format {
    TN_FROM_GGUF,
    TN_FROM_HUGGING_FACE,
    TN_LANGUAGE_FORMATS
} tn_language_format;

/* What a family's files leave unsaid. Biases, the norms of heads, fused matrices and a tied output
 * need no field, since they show in which weights there are. */
typedef struct tn_architecture {
    const char *names[TN_LANGUAGE_FORMATS];
    bool gguf_interleaves; /* a GGUF's rope turns neighbours, rather than halves */
    bool scales_embedding; /* by the root of the width */
    bool norms_branches;   /* on their way out, too */
    bool norms_add_one;    /* to their weights, which a GGUF has done already */
    bool uses_gelu;
    bool window_is_optional; /* config.json's counts only with use_sliding_window */
    uint8_t global_every;    /* layers, of which the last has no window; 0 if all have one */
    /* With this many layers, scores are scaled by width over heads instead of the head's size. */
    uint8_t wide_scale_layers;
    /* Defaults; 0 for none. A `local_base` gives the layers with a window a rope of their own. */
    uint16_t head_size, window;
    float base, local_base, score_cap, logit_cap;
} tn_architecture;

/* Fails, with the names that there are, unless the format has an architecture of this name. */
tn_status tn_architecture_find(tn_language_format format, tn_bytes name,
                               const tn_architecture **architecture, tn_error *err);

/* Counts are from 0 to TN_MOST_SETTING. */
typedef struct tn_decoder {
    const tn_architecture *architecture;
    tn_language_format format;
    const char *prefix; /* of every weight's name */
    int64_t layers, context;
    int64_t heads, head_size; /* one of them may be 0, to follow from the weights */
    int64_t window;           /* 0 for none */
    bool slides[TN_MOST_LAYERS];
    bool may_tie; /* the embedding serves as the output if that has no weights */
    bool uses_gelu;
    double epsilon, score_cap, logit_cap;
    double score_divisor; /* under the root; 0 for the head's size */
    tn_rope rope, local_rope;
} tn_decoder;

/* Sets `slides` to all layers but the last of every so many. */
static inline void tn_decoder_slide(tn_decoder *decoder, int64_t global_every) {
    for (int64_t i = 0; i < TN_MOST_LAYERS; i++)
        decoder->slides[i] = !global_every || (i + 1) % global_every != 0;
}

/* Makes the model's main graph, as tenon/language.h describes it. Refuses weights left over. */
tn_status tn_decoder_build(const tn_decoder *decoder, tn_weights *weights, tn_model *model,
                           const tn_language_options *options, tn_error *err);

#endif
