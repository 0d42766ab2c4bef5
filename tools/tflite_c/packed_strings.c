/* TensorFlow Lite's form of a tensor of strings: an i32 count, an i32 for where each string starts
 * and one for where the last ends, and then their bytes. */
#include "compat.h"

#include <stdlib.h>

static size_t word_at(const compat_tensor *tensor, size_t index) {
    uint32_t word;
    memcpy(&word, tensor->packed + index * sizeof word, sizeof word);
    return word;
}

static void put_word(compat_tensor *tensor, size_t index, size_t word) {
    memcpy(tensor->packed + index * sizeof(uint32_t), &(uint32_t){(uint32_t)word},
           sizeof(uint32_t));
}

static bool unpack(const compat_tensor *from, size_t count, tn_string *strings) {
    bool is_whole = count == 0 || (from->packed_size / sizeof(uint32_t) >= count + 2 &&
                                   word_at(from, 0) == count);
    for (size_t i = 0; is_whole && i < count; i++) {
        const size_t start = word_at(from, i + 1), end = word_at(from, i + 2);
        is_whole = start <= end && end <= from->packed_size;
        strings[i] = (tn_string){from->packed + (is_whole ? start : 0), end - start};
    }
    return is_whole;
}

TfLiteStatus compat_strings_write(const compat_tensor *from, tn_tensor *to) {
    const size_t count = tn_tensor_bytes(to) / sizeof(tn_string);
    tn_string *strings = calloc(count + 1, sizeof *strings);
    tn_error err = {TN_ERROR_MEMORY, "out of memory"};
    TfLiteStatus status = kTfLiteOk;
    if (strings && !unpack(from, count, strings))
        status = compat_report(from->reporter,
                               "input \"%s\": its %zu bytes are not the %zu packed strings that "
                               "its shape calls for",
                               from->visible.name, from->packed_size, count);
    else if (!strings || tn_tensor_write(to, strings, count * sizeof *strings, &err) != TN_OK)
        status = compat_report(from->reporter, "%s", err.message);
    free(strings);
    return status;
}

TfLiteStatus compat_strings_read(compat_tensor *to, const tn_tensor *from) {
    const tn_string *strings = tn_tensor_data(from);
    const size_t count = tn_tensor_bytes(from) / sizeof *strings;
    size_t at = (count + 2) * sizeof(uint32_t), size = at;
    for (size_t i = 0; i < count && size <= INT32_MAX; i++)
        size += strings[i].size;
    if (size > INT32_MAX)
        return compat_report(to->reporter, "output \"%s\" has over 2 GB of text", to->visible.name);
    if (TfLiteTensorRealloc(size, &to->visible) != kTfLiteOk)
        return kTfLiteError;
    put_word(to, 0, count);
    for (size_t i = 0; i < count; at += strings[i++].size) {
        put_word(to, i + 1, at);
        if (strings[i].size)
            memcpy(to->packed + at, strings[i].data, strings[i].size);
    }
    put_word(to, count + 1, at);
    return kTfLiteOk;
}
