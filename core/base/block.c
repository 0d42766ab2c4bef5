#include "base/block.h"

#include "base/checked.h"
#include "base/error.h"

#include <stdatomic.h>

/* Stands before each piece, whether in use or free. */
typedef struct piece {
    _Alignas(max_align_t) size_t size; /* with this header */
    struct piece *next_free;           /* by address */
} piece;

typedef struct block {
    _Alignas(max_align_t) atomic_flag busy;
    piece *first_free;
    size_t size, top, needed; /* from this struct's address; all above `top` is free */
} block;

static void lock(block *b) {
    while (atomic_flag_test_and_set_explicit(&b->busy, memory_order_acquire))
        continue;
}

static void unlock(block *b) {
    atomic_flag_clear_explicit(&b->busy, memory_order_release);
}

static piece *piece_at(void *base, size_t offset) {
    return (piece *)((char *)base + offset);
}

static piece *take(block *b, size_t size) {
    for (piece **link = &b->first_free; *link; link = &(*link)->next_free) {
        piece *found = *link;
        if (found->size < size)
            continue;
        *link = found->next_free;
        if (found->size > size) {
            *piece_at(found, size) = (piece){found->size - size, *link};
            *link = piece_at(found, size);
        }
        return found;
    }
    b->needed = b->top + size > b->needed ? b->top + size : b->needed;
    if (size > b->size - b->top)
        return NULL;
    b->top += size;
    return piece_at(b, b->top - size);
}

static void *allocate(void *context, size_t size) {
    if (size > PTRDIFF_MAX - 2 * sizeof(piece))
        return NULL;
    size = tn_align_up(size, sizeof(piece)) + sizeof(piece);
    lock(context);
    piece *taken = take(context, size);
    unlock(context);
    if (taken)
        taken->size = size;
    return taken ? taken + 1 : NULL;
}

static void release(void *context, void *memory) {
    block *b = context;
    piece *freed = (piece *)memory - 1, **link = &b->first_free;
    lock(b);
    while (*link && piece_at(*link, (*link)->size) < freed)
        link = &(*link)->next_free;
    if (*link && piece_at(*link, (*link)->size) == freed) {
        (*link)->size += freed->size;
        freed = *link;
    } else {
        freed->next_free = *link;
        *link = freed;
    }
    const piece *after = piece_at(freed, freed->size);
    if (after == piece_at(b, b->top)) {
        b->top -= freed->size;
        *link = NULL;
    } else if (after == freed->next_free) {
        *freed = (piece){freed->size + after->size, after->next_free};
    }
    unlock(b);
}

tn_status tn_block_allocator(void *memory, size_t size, tn_allocator *allocator, tn_error *err) {
    if ((uintptr_t)memory % _Alignof(block) != 0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the block must be aligned to %zu bytes",
                       _Alignof(block));
    if (size < sizeof(block))
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory: the block has only %zu bytes", size);
    block *b = memory;
    *b = (block){ATOMIC_FLAG_INIT, NULL, size, sizeof *b, sizeof *b};
    *allocator = (tn_allocator){allocate, release, b};
    return TN_OK;
}

size_t tn_block_needed(const tn_allocator *allocator) {
    if (allocator->allocate != allocate)
        return 0;
    lock(allocator->context);
    const size_t needed = ((const block *)allocator->context)->needed;
    unlock(allocator->context);
    return needed;
}
