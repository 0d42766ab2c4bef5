/* Reads untrusted JSON. An error starts with its place: a line and column, or a path such as
 * "nodes[3].inputs[0]". */
#ifndef TENON_FORMATS_JSON_READER_H
#define TENON_FORMATS_JSON_READER_H

#include "base/platform/platform.h"

#include <cJSON.h>

/* An item and its place. It points to its parent's, which must stay where it is. */
typedef struct tn_json {
    const cJSON *item; /* NULL if it is missing */
    const struct tn_json *parent;
    const char *key; /* NULL for an item of an array */
    size_t index;
    tn_error *err;
} tn_json;

/* Free the tree with cJSON_Delete. Its root is `(tn_json){tree, .err = err}`. */
tn_status tn_json_parse(tn_mapping text, cJSON **tree, tn_error *err);

tn_json tn_json_member(const tn_json *object, const char *key);

/* Steps through an array's items or an object's members. Anything else has none. */
tn_json tn_json_first(const tn_json *container);
void tn_json_advance(tn_json *entry);
#define TN_JSON_EACH(entry, container)                                                             \
    for (tn_json entry = tn_json_first(container); entry.item; tn_json_advance(&entry))

static inline size_t tn_json_count(const tn_json *container) {
    return (size_t)cJSON_GetArraySize(container->item);
}

/* Fails with TN_ERROR_FORMAT. */
tn_status tn_json_fail(const tn_json *at, const char *format, ...) TN_PRINTF(2);

/* If `status` is a failure, puts the place in front of its message. Returns `status`. */
tn_status tn_json_blame(const tn_json *at, tn_status status);

/* Fails with "expected WHAT, and found ...". */
tn_status tn_json_expected(const tn_json *at, const char *what);

/* The names that something may have: `name_at` gives each, "" for a gap, and NULL at the end. */
typedef struct tn_names {
    const char *(*name_at)(const void *list, size_t index);
    const void *list;
} tn_names;

/* `list` ends with NULL. */
tn_names tn_names_in(const char *const *list);

/* Fails with "unknown WHAT "name"", and suggests the nearest name. */
tn_status tn_json_unknown(const tn_json *at, const char *what, const char *name, tn_names names);

/* An object, each of whose keys is among `keys` and appears once. Any object may have "comment". */
tn_status tn_json_check_object(const tn_json *object, tn_names keys);

/* An array, or nothing at all. */
tn_status tn_json_check_list(const tn_json *list);

/* These fail if the item is missing or of another kind. The text belongs to the tree. */
tn_status tn_json_string(const tn_json *at, const char **text);
tn_status tn_json_choice(const tn_json *at, const char *what, tn_names names, int32_t *index);
tn_status tn_json_integer(const tn_json *at, int64_t *number);

/* Stores one real element, spelled as tn_json_put_element would. Fails if it does not fit. */
tn_status tn_json_element(const tn_json *at, tn_dtype dtype, void *data, size_t index);

/* A list of dimensions, in which null stands for an unknown one. */
tn_status tn_json_shape(const tn_json *at, tn_shape *shape);

#endif
