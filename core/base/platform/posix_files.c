#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/platform.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_status fail_with_errno(tn_error *err, const char *action) {
    char buffer[128];
#ifdef __GLIBC__
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
#else
    const char *cause = strerror_r(errno, buffer, sizeof buffer) == 0 ? buffer : "unknown error";
#endif
    return tn_fail(err, TN_ERROR_IO, "cannot %s: %s", action, cause);
}

static tn_status map_open_file(int file, tn_mapping *mapping, tn_error *err) {
    struct stat about;
    if (fstat(file, &about) != 0)
        return fail_with_errno(err, "read");
    if (!S_ISREG(about.st_mode))
        return tn_fail(err, TN_ERROR_IO, "is %s",
                       S_ISDIR(about.st_mode) ? "a folder, not a file" : "not a regular file");
    if ((uint64_t)about.st_size > PTRDIFF_MAX)
        return tn_fail(err, TN_ERROR_LIMIT, "is too large for this machine's address space");
    const size_t size = (size_t)about.st_size;
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (data == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return fail_with_errno(err, "map");
    *mapping = (tn_mapping){data, size};
    return TN_OK;
}

tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err) {
    *mapping = (tn_mapping){0};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block */
    if (file < 0)
        return fail_with_errno(err, "open");
    const tn_status status = map_open_file(file, mapping, err);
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
        return fail_with_errno(err, "open");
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

static bool write_all(int file, const char *data, size_t size) {
    while (size) {
        const ssize_t written = write(file, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        }
    }
    return true;
}

static tn_status write_pieces(const char *path, int flags, const tn_bytes *pieces, size_t count,
                              tn_error *err) {
    const int file = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (file < 0)
        return fail_with_errno(err, "create");
    bool written = true;
    for (size_t i = 0; written && i < count; i++)
        written = write_all(file, pieces[i].data, pieces[i].size);
    written = written && (fsync(file) == 0 || errno == EINVAL);
    const tn_status status = written ? TN_OK : fail_with_errno(err, "write");
    return close(file) != 0 && status == TN_OK ? fail_with_errno(err, "write") : status;
}

/* Makes a rename last through a power cut. Cuts `path` down to its folder. */
static void sync_folder_of(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        slash[1] = '\0';
    const int folder = open(slash ? path : ".", O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static tn_status replace_file(tn_heap *heap, const char *path, const tn_bytes *pieces, size_t count,
                              tn_error *err) {
    const size_t length = strlen(path), suffix_room = 40;
    char *temporary = tn_alloc(heap, length + suffix_room, 1, err);
    if (!temporary)
        return TN_ERROR_MEMORY;
    memcpy(temporary, path, length + 1);
    tn_format(temporary + length, suffix_room, ".%x-%llx.tmp", (unsigned)getpid(),
              (unsigned long long)tn_clock());
    tn_status status = write_pieces(temporary, O_CREAT | O_EXCL, pieces, count, err);
    if (status == TN_OK && rename(temporary, path) != 0)
        status = fail_with_errno(err, "replace");
    if (status == TN_OK)
        sync_folder_of(temporary);
    else
        unlink(temporary);
    tn_free(heap, temporary);
    return status;
}

tn_status tn_write_file(tn_heap *heap, const char *path, const tn_bytes *pieces, size_t count,
                        tn_error *err) {
    struct stat about;
    const bool special = stat(path, &about) == 0 && !S_ISREG(about.st_mode); /* as /dev/null is */
    return tn_context(err,
                      special ? write_pieces(path, 0, pieces, count, err)
                              : replace_file(heap, path, pieces, count, err),
                      "%s", path);
}
