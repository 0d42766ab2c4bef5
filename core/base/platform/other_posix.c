/* Any other system, by what POSIX alone offers. */
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/posix.h"

#include "base/platform/container.h"

#include <errno.h>
#include <unistd.h>

const size_t tn_huge_page = 0;

void tn_prefer_pages(void *pages, size_t size, bool huge) {
    (void)pages, (void)size, (void)huge;
}

bool tn_zero_pages(void *pages, size_t size) {
    (void)pages, (void)size;
    return false;
}

bool tn_replace_pages(void *pages, void *fresh, size_t size) {
    return tn_copy_over_pages(pages, fresh, size);
}

void tn_expect_writes(void *memory, size_t size) {
    (void)memory, (void)size;
}

struct timespec tn_modified_at(const struct stat *about) {
    return about->st_mtim;
}

bool tn_names_descriptor(const char *path, const struct stat *about) {
    (void)about;
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

int tn_create_unnamed(const char *folder, mode_t mode) {
    (void)folder, (void)mode;
    return -1;
}

bool tn_link_open_file(int file, const char *path) {
    (void)file, (void)path;
    errno = ENOTSUP;
    return false;
}

void tn_copy_attributes(const char *from, int to) {
    (void)from, (void)to;
}

bool tn_flush_file(int file) {
    return fsync(file) == 0;
}

bool tn_has_raised_privileges(void) {
    return getuid() != geteuid() || getgid() != getegid();
}

uint32_t tn_cpu_count(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (uint32_t)count : 1;
}

tn_container_limits tn_container(void) {
    return (tn_container_limits){0};
}
