#define _GNU_SOURCE /* for dladdr */

#include "base/platform/posix.h"

#include "base/error.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Large blocks ask for huge pages: weights then stream with fewer TLB misses, and are first written
 * with fewer page faults. The part beyond the last whole huge page keeps small ones. */
static void *default_allocate(void *context, size_t size) {
    void *memory;
    (void)context;
    if (!tn_huge_page || size < tn_huge_page)
        return malloc(size);
    if (posix_memalign(&memory, tn_huge_page, size) != 0)
        return NULL;
    tn_prefer_pages(memory, size - size % tn_huge_page, true);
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
    if (size >= tn_huge_page / 2 && heap->allocator.allocate == default_allocate)
        tn_prefer_pages((char *)memory - before, before + size, false);
}

/* An application's allocator may map a file, whose pages would not come back as zeros. */
void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size) {
    const size_t vast = (size_t)256 << 10, page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = memory;
    if (size >= vast && size > 2 * page && heap->allocator.allocate == default_allocate) {
        const size_t before = (0 - (uintptr_t)start) % page, whole = (size - before) / page * page;
        if (tn_zero_pages(start + before, whole)) {
            memset(start, 0, before);
            start += before + whole;
            size -= before + whole;
        }
    }
    memset(start, 0, size);
}

/* Readers see the same bytes before and after each page is copied. */
bool tn_copy_over_pages(void *pages, void *fresh, size_t size) {
    if (mprotect(pages, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    memcpy(pages, fresh, size);
    mprotect(pages, size, PROT_READ);
    munmap(fresh, size);
    return true;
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

tn_status tn_environment(tn_heap *heap, const char *name, char **value, tn_error *err) {
    const char *text = tn_has_raised_privileges() ? NULL : getenv(name);
    *value = text ? tn_alloc_string(heap, text, strlen(text), err) : NULL;
    return text && !*value ? TN_ERROR_MEMORY : TN_OK;
}
