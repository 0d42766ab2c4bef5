/* Text files, and the words and numbers in them. */
#ifndef TENON_CLI_DATA_TEXT_H
#define TENON_CLI_DATA_TEXT_H

#include "support.h"

/* Whether a file that starts like this is text. */
bool cli_is_text(const char *start, size_t size);

/* Gives a file's contents on the heap, with each line ending in '\n'. A byte order mark says that
 * they are UTF-16. Other bytes pass unchecked, since numbers read alike in every code page. */
tn_status cli_decode_text(const char *bytes, size_t size, char **text, tn_error *err);

tn_status cli_require_utf8(const char *text, tn_error *err);

/* Counts from 1. */
size_t cli_line_of(const char *text, size_t offset);

/* Cuts the spaces off both ends, in place. */
char *cli_trim(char *text);

/* Ignores letter case, and takes ' ', '-', '.' and '_' for one another, as exporters do. */
bool cli_same_name(const char *a, const char *b);

/* `names` ends with NULL. */
bool cli_is_one_of(const char *name, const char *const *names);

/* Reads up to nine digits, and nothing else. */
bool cli_parse_index(const char *text, size_t *index);

/* Rewrites a number as strtod reads it; false if `text` is none. `decimal` is '.' or ',', and the
 * other may group thousands. NaN, infinity, TRUE and FALSE are numbers too. */
bool cli_plain_number(const char *text, char decimal, cli_text *plain);

/* With either decimal mark. */
bool cli_is_number(const char *text);

#endif
