/* What firmware and WebAssembly both lack: virtual memory, folders, saving, plugins, and any other
 * thread that calls the library. */
#include "base/platform/platform.h"

#include "base/error.h"
#include "base/platform/container.h"

static tn_status fail_without_files(tn_error *err) {
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "this build has no files");
}

uint64_t tn_machine_memory(void) {
    return 0;
}

tn_container_limits tn_container(void) {
    return (tn_container_limits){0};
}

void tn_expect_sparse_use(const tn_heap *heap, void *memory, size_t size) {
    (void)heap, (void)memory, (void)size;
}

void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size) {
    (void)heap;
    memset(memory, 0, size);
}

void tn_expect_writes(void *memory, size_t size) {
    (void)memory, (void)size;
}

void tn_evict_mapped(const void *data, size_t size) {
    (void)data, (void)size;
}

bool tn_is_folder(const char *path) {
    (void)path;
    return false;
}

void tn_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context) {
    (void)path, (void)visit, (void)context;
}

bool tn_path_is_taken(const char *path) {
    (void)path;
    return false;
}

tn_status tn_draft_write(tn_draft *draft, const char *path, const char *like, tn_pieces contents,
                         tn_error *err) {
    (void)draft, (void)path, (void)like, (void)contents;
    return fail_without_files(err);
}

tn_status tn_draft_publish(tn_draft *draft, tn_error *err) {
    (void)draft;
    return fail_without_files(err);
}

void tn_draft_close(tn_draft *draft) {
    (void)draft;
}

tn_status tn_library_open(const char *path, void **library, tn_error *err) {
    (void)path, (void)library;
    return fail_without_files(err);
}

tn_symbol *tn_library_symbol(void *library, const char *name) {
    (void)library, (void)name;
    return NULL;
}

void tn_library_close(void *library) {
    (void)library;
}

tn_status tn_library_folder(tn_heap *heap, char **folder, tn_error *err) {
    (void)heap, (void)err;
    *folder = NULL;
    return TN_OK;
}

tn_status tn_environment(tn_heap *heap, const char *name, char **value, tn_error *err) {
    (void)heap, (void)name, (void)err;
    *value = NULL;
    return TN_OK;
}

tn_status tn_mutex_create(tn_heap *heap, tn_mutex **mutex, tn_error *err) {
    (void)heap, (void)err;
    *mutex = NULL;
    return TN_OK;
}

void tn_mutex_destroy(tn_heap *heap, tn_mutex *mutex) {
    (void)heap, (void)mutex;
}

void tn_mutex_lock(tn_mutex *mutex) {
    (void)mutex;
}

void tn_mutex_unlock(tn_mutex *mutex) {
    (void)mutex;
}

uint32_t tn_cpu_count(void) {
    return 1;
}
