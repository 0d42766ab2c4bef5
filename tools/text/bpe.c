/* Byte-pair encoding of one word. The candidates wait in a heap, since a word may be a whole text.
 */
#include "tokenizer.h"

#include <stdio.h>

/* A list of runs of the word, at first a character each. One that was merged away has no size. */
typedef struct symbol {
    uint32_t start, size;
    int32_t id, previous, next;
} symbol;

typedef struct candidate {
    double cost;
    int32_t left, result;
    uint32_t size; /* of both; it differs once either has changed */
} candidate;

typedef struct merger {
    const tn_tokenizer *tokenizer;
    text_span word;
    symbol *symbols;
    candidate *heap;
    size_t symbol_count, heap_count;
} merger;

static bool goes_before(candidate a, candidate b) {
    return a.cost != b.cost ? a.cost < b.cost : a.left < b.left;
}

static void push(merger *m, candidate item) {
    size_t at = m->heap_count++;
    for (; at > 0 && goes_before(item, m->heap[(at - 1) / 2]); at = (at - 1) / 2)
        m->heap[at] = m->heap[(at - 1) / 2];
    m->heap[at] = item;
}

static candidate pop(merger *m) {
    const candidate first = m->heap[0], last = m->heap[--m->heap_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < m->heap_count; at = child) {
        child += child + 1 < m->heap_count && goes_before(m->heap[child + 1], m->heap[child]);
        if (!goes_before(m->heap[child], last))
            break;
        m->heap[at] = m->heap[child];
    }
    m->heap[at] = last;
    return first;
}

static void consider(merger *m, int32_t at) {
    const tn_tokenizer *tokenizer = m->tokenizer;
    if (at < 0 || m->symbols[at].next < 0)
        return;
    const symbol *left = &m->symbols[at], *right = &m->symbols[left->next];
    const uint32_t size = left->size + right->size;
    if (tokenizer->merges) {
        const text_merge *merge = text_find_merge(tokenizer, left->id, right->id);
        if (merge)
            push(m, (candidate){merge->rank, at, merge->result, size});
    } else if (tokenizer->merges_by_score) {
        const int32_t id = text_look_up(tokenizer, &tokenizer->in_words,
                                        (text_span){m->word.data + left->start, size});
        if (id >= 0)
            push(m, (candidate){-tokenizer->tokens[id].score, at, id, size});
    }
}

static void merge_all(merger *m) {
    for (size_t i = 0; i < m->symbol_count; i++)
        consider(m, (int32_t)i);
    while (m->heap_count) {
        const candidate best = pop(m);
        symbol *left = &m->symbols[best.left];
        if (!left->size || left->next < 0 || left->size + m->symbols[left->next].size != best.size)
            continue;
        symbol *right = &m->symbols[left->next];
        *left = (symbol){left->start, best.size, best.result, left->previous, right->next};
        right->size = 0;
        if (left->next >= 0)
            m->symbols[left->next].previous = best.left;
        consider(m, left->previous);
        consider(m, best.left);
    }
}

/* A character with no token, and nothing to stand for it, is dropped before its neighbours merge.
 */
static void list_characters(merger *m) {
    const tn_tokenizer *tokenizer = m->tokenizer;
    const bool keeps_all =
        tokenizer->falls_back_on_bytes || tokenizer->unknown >= 0 || !tokenizer->merges;
    for (size_t at = 0, size; at < m->word.size; at += size) {
        int32_t character;
        size = text_first_character(text_part(m->word, at, m->word.size), &character);
        size += !size;
        const int32_t id =
            text_look_up(tokenizer, &tokenizer->in_words, text_part(m->word, at, at + size));
        const int32_t index = (int32_t)m->symbol_count;
        if (id >= 0 || keeps_all)
            m->symbols[m->symbol_count++] =
                (symbol){(uint32_t)at, (uint32_t)size, id, index - 1, index + 1};
    }
    if (m->symbol_count)
        m->symbols[m->symbol_count - 1].next = -1;
}

/* The tokens for a character's bytes; 0 unless all have one. */
static size_t spell_in_bytes(const tn_tokenizer *tokenizer, text_span character, int32_t ids[4]) {
    for (size_t i = 0; i < character.size; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", (uint8_t)character.data[i]);
        if (!tokenizer->falls_back_on_bytes ||
            (ids[i] = text_find_token(tokenizer, text_of(name))) < 0)
            return 0;
    }
    return character.size;
}

tn_status text_merge_word(const tn_tokenizer *tokenizer, text_span word, text_buffer *scratch,
                          text_buffer *ids, tn_error *err) {
    const int32_t whole = tokenizer->prefers_whole_words
                              ? text_look_up(tokenizer, &tokenizer->in_words, word)
                              : TEXT_NO_TOKEN;
    if (whole >= 0)
        return text_append(ids, &whole, sizeof whole, err);
    /* Each merge takes one candidate away, and adds at most two. */
    const size_t per_byte = 2 * sizeof(candidate) + sizeof(symbol);
    if (word.size > INT32_MAX / per_byte)
        return text_fail(err, TN_ERROR_LIMIT, "the text has a word of %zu bytes", word.size);
    TRY(text_reserve(scratch, word.size * per_byte, err));
    merger m = {tokenizer, word, .heap = (candidate *)scratch->data};
    m.symbols = (symbol *)(m.heap + 2 * word.size);
    list_characters(&m);
    merge_all(&m);

    bool follows_unknown = false;
    for (int32_t at = m.symbol_count ? 0 : -1; at >= 0; at = m.symbols[at].next) {
        const symbol *item = &m.symbols[at];
        int32_t found[4] = {item->id};
        size_t count =
            item->id >= 0 ? 1
                          : spell_in_bytes(tokenizer,
                                           (text_span){word.data + item->start, item->size}, found);
        const bool is_unknown = count == 0;
        if (is_unknown && tokenizer->unknown >= 0 && !(follows_unknown && tokenizer->fuses_unknown))
            found[count++] = tokenizer->unknown;
        follows_unknown = is_unknown;
        TRY(text_append(ids, found, count * sizeof *found, err));
    }
    return TN_OK;
}
