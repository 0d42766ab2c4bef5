/* Many small allocations that are freed together. Start one as `{heap}`. */
#ifndef TENON_BASE_ARENA_H
#define TENON_BASE_ARENA_H

#include "base/heap.h"

typedef struct tn_arena {
    tn_heap *heap;
    struct tn_arena_chunk *chunks;
    char *next;
    size_t left, total;
} tn_arena;

/* `count` zeroed items, aligned for any element type. */
void *tn_arena_alloc(tn_arena *arena, size_t count, size_t item_size, tn_error *err);
void *tn_arena_copy(tn_arena *arena, const void *data, size_t size, tn_error *err);
char *tn_arena_string(tn_arena *arena, const char *text, size_t length, tn_error *err);

/* Frees everything. The arena can be used again. */
void tn_arena_clear(tn_arena *arena);

#endif
