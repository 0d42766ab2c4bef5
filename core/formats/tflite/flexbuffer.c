#include "formats/tflite/flexbuffer.h"

#include "base/checked.h"
#include "base/number.h"

enum {
    FLEX_INT = 1,
    FLEX_UINT = 2,
    FLEX_FLOAT = 3,
    FLEX_STRING = 5,
    FLEX_MAP = 9,
    FLEX_VECTOR = 10,
    FLEX_BOOL = 26
};

/* A type byte holds a kind, and the logarithm of a width. Offsets point backwards. A position that
 * has gone below zero has wrapped, and so is out of range too. */
static bool load(tn_bytes bytes, uint64_t at, uint64_t width, uint64_t *number) {
    if (width == 0 || width > 8 || !tn_range_fits(at, width, bytes.size))
        return false;
    *number = 0;
    for (size_t i = 0; i < width; i++)
        *number |= (uint64_t)((const uint8_t *)bytes.data)[at + i] << (8 * i);
    return true;
}

static bool follow(tn_bytes bytes, uint64_t at, uint64_t width, uint64_t *target) {
    uint64_t offset;
    if (!load(bytes, at, width, &offset))
        return false;
    *target = at - offset;
    return true;
}

static bool load_number(tn_bytes bytes, uint64_t at, uint64_t width, uint64_t kind,
                        double *number) {
    uint64_t bits;
    if (!load(bytes, at, width, &bits))
        return false;
    const uint64_t sign = kind == FLEX_INT ? (uint64_t)1 << (8 * width - 1) : 0;
    if (kind == FLEX_FLOAT && width >= 4)
        *number = tn_load_number(width == 4 ? TN_F32 : TN_F64, (const uint8_t *)bytes.data + at, 0);
    else if (kind == FLEX_INT || kind == FLEX_UINT || kind == FLEX_BOOL)
        *number = (double)(int64_t)((bits ^ sign) - sign);
    else
        return false;
    return true;
}

bool tn_flex_number(tn_bytes map, const char *key, double *number) {
    const uint64_t end = map.size, key_size = strlen(key) + 1;
    uint64_t root_width, type, values, count, keys, key_width, name;
    if (!load(map, end - 1, 1, &root_width) || !load(map, end - 2, 1, &type) ||
        type >> 2 != FLEX_MAP || !follow(map, end - 2 - root_width, root_width, &values))
        return false;
    /* Before the values lie an offset to the keys, their width, and the count. */
    const uint64_t width = (uint64_t)1 << (type & 3);
    if (!follow(map, values - 3 * width, width, &keys) ||
        !load(map, values - 2 * width, width, &key_width) ||
        !load(map, values - width, width, &count))
        return false;
    for (uint64_t i = 0; i < count && follow(map, keys + i * key_width, key_width, &name); i++)
        if (tn_range_fits(name, key_size, end) &&
            memcmp((const char *)map.data + name, key, (size_t)key_size) == 0)
            return load(map, values + count * width + i, 1, &type) &&
                   load_number(map, values + i * width, width, type >> 2, number);
    return false;
}

tn_bytes tn_flex_text(tn_bytes vector, size_t index) {
    const uint64_t end = vector.size;
    uint64_t root_width, type, items, count, text, size;
    if (!load(vector, end - 1, 1, &root_width) || !load(vector, end - 2, 1, &type) ||
        type >> 2 != FLEX_VECTOR || !follow(vector, end - 2 - root_width, root_width, &items))
        return (tn_bytes){0};
    const uint64_t width = (uint64_t)1 << (type & 3);
    if (!load(vector, items - width, width, &count) || index >= count ||
        !load(vector, items + count * width + index, 1, &type) || type >> 2 != FLEX_STRING ||
        !follow(vector, items + index * width, width, &text))
        return (tn_bytes){0};
    const uint64_t size_width = (uint64_t)1 << (type & 3);
    if (!load(vector, text - size_width, size_width, &size) || !tn_range_fits(text, size, end))
        return (tn_bytes){0};
    return (tn_bytes){(const char *)vector.data + text, (size_t)size};
}
