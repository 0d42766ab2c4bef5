#include "base/text.h"

#include "build_config.h"
#include "tenon/graph.h"

#include <math.h>

typedef struct writer {
    char *buffer;
    size_t capacity, length;
} writer;

static void put_char(writer *w, char c) {
    if (w->length + 1 < w->capacity)
        w->buffer[w->length] = (unsigned char)c < ' ' || c == '\x7f' ? '?' : c;
    w->length++;
}

static void put_text(writer *w, const char *text, size_t most) {
    for (size_t i = 0; i < most && text[i]; i++) {
        /* Terminals also obey U+0080 to U+009F. */
        const bool obeyed =
            TN_BUILD_OS && text[i] == '\xc2' && i + 1 < most && (text[i + 1] & 0xe0) == 0x80;
        put_char(w, (char)(obeyed ? '?' : text[i]));
        i += obeyed;
    }
}

static void put_unsigned(writer *w, uint64_t number, unsigned base) {
    char digits[20];
    size_t count = 0;
    do {
        digits[count++] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    while (count)
        put_char(w, digits[--count]);
}

static void put_signed(writer *w, int64_t number) {
    if (number < 0)
        put_char(w, '-');
    put_unsigned(w, number < 0 ? 0 - (uint64_t)number : (uint64_t)number, 10);
}

/* Six significant digits, as printf's %g. */
static void put_real(writer *w, double number) {
    if (number < 0)
        put_char(w, '-');
    number = fabs(number);
    if (!isfinite(number) || number == 0) {
        put_text(w, isnan(number) ? "nan" : number == 0 ? "0" : "inf", SIZE_MAX);
        return;
    }
    int exponent = 0;
    for (; number >= 9.999995; exponent++)
        number /= 10;
    for (; number < 0.9999995; exponent--)
        number *= 10;
    const bool scientific = exponent < -4 || exponent > 5;
    const int first = scientific ? 0 : exponent; /* the first digit's power of ten */
    uint32_t rest = (uint32_t)lround(number * 100000);
    for (int place = first > 0 ? first : 0; place >= 0 || rest; place--) {
        if (place == -1)
            put_char(w, '.');
        put_char(w, (char)('0' + (place > first ? 0 : rest / 100000)));
        rest = place > first ? rest : rest % 100000 * 10;
    }
    if (scientific) {
        put_char(w, 'e');
        put_signed(w, exponent);
    }
}

static void put_shape(writer *w, const tn_shape *shape) {
    put_text(w, shape->rank < 0 ? "[..." : "[", SIZE_MAX);
    for (int32_t i = 0; i < shape->rank && i < TN_MAX_RANK; i++) {
        if (i)
            put_char(w, ',');
        if (shape->dims[i] == TN_UNKNOWN)
            put_char(w, '?');
        else
            put_signed(w, shape->dims[i]);
    }
    put_char(w, ']');
}

/* `width` is the length modifier, with 'L' for "ll". */
static void put_integer(writer *w, char conversion, char width, va_list *args) {
    const size_t size = width == 'L'   ? sizeof(long long)
                        : width == 'l' ? sizeof(long)
                        : width == 'z' ? sizeof(size_t)
                                       : sizeof(int);
    const bool wide = size > sizeof(int);
    const uint64_t bits = wide ? va_arg(*args, uint64_t) : va_arg(*args, unsigned);
    if (conversion == 'd')
        put_signed(w, wide ? (int64_t)bits : (int)bits);
    else
        put_unsigned(w, bits, conversion == 'x' ? 16 : 10);
}

/* Writes the conversion that follows a '%', and returns its last character's place. */
static const char *put_conversion(writer *w, const char *at, va_list *args) {
    size_t precision = SIZE_MAX;
    char width = 0;
    if (at[0] == '.' && at[1] == '*') {
        precision = (size_t)va_arg(*args, int);
        at += 2;
    }
    for (; *at == 'l' || *at == 'z'; at++)
        width = width ? 'L' : *at;
    if (*at == 'd' || *at == 'u' || *at == 'x') {
        put_integer(w, *at, width, args);
    } else if (*at == 's') {
        const char *text = va_arg(*args, const char *);
        put_text(w, text ? text : "", precision);
    } else if (*at == 'c') {
        put_char(w, (char)va_arg(*args, int));
    } else if (*at == 'g') {
        put_real(w, va_arg(*args, double));
    } else if (at[0] == 'p' && at[1] == 'S') {
        put_shape(w, va_arg(*args, const tn_shape *));
        at++;
    } else if (at[0] == 'p' && at[1] == 'V') {
        const tn_value *value = va_arg(*args, const tn_value *);
        put_text(w, tn_dtype_name(value->dtype), SIZE_MAX);
        put_shape(w, &value->shape);
        at++;
    } else if (*at == '%') {
        put_char(w, '%');
    } else { /* the remaining arguments cannot be found, so show the format itself */
        put_char(w, '%');
        put_text(w, at, SIZE_MAX);
        at += strlen(at) - 1;
    }
    return at;
}

size_t tn_vformat(char *buffer, size_t capacity, const char *format, va_list args) {
    writer w = {buffer, capacity, 0};
    va_list rest;
    va_copy(rest, args);
    for (const char *at = format; *at; at++) {
        if (at[0] == '%' && at[1])
            at = put_conversion(&w, at + 1, &rest);
        else
            put_char(&w, *at);
    }
    va_end(rest);
    if (capacity)
        buffer[w.length < capacity ? w.length : capacity - 1] = '\0';
    return w.length;
}

size_t tn_format(char *buffer, size_t capacity, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const size_t length = tn_vformat(buffer, capacity, format, args);
    va_end(args);
    return length;
}

bool tn_equal_ignoring_case(const char *a, const char *b) {
    for (; *a && tn_lower(*a) == tn_lower(*b); a++)
        b++;
    return *a == *b;
}

bool tn_next_item(const char **rest, char separator, const char **item, size_t *length) {
    const char *at = *rest;
    while (at && *at == separator)
        at++;
    if (!at || !*at)
        return false;
    *item = at;
    while (*at && *at != separator)
        at++;
    *length = (size_t)(at - *item);
    *rest = at;
    return true;
}

bool tn_item_is(const char *item, size_t length, const char *text) {
    return strlen(text) == length && (length == 0 || memcmp(item, text, length) == 0);
}

bool tn_parse_count(const char *text, size_t length, uint32_t *count) {
    const size_t most_digits = 9;
    *count = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9' || i == most_digits)
            return false;
        *count = *count * 10 + (uint32_t)(text[i] - '0');
    }
    return length > 0;
}

const char *tn_find_text(const char *text, const char *part) {
    for (const size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
        if (*text == '\0')
            return NULL;
    return text;
}
