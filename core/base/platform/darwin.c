/* macOS. */
#include "base/platform/posix.h"

#include "base/platform/container.h"

#include <copyfile.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysctl.h>
#include <unistd.h>

const size_t tn_huge_page = 0;

void tn_prefer_pages(void *pages, size_t size, bool huge) {
    (void)pages, (void)size, (void)huge;
}

/* Pages that madvise frees may keep their contents here. */
bool tn_zero_pages(void *pages, size_t size) {
    return mmap(pages, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) ==
           pages;
}

bool tn_replace_pages(void *pages, void *fresh, size_t size) {
    return tn_copy_over_pages(pages, fresh, size);
}

void tn_expect_writes(void *memory, size_t size) {
    (void)memory, (void)size;
}

struct timespec tn_modified_at(const struct stat *about) {
    return about->st_mtimespec;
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
    char source[MAXPATHLEN];
    return fcntl(file, F_GETPATH, source) == 0 && link(source, path) == 0;
}

void tn_copy_attributes(const char *from, int to) {
    const int source = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source < 0)
        return;
    fcopyfile(source, to, NULL, COPYFILE_ACL | COPYFILE_XATTR);
    close(source);
}

/* fsync leaves the data in the drive's cache, but is all that some file systems have. */
bool tn_flush_file(int file) {
    return fcntl(file, F_FULLFSYNC) == 0 || fsync(file) == 0;
}

bool tn_has_raised_privileges(void) {
    return issetugid();
}

/* A layer's threads end together, so the efficiency cores would hold the others up. */
uint32_t tn_cpu_count(void) {
    int count = 0;
    if (sysctlbyname("hw.perflevel0.logicalcpu", &count, &(size_t){sizeof count}, NULL, 0) != 0)
        count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (uint32_t)count : 1;
}

tn_container_limits tn_container(void) {
    return (tn_container_limits){0};
}
