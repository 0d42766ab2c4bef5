/* What a tokenizer is made of. Text is cut at the added tokens, rewritten and cut into words by the
 * steps, and each word's characters are then merged into tokens. */
#ifndef TENON_TEXT_TOKENIZER_H
#define TENON_TEXT_TOKENIZER_H

#include "unicode.h"

#define TEXT_SPACE_MARK "\xe2\x96\x81" /* SentencePiece's, U+2581 */
#define TEXT_GPT2_PATTERN                                                                          \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

enum {
    TEXT_MOST_TOKENS = 1 << 21,
    TEXT_MOST_MERGES = 1 << 23,
    TEXT_MOST_STEPS = 32,
    TEXT_LONGEST_ADDED = 255,
    TEXT_NO_TOKEN = -1,
};

enum {
    TOKEN_IN_WORDS = 1,    /* merging can make it */
    TOKEN_ADDED = 2,       /* it is looked for in the text, as it is spelled */
    TOKEN_SPECIAL = 4,     /* it is left out of generated text */
    TOKEN_NORMALIZED = 8,  /* it is looked for once the text has been normalized */
    TOKEN_TAKES_LEFT = 16, /* together with the spaces on that side */
    TOKEN_TAKES_RIGHT = 32,
    TOKEN_WHOLE_WORD = 64,
};

typedef struct text_token {
    uint32_t start, size; /* in `spellings` */
    float score;
    uint8_t flags;
} text_token;

typedef struct text_merge {
    int32_t left, right, result;
    uint32_t rank; /* from 1; 0 marks a free slot */
} text_merge;

/* Tokens by their spelling. */
typedef struct text_index_slot {
    uint32_t start, size; /* 0 marks a free slot */
    int32_t id;
} text_index_slot;

typedef struct text_table {
    text_index_slot *slots;
    size_t capacity, count;
} text_table;

typedef struct text_added_tokens {
    text_table table;
    bool starts_with[256], has_size[TEXT_LONGEST_ADDED + 1];
} text_added_tokens;

typedef enum text_step_kind {
    STEP_NORMALIZE,
    STEP_REPLACE, /* matches with the text */
    STEP_PREPEND,
    STEP_SPLIT,
    STEP_SPELL_BYTES, /* as the printable characters of a byte-level vocabulary */
} text_step_kind;

/* What becomes of a match when text is split at it. */
typedef enum text_split {
    SPLIT_ISOLATED,
    SPLIT_REMOVED,
    SPLIT_WITH_PREVIOUS,
    SPLIT_WITH_NEXT,
    SPLIT_CONTIGUOUS,
} text_split;

typedef struct text_step {
    text_step_kind kind;
    text_pattern *pattern;
    char text[32];
    text_split split;
    bool inverted;                       /* splits at what does not match */
    bool composes, is_compatible;        /* the normal form */
    bool only_first, unless_it_is_there; /* when to prepend */
} text_step;

struct tn_tokenizer {
    text_buffer spellings;
    text_token *tokens;
    size_t token_count;
    text_table in_words;
    text_added_tokens added[2]; /* by whether they are normalized */
    text_merge *merges;
    size_t merge_capacity, merge_count;
    text_step steps[TEXT_MOST_STEPS];
    size_t step_count, normalizer_count; /* the normalizers come first */
    int32_t beginning, unknown;
    bool merges_by_score; /* neighbours merge if together they spell a token, the best first */
    bool is_byte_level;
    bool falls_back_on_bytes; /* such as <0x41>, for a character that has no token */
    bool fuses_unknown;
    bool prefers_whole_words; /* a word that is a token skips the merges */
};

/* ---- vocabulary.c ---- */

/* Makes one with room for this many tokens and merges. Release it even if this fails. */
tn_status text_tokenizer_create(size_t tokens, size_t merges, tn_tokenizer **tokenizer,
                                tn_error *err);
/* An added token that is normalized needs the normalizers to be there already. */
tn_status text_define_token(tn_tokenizer *tokenizer, int32_t id, text_span spelling, unsigned flags,
                            tn_error *err);
/* Merges are defined best first, after the tokens. `pair` has a space between the two. */
tn_status text_define_merge(tn_tokenizer *tokenizer, text_span left, text_span right,
                            tn_error *err);
tn_status text_define_merge_pair(tn_tokenizer *tokenizer, text_span pair, tn_error *err);
/* `pattern` is NULL for a step that has none. */
tn_status text_add_step(tn_tokenizer *tokenizer, text_step step, const char *pattern,
                        bool is_literal, tn_error *err);

int32_t text_look_up(const tn_tokenizer *tokenizer, const text_table *table, text_span spelling);
/* Among the added tokens too. */
int32_t text_find_token(const tn_tokenizer *tokenizer, text_span spelling);
/* NULL if those two do not merge. */
const text_merge *text_find_merge(const tn_tokenizer *tokenizer, int32_t left, int32_t right);
/* Empty if there is no such token. */
text_span text_spelling(const tn_tokenizer *tokenizer, int32_t id);

/* The character that stands for a byte in a byte-level vocabulary. */
int32_t text_byte_character(uint8_t byte);
/* Appends the bytes that a token adds to generated text. */
tn_status text_decode_token(const tn_tokenizer *tokenizer, int32_t id, text_buffer *text,
                            tn_error *err);

/* ---- encode.c and bpe.c ---- */

tn_status text_apply_normalizers(const tn_tokenizer *tokenizer, text_span text, text_buffer *result,
                                 tn_error *err);

/* Appends a word's tokens, as int32_t. `scratch` is kept from word to word. */
tn_status text_merge_word(const tn_tokenizer *tokenizer, text_span word, text_buffer *scratch,
                          text_buffer *ids, tn_error *err);

/* ---- The readers. Release the result even if they fail. ---- */

tn_status text_tokenizer_from_json(const cJSON *root, tn_tokenizer **tokenizer, tn_error *err);
/* Gives NULL if the model's metadata has no vocabulary. */
tn_status text_tokenizer_from_gguf(const tn_model *model, tn_tokenizer **tokenizer, tn_error *err);
/* The setting tokenizer.NAME: its bytes, with NULL data if it is missing; or the number, or -1. */
text_span text_gguf_setting(const tn_model *model, const char *name);
int32_t text_gguf_index(const tn_model *model, const char *name);

#endif
