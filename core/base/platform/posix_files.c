#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/posix.h"

#include "base/checked.h"
#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tn_status tn_fail_with_errno(tn_error *err, const char *action) {
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer) == 0 ? buffer : "unknown error";
    return tn_fail(err, TN_ERROR_IO, "cannot %s: %s", action, cause);
}

static tn_status check_regular(int file, struct stat *about, tn_error *err) {
    if (fstat(file, about) != 0)
        return tn_fail_with_errno(err, "read");
    if (!S_ISREG(about->st_mode))
        return tn_fail(err, TN_ERROR_IO, "is %s",
                       S_ISDIR(about->st_mode) ? "a folder, not a file" : "not a regular file");
    if ((uint64_t)about->st_size > PTRDIFF_MAX)
        return tn_fail(err, TN_ERROR_LIMIT, "is too large for this machine's address space");
    return TN_OK;
}

tn_status tn_open_regular(const char *path, int *file, struct stat *about, tn_error *err) {
    *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block */
    if (*file < 0)
        return tn_fail_with_errno(err, "open");
    const tn_status status = check_regular(*file, about, err);
    if (status != TN_OK)
        close(*file);
    return status;
}

tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err) {
    struct stat about = {0};
    int file;
    *mapping = (tn_mapping){0};
    TN_TRY(tn_open_regular(path, &file, &about, err));
    const size_t size = (size_t)about.st_size;
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    const bool mapped = data != MAP_FAILED; /* NOLINT(performance-no-int-to-ptr) */
    const tn_status status = mapped ? TN_OK : tn_fail_with_errno(err, "map");
    if (mapped)
        *mapping = (tn_mapping){data, size};
    close(file);
    return status;
}

void tn_unmap_file(tn_mapping *mapping) {
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (tn_mapping){0};
}

void tn_evict_mapped(const void *data, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = (uintptr_t)data % page;
    madvise((char *)data - lead, lead + size, MADV_DONTNEED);
}

bool tn_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err) {
    char buffer[PATH_MAX];
    *resolved = NULL;
    if (!realpath(path, buffer))
        return tn_fail_with_errno(err, "open");
    *resolved = tn_alloc_string(heap, buffer, strlen(buffer), err);
    return *resolved ? TN_OK : TN_ERROR_MEMORY;
}

void tn_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(context, entry->d_name);
    closedir(folder);
}
