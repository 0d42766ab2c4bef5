/* The string operators that need Unicode's tables or regular expressions. Patterns run on PCRE2's
 * automaton, which finds the longest match and never backtracks. */
#include "interpreter/tabular/tabular.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

static utf8proc_int32_t change_case(utf8proc_int32_t point, const tn_string_case_attrs *attrs) {
    const utf8proc_int32_t sharp_s = 0xdf; /* for which Unicode has no simple mapping */
    if (!attrs->upper)
        return utf8proc_tolower(point);
    return point == sharp_s ? point : utf8proc_toupper(point);
}

tn_status tn_run_string_case(const tn_kernel_call *k) {
    int64_t work = 0;
    for (size_t i = 0, count = tn_value_count(k->inputs[0]); i < count; i++) {
        const tn_string text = tn_string_at(k->inputs[0], i);
        /* A character grows from two bytes to three at most. */
        char *bytes = k->call->host->allocate_text(k->call, 2 * text.size, k->err);
        if (!bytes)
            return TN_ERROR_MEMORY;
        size_t size = 0;
        for (size_t at = 0; at < text.size;) {
            utf8proc_int32_t point;
            const utf8proc_ssize_t read = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                           (ptrdiff_t)(text.size - at), &point);
            if (read < 0)
                return TN_KERNEL_FAIL(k, "string %zu is not UTF-8", i);
            at += (size_t)read;
            size += (size_t)utf8proc_encode_char(change_case(point, k->attrs),
                                                 (utf8proc_uint8_t *)bytes + size);
        }
        ((tn_string *)k->outputs[0]->data)[i] = (tn_string){bytes, size};
        TN_TRY(tn_pace(k, &work, (int64_t)size));
    }
    return TN_OK;
}

/* ---- Patterns ---- */

enum {
    MOST_PATTERNS = 128,
    WORKSPACE_INTS = 4096
};

typedef struct matcher {
    const tn_kernel_call *k;
    pcre2_match_data *match;
    pcre2_code *patterns[MOST_PATTERNS];
    size_t count;
    int64_t work;
    int workspace[WORKSPACE_INTS];
} matcher;

static void *allocate(size_t size, void *host) {
    return ((const tn_host *)host)->allocate(host, size, &(tn_error){0});
}

static void release(void *memory, void *host) {
    ((const tn_host *)host)->release(host, memory);
}

static tn_status fail(const matcher *m, size_t index, int code) {
    const tn_string pattern = tn_string_at(m->k->inputs[1], index);
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    return TN_KERNEL_FAIL(m->k, "pattern \"%.*s\": %s",
                          pattern.size < 200 ? (int)pattern.size : 200, pattern.data,
                          (const char *)reason);
}

/* Close the matcher even if this fails. */
static tn_status open_matcher(matcher *m, const tn_kernel_call *k, uint32_t options) {
    m->k = k;
    m->match = NULL;
    m->count = 0;
    m->work = 0;
    if (tn_value_count(k->inputs[1]) > MOST_PATTERNS)
        return TN_KERNEL_FAIL(k, "there are over %d patterns", MOST_PATTERNS);
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate, release, (void *)k->call->host);
    pcre2_compile_context *compiler = memory ? pcre2_compile_context_create(memory) : NULL;
    m->match = compiler ? pcre2_match_data_create(1, memory) : NULL;
    tn_status status =
        m->match ? TN_OK : k->call->host->fail(k->err, TN_ERROR_MEMORY, "out of memory for PCRE2");
    options |= PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
    for (; status == TN_OK && m->count < tn_value_count(k->inputs[1]); m->count++) {
        const tn_string text = tn_string_at(k->inputs[1], m->count);
        int code;
        m->patterns[m->count] = pcre2_compile((PCRE2_SPTR)text.data, text.size, options, &code,
                                              &(PCRE2_SIZE){0}, compiler);
        status = m->patterns[m->count] ? TN_OK : fail(m, m->count, code);
    }
    pcre2_compile_context_free(compiler);
    pcre2_general_context_free(memory);
    return status;
}

static void close_matcher(matcher *m) {
    for (size_t i = 0; i < m->count; i++)
        pcre2_code_free(m->patterns[i]);
    pcre2_match_data_free(m->match);
}

/* The first match from `from` on; its `data` is NULL if there is none. A search from 0 checks that
 * the text is UTF-8. */
static tn_status find(matcher *m, size_t index, tn_string text, size_t from, uint32_t options,
                      tn_string *found) {
    const int code = pcre2_dfa_match(m->patterns[index], (PCRE2_SPTR)text.data, text.size, from,
                                     options | (from ? PCRE2_NO_UTF_CHECK : 0), m->match, NULL,
                                     m->workspace, WORKSPACE_INTS);
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(m->match);
    *found = code >= 0 ? (tn_string){text.data + span[0], span[1] - span[0]} : (tn_string){0};
    if (code < 0 && code != PCRE2_ERROR_NOMATCH)
        return fail(m, index, code);
    return tn_pace(m->k, &m->work, (int64_t)(text.size - from));
}

tn_status tn_run_string_match(const tn_kernel_call *k) {
    matcher m;
    tn_status status = open_matcher(&m, k, PCRE2_ANCHORED | PCRE2_NO_AUTO_POSSESS);
    for (size_t i = 0, count = tn_value_count(k->inputs[0]); status == TN_OK && i < count; i++) {
        const tn_string text = tn_string_at(k->inputs[0], i);
        tn_string found;
        status = find(&m, 0, text, 0, 0, &found);
        ((bool *)k->outputs[0]->data)[i] = found.data && found.size == text.size;
    }
    close_matcher(&m);
    return status;
}

static void add_if_long_enough(const matcher *m, tn_string piece, tn_string_pieces *pieces) {
    int64_t characters = 0;
    for (size_t i = 0; i < piece.size; i++)
        characters += (piece.data[i] & 0xc0) != 0x80;
    if (characters > 0 && characters >= ((const tn_string_split_attrs *)m->k->attrs)->shortest)
        tn_add_piece(pieces, piece.data, piece.data + piece.size);
}

static tn_status cut_from_pattern(matcher *m, size_t index, tn_string text,
                                  tn_string_pieces *pieces) {
    if (index == m->count) {
        add_if_long_enough(m, text, pieces);
        return TN_OK;
    }
    const bool keeps_matches =
        ((const tn_string_split_attrs *)m->k->attrs)->by == TN_SPLIT_INTO_MATCHES;
    for (size_t at = 0; at < text.size;) {
        tn_string found;
        TN_TRY(find(m, index, text, at, PCRE2_NOTEMPTY, &found));
        const size_t start = found.data ? (size_t)(found.data - text.data) : text.size;
        const tn_string before = {text.data + at, start - at};
        TN_TRY(cut_from_pattern(m, index + 1, keeps_matches ? found : before, pieces));
        at = start + found.size;
    }
    return TN_OK;
}

static tn_status cut(const tn_kernel_call *k, void *context, tn_string text,
                     tn_string_pieces *pieces) {
    (void)k;
    return cut_from_pattern(context, 0, text, pieces);
}

tn_status tn_split_by_patterns(const tn_kernel_call *k) {
    matcher m;
    tn_status status = open_matcher(&m, k, 0);
    if (status == TN_OK)
        status = tn_split_strings(k, cut, &m);
    close_matcher(&m);
    return status;
}
