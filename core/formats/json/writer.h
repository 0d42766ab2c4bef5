/* Builds JSON text on the heap, the same in every locale. Start one as `{heap, err}`, check
 * `status` once at the end, and free `text`, which has no terminator. */
#ifndef TENON_FORMATS_JSON_WRITER_H
#define TENON_FORMATS_JSON_WRITER_H

#include "base/heap.h"

typedef struct tn_json_writer {
    tn_heap *heap;
    tn_error *err;
    tn_status status;
    char *text;
    size_t length;
} tn_json_writer;

/* Adds text as it is. */
void tn_json_put(tn_json_writer *w, const char *text);

/* Adds `separator` unless this is the first entry of an array or object. */
void tn_json_next(tn_json_writer *w, const char *separator);

/* Starts a member of an object that is written on one line. */
void tn_json_put_key(tn_json_writer *w, const char *key);

/* Quotes and escapes. Bytes that are not UTF-8 become '?'. */
void tn_json_put_string(tn_json_writer *w, const char *text);
bool tn_is_utf8(const char *text);

/* Adds one real element, with the fewest digits that read back as it. What JSON's numbers cannot
 * hold becomes a string: "nan", "inf", "-inf", and integers from 2^53 on. */
void tn_json_put_element(tn_json_writer *w, tn_dtype dtype, const void *data, size_t index);
void tn_json_put_integer(tn_json_writer *w, int64_t number);

/* Unknown dimensions become null. The rank must be known. */
void tn_json_put_shape(tn_json_writer *w, const tn_shape *shape);

#endif
