/* What the windows_ files share. They use the wide functions alone, so that paths are UTF-8
 * whatever the application's code page is. */
#ifndef TENON_BASE_PLATFORM_WINDOWS_SHARED_H
#define TENON_BASE_PLATFORM_WINDOWS_SHARED_H

#include "base/platform/platform.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* Our open files keep no other program from anything. */
#define TN_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* One read or write takes a 32-bit count, and a network drive less. */
#define TN_MOST_AT_ONCE ((size_t)16 << 20)

typedef struct tn_wide_path {
    wchar_t text[TN_PATH_ROOM + 64];
} tn_wide_path;

/* The absolute path, in a form that may be longer than MAX_PATH. These, like all that give a bool
 * or a handle here, leave the cause of a failure to GetLastError. */
bool tn_widen_path(const char *path, tn_wide_path *wide);
bool tn_narrow_path(const wchar_t *wide, char path[TN_PATH_ROOM]);

/* Whether it is NUL, CON, a pipe or the like. */
bool tn_is_device(const tn_wide_path *wide);

/* Opens a file or a folder that exists, following links. NULL after a failure. */
HANDLE tn_open_existing(const char *path, DWORD access);

/* Opens a regular file for reading. */
tn_status tn_open_regular(const char *path, HANDLE *file, tn_file_stamp *stamp, tn_error *err);

bool tn_stamp_file(HANDLE file, tn_file_stamp *stamp);
bool tn_stamp_path(const char *path, tn_file_stamp *stamp);

/* The absolute path, with every link followed. */
bool tn_final_path(const char *path, char resolved[TN_PATH_ROOM]);

/* Fails with "cannot ACTION: " and the text for GetLastError. */
tn_status tn_fail_with_last_error(tn_error *err, const char *action);

#endif
