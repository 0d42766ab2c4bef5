/* The calls of POSIX that the tests make and MinGW lacks. */
#ifndef TENON_TESTS_WINDOWS_POSIX_CALLS_H
#define TENON_TESTS_WINDOWS_POSIX_CALLS_H

#include <direct.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define mkdir(path, mode) _mkdir(path)

int setenv(const char *name, const char *value, int overwrites);
void *memmem(const void *bytes, size_t size, const void *part, size_t part_size);
ssize_t pwrite(int file, const void *data, size_t size, int64_t offset);

#endif
