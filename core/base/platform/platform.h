/* Everything that the core asks of an operating system. meson.build lists each system's files. */
#ifndef TENON_BASE_PLATFORM_H
#define TENON_BASE_PLATFORM_H

#include "base/heap.h"
#include "base/platform/paths.h"

/* ---- Memory and time ---- */

tn_allocator tn_default_allocator(void);

/* The bytes of memory that the machine has; 0 if that is not known. */
uint64_t tn_machine_memory(void);

/* Says that little of this memory from the heap may ever be used, so that it takes small pages. */
void tn_expect_sparse_use(const tn_heap *heap, void *memory, size_t size);

/* Zeroes memory from the heap. A vast block may then take no pages until it is used. */
void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size);

/* Says that all of this memory is about to be written. Its pages then come at once, which takes
 * half the time of a fault for each. */
void tn_expect_writes(void *memory, size_t size);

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

/* Whether anything has this name, even a link that leads nowhere. */
bool tn_path_is_taken(const char *path);

/* Follows links. False if either is missing. */
bool tn_is_same_file(const char *a, const char *b);

/* The absolute path, with every link followed, on the heap. */
tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err);

/* Calls `visit` with the name of each entry. A folder that cannot be read has none. */
void tn_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context);

/* ---- Snapshots. Only a build with an operating system has these. ---- */

typedef struct tn_file_stamp {
    uint64_t device, number, size, modified;
} tn_file_stamp;

/* A file's bytes in read-only memory of their own, which no change to the file can reach. */
typedef struct tn_file_snapshot {
    tn_mapping bytes;
    tn_file_stamp stamp;
    int file; /* open if `can_drop` */
    bool can_drop;
} tn_file_snapshot;

/* Errors are as tn_map_file's. Releasing also accepts one that is all zeros. */
tn_status tn_snapshot_take(const char *path, tn_file_snapshot *snapshot, tn_error *err);
void tn_snapshot_release(tn_file_snapshot *snapshot);

/* Whether the path still leads to the file, as it was. */
bool tn_snapshot_is_of(const tn_file_snapshot *snapshot, const char *path);

/* Frees the pages within a part of the bytes, which then show the file as a mapping does. False if
 * they stay, as they do once the file has changed. */
bool tn_snapshot_drop(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t *digest);

/* Undoes that, or fails if the file no longer has the same bytes there. */
tn_status tn_snapshot_restore(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t digest,
                              tn_error *err);

/* ---- Drafts: the steps of base/save.h. Errors leave the path to the caller. ---- */

enum {
    TN_PATH_ROOM = 4096
};

/* A file's contents, in order. */
typedef struct tn_pieces {
    const tn_bytes *items;
    size_t count;
} tn_pieces;

/* A file that is complete and on the disk, but has not yet taken its target's place. */
typedef struct tn_draft {
    int file; /* -1 if there is none */
    bool is_stream, is_named;
    char target[TN_PATH_ROOM], temporary[TN_PATH_ROOM + 32];
} tn_draft;

/* Follows links, to a file that need not exist. A stream is anything else than a regular file. */
tn_status tn_find_target(const char *path, char target[TN_PATH_ROOM], bool *is_stream,
                         tn_error *err);

/* Fails for a file that exists and may not be written. */
tn_status tn_check_writable(const char *path, tn_error *err);

/* The draft gets the rights of the file at `like`, or without that of the file at `path`. A stream
 * is written at once. Close the draft even after a failure. */
tn_status tn_draft_write(tn_draft *draft, const char *path, const char *like, tn_pieces contents,
                         tn_error *err);

/* The same, as a second name for a file that exists. */
tn_status tn_draft_link(tn_draft *draft, const char *path, const char *existing, tn_error *err);

/* Puts it in the place of its target, or of another file in the same folder, in one step. */
tn_status tn_draft_publish(tn_draft *draft, tn_error *err);
tn_status tn_draft_publish_as(tn_draft *draft, const char *path, tn_error *err);

/* One that was not published is gone. */
void tn_draft_close(tn_draft *draft);

void tn_remove_file(const char *path);

/* A turn at several steps in the folder of a file. Other turns there wait, for some seconds at
 * most, and the signals that ask the process to end wait too. */
typedef struct tn_turn {
    bool has_begun;
    int folder;
    unsigned held_signals;
} tn_turn;

void tn_turn_begin(tn_turn *turn, const char *path);
void tn_turn_end(tn_turn *turn); /* also accepts one that is all zeros */

/* ---- Plugins ---- */

typedef void tn_symbol(void);

/* A library is never unloaded: a thread that it started may outlive its last use. */
tn_status tn_library_open(const char *path, void **library, tn_error *err);
tn_symbol *tn_library_symbol(void *library, const char *name);
void tn_library_close(void *library);

/* The folder that libtenon was loaded from, on the heap; NULL if that is not known. */
tn_status tn_library_folder(tn_heap *heap, char **folder, tn_error *err);

/* On the heap; NULL if it is not set, or if the process runs with raised privileges. */
tn_status tn_environment(tn_heap *heap, const char *name, char **value, tn_error *err);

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
