/* Memory with guard bytes on both sides. */
#ifndef TENON_CLI_CONFORM_GUARD_H
#define TENON_CLI_CONFORM_GUARD_H

#include "support.h"

#include <stdatomic.h>

/* Filled with a pattern that is no plausible number. NULL if there is no memory. */
void *guard_allocate(size_t size);
bool guard_is_whole(const void *memory);
void guard_release(void *memory);

/* An allocator of such memory, which counts each block that it finds damaged on release. */
tn_allocator guard_allocator(atomic_size_t *damaged);

#endif
