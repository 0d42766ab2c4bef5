/* The engine's memory: blocks that stay in place, and lists that grow. */
#ifndef TENON_CPU_ENGINE_POOL_H
#define TENON_CPU_ENGINE_POOL_H

#include "cpu/engine/operator.h"

enum {
    TN_CPU_LARGEST_SHARED_CHUNK = 64 * 1024
};

/* Hands out blocks that are released all at once. Starts as zeros. */
typedef struct tn_cpu_pool {
    struct tn_cpu_chunk *first, *current;
    size_t used; /* of the current chunk */
} tn_cpu_pool;

/* Uninitialized and aligned to TN_ALIGNMENT; NULL, with `err` filled, if there is no memory. */
void *tn_cpu_pool_take(tn_cpu_pool *pool, const tn_host *host, size_t size, tn_error *err);

/* Takes back every block, but keeps the memory for the next ones. */
void tn_cpu_pool_rewind(tn_cpu_pool *pool);
void tn_cpu_pool_release(tn_cpu_pool *pool, const tn_host *host);

/* An array of items of one size. Starts as zeros. */
typedef struct tn_cpu_list {
    void *items;
    size_t count, capacity;
} tn_cpu_list;

/* Adds `count` uninitialized items, which may move the others, and returns the first of them. */
void *tn_cpu_list_extend(tn_cpu_list *list, const tn_host *host, size_t count, size_t item_size,
                         tn_error *err);
void tn_cpu_list_release(tn_cpu_list *list, const tn_host *host);

#endif
