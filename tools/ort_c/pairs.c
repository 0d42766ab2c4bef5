/* Strings by their keys: configuration, metadata, and the interface's own OrtKeyValuePairs. */
#include "compat.h"

/* The count if there is no such key. */
static size_t find(const OrtKeyValuePairs *pairs, const char *key) {
    size_t index = 0;
    while (index < pairs->count && (!key || strcmp(pairs->keys[index], key) != 0))
        index++;
    return index;
}

static OrtStatus *grow(char ***list, size_t count) {
    char **longer = realloc(*list, count * sizeof *longer);
    if (longer)
        *list = longer;
    return ort_made(longer);
}

static OrtStatus *add_key(OrtKeyValuePairs *pairs, const char *key) {
    ORT_TRY(grow(&pairs->keys, pairs->count + 1));
    ORT_TRY(grow(&pairs->values, pairs->count + 1));
    ORT_TRY(ort_made(pairs->keys[pairs->count] = strdup(key)));
    pairs->values[pairs->count++] = NULL;
    return NULL;
}

OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    if (!key || !key[0] || !value)
        return ort_fail(ORT_INVALID_ARGUMENT, "an entry needs a key and a value");
    const size_t index = find(pairs, key);
    char *copy = strdup(value);
    ORT_TRY(ort_made(copy));
    OrtStatus *status = index < pairs->count ? NULL : add_key(pairs, key);
    free(status ? copy : pairs->values[index]);
    if (!status)
        pairs->values[index] = copy;
    return status;
}

OrtStatus *ort_pairs_put_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *from) {
    for (size_t i = 0; i < from->count; i++)
        ORT_TRY(ort_pairs_put(pairs, from->keys[i], from->values[i]));
    return NULL;
}

void ort_pairs_clear(OrtKeyValuePairs *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->keys[i]);
        free(pairs->values[i]);
    }
    free(pairs->keys);
    free(pairs->values);
    *pairs = (OrtKeyValuePairs){0};
}

void ort_CreateKeyValuePairs(OrtKeyValuePairs **out) {
    *out = calloc(1, sizeof **out);
}

void ort_AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    ort_ReleaseStatus(ort_pairs_put(pairs, key, value));
}

const char *ort_GetKeyValue(const OrtKeyValuePairs *pairs, const char *key) {
    const size_t index = find(pairs, key);
    return index < pairs->count ? pairs->values[index] : NULL;
}

void ort_GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **keys,
                          const char *const **values, size_t *count) {
    *keys = (const char *const *)pairs->keys;
    *values = (const char *const *)pairs->values;
    *count = pairs->count;
}

void ort_RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key) {
    const size_t index = find(pairs, key);
    if (index == pairs->count)
        return;
    free(pairs->keys[index]);
    free(pairs->values[index]);
    const size_t later = (--pairs->count - index) * sizeof(char *);
    memmove(pairs->keys + index, pairs->keys + index + 1, later);
    memmove(pairs->values + index, pairs->values + index + 1, later);
}

void ort_ReleaseKeyValuePairs(OrtKeyValuePairs *pairs) {
    if (pairs)
        ort_pairs_clear(pairs);
    free(pairs);
}
