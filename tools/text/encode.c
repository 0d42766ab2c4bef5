/* From text to words, by way of the added tokens and the tokenizer's steps. */
#include "tokenizer.h"

/* Steps come from a file, so together they may lengthen a text only so much. */
enum {
    MOST_GROWTH = 64
};

typedef struct encoder {
    const tn_tokenizer *tokenizer;
    tn_error *err;
    text_buffer ids, scratch;
    uint64_t bytes_left; /* that steps may add */
} encoder;

static tn_status replace(const text_step *step, text_span text, text_buffer *result,
                         tn_error *err) {
    text_buffer found = {0};
    tn_status status = text_pattern_find_all(step->pattern, text, &found, err);
    const size_t *bounds = (const size_t *)found.data, count = found.size / sizeof *bounds;
    for (size_t i = 0; status == TN_OK && i <= count; i += 2) {
        const size_t from = i ? bounds[i - 1] : 0, to = i < count ? bounds[i] : text.size;
        status = text_append(result, text.data + from, to - from, err);
        if (status == TN_OK && i < count)
            status = text_append(result, step->text, strlen(step->text), err);
    }
    free(found.data);
    return status;
}

static tn_status append_rewritten(const text_step *step, text_span text, bool is_first,
                                  text_buffer *result, tn_error *err) {
    if (step->kind == STEP_NORMALIZE)
        return text_normalize(text, step->composes, step->is_compatible, result, err);
    if (step->kind == STEP_REPLACE)
        return replace(step, text, result, err);
    if (step->kind == STEP_PREPEND) {
        if (text.size && (is_first || !step->only_first) &&
            !(step->unless_it_is_there && text_starts_with(text, text_of(step->text))))
            TRY(text_append(result, step->text, strlen(step->text), err));
        return text_append(result, text.data, text.size, err);
    }
    for (size_t i = 0; i < text.size; i++) {
        char bytes[4];
        const size_t size = text_spell_character(text_byte_character((uint8_t)text.data[i]), bytes);
        TRY(text_append(result, bytes, size, err));
    }
    return TN_OK;
}

/* `result` starts empty. */
static tn_status rewrite(encoder *e, const text_step *step, text_span text, bool is_first,
                         text_buffer *result) {
    TRY(append_rewritten(step, text, is_first, result, e->err));
    const size_t added = result->size > text.size ? result->size - text.size : 0;
    if (added > e->bytes_left)
        return text_fail(e->err, TN_ERROR_LIMIT, "the tokenizer makes a text over %d times as long",
                         MOST_GROWTH);
    e->bytes_left -= added;
    return TN_OK;
}

static tn_status normalize(encoder *e, text_span text, text_buffer *result) {
    text_buffer latest = {0};
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < e->tokenizer->normalizer_count; i++) {
        text_buffer next = {0};
        status = rewrite(e, &e->tokenizer->steps[i], text, true, &next);
        free(latest.data);
        latest = next;
        text = text_in(&latest);
    }
    if (status == TN_OK)
        status = text_append(result, text.data, text.size, e->err);
    free(latest.data);
    return status;
}

static encoder encoder_for(const tn_tokenizer *tokenizer, size_t size, tn_error *err) {
    return (encoder){tokenizer, err, .bytes_left = (uint64_t)size * MOST_GROWTH};
}

tn_status text_apply_normalizers(const tn_tokenizer *tokenizer, text_span text, text_buffer *result,
                                 tn_error *err) {
    encoder e = encoder_for(tokenizer, text.size, err);
    return normalize(&e, text, result);
}

/* ---- Words ---- */

static tn_status run_steps(encoder *e, size_t index, text_span text, bool is_first);

/* Whether a run of text stays in one word with the run before it. */
static bool joins(text_split split, bool follows_match, bool is_match) {
    return split == SPLIT_CONTIGUOUS      ? is_match == follows_match
           : split == SPLIT_WITH_PREVIOUS ? is_match && !follows_match
                                          : split == SPLIT_WITH_NEXT && follows_match && !is_match;
}

/* The bounds cut the text into runs, of which every second one is a match. */
static tn_status split_at(encoder *e, size_t index, text_span text, bool is_first,
                          const size_t *bounds, size_t count) {
    const text_step *step = &e->tokenizer->steps[index];
    size_t start = 0;
    bool follows_match = false;
    for (size_t i = 0; i <= count; i++) {
        const size_t from = i ? bounds[i - 1] : 0, to = i < count ? bounds[i] : text.size;
        const bool is_match = (i % 2 == 1) != step->inverted;
        if (from == to)
            continue;
        if (!joins(step->split, follows_match, is_match)) {
            TRY(run_steps(e, index + 1, text_part(text, start, from), is_first && start == 0));
            start = is_match && step->split == SPLIT_REMOVED ? to : from;
        }
        follows_match = is_match;
    }
    return run_steps(e, index + 1, text_part(text, start, text.size), is_first && start == 0);
}

static tn_status run_steps(encoder *e, size_t index, text_span text, bool is_first) {
    if (!text.size)
        return TN_OK;
    if (index == e->tokenizer->step_count)
        return text_merge_word(e->tokenizer, text, &e->scratch, &e->ids, e->err);
    const text_step *step = &e->tokenizer->steps[index];
    text_buffer made = {0};
    tn_status status = step->kind == STEP_SPLIT
                           ? text_pattern_find_all(step->pattern, text, &made, e->err)
                           : rewrite(e, step, text, is_first, &made);
    if (status == TN_OK)
        status = step->kind == STEP_SPLIT
                     ? split_at(e, index, text, is_first, (const size_t *)made.data,
                                made.size / sizeof(size_t))
                     : run_steps(e, index + 1, text_in(&made), is_first);
    free(made.data);
    return status;
}

/* ---- Added tokens ---- */

/* The size of the character that starts at `at`, if it passes the test; otherwise 0. */
static size_t size_after(text_span text, size_t at, bool (*test)(int32_t)) {
    int32_t character;
    const size_t size = text_first_character(text_part(text, at, text.size), &character);
    return size && test(character) ? size : 0;
}

static size_t size_before(text_span text, size_t at, bool (*test)(int32_t)) {
    while (at > 0)
        if (((uint8_t)text.data[--at] & 0xc0) != 0x80)
            return size_after(text, at, test);
    return 0;
}

/* The longest that starts at `at`. */
static int32_t added_token_at(const tn_tokenizer *tokenizer, const text_added_tokens *added,
                              text_span text, size_t at, size_t *end) {
    if (!added->starts_with[(uint8_t)text.data[at]])
        return TEXT_NO_TOKEN;
    for (*end = text.size - at < TEXT_LONGEST_ADDED ? text.size : at + TEXT_LONGEST_ADDED;
         *end > at; --*end) {
        const int32_t id = added->has_size[*end - at]
                               ? text_look_up(tokenizer, &added->table, text_part(text, at, *end))
                               : TEXT_NO_TOKEN;
        if (id >= 0)
            return id;
    }
    return TEXT_NO_TOKEN;
}

static tn_status cut_at_added(encoder *e, bool is_normalized, text_span text, bool is_first);

static tn_status encode_between(encoder *e, bool is_normalized, text_span text, bool is_first) {
    if (is_normalized)
        return run_steps(e, e->tokenizer->normalizer_count, text, is_first);
    text_buffer normal = {0};
    tn_status status = normalize(e, text, &normal);
    if (status == TN_OK)
        status = cut_at_added(e, true, text_in(&normal), is_first);
    free(normal.data);
    return status;
}

static tn_status cut_at_added(encoder *e, bool is_normalized, text_span text, bool is_first) {
    const tn_tokenizer *tokenizer = e->tokenizer;
    size_t done = 0;
    for (size_t at = 0, end, size; at < text.size; at = end) {
        const int32_t id =
            added_token_at(tokenizer, &tokenizer->added[is_normalized], text, at, &end);
        if (id < 0) {
            end = at + 1;
            continue;
        }
        const unsigned flags = tokenizer->tokens[id].flags;
        if (flags & TOKEN_WHOLE_WORD &&
            (size_before(text, at, text_is_in_word) || size_after(text, end, text_is_in_word)))
            continue;
        while (flags & TOKEN_TAKES_LEFT && at > done &&
               (size = size_before(text, at, text_is_space)))
            at -= size;
        while (flags & TOKEN_TAKES_RIGHT && (size = size_after(text, end, text_is_space)))
            end += size;
        TRY(encode_between(e, is_normalized, text_part(text, done, at), is_first && done == 0));
        TRY(text_append(&e->ids, &id, sizeof id, e->err));
        done = end;
    }
    return encode_between(e, is_normalized, text_part(text, done, text.size),
                          is_first && done == 0);
}

tn_status tn_tokenizer_encode(const tn_tokenizer *tokenizer, const char *text, size_t size,
                              bool begin, tn_tokens *tokens, tn_error *err) {
    const text_span whole = {size ? text : "", size};
    *tokens = (tn_tokens){0};
    int32_t character;
    for (size_t at = 0, step; at < size; at += step)
        if (!(step = text_first_character(text_part(whole, at, size), &character)))
            return text_fail(err, TN_ERROR_ARGUMENT, "the text is not UTF-8, at byte %zu", at);
    encoder e = encoder_for(tokenizer, size, err);
    const bool begins = begin && tokenizer->beginning >= 0;
    tn_status status = text_append(&e.ids, &tokenizer->beginning, begins * sizeof(int32_t), err);
    if (status == TN_OK)
        status = cut_at_added(&e, false, whole, true);
    free(e.scratch.data);
    *tokens = (tn_tokens){(int32_t *)e.ids.data, e.ids.size / sizeof(int32_t)};
    if (status != TN_OK)
        tn_tokens_release(tokens);
    return status;
}

void tn_tokens_release(tn_tokens *tokens) {
    if (!tokens)
        return;
    free(tokens->ids);
    *tokens = (tn_tokens){0};
}
