/* A tokenizer from a GGUF file's settings, which its model keeps as metadata. */
#include "tokenizer.h"

#include <stdio.h>

enum token_type {
    NORMAL = 1,
    UNKNOWN = 2,
    CONTROL = 3,
    USER_DEFINED = 4,
    UNUSED = 5,
};

#define CONTRACTIONS "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS(after) LEAD UPPER "*" LOWER "+" after "|" LEAD UPPER "+" LOWER "*" after
#define THE_REST(breaks) "| ?[^\\s\\p{L}\\p{N}]+[" breaks "]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* A file only names the way in which its byte-level tokenizer cuts text into words. */
static const struct splitter {
    const char *names[6];
    const char *patterns[5];
    bool composes, prefers_whole_words, begins;
} splitters[] = {
    {{"gpt-2", "default", "phi-2"}, {TEXT_GPT2_PATTERN}},
    {{"smollm", "starcoder", "refact", "minerva-7b", "command-r"}, {"\\p{N}", TEXT_GPT2_PATTERN}},
    {{"qwen2", "deepseek-r1-qwen", "megrez"},
     {CONTRACTIONS "|" LEAD "\\p{L}+|\\p{N}" THE_REST("\\r\\n")},
     .composes = true},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3", "midm-2.0"},
     {CONTRACTIONS "|" LEAD "\\p{L}+|\\p{N}{1,3}" THE_REST("\\r\\n")},
     .prefers_whole_words = true,
     .begins = true},
    {{"smaug-bpe", "dbrx"}, {CONTRACTIONS "|" LEAD "\\p{L}+|\\p{N}{1,3}" THE_REST("\\r\\n")}},
    {{"deepseek-coder"},
     {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", "[\\x{800}-\\x{9fa5}\\x{ac00}-\\x{d7ff}]+",
      "\\p{N}"}},
    {{"gpt-4o"}, {CASED_WORDS(CONTRACTIONS "?") "|\\p{N}{1,3}" THE_REST("\\r\\n/")}},
    {{"tekken", "pixtral"},
     {CASED_WORDS("") "|\\p{N}" THE_REST("\\r\\n/")},
     .prefers_whole_words = true,
     .begins = true},
};

text_span text_gguf_setting(const tn_model *model, const char *name) {
    char key[80];
    snprintf(key, sizeof key, "custom.tokenizer.%s", name);
    const tn_model_entry *entry = tn_model_find_metadata(model, key);
    return entry ? (text_span){entry->data, entry->size} : (text_span){0};
}

int32_t text_gguf_index(const tn_model *model, const char *name) {
    const text_span text = text_gguf_setting(model, name);
    char *end = NULL;
    const long long number = text.size ? strtoll(text.data, &end, 10) : -1;
    return number >= 0 && number <= INT32_MAX && !*end ? (int32_t)number : -1;
}

static bool flag(const tn_model *model, const char *name, bool fallback) {
    const int32_t number = text_gguf_index(model, name);
    return number < 0 ? fallback : number > 0;
}

/* Takes the first text off a list, in which each follows its length. */
static bool take_text(text_span *list, text_span *text) {
    const size_t prefix = sizeof(uint64_t);
    if (list->size < prefix)
        return false;
    const uint64_t size = (uint64_t)tn_load_integer(TN_U64, list->data, 0);
    if (size > list->size - prefix)
        return false;
    *text = (text_span){list->data + prefix, (size_t)size};
    *list = text_part(*list, prefix + text->size, list->size);
    return true;
}

static size_t count_texts(text_span list) {
    size_t count = 0;
    for (text_span text; take_text(&list, &text);)
        count++;
    return count;
}

static tn_status add_splitter(tn_tokenizer *tokenizer, const tn_model *model, bool *begins,
                              tn_error *err) {
    const text_span given = text_gguf_setting(model, "ggml.pre");
    const char *name = given.size ? given.data : "default";
    const struct splitter *found = NULL;
    for (size_t i = 0; i < LENGTH(splitters); i++)
        for (const char *const *known = splitters[i].names; *known; known++)
            found = strcmp(*known, name) == 0 ? &splitters[i] : found;
    if (!found)
        return text_fail(err, TN_ERROR_UNSUPPORTED, "the pre-tokenizer \"%.80s\" is not supported",
                         name);
    if (found->composes)
        TRY(text_add_step(tokenizer, (text_step){STEP_NORMALIZE, .composes = true}, NULL, false,
                          err));
    tokenizer->normalizer_count = tokenizer->step_count;
    for (size_t i = 0; i < LENGTH(found->patterns) && found->patterns[i]; i++)
        TRY(text_add_step(tokenizer, (text_step){STEP_SPLIT}, found->patterns[i], false, err));
    tokenizer->prefers_whole_words = found->prefers_whole_words;
    *begins = found->begins;
    return text_add_step(tokenizer, (text_step){STEP_SPELL_BYTES}, NULL, false, err);
}

static tn_status add_space_marks(tn_tokenizer *tokenizer, const tn_model *model, tn_error *err) {
    tokenizer->merges_by_score = tokenizer->falls_back_on_bytes = tokenizer->fuses_unknown = true;
    if (flag(model, "ggml.add_space_prefix", true))
        TRY(text_add_step(tokenizer, (text_step){STEP_PREPEND, .text = " "}, NULL, false, err));
    return text_add_step(tokenizer, (text_step){STEP_REPLACE, .text = TEXT_SPACE_MARK}, " ", true,
                         err);
}

static tn_status define_tokens(tn_tokenizer *tokenizer, const tn_model *model, tn_error *err) {
    const text_span types = text_gguf_setting(model, "ggml.token_type");
    const text_span scores = text_gguf_setting(model, "ggml.scores");
    const size_t size = tokenizer->token_count * sizeof(float);
    if ((types.data && types.size != size) || (scores.data && scores.size != size))
        return text_fail(err, TN_ERROR_FORMAT, "the %zu tokens do not each have a type and a score",
                         tokenizer->token_count);
    /* The format cannot say that Phi-3's markers take the spaces after them. */
    const tn_model_entry *family = tn_model_find_metadata(model, "language.architecture");
    const bool markers_take_spaces =
        tokenizer->merges_by_score && family && strcmp(family->data, "phi3") == 0;
    text_span list = text_gguf_setting(model, "ggml.tokens"), spelling;
    for (int32_t id = 0; take_text(&list, &spelling); id++) {
        const int64_t type = types.data ? tn_load_integer(TN_I32, types.data, (size_t)id) : NORMAL;
        unsigned flags = type == CONTROL || type == UNKNOWN ? TOKEN_ADDED | TOKEN_SPECIAL
                         : type == USER_DEFINED             ? TOKEN_ADDED | TOKEN_IN_WORDS
                         : type == UNUSED                   ? TOKEN_IN_WORDS | TOKEN_SPECIAL
                                                            : TOKEN_IN_WORDS;
        if (markers_take_spaces && text_starts_with(spelling, text_of("<|")) &&
            !text_is(spelling, "<|endoftext|>"))
            flags |= TOKEN_TAKES_RIGHT;
        TRY(text_define_token(tokenizer, id, spelling, flags, err));
        if (scores.data)
            memcpy(&tokenizer->tokens[id].score, scores.data + (size_t)id * sizeof(float),
                   sizeof(float));
        if (type == UNKNOWN && tokenizer->merges_by_score)
            tokenizer->unknown = id;
    }
    return TN_OK;
}

tn_status text_tokenizer_from_gguf(const tn_model *model, tn_tokenizer **tokenizer, tn_error *err) {
    const text_span kind = text_gguf_setting(model, "ggml.model");
    *tokenizer = NULL;
    if (!kind.data || text_is(kind, "none") || text_is(kind, "no_vocab"))
        return TN_OK;
    const bool is_byte_level = text_is(kind, "gpt2");
    if (!is_byte_level && !text_is(kind, "llama"))
        return text_fail(err, TN_ERROR_UNSUPPORTED, "the tokenizer \"%.80s\" is not supported",
                         kind.data);
    text_span merges = is_byte_level ? text_gguf_setting(model, "ggml.merges") : text_of(""), pair;
    TRY(text_tokenizer_create(count_texts(text_gguf_setting(model, "ggml.tokens")),
                              count_texts(merges), tokenizer, err));
    tn_tokenizer *made = *tokenizer;
    bool begins = true;
    TRY(is_byte_level ? add_splitter(made, model, &begins, err)
                      : add_space_marks(made, model, err));
    TRY(define_tokens(made, model, err));
    while (take_text(&merges, &pair))
        TRY(text_define_merge_pair(made, pair, err));
    if (flag(model, "ggml.add_bos_token", begins))
        made->beginning = text_gguf_index(model, "ggml.bos_token_id");
    return TN_OK;
}
