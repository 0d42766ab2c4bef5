/* A tokenizer's tables: tokens by number and by spelling, and merges by their pair. */
#include "tokenizer.h"

#include <ctype.h>

/* The tables are open-addressed, and at most half full. Entries that were chosen to collide would
 * take quadratic time, so a run of slots that chance cannot explain is an error. */
enum {
    LONGEST_RUN = 512
};

static size_t table_capacity(size_t count) {
    size_t capacity = 16;
    while (capacity < 2 * count)
        capacity *= 2;
    return capacity;
}

static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 29;
}

static tn_status crowded(tn_error *err) {
    return text_fail(err, TN_ERROR_LIMIT, "too many of the vocabulary's entries collide");
}

tn_status text_tokenizer_create(size_t tokens, size_t merges, tn_tokenizer **tokenizer,
                                tn_error *err) {
    *tokenizer = NULL;
    TRY(text_need_unicode(err));
    if (tokens == 0)
        return text_fail(err, TN_ERROR_FORMAT, "the vocabulary is missing or empty");
    if (tokens > TEXT_MOST_TOKENS || merges > TEXT_MOST_MERGES)
        return text_fail(err, TN_ERROR_LIMIT, "a vocabulary has at most %d tokens and %d merges",
                         TEXT_MOST_TOKENS, TEXT_MOST_MERGES);
    tn_tokenizer *made = *tokenizer = calloc(1, sizeof *made);
    if (!made)
        return text_no_memory(err);
    made->beginning = made->unknown = TEXT_NO_TOKEN;
    made->token_count = tokens;
    made->tokens = calloc(tokens, sizeof *made->tokens);
    made->in_words.capacity = table_capacity(tokens);
    made->in_words.slots = calloc(made->in_words.capacity, sizeof *made->in_words.slots);
    made->merge_capacity = table_capacity(merges);
    made->merges = merges ? calloc(made->merge_capacity, sizeof *made->merges) : NULL;
    return made->tokens && made->in_words.slots && (made->merges || !merges) ? TN_OK
                                                                             : text_no_memory(err);
}

void tn_tokenizer_release(tn_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    for (size_t i = 0; i < tokenizer->step_count; i++)
        text_pattern_release(tokenizer->steps[i].pattern);
    for (size_t i = 0; i < LENGTH(tokenizer->added); i++)
        free(tokenizer->added[i].table.slots);
    free(tokenizer->in_words.slots);
    free(tokenizer->spellings.data);
    free(tokenizer->tokens);
    free(tokenizer->merges);
    free(tokenizer);
}

tn_status text_add_step(tn_tokenizer *tokenizer, text_step step, const char *pattern,
                        bool is_literal, tn_error *err) {
    if (tokenizer->step_count == TEXT_MOST_STEPS)
        return text_fail(err, TN_ERROR_LIMIT, "a tokenizer has at most %d steps", TEXT_MOST_STEPS);
    if (pattern)
        TRY(text_pattern_create(text_of(pattern), is_literal, &step.pattern, err));
    tokenizer->steps[tokenizer->step_count++] = step;
    tokenizer->is_byte_level |= step.kind == STEP_SPELL_BYTES;
    return TN_OK;
}

/* ---- Tokens ---- */

/* The slot that has this spelling, or where it would go; NULL if the run is too long. */
static text_index_slot *slot_for(const char *spellings, const text_table *table, text_span text) {
    uint64_t hash = text.size;
    for (size_t i = 0; i < text.size; i++)
        hash = (hash ^ (uint8_t)text.data[i]) * UINT64_C(0x100000001b3);
    hash = mix(hash);
    for (size_t i = 0; table->capacity && i < LONGEST_RUN; i++) {
        text_index_slot *slot = &table->slots[(hash + i) & (table->capacity - 1)];
        if (!slot->size ||
            (slot->size == text.size && memcmp(spellings + slot->start, text.data, text.size) == 0))
            return slot;
    }
    return NULL;
}

static tn_status put(const char *spellings, text_table *table, text_index_slot entry,
                     tn_error *err) {
    text_index_slot *slot =
        slot_for(spellings, table, (text_span){spellings + entry.start, entry.size});
    if (!slot)
        return crowded(err);
    table->count += !slot->size;
    *slot = entry;
    return TN_OK;
}

static tn_status enter(const char *spellings, text_table *table, text_index_slot entry,
                       tn_error *err) {
    if (2 * table->count >= table->capacity) {
        const text_table old = *table;
        const size_t capacity = table_capacity(2 * old.count);
        text_index_slot *slots = calloc(capacity, sizeof *slots);
        if (!slots)
            return text_no_memory(err);
        *table = (text_table){slots, capacity};
        tn_status status = TN_OK;
        for (size_t i = 0; status == TN_OK && i < old.capacity; i++)
            if (old.slots[i].size)
                status = put(spellings, table, old.slots[i], err);
        free(old.slots);
        TRY(status);
    }
    return put(spellings, table, entry, err);
}

static bool is_utf8(text_span text) {
    int32_t character;
    for (size_t at = 0, size; at < text.size; at += size)
        if (!(size = text_first_character(text_part(text, at, text.size), &character)))
            return false;
    return true;
}

static tn_status define_added(tn_tokenizer *tokenizer, text_index_slot entry, text_span spelling,
                              bool is_normalized, tn_error *err) {
    text_buffer *spellings = &tokenizer->spellings;
    if (!is_utf8(spelling))
        return TN_OK; /* no text has it */
    if (is_normalized) {
        entry.start = (uint32_t)spellings->size;
        TRY(text_apply_normalizers(tokenizer, spelling, spellings, err));
        entry.size = (uint32_t)spellings->size - entry.start;
    }
    if (entry.size > TEXT_LONGEST_ADDED)
        return text_fail(err, TN_ERROR_LIMIT, "an added token has at most %d bytes",
                         TEXT_LONGEST_ADDED);
    if (!entry.size)
        return TN_OK;
    text_added_tokens *added = &tokenizer->added[is_normalized];
    added->starts_with[(uint8_t)spellings->data[entry.start]] = added->has_size[entry.size] = true;
    return enter(spellings->data, &added->table, entry, err);
}

tn_status text_define_token(tn_tokenizer *tokenizer, int32_t id, text_span spelling, unsigned flags,
                            tn_error *err) {
    text_buffer *spellings = &tokenizer->spellings;
    if (id < 0 || (size_t)id >= tokenizer->token_count ||
        spellings->size + spelling.size > INT32_MAX)
        return text_fail(err, TN_ERROR_FORMAT, "the token \"%.*s\" has no valid id",
                         (int)(spelling.size < 60 ? spelling.size : 60), spelling.data);
    const text_index_slot entry = {(uint32_t)spellings->size, (uint32_t)spelling.size, id};
    TRY(text_append(spellings, spelling.data, spelling.size, err));
    tokenizer->tokens[id] = (text_token){entry.start, entry.size, 0, (uint8_t)flags};
    if (entry.size && flags & TOKEN_IN_WORDS)
        TRY(enter(spellings->data, &tokenizer->in_words, entry, err));
    return flags & TOKEN_ADDED
               ? define_added(tokenizer, entry, spelling, flags & TOKEN_NORMALIZED, err)
               : TN_OK;
}

int32_t text_look_up(const tn_tokenizer *tokenizer, const text_table *table, text_span spelling) {
    const text_index_slot *slot = slot_for(tokenizer->spellings.data, table, spelling);
    return slot && slot->size ? slot->id : TEXT_NO_TOKEN;
}

int32_t text_find_token(const tn_tokenizer *tokenizer, text_span spelling) {
    int32_t id = text_look_up(tokenizer, &tokenizer->added[0].table, spelling);
    if (id == TEXT_NO_TOKEN)
        id = text_look_up(tokenizer, &tokenizer->in_words, spelling);
    return id == TEXT_NO_TOKEN ? text_look_up(tokenizer, &tokenizer->added[1].table, spelling) : id;
}

text_span text_spelling(const tn_tokenizer *tokenizer, int32_t id) {
    if (id < 0 || (size_t)id >= tokenizer->token_count)
        return text_of("");
    const text_token *token = &tokenizer->tokens[id];
    return text_part(text_in(&tokenizer->spellings), token->start, token->start + token->size);
}

/* ---- Merges ---- */

static text_merge *merge_slot(const tn_tokenizer *tokenizer, int32_t left, int32_t right) {
    const uint64_t hash = mix(mix((uint32_t)left) + (uint32_t)right);
    for (size_t i = 0; i < LONGEST_RUN; i++) {
        text_merge *slot = &tokenizer->merges[(hash + i) & (tokenizer->merge_capacity - 1)];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
    return NULL;
}

const text_merge *text_find_merge(const tn_tokenizer *tokenizer, int32_t left, int32_t right) {
    const text_merge *slot = merge_slot(tokenizer, left, right);
    return slot && slot->rank ? slot : NULL;
}

tn_status text_define_merge(tn_tokenizer *tokenizer, text_span left, text_span right,
                            tn_error *err) {
    /* The two are joined in the spellings' spare room. */
    text_buffer *spellings = &tokenizer->spellings;
    TRY(text_reserve(spellings, spellings->size + left.size + right.size, err));
    char *joined = spellings->data + spellings->size;
    memcpy(joined, left.data, left.size);
    memcpy(joined + left.size, right.data, right.size);
    const text_merge merge = {
        text_find_token(tokenizer, left), text_find_token(tokenizer, right),
        text_find_token(tokenizer, (text_span){joined, left.size + right.size}),
        (uint32_t)++tokenizer->merge_count};
    if (merge.left < 0 || merge.right < 0 || merge.result < 0)
        return text_fail(err, TN_ERROR_FORMAT, "merge %u names a token that the vocabulary lacks",
                         (unsigned)merge.rank);
    text_merge *slot = merge_slot(tokenizer, merge.left, merge.right);
    if (!slot)
        return crowded(err);
    *slot = merge;
    return TN_OK;
}

tn_status text_define_merge_pair(tn_tokenizer *tokenizer, text_span pair, tn_error *err) {
    const char *space = pair.size ? memchr(pair.data + 1, ' ', pair.size - 1) : NULL;
    const size_t at = space ? (size_t)(space - pair.data) : pair.size;
    return text_define_merge(tokenizer, text_part(pair, 0, at),
                             text_part(pair, at + (space != NULL), pair.size), err);
}

/* ---- Back to bytes ---- */

/* Printable bytes stand for themselves, and the other 68 are numbered from 256 on. */
int32_t text_byte_character(uint8_t byte) {
    if (byte <= ' ')
        return 256 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 256 + 33 + byte - 0x7f;
    return byte == 0xad ? 256 + 67 : byte;
}

static tn_status unspell_bytes(text_span spelling, text_buffer *text, tn_error *err) {
    const size_t before = text->size;
    int32_t c;
    for (size_t at = 0, size; at < spelling.size; at += size) {
        size = text_first_character(text_part(spelling, at, spelling.size), &c);
        const uint8_t byte = (uint8_t)(c < 256 + 33   ? c
                                       : c < 256 + 67 ? c - 256 - 33 + 0x7f
                                                      : 0xad);
        if (!size || text_byte_character(byte) != c) {
            text->size = before;
            return text_append(text, spelling.data, spelling.size, err);
        }
        TRY(text_append(text, &byte, 1, err));
    }
    return TN_OK;
}

tn_status text_decode_token(const tn_tokenizer *tokenizer, int32_t id, text_buffer *text,
                            tn_error *err) {
    const text_span spelling = text_spelling(tokenizer, id), mark = text_of(TEXT_SPACE_MARK);
    if (!spelling.size || tokenizer->tokens[id].flags & TOKEN_SPECIAL)
        return TN_OK;
    if (tokenizer->is_byte_level)
        return tokenizer->tokens[id].flags & TOKEN_ADDED
                   ? text_append(text, spelling.data, spelling.size, err)
                   : unspell_bytes(spelling, text, err);
    if (tokenizer->falls_back_on_bytes && spelling.size == strlen("<0x41>") &&
        text_starts_with(spelling, text_of("<0x")) && isxdigit((uint8_t)spelling.data[3]) &&
        isxdigit((uint8_t)spelling.data[4]) && spelling.data[5] == '>')
        return text_append(text, &(uint8_t){(uint8_t)strtoul(spelling.data + 3, NULL, 16)}, 1, err);
    for (size_t at = 0; at < spelling.size;) {
        const bool is_space = text_starts_with(text_part(spelling, at, spelling.size), mark);
        TRY(text_append(text, is_space ? " " : spelling.data + at, 1, err));
        at += is_space ? mark.size : 1;
    }
    return TN_OK;
}
