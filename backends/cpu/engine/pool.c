#include "cpu/engine/pool.h"

enum {
    FIRST_CHUNK = 2048
};

/* Its blocks start TN_ALIGNMENT bytes in. */
struct tn_cpu_chunk {
    struct tn_cpu_chunk *next;
    size_t size;
};

/* Moves on to the next chunk, after replacing it if it is too small. */
static bool advance(tn_cpu_pool *pool, const tn_host *host, size_t size, tn_error *err) {
    struct tn_cpu_chunk **link = pool->current ? &pool->current->next : &pool->first;
    struct tn_cpu_chunk *old = *link;
    if (!old || old->size < size) {
        const size_t usual = pool->current ? 2 * pool->current->size : FIRST_CHUNK;
        size = tn_cpu_max(size, tn_cpu_min(usual, TN_CPU_LARGEST_SHARED_CHUNK));
        struct tn_cpu_chunk *chunk = host->allocate(host, TN_ALIGNMENT + size, err);
        if (!chunk)
            return false;
        *chunk = (struct tn_cpu_chunk){old ? old->next : NULL, size};
        *link = chunk;
        if (old)
            host->release(host, old);
    }
    pool->current = *link;
    pool->used = 0;
    return true;
}

void *tn_cpu_pool_take(tn_cpu_pool *pool, const tn_host *host, size_t size, tn_error *err) {
    if (size >= SIZE_MAX / 4) {
        host->fail(err, TN_ERROR_MEMORY, "out of memory: a size is too large to count");
        return NULL;
    }
    size = tn_cpu_round_up(size, TN_ALIGNMENT);
    const bool fits = pool->current && size <= pool->current->size - pool->used;
    if (!fits && !advance(pool, host, size, err))
        return NULL;
    pool->used += size;
    return (char *)pool->current + TN_ALIGNMENT + pool->used - size;
}

void tn_cpu_pool_rewind(tn_cpu_pool *pool) {
    pool->current = NULL;
}

void tn_cpu_pool_release(tn_cpu_pool *pool, const tn_host *host) {
    while (pool->first) {
        struct tn_cpu_chunk *chunk = pool->first;
        pool->first = chunk->next;
        host->release(host, chunk);
    }
    pool->current = NULL;
}

void *tn_cpu_list_extend(tn_cpu_list *list, const tn_host *host, size_t count, size_t item_size,
                         tn_error *err) {
    if (!list->items || count > list->capacity - list->count) {
        const size_t capacity = tn_cpu_max(list->count + count, 2 * list->capacity + 8);
        void *items = host->allocate(host, tn_cpu_product(capacity, item_size), err);
        if (!items)
            return NULL;
        if (list->items)
            memcpy(items, list->items, list->count * item_size);
        tn_cpu_list_release(list, host);
        list->items = items;
        list->capacity = capacity;
    }
    list->count += count;
    return (char *)list->items + (list->count - count) * item_size;
}

void tn_cpu_list_release(tn_cpu_list *list, const tn_host *host) {
    if (list->items)
        host->release(host, list->items);
    list->items = NULL;
}
