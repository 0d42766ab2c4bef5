/* What the windows_ files share. */
#ifndef TENON_TOOLS_PLATFORM_WINDOWS_SHARED_H
#define TENON_TOOLS_PLATFORM_WINDOWS_SHARED_H

#include "platform/files.h"

#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>

/* On the heap; NULL if there is no memory, or if the text is not UTF-8. */
wchar_t *os_to_wide(const char *text);

/* Sets errno from GetLastError, and gives false. */
bool os_pass_on_error(void);

/* Takes the handle, which may be the invalid one. */
FILE *os_stream_for(HANDLE file, const char *mode);

static inline HANDLE os_handle_of(FILE *file) {
    return (HANDLE)_get_osfhandle(_fileno(file)); /* NOLINT(performance-no-int-to-ptr) */
}

#endif
