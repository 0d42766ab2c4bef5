#include "data/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Moves past `prefix`, if the text starts with it. */
static bool skip(const char **text, const char *prefix) {
    const size_t length = strlen(prefix);
    const bool starts = strncmp(*text, prefix, length) == 0;
    *text += starts ? length : 0;
    return starts;
}

static bool is_utf16(const char *bytes, size_t size) {
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

bool cli_is_text(const char *start, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)start[i]) && !isspace((unsigned char)start[i]))
            return is_utf16(start, size);
    return true;
}

size_t cli_line_of(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

/* Sets `text` even if it fails, and `size` to its length. */
static tn_status to_utf8(const char *encoding, const char *bytes, size_t *size, char **text,
                         tn_error *err) {
    *text = cli_alloc(2 * *size + 1, 1);
    return os_decode_text(encoding, bytes, size, *text)
               ? TN_OK
               : cli_fail(err, "line %zu is not %s text; save the file as UTF-8",
                          cli_line_of(*text, *size), encoding);
}

tn_status cli_require_utf8(const char *text, tn_error *err) {
    size_t size = strlen(text);
    char *copy;
    const tn_status status = to_utf8("UTF-8", text, &size, &copy, err);
    free(copy);
    return status;
}

static void unify_line_ends(char *text) {
    const char *from = text;
    skip(&from, "\xef\xbb\xbf"); /* UTF-8's byte order mark */
    while (*from)
        *text++ = (char)(skip(&from, "\r\n") || skip(&from, "\r") ? '\n' : *from++);
    *text = '\0';
}

tn_status cli_decode_text(const char *bytes, size_t size, char **text, tn_error *err) {
    tn_status status = TN_OK;
    if (is_utf16(bytes, size))
        status = to_utf8("UTF-16", bytes, &size, text, err);
    else
        *text = memcpy(cli_alloc(size + 1, 1), bytes, size);
    if (status == TN_OK && strlen(*text) != size)
        status = cli_fail(err, "this is not text, for it holds zero bytes; save it as UTF-8");
    unify_line_ends(*text);
    if (status == TN_OK && strncmp(*text, "```", 3) == 0)
        status = cli_fail(err, "line 1 is a Markdown code fence; remove the lines with ```");
    if (status != TN_OK) {
        free(*text);
        *text = NULL;
    }
    return status;
}

char *cli_trim(char *text) {
    const char *start = text;
    while (skip(&start, " ") || skip(&start, "\t") || skip(&start, NO_BREAK_SPACE))
        continue;
    text += start - text;
    for (size_t length = strlen(text); length > 0; text[length] = '\0') {
        if (isspace((unsigned char)text[length - 1]))
            length--;
        else if (length >= 2 && strcmp(text + length - 2, NO_BREAK_SPACE) == 0)
            length -= 2;
        else
            break;
    }
    return text;
}

static int folded(char letter) {
    return letter && strchr(" -.", letter) ? '_' : tolower((unsigned char)letter);
}

bool cli_same_name(const char *a, const char *b) {
    for (; *a && folded(*a) == folded(*b); a++)
        b++;
    return !*a && !*b;
}

bool cli_is_one_of(const char *name, const char *const *names) {
    while (*names && !cli_same_name(name, *names))
        names++;
    return *names != NULL;
}

bool cli_parse_index(const char *text, size_t *index) {
    const size_t digits = strspn(text, DIGITS);
    *index = strtoul(text, NULL, 10);
    return digits > 0 && digits <= 9 && !text[digits];
}

/* ---- Numbers ---- */

static size_t copy_digits(const char **from, char **to) {
    size_t count = 0;
    for (; isdigit((unsigned char)**from); count++)
        *(*to)++ = *(*from)++;
    return count;
}

static bool skip_thousands_mark(const char **text, char decimal) {
    return skip(text, decimal == '.' ? "," : ".") || skip(text, "'") ||
           skip(text, NO_BREAK_SPACE) || skip(text, "\xe2\x80\xaf"); /* the narrow one */
}

static bool copy_word(const char *text, char *to) {
    static const char *const words[][2] = {
        {"nan", "nan"}, {"inf", "inf"}, {"infinity", "inf"}, {"true", "1"}, {"false", "0"}};
    for (size_t i = 0; i < LENGTH(words); i++)
        if (strcasecmp(text, words[i][0]) == 0)
            return snprintf(to, sizeof "nan", "%s", words[i][1]) > 0;
    return false;
}

bool cli_plain_number(const char *text, char decimal, cli_text *plain) {
    char *to = plain->text;
    if (strlen(text) >= sizeof plain->text)
        return false;
    if (skip(&text, "-") || skip(&text, "\xe2\x88\x92")) /* the typographic minus */
        *to++ = '-';
    else
        skip(&text, "+");
    if (isalpha((unsigned char)*text))
        return copy_word(text, to);

    const bool starts_with_zero = *text == '0';
    size_t digits = copy_digits(&text, &to);
    while (digits >= 1 && digits <= 3 && !starts_with_zero && skip_thousands_mark(&text, decimal))
        if (copy_digits(&text, &to) != 3)
            return false;
    if (*text == decimal) {
        text++;
        *to++ = '.';
        digits += copy_digits(&text, &to);
    }
    if (*text == 'e' || *text == 'E') {
        *to++ = *text++;
        if (*text == '-' || *text == '+')
            *to++ = *text++;
        if (copy_digits(&text, &to) == 0)
            return false;
    }
    *to = '\0';
    return digits > 0 && !*text;
}

bool cli_is_number(const char *text) {
    cli_text plain;
    return cli_plain_number(text, '.', &plain) || cli_plain_number(text, ',', &plain);
}
