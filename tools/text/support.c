#include "support.h"

#include "platform/files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_FILE_MEGABYTES = 128,
    MOST_JSON_ITEMS = 1 << 23,
};

tn_status text_fail(tn_error *err, tn_status code, const char *format, ...) {
    if (!err)
        return code;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    return err->code = code;
}

tn_status text_context(tn_error *err, tn_status status, const char *text) {
    if (status != TN_OK && err) {
        const tn_error inner = *err;
        text_fail(err, status, "%s: %s", text, inner.message);
    }
    return status;
}

tn_status text_read_options(void *ours, size_t our_size, const void *theirs, tn_error *err) {
    const size_t size = theirs ? *(const size_t *)theirs : 0;
    memset(ours, 0, our_size);
    if (theirs && size < sizeof size)
        return text_fail(err, TN_ERROR_ARGUMENT, "the options' size is not set");
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return text_fail(err, TN_ERROR_UNSUPPORTED,
                             "the options need a later version of Tenon");
    if (theirs)
        memcpy(ours, theirs, size < our_size ? size : our_size);
    *(size_t *)ours = our_size;
    return TN_OK;
}

tn_status text_reserve(text_buffer *buffer, size_t size, tn_error *err) {
    if (size < buffer->capacity)
        return TN_OK;
    const size_t capacity = size + size / 2 + 64;
    char *data = size < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data)
        return text_no_memory(err);
    *buffer = (text_buffer){data, buffer->size, capacity};
    return TN_OK;
}

tn_status text_append(text_buffer *buffer, const void *data, size_t size, tn_error *err) {
    TRY(text_reserve(buffer, buffer->size + size, err));
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return TN_OK;
}

tn_status text_join_path(text_buffer *path, const char *folder, const char *name, tn_error *err) {
    TRY(text_assign(path, text_of(folder), err));
    TRY(text_append(path, "/", folder != NULL, err));
    return text_append(path, name, strlen(name), err);
}

static tn_status read_path(const char *path, text_buffer *contents, tn_error *err) {
    os_file_facts about;
    if (!os_describe_path(path, &about))
        return errno == ENOENT || errno == ENOTDIR
                   ? TN_OK
                   : text_fail(err, TN_ERROR_IO, "%s", strerror(errno));
    if (!about.is_regular)
        return text_fail(err, TN_ERROR_IO, "is not a regular file");
    if (about.size > (uint64_t)MOST_FILE_MEGABYTES << 20)
        return text_fail(err, TN_ERROR_LIMIT, "is larger than %d MiB", MOST_FILE_MEGABYTES);
    TRY(text_reserve(contents, (size_t)about.size, err));
    FILE *file = os_open(path);
    if (!file)
        return text_fail(err, TN_ERROR_IO, "%s", strerror(errno));
    contents->size = fread(contents->data, 1, (size_t)about.size, file);
    contents->data[contents->size] = '\0';
    const bool failed = ferror(file);
    fclose(file);
    return failed ? text_fail(err, TN_ERROR_IO, "cannot be read") : TN_OK;
}

tn_status text_read_file(const char *folder, const char *name, text_buffer *contents,
                         tn_error *err) {
    text_buffer path = {0};
    tn_status status = text_join_path(&path, folder, name, err);
    if (status == TN_OK)
        status = text_context(err, read_path(path.data, contents, err), path.data);
    free(path.data);
    return status;
}

/* The tree takes some 40 times the room of a text that has many small items. */
static tn_status check_item_count(text_span json, const char *name, tn_error *err) {
    size_t items = 0;
    for (size_t i = 0; i < json.size; i++)
        items += json.data[i] == ',' || json.data[i] == '[' || json.data[i] == '{';
    return items <= MOST_JSON_ITEMS
               ? TN_OK
               : text_fail(err, TN_ERROR_LIMIT, "%s: has over %d items", name, MOST_JSON_ITEMS);
}

/* cJSON's strings end at a zero byte, so that is respelled as the two that no UTF-8 has. */
static void hide_zeros(text_buffer *json) {
    static const char zero[] = "\\u0000";
    size_t size = 0;
    if (!strstr(json->data, zero))
        return;
    for (size_t at = 0; at < json->size;) {
        const text_span rest = text_part(text_in(json), at, json->size);
        const bool is_zero = text_starts_with(rest, text_of(zero));
        const size_t length = *rest.data == '\\' && rest.size > 1 ? 2 : 1;
        memmove(json->data + size, is_zero ? "\xc0\x80" : rest.data, length);
        size += length;
        at += is_zero ? strlen(zero) : length;
    }
    json->data[json->size = size] = '\0';
}

text_span text_with_zeros(char *string) {
    size_t size = 0;
    for (const char *at = string; at && *at; at++) {
        const bool is_zero = at[0] == '\xc0' && at[1] == '\x80';
        string[size++] = is_zero ? '\0' : *at;
        at += is_zero;
    }
    return (text_span){string ? string : "", size};
}

tn_status text_read_json(const char *folder, const char *name, cJSON **tree, tn_error *err) {
    text_buffer contents = {0};
    const char *end = NULL;
    tn_status status = text_read_file(folder, name, &contents, err);
    if (status == TN_OK)
        status = check_item_count(text_in(&contents), name, err);
    const bool is_there = status == TN_OK && contents.data;
    if (is_there)
        hide_zeros(&contents);
    *tree = is_there ? cJSON_ParseWithOpts(contents.data, &end, true) : NULL;
    if (is_there && !cJSON_IsObject(*tree)) {
        status = text_fail(err, TN_ERROR_FORMAT,
                           "%s%s%s: is damaged or truncated: no JSON object in UTF-8, at byte %zu",
                           folder ? folder : "", folder ? "/" : "", name,
                           end && !*tree ? (size_t)(end - contents.data) : 0);
        cJSON_Delete(*tree);
        *tree = NULL;
    }
    free(contents.data);
    return status;
}

const cJSON *text_member(const cJSON *object, const char *key) {
    const cJSON *item =
        cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

const char *text_string(const cJSON *object, const char *key, const char *fallback) {
    const char *string = cJSON_GetStringValue(text_member(object, key));
    return string ? string : fallback;
}

bool text_flag(const cJSON *object, const char *key, bool fallback) {
    const cJSON *item = text_member(object, key);
    return item ? cJSON_IsTrue(item) : fallback;
}

int32_t text_index(const cJSON *item) {
    const double number = cJSON_GetNumberValue(item);
    return number >= 0 && number <= INT32_MAX && number == (int32_t)number ? (int32_t)number : -1;
}
