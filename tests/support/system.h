/* What the tests do in another way on each system: see posix.c and windows/. */
#ifndef TENON_TESTS_SYSTEM_H
#define TENON_TESTS_SYSTEM_H

#include "base/platform/paths.h"
#include "platform/files.h"

#ifdef _WIN32
#include "support/windows/posix_calls.h"
#define TEST_IS_WINDOWS 1
#define TEST_PROGRAM_SUFFIX ".exe"
#else
#define TEST_IS_WINDOWS 0
#define TEST_PROGRAM_SUFFIX ""
#endif

/* The process's memory, as the system counts it. */
typedef struct test_pages {
    long mapped, resident;
    long page_size;
} test_pages;

test_pages test_count_pages(void);

/* In the system's own characters. It lasts until the test ends. */
const os_char *test_native_path(const char *path);

/* A new, empty one. The path lasts until the test ends. */
const char *test_make_temporary_folder(void);

/* Calls `visit` with each regular file before it goes. */
void test_remove_folder(const char *path, void (*visit)(const char *path));

/* False if the system makes no links for this user. */
bool test_make_link(const char *target, const char *path);

/* Where tests share a process, puts back the current directory and the standard input. */
void test_restore_process(void);

/* Runs a program with its output going to two files, and gives its exit status. A crash gives a
 * negative number. The words end with NULL. */
int test_run_program(const char *const *words, const char *out, const char *err);

/* Makes a few bytes the standard input, through a pipe. */
void test_pipe_to_input(const void *data, size_t size);

#endif
