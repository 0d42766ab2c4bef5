#include "base/blob.h"

#include "base/checked.h"
#include "tenon/plugin.h"

/* A blob's struct and its data are one allocation. */
#define HEADER_SIZE tn_align_up(sizeof(tn_blob), TN_ALIGNMENT)

/* The logarithm of the smallest capacity that holds `size`. */
static size_t size_class(uint64_t size) {
    return size <= TN_ALIGNMENT ? (size_t)__builtin_ctz(TN_ALIGNMENT)
                                : (size_t)(64 - __builtin_clzll(size - 1));
}

static tn_blob *take_spare(tn_blob_pool *pool, uint64_t size) {
    for (size_t i = size_class(size); i < TN_LENGTH(pool->spare); i++) {
        tn_blob *blob = pool->spare[i];
        if (blob) {
            pool->spare[i] = blob->next_spare;
            blob->references = 1;
            return blob;
        }
    }
    return NULL;
}

tn_blob *tn_blob_create(tn_blob_pool *pool, uint64_t size, tn_error *err) {
    tn_blob *blob = NULL;
    if (size > INT64_MAX) {
        size = INT64_MAX; /* which the heap refuses */
    } else if (pool->recycles) {
        blob = take_spare(pool, size);
        size = (uint64_t)1 << size_class(size);
    }
    if (blob)
        return blob;
    blob = tn_alloc_aligned(pool->heap, HEADER_SIZE + size, err);
    if (!blob)
        return NULL;
    *blob = (tn_blob){(char *)blob + HEADER_SIZE, (size_t)size, .references = 1, .pool = pool};
    pool->bytes += blob->capacity;
    return blob;
}

tn_blob *tn_blob_retain(tn_blob *blob) {
    if (blob)
        blob->references++;
    return blob;
}

static void destroy(tn_blob *blob) {
    if (blob->mirror)
        blob->mirror->release(&blob->mirror->buffer);
    tn_free(blob->pool->heap, blob->mirror);
    blob->pool->bytes -= blob->capacity;
    tn_free(blob->pool->heap, blob);
}

void tn_blob_release(tn_blob *blob) {
    if (!blob || --blob->references)
        return;
    if (blob->mirror)
        blob->mirror->is_current = false;
    if (blob->on_release)
        blob->on_release(blob);
    while (blob->item_count)
        tn_blob_release(((tn_value *)blob->data)[--blob->item_count].storage);
    if (blob->pool->recycles) {
        tn_blob **spare = &blob->pool->spare[size_class(blob->capacity)];
        blob->next_spare = *spare;
        *spare = blob;
    } else {
        destroy(blob);
    }
}

void tn_blob_pool_clear(tn_blob_pool *pool) {
    for (tn_blob *blob; (blob = take_spare(pool, 0));)
        destroy(blob);
}
