/* An allocator within one block of the caller's memory. It always takes the lowest place that fits,
 * so the same calls get the same places in any block that is large enough. That makes the highest
 * address ever used the exact size that is needed. It serves any thread. */
#ifndef TENON_BASE_BLOCK_H
#define TENON_BASE_BLOCK_H

#include "tenon/runtime.h"

/* Keeps its own state at the start of the block. */
tn_status tn_block_allocator(void *memory, size_t size, tn_allocator *allocator, tn_error *err);

/* The size of the smallest block that would have granted every request so far, refused ones too; 0
 * for another kind of allocator. */
size_t tn_block_needed(const tn_allocator *allocator);

#endif
