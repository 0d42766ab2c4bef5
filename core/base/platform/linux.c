/* Linux, with glibc, musl or Android's C library. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/posix.h"

#include "base/platform/container.h"
#include "base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

const size_t tn_huge_page = (size_t)2 << 20;

void tn_prefer_pages(void *pages, size_t size, bool huge) {
    madvise(pages, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

bool tn_zero_pages(void *pages, size_t size) {
    return madvise(pages, size, MADV_DONTNEED) == 0;
}

bool tn_replace_pages(void *pages, void *fresh, size_t size) {
    return mremap(fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == pages;
}

void tn_expect_writes(void *memory, size_t size) {
    const int populate_write = 23; /* which older C libraries have no name for */
    const size_t worth_a_system_call = 16384;
    if (size >= worth_a_system_call) {
        const size_t lead = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)memory - lead, lead + size, populate_write);
    }
}

struct timespec tn_modified_at(const struct stat *about) {
    return about->st_mtim;
}

bool tn_names_descriptor(const char *path, const struct stat *about) {
    struct stat proc;
    (void)path;
    return S_ISLNK(about->st_mode) && lstat("/proc/self", &proc) == 0 &&
           proc.st_dev == about->st_dev;
}

int tn_create_unnamed(const char *folder, mode_t mode) {
#ifdef __ANDROID__
    const bool can_name_it_later = false; /* an app may make no hard links */
#else
    const bool can_name_it_later = tn_is_folder("/proc/self/fd");
#endif
    return can_name_it_later ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode) : -1;
}

bool tn_link_open_file(int file, const char *path) {
    char source[40];
    tn_format(source, sizeof source, "/proc/self/fd/%d", file);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

void tn_copy_attributes(const char *from, int to) {
    char list[1024], value[4096];
    const ssize_t length = listxattr(from, list, sizeof list);
    fremovexattr(to, "system.posix_acl_access"); /* the folder's default */
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(list + at) + 1) {
        const ssize_t size = getxattr(from, list + at, value, sizeof value);
        if (size >= 0)
            fsetxattr(to, list + at, value, (size_t)size, 0);
    }
}

bool tn_flush_file(int file) {
    return fsync(file) == 0;
}

bool tn_has_raised_privileges(void) {
    return getauxval(AT_SECURE);
}

uint32_t tn_cpu_count(void) {
    cpu_set_t allowed;
    const long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (uint32_t)count : 1;
}

tn_container_limits tn_container(void) {
    return tn_read_container_limits("/proc/self");
}
