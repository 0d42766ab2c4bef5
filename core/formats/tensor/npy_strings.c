#include "formats/tensor/npy_strings.h"

#include "base/error.h"

/* The least code point that takes one more byte. */
static const uint32_t limits[] = {0, 0x80, 0x800, 0x10000, 0x110000};

/* 0 for a number that is no character. */
static size_t encoded_size(uint32_t point) {
    size_t size = 1;
    while (size <= 4 && point >= limits[size])
        size++;
    return size > 4 || (point >= 0xd800 && point < 0xe000) ? 0 : size;
}

tn_status tn_npy_encode_string(tn_arena *arena, const uint32_t *points, size_t width,
                               tn_string *string, tn_error *err) {
    while (width > 0 && points[width - 1] == 0)
        width--;
    uint8_t *bytes = tn_arena_alloc(arena, width, 4, err);
    if (!bytes)
        return TN_ERROR_MEMORY;
    *string = (tn_string){(const char *)bytes};
    for (size_t i = 0; i < width; i++) {
        const size_t size = encoded_size(points[i]);
        if (size == 0)
            return tn_fail(err, TN_ERROR_FORMAT, "U+%x is no character", (unsigned)points[i]);
        *bytes++ = (uint8_t)((size > 1 ? 0xf00U >> size : 0) | points[i] >> 6 * (size - 1));
        for (size_t later = size - 1; later-- > 0;)
            *bytes++ = 0x80 | (points[i] >> 6 * later & 0x3f);
        string->size += size;
    }
    return TN_OK;
}

size_t tn_npy_decode_string(tn_string string, uint32_t *points) {
    const uint8_t *bytes = (const uint8_t *)string.data;
    size_t count = 0;
    for (size_t at = 0; at < string.size; count++) {
        const uint8_t first = bytes[at++];
        const size_t size = first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
        uint32_t point = size == 1 ? first : first ^ (uint8_t)(0xf00U >> size);
        for (size_t i = 1; i < size; i++, at++) {
            if (at == string.size || (bytes[at] & 0xc0) != 0x80)
                return SIZE_MAX;
            point = point << 6 | (bytes[at] & 0x3fU);
        }
        if (encoded_size(point) != size)
            return SIZE_MAX;
        if (points)
            points[count] = point;
    }
    return count;
}
