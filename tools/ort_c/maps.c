/* Maps, and the rows that stand for them in a model. */
#include "compat.h"

#include <cJSON.h>

typedef struct map_key {
    int64_t number;
    tn_string text;
    size_t index; /* in the tensor that it came from */
} map_key;

static map_key key_at(const OrtValue *keys, size_t index) {
    if (keys->dtype == TN_STRING)
        return (map_key){0, ((const tn_string *)keys->data)[index], index};
    return (map_key){tn_load_integer(keys->dtype, keys->data, index), {0}, index};
}

static int compare_keys(const void *left, const void *right) {
    const map_key *a = left, *b = right;
    const size_t common = a->text.size < b->text.size ? a->text.size : b->text.size;
    const int order = common ? memcmp(a->text.data, b->text.data, common) : 0;
    if (order || a->text.size != b->text.size)
        return order ? order : a->text.size < b->text.size ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* The distinct keys, ascending, each with the index where it first occurs. The caller frees them.
 */
static OrtStatus *sort_keys(const OrtValue *keys, map_key **out, size_t *distinct) {
    const size_t count = ort_tensor_count(keys);
    map_key *sorted = *out = calloc(count + 1, sizeof *sorted);
    *distinct = 0;
    ORT_TRY(ort_made(sorted));
    for (size_t i = 0; i < count; i++)
        sorted[i] = key_at(keys, i);
    qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_keys(&sorted[*distinct - 1], &sorted[i]) != 0)
            sorted[(*distinct)++] = sorted[i];
        else if (sorted[i].index < sorted[*distinct - 1].index)
            sorted[*distinct - 1] = sorted[i];
    }
    return NULL;
}

static OrtStatus *create_list(tn_dtype dtype, size_t count, OrtValue **out) {
    return ort_tensor_create(ort_default_allocator(), dtype, &(tn_shape){1, {(int64_t)count}}, NULL,
                             out);
}

/* After a failure the caller still releases `out`. */
static OrtStatus *gather(tn_dtype dtype, const char *elements, const map_key *order, size_t count,
                         OrtValue **out) {
    ORT_TRY(create_list(dtype, count, out));
    for (size_t i = 0; i < count; i++)
        ORT_TRY(ort_tensor_write(*out, i, elements + order[i].index * tn_dtype_size(dtype), 1));
    return NULL;
}

/* Shares the keys of `like`, unless that is NULL. */
static OrtStatus *create_map(const OrtValue *keys, const map_key *order, size_t count,
                             const OrtValue *like, tn_dtype dtype, const void *values,
                             OrtValue **out) {
    ORT_TRY(ort_value_create(ONNX_TYPE_MAP, 2, out));
    OrtValue **parts = (*out)->items;
    OrtStatus *status = gather(dtype, values, order, count, &parts[1]);
    if (like)
        parts[0] = ort_value_retain(like->items[0]);
    else if (!status)
        status = gather(keys->dtype, keys->data, order, count, &parts[0]);
    return ort_value_finish(status, out);
}

OrtStatus *ort_map_create(const OrtValue *keys, const OrtValue *values, OrtValue **out) {
    map_key *order;
    size_t count;
    ORT_TRY(ort_tensor_check(keys));
    ORT_TRY(ort_tensor_check(values));
    if ((keys->dtype != TN_STRING && keys->dtype != TN_I64) || !tn_dtype_size(values->dtype) ||
        ort_tensor_count(keys) != ort_tensor_count(values))
        return ort_fail(ORT_FAIL, "a map needs keys of int64 or strings, and a value for each");
    ORT_TRY(sort_keys(keys, &order, &count));
    OrtStatus *status = create_map(keys, order, count, NULL, values->dtype, values->data, out);
    free(order);
    return status;
}

OrtStatus *ort_maps_from_rows(const tn_tensor *rows, const OrtValue *keys, OrtValue **maps) {
    const tn_dtype dtype = tn_tensor_type(rows)->dtype;
    const size_t row_bytes = ort_tensor_count(keys) * tn_dtype_size(dtype);
    const size_t row_count = row_bytes ? tn_tensor_bytes(rows) / row_bytes : 0;
    map_key *order;
    size_t count;
    ORT_TRY(ort_value_create(ONNX_TYPE_SEQUENCE, row_count, maps));
    OrtValue **items = (*maps)->items;
    OrtStatus *status = sort_keys(keys, &order, &count);
    for (size_t i = 0; !status && i < row_count; i++)
        status = create_map(keys, order, count, items[0], dtype,
                            (const char *)tn_tensor_data(rows) + i * row_bytes, &items[i]);
    free(order);
    return ort_value_finish(status, maps);
}

/* A key that the map lacks leaves zero or an empty string, and one that the model lacks is unused.
 */
static OrtStatus *fill_row(OrtValue *row, const OrtValue *map, const OrtValue *keys) {
    const char *values = map->items[1]->data;
    map_key *present;
    size_t count;
    memset(row->data, 0, ort_tensor_bytes(row));
    OrtStatus *status = sort_keys(map->items[0], &present, &count);
    for (size_t i = 0; !status && i < ort_tensor_count(keys); i++) {
        const map_key wanted = key_at(keys, i);
        const map_key *found = bsearch(&wanted, present, count, sizeof *present, compare_keys);
        if (found)
            status = ort_tensor_write(row, i, values + found->index * tn_dtype_size(row->dtype), 1);
    }
    free(present);
    return status;
}

OrtStatus *ort_map_to_row(const OrtValue *map, const OrtValue *keys, OrtValue **row) {
    const OrtValue *values = map->items[1];
    const bool is_dense = ort_tensor_count(keys) == 0; /* it takes the values as they are */
    const tn_shape shape = {2, {1, (int64_t)ort_tensor_count(is_dense ? values : keys)}};
    if (map->items[0]->dtype != keys->dtype)
        return ort_fail(ORT_INVALID_ARGUMENT, "the map's keys must be %s",
                        tn_dtype_name(keys->dtype));
    ORT_TRY(ort_tensor_create(ort_default_allocator(), values->dtype, &shape,
                              is_dense ? values->data : NULL, row));
    return is_dense ? NULL : ort_value_finish(fill_row(*row, map, keys), row);
}

/* Numbers are read from the text, as cJSON's doubles do not hold every int64. */
static OrtStatus *read_keys(const cJSON *list, const char *json, OrtValue **keys) {
    const tn_dtype dtype = cJSON_IsString(list->child) ? TN_STRING : TN_I64;
    size_t index = 0;
    ORT_TRY(create_list(dtype, (size_t)cJSON_GetArraySize(list), keys));
    for (const cJSON *key = list->child; key; key = key->next, index++) {
        if (dtype == TN_STRING ? !cJSON_IsString(key) : !cJSON_IsNumber(key))
            return ort_fail(ORT_INVALID_GRAPH, "a map's keys are not all strings or all numbers");
        if (dtype == TN_STRING) {
            ORT_TRY(ort_FillStringTensorElement(*keys, key->valuestring, index));
        } else {
            json += strcspn(json, "[,") + 1;
            ((int64_t *)(*keys)->data)[index] = strtoll(json, NULL, 10);
        }
    }
    return NULL;
}

OrtStatus *ort_keys_parse(const char *json, OrtValue **keys) {
    cJSON *list = cJSON_Parse(json);
    *keys = NULL;
    OrtStatus *status = cJSON_IsArray(list)
                            ? read_keys(list, json, keys)
                            : ort_fail(ORT_INVALID_GRAPH, "a map's keys are not a JSON list");
    cJSON_Delete(list);
    return ort_value_finish(status, keys);
}
