/* Finds the labels in the lists and maps that training tools save. */
#include "data/labels.h"
#include "data/text.h"

#include <stdio.h>

/* The member with the first of these names that has one, and that `suits`. */
static const cJSON *member(const cJSON *object, const char *const *names,
                           bool (*suits)(const cJSON *)) {
    for (; cJSON_IsObject(object) && *names; names++)
        for (const cJSON *item = object->child; item; item = item->next)
            if (cli_same_name(item->string, *names) && suits(item))
                return item;
    return NULL;
}

static bool is_container(const cJSON *item) {
    return cJSON_IsArray(item) || cJSON_IsObject(item);
}

static bool is_string(const cJSON *item) {
    return cJSON_IsString(item);
}

static bool read_index(const cJSON *item, size_t *index) {
    if (cJSON_IsString(item))
        return cli_parse_index(item->valuestring, index);
    *index = (size_t)item->valueint;
    return cJSON_IsNumber(item) && item->valueint >= 0 && item->valueint == item->valuedouble;
}

static bool is_index(const cJSON *item) {
    size_t index;
    return read_index(item, &index);
}

/* `item` is a name, a record, or a list that ends in the name, as Keras's ["n01440764", "tench"].
 */
static tn_status read_item(const cJSON *item, size_t index, cli_labels *labels, tn_error *err) {
    const cJSON *name = item;
    if (cJSON_IsObject(item))
        name = member(item, cli_label_name_keys, is_string);
    else if (cJSON_IsArray(item))
        name = cJSON_GetArrayItem(item, cJSON_GetArraySize(item) - 1);
    char number[32];
    if (name && cJSON_IsNumber(name))
        snprintf(number, sizeof number, "%.15g", name->valuedouble);
    else if (name && cJSON_IsNull(name))
        return TN_OK;
    else if (!name || !cJSON_IsString(name))
        return cli_fail(err, "class %zu has no name: it is neither text nor a record with a 'name'",
                        index);
    return cli_set_label(labels, index, cJSON_IsNumber(name) ? number : name->valuestring, err);
}

static tn_status read_list(const cJSON *list, cli_labels *labels, tn_error *err) {
    size_t position = 0;
    for (const cJSON *item = list->child; item; item = item->next, position++) {
        const cJSON *number = member(item, cli_label_index_keys, is_index);
        size_t index = position;
        if (number)
            read_index(number, &index);
        TRY(read_item(item, index, labels, err));
    }
    return TN_OK;
}

/* From indexes to names, or from names to indexes. If both are numbers, the side that counts from 0
 * holds the indexes. */
static tn_status read_map(const cJSON *map, cli_labels *labels, tn_error *err) {
    const cJSON *other_key = NULL, *other_value = NULL;
    bool keys_count = true;
    size_t position = 0, index;
    for (const cJSON *item = map->child; item; item = item->next, position++) {
        if (!cli_parse_index(item->string, &index) && !other_key)
            other_key = item;
        keys_count &= !other_key && index == position;
        if (!is_index(item) && !other_value)
            other_value = item;
    }
    if (other_key && other_value)
        return cli_fail(err,
                        "'%.60s' is no class with a number; the labels must be a list, or a map "
                        "between numbers and names, at the top or under 'names' or 'labels'",
                        (other_key == map->child ? other_value : other_key)->string);
    for (const cJSON *item = map->child; item; item = item->next) {
        if (other_value || keys_count) {
            cli_parse_index(item->string, &index);
            TRY(read_item(item, index, labels, err));
        } else {
            read_index(item, &index);
            TRY(cli_set_label(labels, index, item->string, err));
        }
    }
    return TN_OK;
}

tn_status cli_labels_from_document(const cJSON *document, cli_labels *labels, tn_error *err) {
    static const char *const keys[] = {"id2label",  "names",       "labels",
                                       "classes",   "class_names", "categories",
                                       "label_map", "label2id",    NULL};
    const cJSON *inner = member(document, keys, is_container), *first = document->child;
    size_t index;
    if (!inner && cJSON_IsObject(document) && first && !first->next && is_container(first) &&
        !cli_parse_index(first->string, &index))
        inner = first;
    if (inner)
        return cli_labels_from_document(inner, labels, err);
    if (!is_container(document))
        return cli_fail(err, "the file holds neither a list nor a map of labels");
    return (cJSON_IsArray(document) ? read_list : read_map)(document, labels, err);
}
