#include "formats/json/reader.h"

#include "base/error.h"
#include "base/number.h"
#include "base/string_store.h"
#include "base/text.h"

#include <math.h>

/* cJSON stops at the bracket after such a comma, or one byte later. NULL if there is none. */
static const uint8_t *find_trailing_comma(tn_mapping text, size_t offset) {
    for (size_t back = 0; back < 2 && back <= offset; back++) {
        const uint8_t *byte = text.data + offset - back;
        if (*byte != '}' && *byte != ']')
            continue;
        while (byte > text.data && byte[-1] <= ' ')
            byte--;
        if (byte > text.data && byte[-1] == ',')
            return byte - 1;
    }
    return NULL;
}

/* `offset` lies within the text. */
static tn_status syntax_error(tn_mapping text, size_t offset, tn_error *err) {
    const uint8_t *comma = find_trailing_comma(text, offset);
    if (comma)
        offset = (size_t)(comma - text.data);
    else if (offset > 0 && text.data[offset - 1] == '/')
        offset--;
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + ((text.data[i] & 0xc0) != 0x80);
    }
    size_t shown = 0;
    while (offset + shown < text.size && shown < 16 && text.data[offset + shown] >= ' ' &&
           text.data[offset + shown] < 0x7f)
        shown++;
    if (comma)
        tn_fail(err, TN_ERROR_FORMAT, "JSON allows no comma after the last item");
    else if (offset + 1 == text.size && shown == 0)
        tn_fail(err, TN_ERROR_FORMAT, "the JSON ends too early");
    else if (text.data[offset] == '/')
        tn_fail(err, TN_ERROR_FORMAT, "JSON has no comments; use a \"comment\" key");
    else
        tn_fail(err, TN_ERROR_FORMAT, "invalid or truncated JSON near '%.*s'", (int)shown,
                (const char *)text.data + offset);
    return tn_context(err, TN_ERROR_FORMAT, "line %zu, column %zu", line, column);
}

tn_status tn_json_parse(tn_mapping text, cJSON **tree, tn_error *err) {
    *tree = NULL;
    if (text.size == 0)
        return tn_fail(err, TN_ERROR_FORMAT, "the JSON is empty");
    if (text.data[0] >= 0xfe)
        return tn_fail(err, TN_ERROR_FORMAT, "the text is UTF-16; save it as UTF-8");
    if (text.size > 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (tn_mapping){text.data + 3, text.size - 3};
    const char *start = (const char *)text.data, *end = start;
    *tree = cJSON_ParseWithLengthOpts(start, text.size, &end, false);
    size_t offset = (size_t)(end - start);
    while (*tree && offset < text.size && text.data[offset] <= ' ')
        offset++;
    if (*tree && offset == text.size)
        return TN_OK;
    cJSON_Delete(*tree);
    *tree = NULL;
    return syntax_error(text, offset < text.size ? offset : text.size - 1, err);
}

tn_json tn_json_member(const tn_json *object, const char *key) {
    return (tn_json){cJSON_GetObjectItemCaseSensitive(object->item, key), object, key, 0,
                     object->err};
}

tn_json tn_json_first(const tn_json *container) {
    const cJSON *item = container->item ? container->item->child : NULL;
    return (tn_json){item, container, item ? item->string : NULL, 0, container->err};
}

void tn_json_advance(tn_json *entry) {
    entry->item = entry->item->next;
    entry->key = entry->item ? entry->item->string : NULL;
    entry->index++;
}

/* Recurses only as deep as the callers have. */
static size_t write_path(const tn_json *at, char *path, size_t capacity) {
    if (!at->parent)
        return 0;
    const size_t used = write_path(at->parent, path, capacity);
    if (used >= capacity)
        return used;
    if (at->key)
        return used + tn_format(path + used, capacity - used, "%s%s", used ? "." : "", at->key);
    return used + tn_format(path + used, capacity - used, "[%zu]", at->index);
}

tn_status tn_json_blame(const tn_json *at, tn_status status) {
    char path[160];
    if (status == TN_OK || write_path(at, path, sizeof path) == 0)
        return status;
    return tn_context(at->err, status, "%s", path);
}

tn_status tn_json_fail(const tn_json *at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const tn_status status = tn_vfail(at->err, TN_ERROR_FORMAT, format, args);
    va_end(args);
    return tn_json_blame(at, status);
}

tn_status tn_json_expected(const tn_json *at, const char *what) {
    const cJSON *item = at->item;
    if (!item)
        return tn_json_fail(at, "this is missing; it must be %s", what);
    if (cJSON_IsString(item))
        return tn_json_fail(at, "expected %s, and found \"%.*s\"", what, 40, item->valuestring);
    if (cJSON_IsNumber(item))
        return tn_json_fail(at, "expected %s, and found %g", what, item->valuedouble);
    return tn_json_fail(at, "expected %s, and found %s", what,
                        cJSON_IsArray(item)    ? "a list"
                        : cJSON_IsObject(item) ? "an object"
                        : cJSON_IsNull(item)   ? "null"
                        : cJSON_IsTrue(item)   ? "true"
                                               : "false");
}

static const char *listed_name(const void *list, size_t index) {
    return ((const char *const *)list)[index];
}

tn_names tn_names_in(const char *const *list) {
    return (tn_names){listed_name, list};
}

static int32_t find_name(tn_names names, const char *name) {
    for (size_t i = 0; *name && names.name_at(names.list, i); i++)
        if (strcmp(names.name_at(names.list, i), name) == 0)
            return (int32_t)i;
    return -1;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* How many letters must be added, dropped or changed, ignoring case and all but the first ones. */
static size_t edit_distance(const char *a, const char *b) {
    enum {
        LONGEST = 63,
    };
    const size_t length = least(strlen(b), LONGEST);
    uint8_t costs[LONGEST + 1];
    for (size_t j = 0; j <= length; j++)
        costs[j] = (uint8_t)j;
    for (size_t i = 0; a[i] && i < LONGEST; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < length; j++) {
            const size_t changed = diagonal + ((a[i] | 0x20) != (b[j] | 0x20));
            diagonal = costs[j + 1];
            costs[j + 1] = (uint8_t)least(changed, least(costs[j], costs[j + 1]) + 1);
        }
    }
    return costs[length];
}

tn_status tn_json_unknown(const tn_json *at, const char *what, const char *name, tn_names names) {
    const char *nearest = NULL;
    size_t nearest_distance = SIZE_MAX, count = 0;
    for (; names.name_at(names.list, count); count++) {
        const char *candidate = names.name_at(names.list, count);
        const size_t distance = edit_distance(name, candidate);
        if (*candidate && distance < nearest_distance) {
            nearest = candidate;
            nearest_distance = distance;
        }
    }
    const tn_status status = tn_json_fail(at, "unknown %s \"%.*s\"", what, 200, name);
    if (nearest && (2 * nearest_distance <= strlen(name) + 1 || count > 64)) {
        tn_error_append(at->err, "; did you mean \"%s\"?", nearest);
        return status;
    }
    const char *separator = "; the choices are ";
    for (size_t i = 0; i < count; i++) {
        if (*names.name_at(names.list, i)) {
            tn_error_append(at->err, "%s%s", separator, names.name_at(names.list, i));
            separator = ", ";
        }
    }
    return status;
}

tn_status tn_json_check_object(const tn_json *object, tn_names keys) {
    if (!cJSON_IsObject(object->item))
        return tn_json_expected(object, "an object");
    TN_JSON_EACH (member, object) {
        if (strcmp(member.key, "comment") == 0)
            continue;
        if (find_name(keys, member.key) < 0)
            return tn_json_unknown(object, "key", member.key, keys);
        if (tn_json_member(object, member.key).item != member.item)
            return tn_json_fail(object, "key \"%s\" appears twice", member.key);
    }
    return TN_OK;
}

tn_status tn_json_check_list(const tn_json *list) {
    return !list->item || cJSON_IsArray(list->item) ? TN_OK : tn_json_expected(list, "a list");
}

tn_status tn_json_string(const tn_json *at, const char **text) {
    *text = cJSON_IsString(at->item) ? at->item->valuestring : "";
    return cJSON_IsString(at->item) ? TN_OK : tn_json_expected(at, "a string");
}

tn_status tn_json_choice(const tn_json *at, const char *what, tn_names names, int32_t *index) {
    const char *name;
    TN_TRY(tn_json_string(at, &name));
    *index = find_name(names, name);
    return *index >= 0 ? TN_OK : tn_json_unknown(at, what, name, names);
}

static tn_status read_float(const tn_json *at, tn_dtype dtype, void *data, size_t index) {
    static const char *const words[] = {"nan", "inf", "-inf", NULL};
    static const double meanings[] = {NAN, INFINITY, -INFINITY};
    const int32_t word =
        cJSON_IsString(at->item) ? find_name(tn_names_in(words), at->item->valuestring) : -1;
    if (word < 0 && !cJSON_IsNumber(at->item))
        return tn_json_expected(at, "a number, \"nan\", \"inf\" or \"-inf\"");
    tn_store_number(dtype, data, index, word < 0 ? at->item->valuedouble : meanings[word]);
    if (word < 0 && isinf(tn_load_number(dtype, data, index)))
        return tn_json_fail(at, "%g does not fit %s", at->item->valuedouble, tn_dtype_name(dtype));
    return TN_OK;
}

static tn_status read_magnitude(const tn_json *at, bool *negative, uint64_t *magnitude) {
    const cJSON *item = at->item;
    if (cJSON_IsNumber(item) && item->valuedouble == floor(item->valuedouble)) {
        if (fabs(item->valuedouble) >= 0x1p53)
            return tn_json_fail(at, "JSON rounds integers this large; put the digits in quotes");
        *negative = item->valuedouble < 0;
        *magnitude = (uint64_t)fabs(item->valuedouble);
        return TN_OK;
    }
    const char *digit = cJSON_IsString(item) ? item->valuestring : "";
    *negative = *digit == '-';
    digit += *negative;
    if (!*digit || digit[strspn(digit, "0123456789")])
        return tn_json_expected(at, "an integer");
    for (*magnitude = 0; *digit; digit++)
        if (__builtin_mul_overflow(*magnitude, 10U, magnitude) ||
            __builtin_add_overflow(*magnitude, (unsigned)(*digit - '0'), magnitude))
            return tn_json_expected(at, "an integer of at most 64 bits");
    return TN_OK;
}

tn_status tn_json_element(const tn_json *at, tn_dtype dtype, void *data, size_t index) {
    if (tn_is_string(dtype)) { /* it borrows from the document */
        tn_string *string = (tn_string *)data + index;
        TN_TRY(tn_json_string(at, &string->data));
        string->size = strlen(string->data);
        return TN_OK;
    }
    if (tn_dtype_is_float(dtype))
        return read_float(at, dtype, data, index);
    bool negative = false;
    uint64_t magnitude = cJSON_IsTrue(at->item) != 0;
    if (dtype == TN_BOOL && !cJSON_IsBool(at->item) && !cJSON_IsNumber(at->item))
        return tn_json_expected(at, "true or false");
    if (dtype != TN_BOOL || !cJSON_IsBool(at->item))
        TN_TRY(read_magnitude(at, &negative, &magnitude));

    const tn_dtype_info *type = tn_dtype_describe(dtype);
    const bool is_signed = type->family == 'i';
    const uint64_t greatest = dtype == TN_BOOL ? 1 : UINT64_MAX >> (64 - type->bits + is_signed);
    if (magnitude > (!negative ? greatest : is_signed ? greatest + 1 : 0))
        return tn_json_fail(at, "%s%llu does not fit %s", negative ? "-" : "",
                            (unsigned long long)magnitude, type->name);
    tn_store_integer(dtype, data, index, (int64_t)(negative ? 0 - magnitude : magnitude));
    return TN_OK;
}

tn_status tn_json_integer(const tn_json *at, int64_t *number) {
    *number = 0;
    return tn_json_element(at, TN_I64, number, 0);
}

tn_status tn_json_shape(const tn_json *at, tn_shape *shape) {
    if (!cJSON_IsArray(at->item))
        return tn_json_expected(at, "a list of dimensions");
    if (tn_json_count(at) > TN_MAX_RANK)
        return tn_json_fail(at, "there are over %d dimensions", TN_MAX_RANK);
    *shape = (tn_shape){0};
    TN_JSON_EACH (dim, at) {
        int64_t length = TN_UNKNOWN;
        if (!cJSON_IsNull(dim.item) && (tn_json_integer(&dim, &length) != TN_OK || length < 0))
            return tn_json_expected(&dim, "a length, or null for an unknown one");
        shape->dims[shape->rank++] = length;
    }
    return TN_OK;
}
