/* Everything that the core asks of an operating system. */
#ifndef TENON_BASE_PLATFORM_H
#define TENON_BASE_PLATFORM_H

#include "base/heap.h"

/* ---- Memory and time ---- */

tn_allocator tn_default_allocator(void);

/* The bytes of memory that the machine has; 0 if that is not known. */
uint64_t tn_machine_memory(void);

/* Zeroes memory from the heap. A vast block may then take no pages until it is used. */
void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size);

/* Nanoseconds from some fixed moment. */
uint64_t tn_clock(void);

/* ---- Files ---- */

typedef struct tn_mapping {
    const uint8_t *data;
    size_t size;
} tn_mapping;

/* Maps a whole file, read-only. Errors give the cause, and leave the path to the caller. */
tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err);
void tn_unmap_file(tn_mapping *mapping);

/* Lets the system drop these pages of a mapping. They come back if they are read again. */
void tn_evict_mapped(const void *data, size_t size);

bool tn_is_folder(const char *path);

/* The absolute path, with every link followed, on the heap. */
tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err);

/* Calls `visit` with the name of each entry. A folder that cannot be read has none. */
void tn_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context);

/* Writes the pieces to a temporary file, syncs it and renames it to `path`, so that an earlier file
 * there survives any failure. Errors name the path. */
tn_status tn_write_file(tn_heap *heap, const char *path, const tn_bytes *pieces, size_t count,
                        tn_error *err);

/* ---- Plugins ---- */

typedef void tn_symbol(void);

/* A library is never unloaded: a thread that it started may outlive its last use. */
tn_status tn_library_open(const char *path, void **library, tn_error *err);
tn_symbol *tn_library_symbol(void *library, const char *name);
void tn_library_close(void *library);

/* The folder that libtenon was loaded from, on the heap; NULL if that is not known. */
tn_status tn_library_folder(tn_heap *heap, char **folder, tn_error *err);

/* NULL if it is not set, or if the process runs with raised privileges. */
const char *tn_environment(const char *name);

/* ---- Threads ---- */

typedef struct tn_mutex tn_mutex;

tn_status tn_mutex_create(tn_heap *heap, tn_mutex **mutex, tn_error *err);
void tn_mutex_destroy(tn_heap *heap, tn_mutex *mutex);
void tn_mutex_lock(tn_mutex *mutex);
void tn_mutex_unlock(tn_mutex *mutex);

/* The CPUs that this process may use. */
uint32_t tn_cpu_count(void);

/* A pool's workers start when they are first needed, and again after a fork. */
typedef struct tn_pool tn_pool;

tn_status tn_pool_create(tn_heap *heap, uint32_t threads, tn_pool **pool, tn_error *err);
void tn_pool_destroy(tn_heap *heap, tn_pool *pool);

/* See parallel_for in plugin.h. A NULL pool runs the tasks on the caller's thread. */
void tn_pool_run(tn_pool *pool, size_t count, void (*task)(void *, size_t, size_t), void *context);

#endif
