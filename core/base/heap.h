/* All the library's memory comes through a heap, which counts it and enforces the limit. A heap
 * serves any thread. An allocation that fails returns NULL and fills `err` with TN_ERROR_MEMORY. */
#ifndef TENON_BASE_HEAP_H
#define TENON_BASE_HEAP_H

#include "tenon/runtime.h"

#include <stdatomic.h>

typedef struct tn_heap {
    tn_allocator allocator;
    size_t limit;
    atomic_size_t current, peak;
} tn_heap;

/* `count` zeroed items. Never NULL on success, even for none. */
void *tn_alloc(tn_heap *heap, size_t count, size_t item_size, tn_error *err);

/* Uninitialized bytes for tensor data, aligned to TN_ALIGNMENT. */
void *tn_alloc_aligned(tn_heap *heap, uint64_t size, tn_error *err);

char *tn_alloc_string(tn_heap *heap, const char *text, size_t length, tn_error *err);

void tn_free(tn_heap *heap, void *memory);

/* The size that was asked for; 0 for NULL. */
size_t tn_allocated_size(const void *memory);

/* Makes room for `count` items in the array whose pointer is at `array`, which starts as NULL.
 * Grows geometrically, keeps the contents and zeroes the rest. */
tn_status tn_reserve(tn_heap *heap, void *array, size_t count, size_t item_size, tn_error *err);

#define TN_RESERVE(heap, array, count, err) tn_reserve(heap, &(array), count, sizeof *(array), err)

#endif
