/* Errors, memory and short texts, for every part of the tool. */
#ifndef TENON_CLI_SUPPORT_H
#define TENON_CLI_SUPPORT_H

#include "platform/process.h"
#include "tenon/tenon.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const tn_status tried = (call);                                                            \
        if (tried != TN_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* Fills `err` and returns TN_ERROR_ARGUMENT. */
tn_status cli_fail(tn_error *err, const char *format, ...) TN_PRINTF(2);

/* A failure that the command has described in its results, so that main adds nothing. */
tn_status cli_fail_quietly(tn_error *err);

/* If `status` is a failure, puts the text and ": " in front of its message. Returns `status`. */
tn_status cli_context(tn_error *err, tn_status status, const char *format, ...) TN_PRINTF(3);

/* Prints "tenon: " and one line to stderr. */
void cli_complain(const char *format, ...) TN_PRINTF(1);

/* Complains, and exits with 2. */
_Noreturn void cli_wrong_call(const char *format, ...) TN_PRINTF(1);

/* These exit with 1 if there is no memory. The caller frees what they return. */
void *cli_alloc(size_t count, size_t item_size); /* zeroed */
void *cli_resize(void *items, size_t count, size_t item_size);
char *cli_format(const char *format, ...) TN_PRINTF(1);

/* A growing list that owns its strings. Start one as `{0}`. */
typedef struct cli_strings {
    char **items;
    size_t count;
} cli_strings;

void cli_strings_take(cli_strings *list, char *text);
void cli_strings_clear(cli_strings *list);

/* Adds to a heap string, which may start as NULL, with `separator` first unless it is empty. */
void cli_join(char **text, const char *separator, const char *item);

/* Short text returned by value, for use within one expression. */
typedef struct cli_text {
    char text[200];
} cli_text;

cli_text cli_shape_text(const tn_shape *shape); /* "[1,?,3]", or "[*]" for any rank */
cli_text cli_type_text(const tn_type *type);    /* "f32[1,?,3]" */
cli_text cli_bytes_text(double bytes);          /* "1.5 MiB" */

static inline tn_type cli_value_type(const tn_value *value) {
    return (tn_type){value->dtype, value->kind, value->shape, value->quant};
}

/* With 1 for each unknown dimension. */
tn_shape cli_smallest_shape(const tn_shape *partial);

/* Advances a seed, and gives 64 well-mixed bits. */
uint64_t cli_random(uint64_t *seed);

/* Seconds from some fixed moment. */
double cli_clock(void);

/* Sorts the numbers, of which there is at least one. */
double cli_median(double *numbers, size_t count);

#endif
