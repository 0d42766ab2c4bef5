#include "formats/json/writer.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static void put_bytes(tn_json_writer *w, const char *bytes, size_t size) {
    if (w->status == TN_OK && size > 0)
        w->status = TN_RESERVE(w->heap, w->text, w->length + size, w->err);
    if (w->status == TN_OK && size > 0) {
        memcpy(w->text + w->length, bytes, size);
        w->length += size;
    }
}

void tn_json_put(tn_json_writer *w, const char *text) {
    put_bytes(w, text, strlen(text));
}

void tn_json_next(tn_json_writer *w, const char *separator) {
    if (w->length > 0 && !strchr("[{", w->text[w->length - 1]))
        tn_json_put(w, separator);
}

void tn_json_put_key(tn_json_writer *w, const char *key) {
    tn_json_next(w, ", ");
    tn_json_put_string(w, key);
    tn_json_put(w, ": ");
}

/* The length of the character at `text`; 0 if it is not valid UTF-8. */
static size_t character_length(const char *text) {
    const uint8_t *bytes = (const uint8_t *)text, lead = bytes[0];
    if (lead < 0xc2 || lead > 0xf4)
        return lead < 0x80;
    /* The second byte's range rules out overlong forms, surrogates and what is beyond Unicode. */
    const uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if (bytes[i] < (i == 1 ? least : 0x80) || bytes[i] > (i == 1 ? most : 0xbf))
            return 0;
    return length;
}

bool tn_is_utf8(const char *text) {
    while (*text && character_length(text))
        text += character_length(text);
    return !*text;
}

void tn_json_put_string(tn_json_writer *w, const char *text) {
    tn_json_put(w, "\"");
    for (size_t length; *text; text += length ? length : 1) {
        const unsigned byte = (uint8_t)*text;
        char escape[8];
        length = character_length(text);
        if (byte == '"' || byte == '\\')
            put_bytes(w, (char[]){'\\', *text}, 2);
        else if (byte < 0x20 || byte == 0x7f)
            put_bytes(w, escape,
                      tn_format(escape, sizeof escape, "\\u00%x%x", byte >> 4, byte & 15));
        else
            put_bytes(w, length ? text : "?", length ? length : 1);
    }
    tn_json_put(w, "\"");
}

/* mantissa * 10^exponent, as an element of this type. Text with no decimal point reads the same in
 * every locale. */
static double read_back(tn_dtype dtype, int64_t mantissa, int exponent) {
    char text[40];
    uint8_t element[sizeof(double)];
    tn_format(text, sizeof text, "%llde%d", (long long)mantissa, exponent);
    tn_store_number(dtype, element, 0, strtod(text, NULL));
    return tn_load_number(dtype, element, 0);
}

/* Finds the mantissa that reads back as `number` at this exponent; 0 if none does. With some C
 * libraries scaling is only good to 13 digits, so a longer mantissa is sought round the estimate.
 */
static int64_t find_mantissa(tn_dtype dtype, double number, int exponent) {
    const int half = exponent / 2; /* the whole power may be out of range */
    const int64_t estimate = llround(number * pow(10, -half) * pow(10, half - exponent));
    const int64_t slack = estimate >> 44;
    for (int64_t low = estimate - slack, high = estimate + slack; low <= high;) {
        const int64_t middle = low + (high - low) / 2;
        const double found = read_back(dtype, middle, exponent);
        if (found == number)
            return middle;
        if (found < number)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return 0;
}

static void put_positive(tn_json_writer *w, tn_dtype dtype, double number) {
    static const char zeros[] = "00000000";
    int exponent = (int)floor(log10(number)) + 1;
    int64_t mantissa = 0;
    for (int length = 1; length <= 18 && mantissa == 0; length++)
        mantissa = find_mantissa(dtype, number, --exponent);
    for (; mantissa > 0 && mantissa % 10 == 0; mantissa /= 10)
        exponent++;

    char digits[24], text[48];
    const int length = (int)tn_format(digits, sizeof digits, "%lld", (long long)mantissa);
    const int point = length + exponent; /* how many digits come before it */
    if (point > 9 || point < -4)
        tn_format(text, sizeof text, "%c%s%se%d", digits[0], length > 1 ? "." : "", digits + 1,
                  point - 1);
    else if (exponent >= 0)
        tn_format(text, sizeof text, "%s%.*s", digits, exponent, zeros);
    else if (point > 0)
        tn_format(text, sizeof text, "%.*s.%s", point, digits, digits + point);
    else
        tn_format(text, sizeof text, "0.%.*s%s", -point, zeros, digits);
    tn_json_put(w, text);
}

static void put_float(tn_json_writer *w, tn_dtype dtype, double number) {
    if (!isfinite(number)) {
        tn_json_put_string(w, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
    } else if (number == 0) {
        tn_json_put(w, signbit(number) ? "-0.0" : "0");
    } else {
        tn_json_put(w, number < 0 ? "-" : "");
        put_positive(w, dtype, fabs(number));
    }
}

/* A model's strings are terminated. */
static void put_exact_string(tn_json_writer *w, tn_string string) {
    const char *text = string.size ? string.data : "";
    if (strlen(text) == string.size && tn_is_utf8(text))
        tn_json_put_string(w, text);
    else if (w->status == TN_OK)
        w->status = tn_fail(w->err, TN_ERROR_UNSUPPORTED,
                            "JSON cannot hold a string with a zero byte, or one that is not UTF-8");
}

void tn_json_put_element(tn_json_writer *w, tn_dtype dtype, const void *data, size_t index) {
    const double number = tn_load_number(dtype, data, index);
    if (dtype == TN_STRING) {
        put_exact_string(w, ((const tn_string *)data)[index]);
    } else if (tn_dtype_is_float(dtype)) {
        put_float(w, dtype, number);
    } else if (dtype == TN_BOOL) {
        tn_json_put(w, number != 0 ? "true" : "false");
    } else {
        const uint64_t bits = (uint64_t)tn_load_integer(dtype, data, index);
        const char *quote = fabs(number) >= 0x1p53 ? "\"" : "";
        char text[32];
        tn_format(text, sizeof text, "%s%s%llu%s", quote, number < 0 ? "-" : "",
                  (unsigned long long)(number < 0 ? 0 - bits : bits), quote);
        tn_json_put(w, text);
    }
}

void tn_json_put_integer(tn_json_writer *w, int64_t number) {
    tn_json_put_element(w, TN_I64, &number, 0);
}

void tn_json_put_shape(tn_json_writer *w, const tn_shape *shape) {
    tn_json_put(w, "[");
    for (int32_t i = 0; i < shape->rank; i++) {
        tn_json_next(w, ", ");
        if (shape->dims[i] == TN_UNKNOWN)
            tn_json_put(w, "null");
        else
            tn_json_put_integer(w, shape->dims[i]);
    }
    tn_json_put(w, "]");
}
