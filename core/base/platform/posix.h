/* What the files of the POSIX platform share. */
#ifndef TENON_BASE_PLATFORM_POSIX_H
#define TENON_BASE_PLATFORM_POSIX_H

#include "base/platform/platform.h"

#include <sys/stat.h>

/* Fails with "cannot ACTION: " and the text for errno. */
tn_status tn_fail_with_errno(tn_error *err, const char *action);

/* Opens a regular file that fits the address space, for reading. */
tn_status tn_open_regular(const char *path, int *file, struct stat *about, tn_error *err);

#endif
