#include "base/heap.h"

#include "base/error.h"
#include "base/poison.h"
#include "tenon/plugin.h"

/* Stands just before the memory that it describes. */
typedef struct header {
    size_t size;
    uint16_t before, after; /* how much more the allocator gave, on each side */
} header;

static header *header_of(const void *memory) {
    return (header *)memory - 1;
}

static bool charge(tn_heap *heap, size_t size) {
    size_t before = atomic_load(&heap->current);
    do {
        if (size > heap->limit - before)
            return false;
    } while (!atomic_compare_exchange_weak(&heap->current, &before, before + size));
    size_t peak = atomic_load(&heap->peak);
    while (peak < before + size && !atomic_compare_exchange_weak(&heap->peak, &peak, before + size))
        continue;
    return true;
}

/* `alignment` is 1 for the allocator's own, which the header preserves. */
static void *allocate(tn_heap *heap, uint64_t size, size_t alignment, tn_error *err) {
    const size_t extra = sizeof(header) + alignment - 1;
    char *start = NULL;
    if (size <= PTRDIFF_MAX - extra) {
        if (!charge(heap, (size_t)size)) {
            tn_fail(err, TN_ERROR_MEMORY, "%llu more bytes would pass the memory limit of %zu",
                    (unsigned long long)size, heap->limit);
            return NULL;
        }
        start = heap->allocator.allocate(heap->allocator.context, (size_t)size + extra);
        if (!start)
            atomic_fetch_sub(&heap->current, (size_t)size);
    }
    if (!start) {
        tn_fail(err, TN_ERROR_MEMORY, "out of memory for %llu bytes", (unsigned long long)size);
        return NULL;
    }
    const size_t offset = extra - ((uintptr_t)start + extra) % alignment;
    *header_of(start + offset) =
        (header){(size_t)size, (uint16_t)offset, (uint16_t)(extra - offset)};
    tn_poison(start + offset + size, extra - offset);
    return start + offset;
}

void *tn_alloc(tn_heap *heap, size_t count, size_t item_size, tn_error *err) {
    uint64_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = UINT64_MAX;
    void *memory = allocate(heap, size, 1, err);
    return memory ? memset(memory, 0, (size_t)size) : NULL;
}

void *tn_alloc_aligned(tn_heap *heap, uint64_t size, tn_error *err) {
    return allocate(heap, size, TN_ALIGNMENT, err);
}

char *tn_alloc_string(tn_heap *heap, const char *text, size_t length, tn_error *err) {
    char *copy = tn_alloc(heap, length + 1, 1, err);
    return copy && length ? memcpy(copy, text, length) : copy;
}

void tn_free(tn_heap *heap, void *memory) {
    if (!memory)
        return;
    const header *own = header_of(memory);
    atomic_fetch_sub(&heap->current, own->size);
    tn_unpoison(memory, own->size + own->after);
    heap->allocator.release(heap->allocator.context, (char *)memory - own->before);
}

size_t tn_allocated_size(const void *memory) {
    return memory ? header_of(memory)->size : 0;
}

tn_status tn_reserve(tn_heap *heap, void *array, size_t count, size_t item_size, tn_error *err) {
    void *items;
    memcpy(&items, array, sizeof items);
    const size_t capacity = tn_allocated_size(items) / item_size;
    if (count <= capacity)
        return TN_OK;
    void *grown = tn_alloc(heap, count > 2 * capacity ? count : 2 * capacity, item_size, err);
    if (!grown)
        return TN_ERROR_MEMORY;
    if (items)
        memcpy(grown, items, capacity * item_size);
    tn_free(heap, items);
    memcpy(array, &grown, sizeof grown);
    return TN_OK;
}
