/* What stands in for unicode.c without its libraries. No tokenizer can be made then. */
#include "unicode.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(readability-non-const-parameter, misc-unused-parameters) */

tn_status text_need_unicode(tn_error *err) {
    return text_fail(err, TN_ERROR_UNSUPPORTED,
                     "this build of Tenon lacks PCRE2 and utf8proc, which tokenizers need");
}

size_t text_first_character(text_span text, int32_t *character) {
    return 0;
}

size_t text_spell_character(int32_t character, char bytes[4]) {
    return 0;
}

tn_status text_normalize(text_span text, bool composes, bool is_compatible, text_buffer *result,
                         tn_error *err) {
    return text_need_unicode(err);
}

tn_status text_pattern_create(text_span source, bool is_literal, text_pattern **pattern,
                              tn_error *err) {
    return text_need_unicode(err);
}

void text_pattern_release(text_pattern *pattern) {}

tn_status text_pattern_find_all(const text_pattern *pattern, text_span text, text_buffer *bounds,
                                tn_error *err) {
    return text_need_unicode(err);
}

bool text_is_space(int32_t character) {
    return false;
}

bool text_is_in_word(int32_t character) {
    return false;
}

/* NOLINTEND(readability-non-const-parameter, misc-unused-parameters) */
