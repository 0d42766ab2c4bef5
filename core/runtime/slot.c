#include "runtime/slot.h"

#include "base/error.h"

void tn_slot_clear(tn_value *slot) {
    tn_blob_release(slot->storage);
    slot->storage = NULL;
    slot->data = NULL;
    slot->version = 0;
    slot->shape.rank = TN_UNKNOWN;
}

static tn_status provide_bytes(tn_blob_pool *pool, tn_value *slot, uint64_t size, tn_error *err) {
    tn_blob *blob = slot->storage;
    if (!blob || blob->references > 1 || blob->capacity < size) {
        tn_blob_release(blob);
        blob = slot->storage = tn_blob_create(pool, size, err);
    }
    if (blob && blob->mirror)
        blob->mirror->is_current = false;
    slot->data = blob ? blob->data : NULL;
    slot->version = 0;
    return blob ? TN_OK : TN_ERROR_MEMORY;
}

tn_status tn_slot_provide(tn_blob_pool *pool, tn_value *slot, tn_error *err) {
    return provide_bytes(pool, slot, tn_value_bytes(slot), err);
}

void tn_slot_borrow(tn_value *to, const tn_value *from) {
    /* A constant's storage belongs to the program, which other threads share. */
    tn_blob *storage = from->known == TN_KNOWN_CONSTANT ? NULL : tn_blob_retain(from->storage);
    tn_blob_release(to->storage);
    to->storage = storage;
    to->shape = from->shape;
    to->data = from->data;
    to->version = from->version;
}

tn_status tn_slot_hold(tn_blob_pool *pool, tn_value *to, const tn_value *from, tn_error *err) {
    if (tn_slot_is_empty(from) || (from->kind & TN_KIND_SEQUENCE) ||
        (from->storage && from->known != TN_KNOWN_CONSTANT)) {
        tn_slot_borrow(to, from);
        return TN_OK;
    }
    tn_blob *copy = tn_blob_create(pool, tn_value_bytes(from), err);
    if (!copy)
        return TN_ERROR_MEMORY;
    if (tn_value_bytes(from))
        memcpy(copy->data, from->data, tn_value_bytes(from));
    tn_blob_release(to->storage);
    to->storage = copy;
    to->shape = from->shape;
    to->data = copy->data;
    to->version = 0;
    return TN_OK;
}

static tn_value empty_item(const tn_value *sequence) {
    return (tn_value){.shape = {TN_UNKNOWN}, .dtype = sequence->dtype, .name = ""};
}

tn_status tn_slot_make_sequence(tn_blob_pool *pool, tn_value *slot, size_t count, tn_error *err) {
    tn_slot_clear(slot);
    if (count) {
        const bool countable = count <= UINT32_MAX;
        TN_TRY(provide_bytes(pool, slot, countable ? (uint64_t)count * sizeof *slot : UINT64_MAX,
                             err));
        slot->storage->item_count = count;
    }
    slot->shape.rank = 0;
    slot->shape.dims[0] = (int64_t)count;
    for (size_t i = 0; i < count; i++)
        tn_slot_items(slot)[i] = empty_item(slot);
    return TN_OK;
}

bool tn_slot_extend_sequence(tn_value *to, const tn_value *from) {
    const size_t count = tn_slot_item_count(from);
    tn_blob *array = from->storage;
    if (!array || array->item_count != count || array->capacity / sizeof *to == count)
        return false;
    tn_slot_borrow(to, from);
    tn_slot_items(to)[array->item_count++] = empty_item(to);
    to->shape.dims[0]++;
    to->version = 0;
    return true;
}
