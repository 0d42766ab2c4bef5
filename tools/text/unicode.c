#include "unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

/* A pattern comes from a file, so all its searches of a text share one allowance of steps. */
enum {
    FREE_STEPS = 1 << 14,
    STEPS_PER_BYTE = 1 << 10,
    MOST_MATCH_KILOBYTES = 1 << 17,
};

tn_status text_need_unicode(tn_error *err) {
    (void)err;
    return TN_OK;
}

size_t text_first_character(text_span text, int32_t *character) {
    const utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, character);
    return size < 0 ? 0 : (size_t)size;
}

size_t text_spell_character(int32_t character, char bytes[4]) {
    return (size_t)utf8proc_encode_char(character, (uint8_t *)bytes);
}

tn_status text_normalize(text_span text, bool composes, bool is_compatible, text_buffer *result,
                         tn_error *err) {
    uint8_t *normal;
    const utf8proc_ssize_t size =
        utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &normal,
                     UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                         (is_compatible ? UTF8PROC_COMPAT : 0));
    if (size < 0)
        return text_fail(err, TN_ERROR_MEMORY, "%s", utf8proc_errmsg(size));
    const tn_status status = text_append(result, normal, (size_t)size, err);
    free(normal);
    return status;
}

bool text_is_space(int32_t character) {
    const utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool text_is_in_word(int32_t character) {
    const utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC;
}

/* PCRE2's \s also takes U+180E, which Unicode no longer counts as a space. */
static tn_status spell_out_spaces(text_span source, text_buffer *spelled, tn_error *err) {
    for (size_t i = 0; i < source.size;) {
        const size_t size = source.data[i] == '\\' && i + 1 < source.size ? 2 : 1;
        text_span item = text_part(source, i, i + size);
        if (text_is(item, "\\s") || text_is(item, "\\S"))
            item = text_of(item.data[1] == 's' ? "\\p{White_Space}" : "\\P{White_Space}");
        TRY(text_append(spelled, item.data, item.size, err));
        i += size;
    }
    return TN_OK;
}

static tn_status pattern_failure(int code, tn_status status, tn_error *err) {
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    return text_fail(err, status, "the tokenizer's pattern failed: %s", (const char *)reason);
}

tn_status text_pattern_create(text_span source, bool is_literal, text_pattern **pattern,
                              tn_error *err) {
    text_buffer spelled = {0};
    int code;
    PCRE2_SIZE offset;
    tn_status status =
        is_literal ? text_assign(&spelled, source, err) : spell_out_spaces(source, &spelled, err);
    const uint32_t kind =
        is_literal ? PCRE2_LITERAL
                   : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    *pattern = status != TN_OK
                   ? NULL
                   : (text_pattern *)pcre2_compile((PCRE2_SPTR)text_in(&spelled).data, spelled.size,
                                                   PCRE2_UTF | kind, &code, &offset, NULL);
    if (status == TN_OK && !*pattern)
        status = pattern_failure(code, TN_ERROR_FORMAT, err);
    free(spelled.data);
    return status;
}

void text_pattern_release(text_pattern *pattern) {
    pcre2_code_free((pcre2_code *)pattern);
}

static int count_step(pcre2_callout_block *step, void *steps_left) {
    (void)step;
    return --*(int64_t *)steps_left > 0 ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static tn_status find_all(const pcre2_code *code, text_span text, pcre2_match_data *match,
                          pcre2_match_context *limits, text_buffer *bounds, tn_error *err) {
    for (size_t at = 0; at < text.size;) {
        const int found = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, at,
                                      PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match, limits);
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
        if (found == PCRE2_ERROR_NOMATCH)
            break;
        if (found < 0 || span[0] < at || span[1] <= span[0])
            return pattern_failure(found < 0 ? found : PCRE2_ERROR_BADOFFSET, TN_ERROR_LIMIT, err);
        TRY(text_append(bounds, span, 2 * sizeof *span, err));
        at = span[1];
    }
    return TN_OK;
}

tn_status text_pattern_find_all(const text_pattern *pattern, text_span text, text_buffer *bounds,
                                tn_error *err) {
    int64_t steps_left = FREE_STEPS + (int64_t)text.size * STEPS_PER_BYTE;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    if (limits) {
        pcre2_set_heap_limit(limits, MOST_MATCH_KILOBYTES);
        pcre2_set_callout(limits, count_step, &steps_left);
    }
    const tn_status status =
        match && limits ? find_all((const pcre2_code *)pattern, text, match, limits, bounds, err)
                        : text_no_memory(err);
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    return status;
}
