/* JSON is easier to read in a C string with single quotes. */
#ifndef TENON_TESTS_JSON_QUOTES_H
#define TENON_TESTS_JSON_QUOTES_H

#include "support/support.h"

static inline const char *test_double_quotes(const char *text) {
    char *copy = (char *)test_format("%s", text);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return copy;
}

#endif
