#include "base/arena.h"

#include "base/checked.h"
#include "base/poison.h"

enum {
    ALIGNMENT = 8,
    SMALLEST_CHUNK = 512,
    SMALL_ARENA = 1 << 16,
    LARGEST_CHUNK = 4 << 20
};

typedef struct tn_arena_chunk {
    _Alignas(ALIGNMENT) struct tn_arena_chunk *next;
} chunk;

static void *add_chunk(tn_arena *arena, size_t size, tn_error *err) {
    chunk *added = tn_alloc(arena->heap, 1, sizeof *added + size, err);
    if (!added)
        return NULL;
    added->next = arena->chunks;
    arena->chunks = added;
    arena->total += size;
    return added + 1;
}

static char *take(tn_arena *arena, size_t size, tn_error *err) {
    if (size > arena->left) {
        /* Chunks grow with the arena: slowly at first, so that a small model wastes little. */
        const size_t share = arena->total / (arena->total < SMALL_ARENA ? 16 : 2);
        size_t chunk_size = SMALLEST_CHUNK + tn_align_up(share, ALIGNMENT);
        chunk_size = chunk_size < LARGEST_CHUNK ? chunk_size : LARGEST_CHUNK;
        if (size > chunk_size / 2)
            return add_chunk(arena, size, err);
        char *memory = add_chunk(arena, chunk_size, err);
        if (!memory)
            return NULL;
        arena->next = memory;
        arena->left = chunk_size;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *tn_arena_alloc(tn_arena *arena, size_t count, size_t item_size, tn_error *err) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX)
        size = PTRDIFF_MAX; /* which the heap refuses */
    const size_t padded = tn_align_up(size ? size + TN_POISONS : 1, ALIGNMENT);
    char *memory = take(arena, padded, err);
    if (memory)
        tn_poison(memory + size, padded - size);
    return memory;
}

void *tn_arena_copy(tn_arena *arena, const void *data, size_t size, tn_error *err) {
    void *copy = tn_arena_alloc(arena, size, 1, err);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *tn_arena_string(tn_arena *arena, const char *text, size_t length, tn_error *err) {
    char *copy = tn_arena_alloc(arena, length + 1, 1, err);
    return copy && length ? memcpy(copy, text, length) : copy;
}

void tn_arena_clear(tn_arena *arena) {
    while (arena->chunks) {
        chunk *next = arena->chunks->next;
        tn_free(arena->heap, arena->chunks);
        arena->chunks = next;
    }
    *arena = (tn_arena){arena->heap};
}
