/* The default allocator of a system that has nothing to add to malloc. */
#include "base/platform/platform.h"

#include <stdlib.h>

static void *default_allocate(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void default_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

tn_allocator tn_default_allocator(void) {
    return (tn_allocator){default_allocate, default_release, NULL};
}
