#include "support/support.h"
#include "support/windows/glob.h"

#include <stdlib.h>
#include <windows.h>

int setenv(const char *name, const char *value, int overwrites) {
    return overwrites || !getenv(name) ? _putenv_s(name, value) : 0;
}

void *memmem(const void *bytes, size_t size, const void *part, size_t part_size) {
    for (size_t at = 0; at + part_size <= size; at++)
        if (memcmp((const char *)bytes + at, part, part_size) == 0)
            return (char *)bytes + at;
    return NULL;
}

ssize_t pwrite(int file, const void *data, size_t size, int64_t offset) {
    return _lseeki64(file, offset, SEEK_SET) == offset ? _write(file, data, (unsigned)size) : -1;
}

static void add_matches(const char *pattern, glob_t *found) {
    const int plain = (int)strcspn(pattern, "{");
    if (pattern[plain]) {
        for (const char *at = pattern + plain; *at != '}'; at += 1 + strcspn(at + 1, ",}"))
            add_matches(test_format("%.*s%.*s%s", plain, pattern, (int)strcspn(at + 1, ",}"),
                                    at + 1, strchr(at, '}') + 1),
                        found);
        return;
    }
    const char *star = strchr(pattern, '*'), *rest = star ? star + strcspn(star, "/") : "";
    const char *start = star ? test_format("%.*s", (int)(rest - pattern), pattern) : pattern;
    WIN32_FIND_DATAA entry;
    HANDLE search = FindFirstFileA(start, &entry);
    for (bool more = search != INVALID_HANDLE_VALUE; more; more = FindNextFileA(search, &entry)) {
        const char *path =
            test_format("%.*s%s%s", (int)tn_folder_length(start), start, entry.cFileName, rest);
        if (entry.cFileName[0] != '.' && *rest) {
            add_matches(path, found);
        } else if (entry.cFileName[0] != '.') {
            char **paths = realloc(found->gl_pathv, (found->gl_pathc + 1) * sizeof *paths);
            ck_assert_ptr_nonnull(paths);
            found->gl_pathv = paths;
            paths[found->gl_pathc++] = (char *)path;
        }
    }
    FindClose(search);
}

int glob(const char *pattern, int flags, void *on_error, glob_t *found) {
    (void)flags, (void)on_error;
    *found = (glob_t){0};
    add_matches(pattern, found);
    return found->gl_pathc ? 0 : GLOB_NOMATCH;
}

void globfree(glob_t *found) {
    free(found->gl_pathv);
}
