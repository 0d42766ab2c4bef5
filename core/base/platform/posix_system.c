#define _GNU_SOURCE

#include "base/platform/platform.h"

#include "base/error.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Large blocks ask for huge pages: weights then stream with fewer TLB misses, and are first written
 * with fewer page faults. The part beyond the last whole huge page keeps small ones. */
static const size_t huge_page = (size_t)2 << 20;

static void *default_allocate(void *context, size_t size) {
    void *memory;
    (void)context;
    if (size < huge_page)
        return malloc(size);
    if (posix_memalign(&memory, huge_page, size) != 0)
        return NULL;
    madvise(memory, size - size % huge_page, MADV_HUGEPAGE);
    return memory;
}

static void default_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

tn_allocator tn_default_allocator(void) {
    return (tn_allocator){default_allocate, default_release, NULL};
}

uint64_t tn_machine_memory(void) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

void tn_expect_sparse_use(const tn_heap *heap, void *memory, size_t size) {
    const size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    if (size >= huge_page / 2 && heap->allocator.allocate == default_allocate)
        madvise((char *)memory - before, before + size, MADV_NOHUGEPAGE);
}

/* Pages that are dropped come back as zeros, unless an application's allocator maps a file. */
void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size) {
    const size_t vast = (size_t)256 << 10, page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = memory;
    if (size >= vast && size > 2 * page && heap->allocator.allocate == default_allocate) {
        const size_t before = (0 - (uintptr_t)start) % page, whole = (size - before) / page * page;
        if (madvise(start + before, whole, MADV_DONTNEED) == 0) {
            memset(start, 0, before);
            start += before + whole;
            size -= before + whole;
        }
    }
    memset(start, 0, size);
}

void tn_expect_writes(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
    const size_t worth_a_system_call = 16384;
    if (size >= worth_a_system_call) {
        const size_t lead = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)memory - lead, lead + size, MADV_POPULATE_WRITE);
    }
#else
    (void)memory, (void)size;
#endif
}

uint64_t tn_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

tn_status tn_library_open(const char *path, void **library, tn_error *err) {
    *library = NULL;
    if (access(path, F_OK) != 0)
        return tn_fail(err, TN_ERROR_NOT_FOUND, "there is no such file");
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (*library)
        return TN_OK;
    const char *cause = dlerror();
    const size_t length = strlen(path);
    if (strncmp(cause, path, length) == 0 && strncmp(cause + length, ": ", 2) == 0)
        cause += length + 2;
    return tn_fail(err, TN_ERROR_BACKEND, "cannot be loaded as a shared library: %s", cause);
}

tn_symbol *tn_library_symbol(void *library, const char *name) {
    return (tn_symbol *)dlsym(library, name);
}

void tn_library_close(void *library) {
    dlclose(library);
}

tn_status tn_library_folder(tn_heap *heap, char **folder, tn_error *err) {
    Dl_info about;
    *folder = NULL;
    /* A name without a slash is a program's, found through PATH: not in the current directory. */
    if (!dladdr((void *)tn_library_folder, &about) || !strchr(about.dli_fname, '/'))
        return TN_OK;
    const tn_status status = tn_resolve_path(heap, about.dli_fname, folder, err);
    if (status == TN_OK)
        *strrchr(*folder, '/') = '\0';
    return status == TN_ERROR_MEMORY ? status : TN_OK;
}

const char *tn_environment(const char *name) {
    return secure_getenv(name);
}

/* A pthread mutex that another thread holds at a fork stays locked in the child for ever. This one
 * names its holder's process, so that a child can take it over. It is held seldom and briefly, and
 * waiters poll. */
struct tn_mutex {
    _Atomic pid_t holder; /* 0 if it is free */
};

tn_status tn_mutex_create(tn_heap *heap, tn_mutex **mutex, tn_error *err) {
    *mutex = tn_alloc(heap, 1, sizeof **mutex, err);
    return *mutex ? TN_OK : TN_ERROR_MEMORY;
}

void tn_mutex_destroy(tn_heap *heap, tn_mutex *mutex) {
    tn_free(heap, mutex);
}

void tn_mutex_lock(tn_mutex *mutex) {
    const struct timespec pause = {.tv_nsec = 20000};
    const pid_t process = getpid();
    while (atomic_exchange(&mutex->holder, process) == process)
        nanosleep(&pause, NULL);
}

void tn_mutex_unlock(tn_mutex *mutex) {
    atomic_store(&mutex->holder, 0);
}

uint32_t tn_cpu_count(void) {
    cpu_set_t allowed;
    const long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (uint32_t)count : 1;
}
