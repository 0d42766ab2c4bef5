/* A label map in protobuf's text form, such as `item { id: 1 name: 'cat' }`. Protobuf's own parser
 * is C++ and needs the schema, and all that is wanted here is each record's plain fields. */
#include "data/labels.h"
#include "data/text.h"

#include <ctype.h>
#include <stdlib.h>

#define DELIMITERS " \t\n:,;{}<>[]#'\""

static const char *skip_filler(const char *next) {
    for (next += strspn(next, " \t\n:,;[]"); *next == '#'; next += strspn(next, " \t\n:,;[]"))
        next += strcspn(next, "\n");
    return next;
}

/* Protobuf writes the bytes of letters beyond ASCII in octal. */
static char read_escape(const char **next) {
    const bool is_hex = **next == 'x';
    if (!is_hex && !isdigit((unsigned char)**next))
        return *(*next)++;
    char digits[4] = {0}, *end;
    strncpy(digits, *next + is_hex, is_hex ? 2 : 3);
    const long byte = strtol(digits, &end, is_hex ? 16 : 8);
    *next += is_hex + (end - digits);
    return (char)byte;
}

/* Copies a word, or a string without its quotes. False if that is not closed. */
static bool read_token(const char **next, char *token) {
    const char quote = **next;
    if (quote != '"' && quote != '\'') {
        while (**next && !strchr(DELIMITERS, **next))
            *token++ = *(*next)++;
        *token = '\0';
        return true;
    }
    for (++*next; **next != quote; token++) {
        if (!**next || **next == '\n')
            return false;
        *token = *(*next)++;
        if (*token == '\\' && **next)
            *token = read_escape(next);
    }
    *token = '\0';
    ++*next;
    return true;
}

/* Adds a record for each outermost message. Returns where the text goes wrong, or else NULL. */
static const char *read_records(const char *next, cJSON *records, char *key, char *value) {
    cJSON *record = NULL;
    size_t depth = 0;
    while (*(next = skip_filler(next))) {
        if (strchr("{<", *next)) {
            if (depth++ == 0)
                cJSON_AddItemToArray(records, record = cJSON_CreateObject());
            next++;
        } else if (strchr("}>", *next)) {
            if (depth-- == 0)
                return next;
            next++;
        } else if (!read_token(&next, key)) {
            return next;
        } else if (next[strspn(next, " \t")] == ':' && !strchr("{<", *skip_filler(next))) {
            next = skip_filler(next);
            if (!read_token(&next, value))
                return next;
            if (depth == 1)
                cJSON_AddStringToObject(record, key, value);
        }
    }
    return depth == 0 ? NULL : next;
}

tn_status cli_parse_pbtxt(const char *text, cJSON **document, tn_error *err) {
    char *key = cli_format("%s", text), *value = cli_format("%s", text);
    *document = cJSON_CreateArray();
    const char *fault = read_records(text, *document, key, value);
    free(key);
    free(value);
    return fault ? cli_fail(err, "line %zu: a brace or a quotation mark lacks its partner",
                            cli_line_of(text, (size_t)(fault - text)))
                 : TN_OK;
}
