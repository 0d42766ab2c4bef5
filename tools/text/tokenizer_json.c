/* A tokenizer from Hugging Face's tokenizer.json. */
#include "tokenizer.h"

static tn_status unsupported(const char *what, const char *name, tn_error *err) {
    return text_fail(err, TN_ERROR_UNSUPPORTED, "the %s \"%.80s\" is not supported", what, name);
}

/* ---- Steps ---- */

static tn_status add_with_text(tn_tokenizer *tokenizer, text_step step, const char *text,
                               const char *pattern, bool is_literal, tn_error *err) {
    const text_span span = text_of(text);
    int32_t character;
    size_t valid = 0;
    for (size_t size = 1; size && valid < span.size; valid += size)
        size = text_first_character(text_part(span, valid, span.size), &character);
    if (!text || span.size >= sizeof step.text || valid < span.size)
        return text_fail(err, TN_ERROR_FORMAT, "a step's text is missing, too long, or not UTF-8");
    memcpy(step.text, span.data, span.size);
    return text_add_step(tokenizer, step, pattern, is_literal, err);
}

static tn_status add_with_pattern(tn_tokenizer *tokenizer, text_step step, const cJSON *json,
                                  const char *text, tn_error *err) {
    const cJSON *pattern = text_member(json, "pattern");
    const char *literal = text_string(pattern, "String", NULL);
    const char *source = text_string(pattern, "Regex", literal);
    if (!source)
        return text_fail(err, TN_ERROR_FORMAT, "a step has no pattern");
    return add_with_text(tokenizer, step, text, source, source == literal, err);
}

static tn_status add_normalizer(tn_tokenizer *tokenizer, const cJSON *json, const char *type,
                                tn_error *err) {
    if (!strcmp(type, "NFC") || !strcmp(type, "NFD") || !strcmp(type, "NFKC") ||
        !strcmp(type, "NFKD"))
        return text_add_step(tokenizer,
                             (text_step){STEP_NORMALIZE, .composes = strchr(type, 'C'),
                                         .is_compatible = strchr(type, 'K')},
                             NULL, false, err);
    if (!strcmp(type, "Prepend"))
        return add_with_text(tokenizer, (text_step){STEP_PREPEND},
                             text_string(json, "prepend", NULL), NULL, false, err);
    if (!strcmp(type, "Replace"))
        return add_with_pattern(tokenizer, (text_step){STEP_REPLACE}, json,
                                text_string(json, "content", NULL), err);
    return unsupported("normalizer", type, err);
}

static tn_status read_behavior(const cJSON *json, text_split *split, tn_error *err) {
    static const char *const names[] = {
        [SPLIT_ISOLATED] = "Isolated",
        [SPLIT_REMOVED] = "Removed",
        [SPLIT_WITH_PREVIOUS] = "MergedWithPrevious",
        [SPLIT_WITH_NEXT] = "MergedWithNext",
        [SPLIT_CONTIGUOUS] = "Contiguous",
    };
    const char *name = text_string(json, "behavior", names[SPLIT_ISOLATED]);
    for (*split = 0; *split < LENGTH(names); ++*split)
        if (strcmp(name, names[*split]) == 0)
            return TN_OK;
    return unsupported("way of splitting", name, err);
}

static tn_status add_byte_level(tn_tokenizer *tokenizer, const cJSON *json, tn_error *err) {
    if (text_flag(json, "add_prefix_space", true))
        TRY(text_add_step(tokenizer,
                          (text_step){STEP_PREPEND, .text = " ", .unless_it_is_there = true}, NULL,
                          false, err));
    if (text_flag(json, "use_regex", true))
        TRY(text_add_step(tokenizer, (text_step){STEP_SPLIT}, TEXT_GPT2_PATTERN, false, err));
    return text_add_step(tokenizer, (text_step){STEP_SPELL_BYTES}, NULL, false, err);
}

static tn_status add_metaspace(tn_tokenizer *tokenizer, const cJSON *json, tn_error *err) {
    const char *scheme = text_string(
        json, "prepend_scheme", text_flag(json, "add_prefix_space", true) ? "always" : "never");
    const char *mark = text_string(json, "replacement", TEXT_SPACE_MARK);
    if (strcmp(mark, TEXT_SPACE_MARK) != 0)
        return unsupported("mark for a space", mark, err);
    TRY(text_add_step(tokenizer, (text_step){STEP_REPLACE, .text = TEXT_SPACE_MARK}, " ", true,
                      err));
    const text_step prepend = {STEP_PREPEND, .text = TEXT_SPACE_MARK,
                               .only_first = !strcmp(scheme, "first"), .unless_it_is_there = true};
    if (strcmp(scheme, "never") != 0)
        TRY(text_add_step(tokenizer, prepend, NULL, false, err));
    if (!text_flag(json, "split", true))
        return TN_OK;
    return text_add_step(tokenizer, (text_step){STEP_SPLIT, .split = SPLIT_WITH_NEXT}, mark, true,
                         err);
}

static tn_status add_splitter(tn_tokenizer *tokenizer, const cJSON *json, const char *type,
                              tn_error *err) {
    text_step step = {STEP_SPLIT, .inverted = text_flag(json, "invert", false)};
    TRY(read_behavior(json, &step.split, err));
    if (!strcmp(type, "ByteLevel"))
        return add_byte_level(tokenizer, json, err);
    if (!strcmp(type, "Metaspace"))
        return add_metaspace(tokenizer, json, err);
    if (!strcmp(type, "Split"))
        return add_with_pattern(tokenizer, step, json, "", err);
    if (!strcmp(type, "Punctuation"))
        return text_add_step(tokenizer, step, "[\\p{P}!-/:-@\\[-`{-~]", false, err);
    if (!strcmp(type, "Digits"))
        return text_add_step(tokenizer, step,
                             text_flag(json, "individual_digits", false) ? "\\p{N}" : "\\p{N}+",
                             false, err);
    return unsupported("pre-tokenizer", type, err);
}

/* The beginning token is what a template puts before a single sequence. */
static tn_status add_processor(tn_tokenizer *tokenizer, const cJSON *json, const char *type,
                               tn_error *err) {
    if (!strcmp(type, "ByteLevel"))
        return TN_OK;
    if (strcmp(type, "TemplateProcessing") != 0)
        return unsupported("post-processor", type, err);
    const cJSON *first = cJSON_GetArrayItem(text_member(json, "single"), 0);
    const char *name = text_string(text_member(first, "SpecialToken"), "id", NULL);
    const cJSON *ids =
        text_member(text_member(text_member(json, "special_tokens"), name ? name : ""), "ids");
    if (name && (tokenizer->beginning = text_index(cJSON_GetArrayItem(ids, 0))) < 0)
        return text_fail(err, TN_ERROR_FORMAT, "the token \"%.80s\" has no valid id", name);
    return TN_OK;
}

typedef tn_status step_reader(tn_tokenizer *, const cJSON *json, const char *type, tn_error *);

/* A Sequence lists its steps under `list`. */
static tn_status add_steps(tn_tokenizer *tokenizer, const cJSON *json, const char *list,
                           step_reader *add, tn_error *err) {
    const char *type = text_string(json, "type", "");
    if (!json)
        return TN_OK;
    if (strcmp(type, "Sequence") != 0)
        return add(tokenizer, json, type, err);
    const cJSON *steps = text_member(json, list), *step;
    cJSON_ArrayForEach(step, steps) {
        TRY(add_steps(tokenizer, step, list, add, err));
    }
    return TN_OK;
}

/* ---- The vocabulary ---- */

static tn_status define_added_token(tn_tokenizer *tokenizer, const cJSON *json, tn_error *err) {
    static const struct {
        const char *key;
        unsigned flag;
    } flags[] = {{"special", TOKEN_SPECIAL},
                 {"normalized", TOKEN_NORMALIZED},
                 {"lstrip", TOKEN_TAKES_LEFT},
                 {"rstrip", TOKEN_TAKES_RIGHT},
                 {"single_word", TOKEN_WHOLE_WORD}};
    unsigned chosen = TOKEN_ADDED;
    for (size_t i = 0; i < LENGTH(flags); i++)
        chosen |= text_flag(json, flags[i].key, false) ? flags[i].flag : 0;
    return text_define_token(tokenizer, text_index(text_member(json, "id")),
                             text_with_zeros(cJSON_GetStringValue(text_member(json, "content"))),
                             chosen, err);
}

static tn_status define_merge(tn_tokenizer *tokenizer, const cJSON *json, tn_error *err) {
    if (cJSON_IsString(json))
        return text_define_merge_pair(tokenizer, text_with_zeros(json->valuestring), err);
    return text_define_merge(
        tokenizer, text_with_zeros(cJSON_GetStringValue(cJSON_GetArrayItem(json, 0))),
        text_with_zeros(cJSON_GetStringValue(cJSON_GetArrayItem(json, 1))), err);
}

static size_t count_tokens(const cJSON *vocabulary, const cJSON *added) {
    int32_t last = -1;
    const cJSON *item;
    cJSON_ArrayForEach(item, vocabulary) {
        last = text_index(item) > last ? text_index(item) : last;
    }
    cJSON_ArrayForEach(item, added) {
        const int32_t id = text_index(text_member(item, "id"));
        last = id > last ? id : last;
    }
    return last < 0 ? 0 : (size_t)last + 1;
}

static tn_status read_model(tn_tokenizer *tokenizer, const cJSON *model, tn_error *err) {
    const cJSON *vocabulary = text_member(model, "vocab"), *merges = text_member(model, "merges");
    const cJSON *item;
    if (*text_string(model, "continuing_subword_prefix", "") ||
        *text_string(model, "end_of_word_suffix", ""))
        return text_fail(err, TN_ERROR_UNSUPPORTED, "marks on parts of words are not supported");
    cJSON_ArrayForEach(item, vocabulary) {
        TRY(text_define_token(tokenizer, text_index(item), text_with_zeros(item->string),
                              TOKEN_IN_WORDS, err));
    }
    cJSON_ArrayForEach(item, merges) {
        TRY(define_merge(tokenizer, item, err));
    }
    tokenizer->unknown = text_find_token(tokenizer, text_of(text_string(model, "unk_token", "")));
    tokenizer->falls_back_on_bytes = text_flag(model, "byte_fallback", false);
    tokenizer->fuses_unknown = text_flag(model, "fuse_unk", false);
    tokenizer->prefers_whole_words = text_flag(model, "ignore_merges", false);
    return TN_OK;
}

tn_status text_tokenizer_from_json(const cJSON *root, tn_tokenizer **tokenizer, tn_error *err) {
    const cJSON *model = text_member(root, "model"), *added = text_member(root, "added_tokens");
    const cJSON *merges = text_member(model, "merges"), *item;
    const char *type = text_string(model, "type", "BPE");
    *tokenizer = NULL;
    if (strcmp(type, "BPE") != 0)
        return unsupported("tokenizer model", type, err);
    if (!cJSON_IsObject(text_member(model, "vocab")) || !cJSON_IsArray(merges))
        return text_fail(err, TN_ERROR_FORMAT, "model.vocab or model.merges is missing");
    TRY(text_tokenizer_create(count_tokens(text_member(model, "vocab"), added),
                              (size_t)cJSON_GetArraySize(merges), tokenizer, err));
    tn_tokenizer *made = *tokenizer;
    TRY(add_steps(made, text_member(root, "normalizer"), "normalizers", add_normalizer, err));
    made->normalizer_count = made->step_count;
    TRY(add_steps(made, text_member(root, "pre_tokenizer"), "pretokenizers", add_splitter, err));
    TRY(add_steps(made, text_member(root, "post_processor"), "processors", add_processor, err));
    TRY(read_model(made, model, err));
    cJSON_ArrayForEach(item, added) {
        TRY(define_added_token(made, item, err));
    }
    return TN_OK;
}

tn_status tn_tokenizer_load(const char *path, tn_tokenizer **tokenizer, tn_error *err) {
    cJSON *root;
    *tokenizer = NULL;
    if (!path)
        return text_fail(err, TN_ERROR_ARGUMENT, "the tokenizer's path is NULL");
    TRY(text_read_json(NULL, path, &root, err));
    const tn_status status = root ? text_tokenizer_from_json(root, tokenizer, err)
                                  : text_fail(err, TN_ERROR_IO, "there is no such file");
    cJSON_Delete(root);
    if (status != TN_OK) {
        tn_tokenizer_release(*tokenizer);
        *tokenizer = NULL;
    }
    return text_context(err, status, path);
}
