/* How each system spells paths. They are UTF-8, and '/' separates folders on all of them. */
#ifndef TENON_BASE_PLATFORM_PATHS_H
#define TENON_BASE_PLATFORM_PATHS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define TN_SEPARATORS "\\/" /* of folders; the first is the usual one */
#define TN_LIST_SEPARATOR ";"
#define TN_DRIVE_MARK ':'
#define TN_NULL_FILE "NUL"
#else
#define TN_SEPARATORS "/"
#define TN_LIST_SEPARATOR ":"
#define TN_DRIVE_MARK '/' /* there are no drives */
#define TN_NULL_FILE "/dev/null"
#endif

#if defined _WIN32
#define TN_LIBRARY_SUFFIX ".dll"
#elif defined __APPLE__
#define TN_LIBRARY_SUFFIX ".dylib"
#else
#define TN_LIBRARY_SUFFIX ".so"
#endif

static inline bool tn_is_separator(char c) {
    return c == '/' || c == TN_SEPARATORS[0];
}

/* The length of all that comes before the file's own name. */
static inline size_t tn_folder_length(const char *path) {
    size_t length = 0;
    for (size_t i = 0; path[i]; i++)
        if (tn_is_separator(path[i]) || path[i] == TN_DRIVE_MARK)
            length = i + 1;
    return length;
}

/* Whether a path that a file gives leads to somewhere within the folder that it starts from. It
 * goes by the spelling alone, so that a refusal tells nothing of the files outside. */
static inline bool tn_path_stays_inside(const char *path, size_t length) {
    size_t depth = 0;
    for (size_t start = 0, end = 0; start < length; start = ++end) {
        size_t dots = 0;
        for (; end < length && !tn_is_separator(path[end]); end++) {
            if (path[end] == '\0' || path[end] == TN_DRIVE_MARK)
                return false;
            dots += path[end] == '.';
        }
        const bool is_name = dots < end - start || dots > 2;
        if (end == 0 || (!is_name && dots == 2 && depth-- == 0))
            return false;
        depth += is_name;
    }
    return length > 0;
}

#endif
