/* Generating text: tokenizers, sampling and streaming. This is a library of its own, libtenon_text,
 * built on the public API. The rules at the top of tenon.h hold here too. */
#ifndef TENON_TEXT_H
#define TENON_TEXT_H

#include "tenon/executable.h"
#include "tenon/language.h"
#include "tenon/runtime.h"

TN_BEGIN_DECLS

/* ---- Tokenizers. They are immutable, and threads may share them. ---- */

typedef struct tn_tokenizer tn_tokenizer;

/* Reads a tokenizer.json that describes a byte-level or a SentencePiece-style BPE. */
TN_API tn_status tn_tokenizer_load(const char *path, tn_tokenizer **tokenizer, tn_error *err);
TN_API void tn_tokenizer_release(tn_tokenizer *tokenizer);

/* The caller owns the ids, until tn_tokens_release. */
typedef struct tn_tokens {
    int32_t *ids;
    size_t count;
} tn_tokens;

/* Takes `size` bytes of UTF-8 as they are, and parses the special tokens among them. With `begin`,
 * a beginning token comes first if the model's files ask for one. */
TN_API tn_status tn_tokenizer_encode(const tn_tokenizer *tokenizer, const char *text, size_t size,
                                     bool begin, tn_tokens *tokens, tn_error *err);
TN_API void tn_tokens_release(tn_tokens *tokens);

/* ---- Generators ---- */

typedef struct tn_generator tn_generator;

/* Loads and compiles what tn_model_load_language reads, or a folder from ONNX Runtime GenAI's
 * builder, together with its tokenizer. Either set of options may be NULL. */
TN_API tn_status tn_generator_open(tn_runtime *runtime, const char *path,
                                   const tn_language_options *language,
                                   const tn_compile_options *compile, tn_generator **generator,
                                   tn_error *err);
TN_API void tn_generator_release(tn_generator *generator);

/* It lasts as long as the generator. */
typedef struct tn_generator_info {
    size_t vocabulary, context;
    tn_executable *executable; /* to cancel or to profile, but not to run */
    /* For chat: a Jinja template, and the special tokens that it may name. NULL if not given. */
    const char *chat_template, *beginning_token, *end_token;
} tn_generator_info;

TN_API const tn_generator_info *tn_generator_describe(const tn_generator *generator);

/* Lends the model's tokenizer. Fails if it has none, or one of a kind that is not supported. */
TN_API tn_status tn_generator_tokenizer(const tn_generator *generator,
                                        const tn_tokenizer **tokenizer, tn_error *err);

/* Zeros turn each setting off. Those that filter apply in this order. */
typedef struct tn_generate_options {
    size_t size;
    size_t max_tokens;
    double repetition_penalty; /* above 1, it lowers the logits of the tokens so far */
    double temperature;        /* 0 takes the likeliest token */
    size_t top_k;              /* keeps this many tokens */
    double top_p;              /* keeps the fewest whose probabilities add up to this */
    double min_p;              /* keeps those with this share of the highest probability */
    uint64_t seed;
    const char *const *stops; /* texts that end the generation, and are left out of it */
    size_t stop_count;
    bool ignore_end; /* goes on past the model's end tokens */
} tn_generate_options;

/* Runs a prompt, but for the beginning that it shares with what the cache holds. A prompt that is
 * empty, or longer than the context, is an error. `options` may be NULL, and is copied. Unless it
 * is NULL, `logits` gets count * vocabulary numbers, and then the whole prompt is run. */
TN_API tn_status tn_generator_start(tn_generator *generator, const int32_t *prompt, size_t count,
                                    const tn_generate_options *options, float *logits,
                                    tn_error *err);

typedef enum tn_finish {
    TN_FINISH_NONE = 0,
    TN_FINISH_END_TOKEN = 1,
    TN_FINISH_STOP_TEXT = 2,
    TN_FINISH_MAX_TOKENS = 3,
    TN_FINISH_CONTEXT = 4, /* the cache is full */
} tn_finish;

typedef struct tn_piece {
    int32_t token; /* -1 for an end token */
    tn_finish finish;
    /* Whole UTF-8, followed by a zero byte. It is empty for a special token, and while the text may
     * yet become a longer character or a stop text. Bytes that are no character become U+FFFD. */
    const char *text;
    size_t text_size;
    size_t reused; /* how many of the prompt's tokens were in the cache already */
} tn_piece;

/* Chooses the next token. The piece lasts until the generator's next call. After one with a
 * `finish`, or a failure, start again. */
TN_API tn_status tn_generator_next(tn_generator *generator, const tn_piece **piece, tn_error *err);

/* Makes the next prompt start from an empty cache. */
TN_API void tn_generator_forget(tn_generator *generator);

TN_END_DECLS

#endif
