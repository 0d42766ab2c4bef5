/* Values: tensors and sequences. A handle is counted, so a binding shares it with the caller. */
#include "compat.h"

#include <inttypes.h>

OrtStatus *ort_value_create(ONNXType type, size_t item_count, OrtValue **out) {
    OrtValue *made = *out = calloc(1, sizeof *made);
    ORT_TRY(ort_made(made));
    atomic_init(&made->references, 1);
    made->type = type;
    made->memory = ort_cpu_memory;
    if (item_count && !(made->items = calloc(item_count, sizeof *made->items)))
        return ort_value_finish(ort_out_of_memory(), out);
    made->item_count = item_count;
    return NULL;
}

OrtValue *ort_value_retain(const OrtValue *value) {
    OrtValue *shared = (OrtValue *)value;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void ort_spares_release(ort_spares *spares) {
    if (!spares || atomic_fetch_sub(&spares->references, 1) != 1)
        return;
    for (size_t i = 0; i < spares->count; i++)
        tn_tensor_release(atomic_load(&spares->tensors[i]));
    free(spares);
}

void ort_ReleaseValue(OrtValue *value) {
    if (!value || atomic_fetch_sub(&value->references, 1) != 1)
        return;
    for (size_t i = 0; i < value->item_count; i++)
        ort_ReleaseValue(value->items[i]);
    free(value->items);
    for (size_t i = 0; value->dtype == TN_STRING && value->data && i < ort_tensor_count(value); i++)
        free((char *)((tn_string *)value->data)[i].data);
    if (value->allocator)
        ort_AllocatorFree(value->allocator, value->data);
    if (value->result)
        tn_tensor_release(atomic_exchange(&value->spares->tensors[value->output], value->result));
    ort_spares_release(value->spares);
    free(value);
}

OrtStatus *ort_value_finish(OrtStatus *status, OrtValue **value) {
    if (status) {
        ort_ReleaseValue(*value);
        *value = NULL;
    }
    return status;
}

OrtStatus *ort_GetValueType(const OrtValue *value, ONNXType *out) {
    *out = value->type;
    return NULL;
}

OrtStatus *ort_IsTensor(const OrtValue *value, int *out) {
    *out = value->type == ONNX_TYPE_TENSOR;
    return NULL;
}

OrtStatus *ort_IsSparseTensor(const OrtValue *value, int *out) {
    (void)value;
    *out = 0;
    return NULL;
}

OrtStatus *ort_HasValue(const OrtValue *value, int *out) {
    *out = value->type != ONNX_TYPE_UNKNOWN;
    return NULL;
}

/* ---- Making tensors ---- */

static OrtStatus *create_without_data(tn_dtype dtype, const tn_shape *shape, OrtValue **out) {
    const int64_t bytes = tn_shape_bytes(shape, dtype);
    *out = NULL;
    if (bytes < 0 || (uint64_t)bytes > SIZE_MAX / 2)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "the shape has a negative dimension, or is too large");
    ORT_TRY(ort_value_create(ONNX_TYPE_TENSOR, 0, out));
    (*out)->dtype = dtype;
    (*out)->shape = *shape;
    return NULL;
}

static OrtStatus *allocate(OrtValue *tensor, OrtAllocator *allocator, const void *data) {
    ORT_TRY(ort_AllocatorAlloc(allocator, ort_tensor_bytes(tensor), &tensor->data));
    tensor->allocator = ort_lasting_allocator(allocator);
    const OrtMemoryInfo *memory = allocator->Info ? allocator->Info(allocator) : NULL;
    if (memory)
        tensor->memory = *memory;
    if (tensor->dtype == TN_STRING && tensor->data)
        memset(tensor->data, 0, ort_tensor_bytes(tensor));
    return data ? ort_tensor_write(tensor, 0, data, ort_tensor_count(tensor)) : NULL;
}

OrtStatus *ort_tensor_create(OrtAllocator *allocator, tn_dtype dtype, const tn_shape *shape,
                             const void *data, OrtValue **out) {
    ORT_TRY(create_without_data(dtype, shape, out));
    return ort_value_finish(allocate(*out, allocator, data), out);
}

OrtStatus *ort_CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                      ONNXTensorElementDataType element, OrtValue **out) {
    tn_dtype dtype;
    tn_shape shape;
    ORT_TRY(ort_read_dtype(element, &dtype));
    ORT_TRY(ort_read_shape(dims, rank, &shape));
    return ort_tensor_create(allocator, dtype, &shape, NULL, out);
}

OrtStatus *ort_CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data, size_t size,
                                              const int64_t *dims, size_t rank,
                                              ONNXTensorElementDataType element, OrtValue **out) {
    tn_dtype dtype;
    tn_shape shape;
    ORT_TRY(ort_read_dtype(element, &dtype));
    ORT_TRY(ort_read_shape(dims, rank, &shape));
    if (dtype == TN_STRING)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "strings cannot lie in the caller's memory; use CreateTensorAsOrtValue");
    const int64_t needed = tn_shape_bytes(&shape, dtype);
    if (needed > 0 && (!data || (uint64_t)needed > size))
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "not enough space: the tensor needs %" PRId64 " bytes, and has %zu", needed,
                        data ? size : 0);
    ORT_TRY(create_without_data(dtype, &shape, out));
    (*out)->data = data;
    if (memory)
        (*out)->memory = *memory;
    return NULL;
}

OrtStatus *ort_CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                        size_t size, const int64_t *dims,
                                                        size_t rank,
                                                        ONNXTensorElementDataType element,
                                                        OrtValue **out) {
    if (!deleter)
        return ort_fail(ORT_INVALID_ARGUMENT, "the deleter is NULL");
    ORT_TRY(ort_CreateTensorWithDataAsOrtValue(deleter->Info(deleter), data, size, dims, rank,
                                               element, out));
    (*out)->allocator = ort_lasting_allocator(deleter);
    return NULL;
}

/* ---- Using tensors ---- */

OrtStatus *ort_tensor_check(const OrtValue *value) {
    return value && value->type == ONNX_TYPE_TENSOR
               ? NULL
               : ort_fail(ORT_INVALID_ARGUMENT, "the value is not a tensor");
}

static OrtStatus *check_numbers(const OrtValue *value) {
    ORT_TRY(ort_tensor_check(value));
    return value->dtype != TN_STRING
               ? NULL
               : ort_fail(ORT_INVALID_ARGUMENT, "strings are reached through their own functions");
}

OrtStatus *ort_GetTensorMutableData(OrtValue *value, void **out) {
    ORT_TRY(check_numbers(value));
    *out = value->data;
    return NULL;
}

OrtStatus *ort_GetTensorData(const OrtValue *value, const void **out) {
    ORT_TRY(check_numbers(value));
    *out = value->data;
    return NULL;
}

OrtStatus *ort_GetTensorSizeInBytes(const OrtValue *value, size_t *out) {
    ORT_TRY(check_numbers(value));
    *out = ort_tensor_bytes(value);
    return NULL;
}

OrtStatus *ort_GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **out) {
    ORT_TRY(ort_tensor_check(value));
    *out = &value->memory;
    return NULL;
}

OrtStatus *ort_TensorAt(OrtValue *value, const int64_t *place, size_t rank, void **out) {
    size_t index = 0;
    ORT_TRY(check_numbers(value));
    if (rank != (size_t)value->shape.rank || !tn_dtype_size(value->dtype))
        return ort_fail(ORT_INVALID_ARGUMENT, "%zu indices do not address a %s tensor of rank %d",
                        rank, tn_dtype_name(value->dtype), (int)value->shape.rank);
    for (size_t i = 0; i < rank; i++) {
        if (place[i] < 0 || place[i] >= value->shape.dims[i])
            return ort_fail(ORT_INVALID_ARGUMENT, "index %" PRId64 " is beyond axis %zu", place[i],
                            i);
        index = index * (size_t)value->shape.dims[i] + (size_t)place[i];
    }
    *out = (char *)value->data + index * tn_dtype_size(value->dtype);
    return NULL;
}

OrtStatus *ort_tensor_assign(OrtValue *to, const OrtValue *from) {
    ORT_TRY(ort_tensor_check(to));
    ORT_TRY(ort_tensor_check(from));
    if (to->dtype != from->dtype || !tn_shape_equal(&to->shape, &from->shape))
        return ort_fail(ORT_INVALID_ARGUMENT, "the destination has another type or shape");
    return ort_tensor_write(to, 0, from->data, ort_tensor_count(from));
}

OrtStatus *ort_CopyTensors(const OrtEnv *env, const OrtValue *const *from, OrtValue *const *to,
                           OrtSyncStream *stream, size_t count) {
    (void)env, (void)stream;
    for (size_t i = 0; i < count; i++)
        ORT_TRY(ort_tensor_assign(to[i], from[i]));
    return NULL;
}

/* ---- Sequences, and the two parts of a map ---- */

/* A map never changes, so it is shared. */
static OrtStatus *copy_item(const OrtValue *item, OrtAllocator *allocator, OrtValue **out) {
    if (item->type == ONNX_TYPE_TENSOR)
        return ort_tensor_create(allocator, item->dtype, &item->shape, item->data, out);
    *out = ort_value_retain(item);
    return NULL;
}

static OrtStatus *fill_sequence(OrtValue *sequence, const OrtValue *const *items) {
    for (size_t i = 0; i < sequence->item_count; i++) {
        const OrtValue *item = items[i];
        if (!item || (item->type != ONNX_TYPE_TENSOR && item->type != ONNX_TYPE_MAP) ||
            item->type != items[0]->type || item->dtype != items[0]->dtype)
            return ort_fail(ORT_FAIL, "a sequence holds tensors or maps, all of one type");
        sequence->dtype = item->dtype;
        ORT_TRY(copy_item(item, ort_default_allocator(), &sequence->items[i]));
    }
    return NULL;
}

OrtStatus *ort_CreateValue(const OrtValue *const *items, size_t count, ONNXType type,
                           OrtValue **out) {
    if (type == ONNX_TYPE_MAP && count == 2)
        return ort_map_create(items[0], items[1], out);
    if (type != ONNX_TYPE_SEQUENCE || count == 0)
        return ort_fail(ORT_FAIL, "a map is made of two values, and a sequence of one or more");
    ORT_TRY(ort_value_create(type, count, out));
    return ort_value_finish(fill_sequence(*out, items), out);
}

OrtStatus *ort_GetValueCount(const OrtValue *value, size_t *out) {
    if (value->type != ONNX_TYPE_SEQUENCE && value->type != ONNX_TYPE_MAP)
        return ort_fail(ORT_FAIL, "the value is neither a sequence nor a map");
    *out = value->item_count;
    return NULL;
}

OrtStatus *ort_GetValue(const OrtValue *value, int index, OrtAllocator *allocator, OrtValue **out) {
    size_t count = 0;
    ORT_TRY(ort_GetValueCount(value, &count));
    if (index < 0 || (size_t)index >= count)
        return ort_fail(ORT_FAIL, "there is no item %d among %zu", index, count);
    return copy_item(value->items[index], allocator, out);
}
