#include "runtime/tensor.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/device.h"

static tn_heap *heap_of(const tn_tensor *tensor) {
    return &tensor->runtime->heap;
}

static bool is_sequence(const tn_tensor *tensor) {
    return tensor->type.kind & TN_KIND_SEQUENCE;
}

static bool has_contents(const tn_tensor *tensor) {
    return tensor->present && !is_sequence(tensor) && tn_shape_count(&tensor->type.shape) >= 0;
}

static tn_status name_in_error(const tn_tensor *tensor, tn_status status, tn_error *err) {
    return tensor->name[0] ? tn_context(err, status, "\"%s\"", tensor->name) : status;
}

static tn_status check_not_sequence(const tn_tensor *tensor, tn_error *err) {
    if (is_sequence(tensor))
        return tn_fail(err, TN_ERROR_ARGUMENT, "a sequence has no contents but its items");
    return TN_OK;
}

/* A tensor with no memory yet, which borrows the type's quantization. */
static tn_status create(tn_runtime *runtime, const tn_type *type, tn_tensor **tensor,
                        tn_error *err) {
    tn_tensor *made = *tensor = tn_alloc(&runtime->heap, 1, sizeof *made, err);
    if (!made)
        return TN_ERROR_MEMORY;
    atomic_init(&made->references, 1);
    made->runtime = tn_runtime_retain(runtime);
    made->name = "";
    made->type = *type;
    made->declared = type->shape;
    made->present = !(type->kind & TN_KIND_OPTIONAL);
    made->arena.heap = &runtime->heap;
    return TN_OK;
}

static tn_status create_from_caller(tn_runtime *runtime, const tn_type *type, tn_tensor **tensor,
                                    tn_error *err) {
    *tensor = NULL;
    if (!type)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a tensor needs a type");
    TN_TRY(tn_type_check(type, TN_ERROR_ARGUMENT, err));
    TN_TRY(create(runtime, type, tensor, err));
    if (type->quant &&
        !((*tensor)->type.quant = tn_quantization_copy(&(*tensor)->arena, type->quant, err)))
        return TN_ERROR_MEMORY;
    return TN_OK;
}

static tn_status finish(tn_status status, tn_tensor **tensor) {
    if (status != TN_OK) {
        tn_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

tn_status tn_tensor_create(tn_runtime *runtime, const tn_type *type, tn_tensor **tensor,
                           tn_error *err) {
    const tn_status status = create_from_caller(runtime, type, tensor, err);
    return finish(status == TN_OK ? tn_tensor_attach(*tensor, NULL, 0, err) : status, tensor);
}

tn_status tn_tensor_wrap(tn_runtime *runtime, const tn_type *type, void *data, size_t capacity,
                         tn_tensor **tensor, tn_error *err) {
    tn_status status = create_from_caller(runtime, type, tensor, err);
    if (status == TN_OK && !data && tn_tensor_bytes(*tensor))
        status = tn_fail(err, TN_ERROR_ARGUMENT, "there is no memory to wrap");
    return finish(status == TN_OK ? tn_tensor_attach(*tensor, data, capacity, err) : status,
                  tensor);
}

tn_status tn_tensor_create_for(const tn_model *model, const char *name, const tn_value *value,
                               tn_tensor **tensor, tn_error *err) {
    const tn_type type = tn_value_type(value);
    TN_TRY(create(model->runtime, &type, tensor, err));
    (*tensor)->model = tn_model_retain(model);
    (*tensor)->name = name;
    return finish(tn_tensor_attach(*tensor, NULL, 0, err), tensor);
}

/* Moves a new tensor's zeros to a device, where its shape is fixed. */
static tn_status move_to_device(tn_tensor *tensor, tn_backend *space, tn_error *err) {
    if (tensor->type.kind != TN_KIND_TENSOR || !has_contents(tensor))
        return tn_fail(err, TN_ERROR_ARGUMENT, "a device tensor must be plain, with a full shape");
    if (tn_is_string(tensor->type.dtype))
        return tn_fail(err, TN_ERROR_ARGUMENT, "a device tensor cannot hold strings");
    TN_TRY(tn_buffer_create(space, tn_tensor_bytes(tensor), &tensor->buffer, err));
    TN_TRY(tn_buffer_write(&tensor->buffer, tensor->data, err));
    tn_free(heap_of(tensor), tensor->data);
    tensor->data = NULL;
    tensor->capacity = 0;
    return TN_OK;
}

tn_status tn_backend_create_tensor(tn_backend *backend, const tn_type *type, tn_tensor **tensor,
                                   tn_error *err) {
    TN_TRY(tn_tensor_create(backend->runtime, type, tensor, err));
    return finish(backend->api->device ? move_to_device(*tensor, backend, err) : TN_OK, tensor);
}

tn_tensor *tn_tensor_retain(tn_tensor *tensor) {
    atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

static size_t item_capacity(const tn_tensor *tensor) {
    return tn_allocated_size(tensor->items) / sizeof *tensor->items;
}

void tn_tensor_release(tn_tensor *tensor) {
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1)
        return;
    tn_runtime *runtime = tensor->runtime;
    for (size_t i = 0; i < item_capacity(tensor); i++)
        tn_tensor_release(tensor->items[i]);
    tn_free(&runtime->heap, tensor->items);
    if (!tensor->attached)
        tn_free(&runtime->heap, tensor->data);
    tn_buffer_release(&tensor->buffer);
#if TN_BUILD_OS
    tn_string_store_clear(&tensor->text, &runtime->heap);
    tn_string_store_clear(&tensor->spare_text, &runtime->heap);
#endif
    tn_arena_clear(&tensor->arena);
    tn_model_release(tensor->model);
    tn_free(&runtime->heap, tensor);
    tn_runtime_release(runtime);
}

tn_runtime *tn_tensor_runtime(const tn_tensor *tensor) {
    return tensor->runtime;
}

const char *tn_tensor_name(const tn_tensor *tensor) {
    return tensor->name;
}

const tn_type *tn_tensor_type(const tn_tensor *tensor) {
    return &tensor->type;
}

void *tn_tensor_data(const tn_tensor *tensor) {
    return has_contents(tensor) ? tensor->data : NULL;
}

size_t tn_tensor_bytes(const tn_tensor *tensor) {
    return has_contents(tensor) ? (size_t)tn_shape_bytes(&tensor->type.shape, tensor->type.dtype)
                                : 0;
}

static void set_memory(tn_tensor *tensor, void *data, size_t capacity, bool attached) {
    if (!tensor->attached)
        tn_free(heap_of(tensor), tensor->data);
    tensor->data = data;
    tensor->capacity = capacity;
    tensor->attached = attached;
}

static tn_status check_room(const tn_tensor *tensor, const tn_shape *shape, size_t capacity,
                            tn_error *err) {
    const int64_t size = tn_shape_bytes(shape, tensor->type.dtype);
    if (size > 0 && (uint64_t)size > capacity)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s%pS needs %lld bytes, and the memory has %zu",
                       tn_dtype_name(tensor->type.dtype), shape, (long long)size, capacity);
    return TN_OK;
}

static tn_status resize(tn_tensor *tensor, const tn_shape *shape, tn_error *err) {
    TN_TRY(check_not_sequence(tensor, err));
    TN_TRY(tn_shape_check(shape, tensor->type.dtype, TN_ERROR_ARGUMENT, err));
    if (tn_shape_count(shape) < 0 || !tn_shape_fits(shape, &tensor->declared))
        return tn_fail(err, TN_ERROR_ARGUMENT, "shape %pS does not fit %pS", shape,
                       &tensor->declared);
    TN_TRY(tn_quantization_fits(tensor->type.quant, shape, TN_ERROR_ARGUMENT, err));
    const size_t size = (size_t)tn_shape_bytes(shape, tensor->type.dtype);
    if (tensor->attached) {
        TN_TRY(check_room(tensor, shape, tensor->capacity, err));
    } else if (size > tensor->capacity || !tensor->data) {
        const size_t roomy = tensor->capacity + tensor->capacity / 4;
        void *data = tn_alloc_aligned(heap_of(tensor), size > roomy ? size : roomy, err);
        if (!data)
            return TN_ERROR_MEMORY;
        set_memory(tensor, data, tn_allocated_size(data), false);
    }
    if (tn_is_string(tensor->type.dtype) && !tensor->attached && size != tn_tensor_bytes(tensor))
        memset(tensor->data, 0, size); /* undefined contents would be wild pointers */
    tensor->type.shape = *shape;
    tensor->present = true;
    return TN_OK;
}

tn_status tn_tensor_resize(tn_tensor *tensor, const tn_shape *shape, tn_error *err) {
    if (has_contents(tensor) && tn_shape_equal(shape, &tensor->type.shape))
        return TN_OK;
    return name_in_error(tensor, resize(tensor, shape, err), err);
}

static tn_status attach(tn_tensor *tensor, void *data, size_t capacity, tn_error *err) {
    if (tensor->buffer.space)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a device tensor cannot use host memory");
    if (!data) {
        if (tensor->data && !tensor->attached)
            return TN_OK;
        const size_t size = tn_tensor_bytes(tensor);
        if (has_contents(tensor) && !(data = tn_alloc_aligned(heap_of(tensor), size, err)))
            return TN_ERROR_MEMORY;
        if (data && !tensor->model) /* an application's own tensor may be a cache */
            tn_expect_sparse_use(heap_of(tensor), data, size);
        if (data)
            tn_zero_lazily(heap_of(tensor), data, size);
        set_memory(tensor, data, size, false);
        return TN_OK;
    }
    TN_TRY(check_not_sequence(tensor, err));
    TN_TRY(check_room(tensor, &tensor->type.shape, capacity, err));
    if ((uintptr_t)data % tn_dtype_alignment(tensor->type.dtype) != 0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the memory is not aligned for %s",
                       tn_dtype_name(tensor->type.dtype));
    if (!tensor->attached && (uintptr_t)data - (uintptr_t)tensor->data < tensor->capacity)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the memory is the tensor's own");
    set_memory(tensor, data, capacity, true);
    return TN_OK;
}

tn_status tn_tensor_attach(tn_tensor *tensor, void *data, size_t capacity, tn_error *err) {
    return name_in_error(tensor, attach(tensor, data, capacity, err), err);
}

static tn_status check_size(const tn_tensor *tensor, const void *data, size_t size, tn_error *err) {
    TN_TRY(check_not_sequence(tensor, err));
    if (!has_contents(tensor))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "it has no full shape yet, only %pS; resize it first", &tensor->type.shape);
    if (size != tn_tensor_bytes(tensor) || (size && !data))
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s%pS takes %zu bytes, not %zu",
                       tn_dtype_name(tensor->type.dtype), &tensor->type.shape,
                       tn_tensor_bytes(tensor), data ? size : 0);
    return TN_OK;
}

#if TN_BUILD_OS
static tn_status write_strings(tn_tensor *tensor, const tn_string *strings, tn_error *err) {
    TN_TRY(tn_string_store_copy(&tensor->spare_text, heap_of(tensor), tensor->data, strings,
                                (size_t)tn_shape_count(&tensor->type.shape), err));
    const tn_string_store filled = tensor->spare_text;
    tensor->spare_text = tensor->text;
    tensor->text = filled;
    return TN_OK;
}
#endif

tn_status tn_tensor_write(tn_tensor *tensor, const void *data, size_t size, tn_error *err) {
    TN_TRY(name_in_error(tensor, check_size(tensor, data, size, err), err));
    if (tensor->buffer.space)
        return tn_buffer_write(&tensor->buffer, data, err);
#if TN_BUILD_OS
    if (tensor->type.dtype == TN_STRING)
        return name_in_error(tensor, write_strings(tensor, data, err), err);
#endif
    if (size && data != tensor->data)
        memmove(tensor->data, data, size);
    return TN_OK;
}

tn_status tn_tensor_read(const tn_tensor *tensor, void *data, size_t size, tn_error *err) {
    TN_TRY(name_in_error(tensor, check_size(tensor, data, size, err), err));
    if (tensor->buffer.space)
        return tn_buffer_read(&tensor->buffer, data, err);
    if (size)
        memmove(data, tensor->data, size);
    return TN_OK;
}

static tn_status assign(tn_tensor *tensor, const tn_shape *shape, const void *data, tn_error *err) {
    TN_TRY(tn_tensor_resize(tensor, shape, err));
    return tn_tensor_write(tensor, data, tn_tensor_bytes(tensor), err);
}

static tn_status append(tn_tensor *sequence, const tn_shape *shape, const void *data,
                        tn_error *err) {
    TN_TRY(TN_RESERVE(heap_of(sequence), sequence->items, sequence->item_count + 1, err));
    tn_tensor **item = &sequence->items[sequence->item_count];
    if (!*item) {
        const tn_type type = {sequence->type.dtype, TN_KIND_TENSOR, {TN_UNKNOWN}};
        TN_TRY(create(sequence->runtime, &type, item, err));
        (*item)->declared = sequence->declared;
    }
    TN_TRY(name_in_error(sequence, assign(*item, shape, data, err), err));
    sequence->item_count++;
    sequence->present = true;
    return TN_OK;
}

static tn_status check_alike(const tn_tensor *to, const tn_tensor *from, bool sequences,
                             tn_error *err) {
    if (to->type.dtype != from->type.dtype)
        return tn_fail(err, TN_ERROR_ARGUMENT, "expected %s, and got %s",
                       tn_dtype_name(to->type.dtype), tn_dtype_name(from->type.dtype));
    if (is_sequence(from) != sequences)
        return tn_fail(err, TN_ERROR_ARGUMENT, "expected a %s", sequences ? "sequence" : "tensor");
    return TN_OK;
}

tn_status tn_tensor_append(tn_tensor *sequence, const tn_tensor *item, tn_error *err) {
    if (!is_sequence(sequence) || !item->present || item->buffer.space)
        return tn_fail(err, TN_ERROR_ARGUMENT, "only a host tensor can be appended, to a sequence");
    TN_TRY(name_in_error(sequence, check_alike(sequence, item, false, err), err));
    return append(sequence, &item->type.shape, item->data, err);
}

static tn_status make_absent(tn_tensor *tensor, tn_error *err) {
    if (!(tensor->type.kind & TN_KIND_OPTIONAL))
        return name_in_error(tensor, tn_fail(err, TN_ERROR_ARGUMENT, "it cannot be absent"), err);
    tn_tensor_clear(tensor);
    return TN_OK;
}

tn_status tn_tensor_copy(tn_tensor *to, const tn_tensor *from, tn_error *err) {
    if (to == from)
        return TN_OK;
    if (!from->present)
        return make_absent(to, err);
    const bool has_no_type = is_sequence(from) && is_sequence(to) && from->item_count == 0;
    if (!has_no_type) /* a file does not give the element type of an empty sequence */
        TN_TRY(name_in_error(to, check_alike(to, from, is_sequence(to), err), err));
    if (from->buffer.space) {
        TN_TRY(tn_tensor_resize(to, &from->type.shape, err));
        return to->buffer.space ? tn_buffer_copy(&to->buffer, &from->buffer, err)
                                : tn_buffer_read(&from->buffer, to->data, err);
    }
    if (!is_sequence(to))
        return assign(to, &from->type.shape, from->data, err);
    to->item_count = 0;
    to->present = true;
    for (size_t i = 0; i < from->item_count; i++)
        TN_TRY(append(to, &from->items[i]->type.shape, from->items[i]->data, err));
    return TN_OK;
}

bool tn_tensor_is_present(const tn_tensor *tensor) {
    return tensor->present;
}

void tn_tensor_clear(tn_tensor *tensor) {
    tensor->item_count = 0;
    if (tensor->type.kind & TN_KIND_OPTIONAL) {
        tensor->present = false;
        tensor->type.shape = tensor->declared;
    }
}

size_t tn_tensor_item_count(const tn_tensor *sequence) {
    return sequence->item_count;
}

const tn_tensor *tn_tensor_item(const tn_tensor *sequence, size_t index) {
    return index < sequence->item_count ? sequence->items[index] : NULL;
}

tn_status tn_tensor_to_slot(const tn_tensor *tensor, tn_blob_pool *pool, tn_value *slot,
                            tn_error *err) {
    if (!tensor->present)
        return TN_OK;
    if (!is_sequence(tensor)) {
        if (!has_contents(tensor))
            return name_in_error(tensor, check_size(tensor, NULL, 0, err), err);
        slot->shape = tensor->type.shape;
        slot->data = tensor->data;
        return TN_OK;
    }
    TN_TRY(tn_slot_make_sequence(pool, slot, tensor->item_count, err));
    for (size_t i = 0; i < tensor->item_count; i++) {
        tn_value item = {.dtype = tensor->type.dtype};
        TN_TRY(tn_tensor_to_slot(tensor->items[i], pool, &item, err));
        TN_TRY(tn_slot_hold(pool, &tn_slot_items(slot)[i], &item, err));
    }
    return TN_OK;
}

tn_status tn_tensor_from_slot(tn_tensor *tensor, const tn_value *slot, tn_error *err) {
    if (tn_slot_is_empty(slot))
        return make_absent(tensor, err);
    if (!is_sequence(tensor))
        return assign(tensor, &slot->shape, slot->data, err);
    tensor->item_count = 0;
    tensor->present = true;
    for (size_t i = 0; i < tn_slot_item_count(slot); i++)
        TN_TRY(append(tensor, &tn_slot_items(slot)[i].shape, tn_slot_items(slot)[i].data, err));
    return TN_OK;
}
