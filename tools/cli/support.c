#include "support.h"

#include "report.h"

#include <stdarg.h>
#include <stdlib.h>

static void *need(void *memory) {
    if (!memory) {
        fputs("tenon: out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

void *cli_alloc(size_t count, size_t item_size) {
    return need(calloc(count ? count : 1, item_size));
}

void *cli_resize(void *items, size_t count, size_t item_size) {
    return need(count <= SIZE_MAX / item_size ? realloc(items, count * item_size) : NULL);
}

OS_VPRINTF(1) static char *format_list(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = cli_alloc(length > 0 ? (size_t)length + 1 : 1, 1);
    vsnprintf(text, length > 0 ? (size_t)length + 1 : 1, format, args);
    return text;
}

/* Declares `text` as a variadic function's formatted arguments. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    char *text = format_list(format, args);                                                        \
    va_end(args)

char *cli_format(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    return text;
}

tn_status cli_fail(tn_error *err, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    snprintf(err->message, sizeof err->message, "%s", text);
    free(text);
    return err->code = TN_ERROR_ARGUMENT;
}

tn_status cli_fail_quietly(tn_error *err) {
    return cli_fail(err, "%s", "");
}

tn_status cli_context(tn_error *err, tn_status status, const char *format, ...) {
    if (status == TN_OK)
        return status;
    FORMAT_ARGUMENTS(text, format);
    cli_fail(err, "%s: %s", text, err->message);
    free(text);
    return err->code = status;
}

void cli_complain(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    cli_make_printable(text);
    fflush(stdout);
    fprintf(stderr, "tenon: %s\n", text);
    free(text);
}

_Noreturn void cli_wrong_call(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    cli_complain("%s", text);
    free(text);
    _Exit(2); /* nothing was printed, and a leak check would only find the work in progress */
}

void cli_strings_take(cli_strings *list, char *text) {
    if ((list->count & (list->count - 1)) == 0)
        list->items = cli_resize(list->items, 2 * list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void cli_strings_clear(cli_strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (cli_strings){0};
}

void cli_join(char **text, const char *separator, const char *item) {
    char *before = *text;
    *text = cli_format("%s%s%s", before ? before : "", before && *before ? separator : "", item);
    free(before);
}

cli_text cli_shape_text(const tn_shape *shape) {
    cli_text result = {"["};
    char *end = result.text + 1;
    for (int32_t i = 0; i < shape->rank; i++) {
        if (i > 0)
            *end++ = ',';
        end += shape->dims[i] < 0 ? snprintf(end, 2, "?")
                                  : snprintf(end, 20, "%lld", (long long)shape->dims[i]);
    }
    snprintf(end, 3, "%s]", shape->rank < 0 ? "*" : "");
    return result;
}

cli_text cli_type_text(const tn_type *type) {
    cli_text result;
    snprintf(result.text, sizeof result.text, "%s%s%.7s%.170s",
             type->kind & TN_KIND_OPTIONAL ? "optional " : "",
             type->kind & TN_KIND_SEQUENCE ? "sequence of " : "", tn_dtype_name(type->dtype),
             cli_shape_text(&type->shape).text);
    return result;
}

cli_text cli_bytes_text(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    cli_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return result;
}

tn_shape cli_smallest_shape(const tn_shape *partial) {
    tn_shape shape = *partial;
    for (int32_t i = 0; i < shape.rank; i++)
        if (shape.dims[i] == TN_UNKNOWN)
            shape.dims[i] = 1;
    return shape;
}

double cli_clock(void) {
    return os_clock();
}

static int compare_numbers(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double cli_median(double *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

/* SplitMix64. */
uint64_t cli_random(uint64_t *seed) {
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}
