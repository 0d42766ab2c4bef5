/* As POSIX's, for patterns with * and {a,b}. The paths last until the test ends. */
#ifndef TENON_TESTS_WINDOWS_GLOB_H
#define TENON_TESTS_WINDOWS_GLOB_H

#include <stddef.h>

enum {
    GLOB_BRACE = 1,
    GLOB_NOMATCH = 3
};

typedef struct glob_t {
    size_t gl_pathc;
    char **gl_pathv;
} glob_t;

int glob(const char *pattern, int flags, void *on_error, glob_t *found);
void globfree(glob_t *found);

#endif
