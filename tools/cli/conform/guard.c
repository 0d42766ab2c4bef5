#include "guard.h"

#include "platform/files.h"

/* A block holds its size, a guard, the memory, and a guard. */
enum {
    SIZE_ROOM = 64,
    GUARD_SIZE = 256,
    PATTERN = 0x7b
};

static uint8_t *block_of(const void *memory) {
    return (uint8_t *)memory - GUARD_SIZE - SIZE_ROOM;
}

void *guard_allocate(size_t size) {
    const size_t total = SIZE_ROOM + 2 * GUARD_SIZE + size;
    void *block = total < size ? NULL : os_allocate_aligned(SIZE_ROOM, total);
    if (!block)
        return NULL;
    memset(block, PATTERN, total);
    memcpy(block, &size, sizeof size);
    return (uint8_t *)block + SIZE_ROOM + GUARD_SIZE;
}

bool guard_is_whole(const void *memory) {
    const uint8_t *bytes = memory;
    size_t size;
    memcpy(&size, block_of(memory), sizeof size);
    for (size_t i = 0; i < GUARD_SIZE; i++)
        if (*(bytes - 1 - i) != PATTERN || bytes[size + i] != PATTERN)
            return false;
    return true;
}

void guard_release(void *memory) {
    if (memory)
        os_release_aligned(block_of(memory));
}

static void *allocate(void *damaged, size_t size) {
    (void)damaged;
    return guard_allocate(size);
}

static void release(void *damaged, void *memory) {
    *(atomic_size_t *)damaged += !guard_is_whole(memory);
    guard_release(memory);
}

tn_allocator guard_allocator(atomic_size_t *damaged) {
    return (tn_allocator){allocate, release, damaged};
}
