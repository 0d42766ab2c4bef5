/* WebAssembly, where JavaScript stands in for the system (tools/js/src/engine.js). It holds the
 * files of one folder, which can only be read, and makes each thread a worker that shares the
 * module's memory. no_system.c has the rest. */
#include "base/platform/wasm.h"
#include "base/platform/platform.h"
#include "base/platform/threads.h"

#include "base/error.h"
#include "tenon/plugin.h"

#include <stdlib.h>

TN_IMPORT(system, clock) double tn_js_milliseconds(void);
TN_IMPORT(system, file_size)
double tn_js_file_size(const char *path); /* negative if there is none */
TN_IMPORT(system, read_file) void tn_js_read_file(const char *path, void *to);
/* The worker calls tn_thread_main, some time later. */
TN_IMPORT(system, start_thread) void tn_js_start_thread(tn_thread *thread, void *stack_end);
/* WebAssembly has instructions for these, but Node 20's first compiler waits at a wrong address. */
TN_IMPORT(system, wait_while_zero) void tn_js_wait_while_zero(_Atomic int *flag);
TN_IMPORT(system, notify) void tn_js_notify(_Atomic int *flag);
__attribute__((export_name("thread_main"))) void tn_thread_main(tn_thread *own);

uint64_t tn_clock(void) {
    return (uint64_t)(tn_js_milliseconds() * 1e6);
}

/* ---- Files ---- */

tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err) {
    const double size = tn_js_file_size(path);
    *mapping = (tn_mapping){0};
    if (size < 0)
        return tn_fail(err, TN_ERROR_IO, "cannot open: there is no such file");
    /* A size of 0 might give NULL, and the C library wants a multiple of the alignment. */
    uint8_t *data = size < PTRDIFF_MAX
                        ? aligned_alloc(TN_ALIGNMENT, ((size_t)size | (TN_ALIGNMENT - 1)) + 1)
                        : NULL;
    if (!data)
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory for %lld bytes", (long long)size);
    tn_js_read_file(path, data);
    *mapping = (tn_mapping){data, (size_t)size};
    return TN_OK;
}

void tn_unmap_file(tn_mapping *mapping) {
    free((void *)mapping->data);
    *mapping = (tn_mapping){0};
}

/* The folder is the root, and has no links. */
tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err) {
    const char *name = path + strspn(path, "/");
    const size_t length = strcmp(name, ".") == 0 ? 0 : strlen(name);
    if (!(*resolved = tn_alloc(heap, length + 2, 1, err)))
        return TN_ERROR_MEMORY;
    **resolved = '/';
    memcpy(*resolved + 1, name, length);
    return TN_OK;
}

/* A mapping is a copy already. */
tn_status tn_snapshot_take(const char *path, tn_file_snapshot *snapshot, tn_error *err) {
    *snapshot = (tn_file_snapshot){0};
    return tn_map_file(path, &snapshot->bytes, err);
}

void tn_snapshot_release(tn_file_snapshot *snapshot) {
    tn_unmap_file(&snapshot->bytes);
}

bool tn_snapshot_is_of(const tn_file_snapshot *snapshot, const char *path) {
    (void)snapshot, (void)path;
    return true;
}

bool tn_snapshot_drop(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t *digest) {
    (void)snapshot, (void)part, (void)digest;
    return false;
}

tn_status tn_snapshot_restore(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t digest,
                              tn_error *err) {
    (void)snapshot, (void)part, (void)digest, (void)err;
    return TN_OK;
}

/* ---- Threads ---- */

void tn_thread_main(tn_thread *own) {
    own->work(own->argument);
    own->has_ended = true;
}

bool tn_thread_start(tn_thread *thread, void (*work)(void *argument), void *argument) {
    *thread = (tn_thread){work, argument, .stack = malloc(TN_LEAST_STACK)};
    if (thread->stack)
        tn_js_start_thread(thread, thread->stack + TN_LEAST_STACK);
    return thread->stack != NULL;
}

/* A page's own thread may not sleep. */
void tn_thread_join(tn_thread *thread) {
    while (!thread->has_ended)
        continue;
    free(thread->stack);
}

void tn_thread_sleep(tn_thread *own) {
    while (!atomic_exchange(&own->woken, false))
        tn_js_wait_while_zero(&own->woken);
}

void tn_thread_wake(tn_thread *thread) {
    thread->woken = true;
    tn_js_notify(&thread->woken);
}

void tn_thread_yield(void) {}

uint32_t tn_process_id(void) {
    return 1;
}
