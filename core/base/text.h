/* Formatting and comparing text without the C library's printf, which can link malloc.
 *
 * Formats know %s, %c, %d, %u, %x and %g, with l, ll, z and ".*"; %pS takes a tn_shape * and gives
 * "[1,?,3]", and %pV takes a tn_value * and gives "f32[1,?,3]". Control characters become '?', so
 * that a name from a file cannot break a line or drive a terminal. */
#ifndef TENON_BASE_TEXT_H
#define TENON_BASE_TEXT_H

#include "tenon/base.h"

#include <stdarg.h>

/* Writes at most `capacity` bytes, terminator included. Returns the length of the whole text. */
size_t tn_format(char *buffer, size_t capacity, const char *format, ...) TN_PRINTF(3);
size_t tn_vformat(char *buffer, size_t capacity, const char *format, va_list args);

static inline char tn_lower(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

bool tn_equal_ignoring_case(const char *a, const char *b);

/* Steps through a list such as "a,b,c". Gives the next item and its length, and moves `*rest` past
 * it; false at the end. `*rest` may be NULL. Empty items are skipped. */
bool tn_next_item(const char **rest, char separator, const char **item, size_t *length);

/* Whether the `length` bytes at `item` spell `text`. */
bool tn_item_is(const char *item, size_t length, const char *text);

/* Reads up to nine decimal digits, and nothing else. */
bool tn_parse_count(const char *text, size_t length, uint32_t *count);

/* As strstr, for short texts. The C library's takes a kilobyte of firmware. */
const char *tn_find_text(const char *text, const char *part);

#endif
