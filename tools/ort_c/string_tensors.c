/* The elements of string tensors. */
#include "compat.h"

/* The new bytes are a copy of `text`, or zeros if that is NULL. */
static OrtStatus *set_string(tn_string *element, const char *text, size_t size) {
    char *bytes = size < SIZE_MAX ? calloc(size + 1, 1) : NULL;
    ORT_TRY(ort_made(bytes));
    if (text)
        memcpy(bytes, text, size);
    free((char *)element->data);
    *element = (tn_string){bytes, size};
    return NULL;
}

OrtStatus *ort_tensor_write(OrtValue *tensor, size_t first, const void *elements, size_t count) {
    const size_t bytes = (size_t)tn_shape_bytes(&(tn_shape){1, {(int64_t)count}}, tensor->dtype);
    const tn_string *strings = elements;
    if (tensor->dtype != TN_STRING && count)
        memmove((char *)tensor->data + first * tn_dtype_size(tensor->dtype), elements, bytes);
    for (size_t i = 0; tensor->dtype == TN_STRING && i < count; i++)
        ORT_TRY(
            set_string((tn_string *)tensor->data + first + i, strings[i].data, strings[i].size));
    return NULL;
}

static OrtStatus *check_strings(const OrtValue *value) {
    ORT_TRY(ort_tensor_check(value));
    return value->dtype == TN_STRING
               ? NULL
               : ort_fail(ORT_INVALID_ARGUMENT, "the tensor is %s, not strings",
                          tn_dtype_name(value->dtype));
}

static OrtStatus *check_count(const OrtValue *value, size_t count) {
    ORT_TRY(check_strings(value));
    return count == ort_tensor_count(value)
               ? NULL
               : ort_fail(ORT_FAIL, "the tensor has %zu strings, not %zu", ort_tensor_count(value),
                          count);
}

static OrtStatus *find_element(const OrtValue *value, size_t index, tn_string **element) {
    ORT_TRY(check_strings(value));
    if (index >= ort_tensor_count(value))
        return ort_fail(ORT_INVALID_ARGUMENT, "there is no string %zu among %zu", index,
                        ort_tensor_count(value));
    *element = (tn_string *)value->data + index;
    return NULL;
}

static OrtStatus *check_room(size_t needed, size_t room) {
    return needed <= room ? NULL
                          : ort_fail(ORT_FAIL, "the buffer needs %zu bytes, not %zu", needed, room);
}

OrtStatus *ort_FillStringTensorElement(OrtValue *value, const char *text, size_t index) {
    tn_string *element;
    ORT_TRY(find_element(value, index, &element));
    return set_string(element, text, text ? strlen(text) : 0);
}

OrtStatus *ort_FillStringTensor(OrtValue *value, const char *const *texts, size_t count) {
    ORT_TRY(check_count(value, count));
    for (size_t i = 0; i < count; i++)
        ORT_TRY(ort_FillStringTensorElement(value, texts[i], i));
    return NULL;
}

OrtStatus *ort_GetResizedStringTensorElementBuffer(OrtValue *value, size_t index, size_t size,
                                                   char **out) {
    tn_string *element, resized = {0};
    ORT_TRY(find_element(value, index, &element));
    ORT_TRY(set_string(&resized, NULL, size));
    *out = (char *)resized.data;
    if (element->size)
        memcpy(*out, element->data, size < element->size ? size : element->size);
    free((char *)element->data);
    *element = resized;
    return NULL;
}

OrtStatus *ort_GetStringTensorElementLength(const OrtValue *value, size_t index, size_t *out) {
    tn_string *element;
    ORT_TRY(find_element(value, index, &element));
    *out = element->size;
    return NULL;
}

OrtStatus *ort_GetStringTensorElement(const OrtValue *value, size_t room, size_t index, void *out) {
    tn_string *element;
    ORT_TRY(find_element(value, index, &element));
    ORT_TRY(check_room(element->size, room));
    if (element->size)
        memcpy(out, element->data, element->size);
    return NULL;
}

OrtStatus *ort_GetStringTensorDataLength(const OrtValue *value, size_t *out) {
    ORT_TRY(check_strings(value));
    *out = 0;
    for (size_t i = 0; i < ort_tensor_count(value); i++)
        *out += ((const tn_string *)value->data)[i].size;
    return NULL;
}

OrtStatus *ort_GetStringTensorContent(const OrtValue *value, void *out, size_t room,
                                      size_t *offsets, size_t count) {
    size_t needed, offset = 0;
    ORT_TRY(check_count(value, count));
    ORT_TRY(ort_GetStringTensorDataLength(value, &needed));
    ORT_TRY(check_room(needed, room));
    for (size_t i = 0; i < count; i++) {
        const tn_string *element = (const tn_string *)value->data + i;
        if (element->size)
            memcpy((char *)out + offset, element->data, element->size);
        offsets[i] = offset;
        offset += element->size;
    }
    return NULL;
}
