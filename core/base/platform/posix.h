/* What the posix_ files share, and what they leave to each system's own file. That file also has
 * tn_expect_writes, tn_cpu_count and tn_container. */
#ifndef TENON_BASE_PLATFORM_POSIX_H
#define TENON_BASE_PLATFORM_POSIX_H

#include "base/platform/platform.h"

#include <sys/stat.h>

/* Fails with "cannot ACTION: " and the text for errno. */
tn_status tn_fail_with_errno(tn_error *err, const char *action);

/* Opens a regular file that fits the address space, for reading. */
tn_status tn_open_regular(const char *path, int *file, struct stat *about, tn_error *err);

/* tn_replace_pages, by means that every system has. */
bool tn_copy_over_pages(void *pages, void *fresh, size_t size);

/* ---- From each system ---- */

bool tn_has_raised_privileges(void);

/* ---- From each system: memory. Addresses are those of pages. ---- */

/* The bytes of a huge page; 0 if a program cannot ask for them. */
extern const size_t tn_huge_page;

void tn_prefer_pages(void *pages, size_t size, bool huge);

/* Frees pages that came from malloc, which then read as zeros. False if they stay as they are. */
bool tn_zero_pages(void *pages, size_t size);

/* Puts the read-only pages `fresh` in the place of a private mapping with the same contents, which
 * other threads may be reading. `fresh` is gone unless this fails, which sets errno. */
bool tn_replace_pages(void *pages, void *fresh, size_t size);

/* ---- From each system: files. Failures set errno. ---- */

struct timespec tn_modified_at(const struct stat *about);

/* Whether a path, with what lstat says of it, stands for an open file, as /dev/stdout's does. */
bool tn_names_descriptor(const char *path, const struct stat *about);

/* Opens a new file with no name, for writing; -1 if there are no such files in this folder. */
int tn_create_unnamed(const char *folder, mode_t mode);

bool tn_link_open_file(int file, const char *path);

/* Copies the access control list and other extended attributes, as far as it can. */
void tn_copy_attributes(const char *from, int to);

/* Waits until the file is on the disk. */
bool tn_flush_file(int file);

#endif
