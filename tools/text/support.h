/* Errors, growing buffers and JSON files, for every part of the text library. */
#ifndef TENON_TEXT_SUPPORT_H
#define TENON_TEXT_SUPPORT_H

#include "tenon/text.h"

#include <cJSON.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const tn_status tried = (call);                                                            \
        if (tried != TN_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* `err` may be NULL. */
tn_status text_fail(tn_error *err, tn_status code, const char *format, ...) TN_PRINTF(3);
/* If `status` is a failure, puts the text and ": " in front of its message. Returns `status`. */
tn_status text_context(tn_error *err, tn_status status, const char *text);

static inline tn_status text_no_memory(tn_error *err) {
    text_fail(err, TN_ERROR_MEMORY, "out of memory");
    return TN_ERROR_MEMORY;
}

/* Copies a caller's struct, which starts with its size and may be NULL, into a zeroed one. */
tn_status text_read_options(void *ours, size_t our_size, const void *theirs, tn_error *err);

/* Bytes that belong to something else. */
typedef struct text_span {
    const char *data;
    size_t size;
} text_span;

static inline text_span text_of(const char *string) {
    return (text_span){string ? string : "", string ? strlen(string) : 0};
}

static inline text_span text_part(text_span text, size_t from, size_t to) {
    return (text_span){text.data + from, to - from};
}

static inline bool text_starts_with(text_span text, text_span start) {
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

static inline bool text_is(text_span text, const char *string) {
    return text.size == strlen(string) && text_starts_with(text, text_of(string));
}

/* Start one as `{0}`, and free `data`. A zero byte follows the contents. */
typedef struct text_buffer {
    char *data;
    size_t size, capacity;
} text_buffer;

tn_status text_reserve(text_buffer *buffer, size_t size, tn_error *err);
tn_status text_append(text_buffer *buffer, const void *data, size_t size, tn_error *err);

static inline text_span text_in(const text_buffer *buffer) {
    return (text_span){buffer->data ? buffer->data : "", buffer->size};
}

/* Replaces the contents. */
static inline tn_status text_assign(text_buffer *buffer, text_span text, tn_error *err) {
    buffer->size = 0;
    return text_append(buffer, text.data, text.size, err);
}

/* `folder` may be NULL. A file that is not there gives TN_OK and a NULL tree. */
tn_status text_read_json(const char *folder, const char *name, cJSON **tree, tn_error *err);
/* Likewise, leaves `contents->data` NULL. */
tn_status text_read_file(const char *folder, const char *name, text_buffer *contents,
                         tn_error *err);
tn_status text_join_path(text_buffer *path, const char *folder, const char *name, tn_error *err);

/* A string of such a tree with the zero bytes that it stands for. Rewrites it, so call this once.
 */
text_span text_with_zeros(char *string);

/* These take NULL, and treat a member that is null as missing. */
const cJSON *text_member(const cJSON *object, const char *key);
const char *text_string(const cJSON *object, const char *key, const char *fallback);
bool text_flag(const cJSON *object, const char *key, bool fallback);
/* -1 unless it is a whole number from 0 to INT32_MAX. */
int32_t text_index(const cJSON *item);

#endif
