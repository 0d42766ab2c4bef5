#include "runtime/cell.h"

#include "base/error.h"

void tn_cell_clear(tn_value *cell) {
    tn_blob_release(cell->storage);
    cell->storage = NULL;
    cell->data = NULL;
    cell->version = 0;
    cell->shape.rank = TN_UNKNOWN;
}

static tn_status provide_bytes(tn_blob_pool *pool, tn_value *cell, uint64_t size, tn_error *err) {
    tn_blob *blob = cell->storage;
    if (!blob || blob->references > 1 || blob->capacity < size) {
        tn_blob_release(blob);
        blob = cell->storage = tn_blob_create(pool, size, err);
    }
    if (blob && blob->mirror)
        blob->mirror->is_current = false;
    cell->data = blob ? blob->data : NULL;
    cell->version = 0;
    return blob ? TN_OK : TN_ERROR_MEMORY;
}

tn_status tn_cell_provide(tn_blob_pool *pool, tn_value *cell, tn_error *err) {
    return provide_bytes(pool, cell, tn_value_bytes(cell), err);
}

void tn_cell_borrow(tn_value *to, const tn_value *from) {
    /* A constant's storage belongs to the program, which other threads share. */
    tn_blob *storage = from->known == TN_KNOWN_CONSTANT ? NULL : tn_blob_retain(from->storage);
    tn_blob_release(to->storage);
    to->storage = storage;
    to->shape = from->shape;
    to->data = from->data;
    to->version = from->version;
}

tn_status tn_cell_hold(tn_blob_pool *pool, tn_value *to, const tn_value *from, tn_error *err) {
    if (tn_cell_is_empty(from) || (from->kind & TN_KIND_SEQUENCE) ||
        (from->storage && from->known != TN_KNOWN_CONSTANT)) {
        tn_cell_borrow(to, from);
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

tn_status tn_cell_make_sequence(tn_blob_pool *pool, tn_value *cell, size_t count, tn_error *err) {
    tn_cell_clear(cell);
    if (count) {
        const bool countable = count <= UINT32_MAX;
        TN_TRY(provide_bytes(pool, cell, countable ? (uint64_t)count * sizeof *cell : UINT64_MAX,
                             err));
        cell->storage->item_count = count;
    }
    cell->shape.rank = 0;
    cell->shape.dims[0] = (int64_t)count;
    for (size_t i = 0; i < count; i++)
        tn_cell_items(cell)[i] = empty_item(cell);
    return TN_OK;
}

bool tn_cell_extend_sequence(tn_value *to, const tn_value *from) {
    const size_t count = tn_cell_item_count(from);
    tn_blob *array = from->storage;
    if (!array || array->item_count != count || array->capacity / sizeof *to == count)
        return false;
    tn_cell_borrow(to, from);
    tn_cell_items(to)[array->item_count++] = empty_item(to);
    to->shape.dims[0]++;
    to->version = 0;
    return true;
}
