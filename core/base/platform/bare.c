/* The platform with no operating system: one thread, no files, no clock and no heap. no_system.c
 * has the rest. */
#include "base/platform/platform.h"

#include "base/error.h"

static tn_status fail_without_files(tn_error *err) {
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "this build has no files");
}

tn_allocator tn_default_allocator(void) {
    return (tn_allocator){0};
}

uint64_t tn_clock(void) {
    return 0;
}

tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err) {
    (void)path, (void)mapping;
    return fail_without_files(err);
}

void tn_unmap_file(tn_mapping *mapping) {
    (void)mapping;
}

tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err) {
    (void)heap, (void)path;
    *resolved = NULL;
    return fail_without_files(err);
}

tn_status tn_pool_create(tn_heap *heap, uint32_t threads, tn_pool **pool, tn_error *err) {
    (void)heap, (void)threads, (void)err;
    *pool = NULL;
    return TN_OK;
}

void tn_pool_destroy(tn_heap *heap, tn_pool *pool) {
    (void)heap, (void)pool;
}

void tn_pool_run(tn_pool *pool, size_t count, void (*task)(void *, size_t, size_t), void *context) {
    (void)pool;
    for (size_t i = 0; i < count; i++)
        task(context, i, 0);
}
