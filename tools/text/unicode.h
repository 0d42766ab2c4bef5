/* All that needs PCRE2 and utf8proc. Text must be valid UTF-8, except where it is being checked. */
#ifndef TENON_TEXT_UNICODE_H
#define TENON_TEXT_UNICODE_H

#include "support.h"

/* Fails in a build that lacks the libraries, where nothing else here may be called. */
tn_status text_need_unicode(tn_error *err);

/* The size of the first character, which it decodes; 0 if the bytes are none. */
size_t text_first_character(text_span text, int32_t *character);
size_t text_spell_character(int32_t character, char bytes[4]);

/* Appends the text in one of Unicode's four normal forms. */
tn_status text_normalize(text_span text, bool composes, bool is_compatible, text_buffer *result,
                         tn_error *err);

typedef struct text_pattern text_pattern;

/* `source` is as tokenizer.json has it, or with `is_literal` just the text to look for. */
tn_status text_pattern_create(text_span source, bool is_literal, text_pattern **pattern,
                              tn_error *err);
void text_pattern_release(text_pattern *pattern);

/* Appends the start and the end of each match that is not empty, as size_t. */
tn_status text_pattern_find_all(const text_pattern *pattern, text_span text, text_buffer *bounds,
                                tn_error *err);

bool text_is_space(int32_t character);
bool text_is_in_word(int32_t character);

#endif
