/* What the tools and their libraries ask of an operating system's files and memory. Paths are
 * UTF-8. A failure leaves its cause in errno. */
#ifndef TENON_TOOLS_PLATFORM_FILES_H
#define TENON_TOOLS_PLATFORM_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* os_char is the character of the system's own paths. */
#ifdef _WIN32
typedef wchar_t os_char;
#define OS_NULL_FILE "NUL"
#else
typedef char os_char;
#define OS_NULL_FILE "/dev/null"
#endif

/* Marks a function that takes a format and a va_list, as TN_PRINTF does one with "...". */
#ifdef __clang__
#define OS_VPRINTF(index) __attribute__((format(printf, index, 0)))
#else
#define OS_VPRINTF(index) __attribute__((format(gnu_printf, index, 0)))
#endif

/* On the heap; NULL if there is no memory. */
char *os_to_utf8(const os_char *text);

/* The length of all that comes before the file's own name. */
size_t os_folder_length(const char *path);

/* Whether it names something like a terminal or the null file, which keeps nothing. */
bool os_is_device(const char *path);

typedef struct os_file_facts {
    bool is_regular, is_folder;
    uint64_t size;
    uint64_t device, number; /* tell files apart, unless `number` is 0 */
} os_file_facts;

/* Follows links. */
bool os_describe_path(const char *path, os_file_facts *facts);
bool os_describe_file(FILE *file, os_file_facts *facts);

/* For reading bytes. */
FILE *os_open(const char *path);

/* Calls `visit` with the name of each entry, "." and ".." included. */
bool os_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context);

bool os_make_folder(const char *path);

/* `alignment` is a power of two, and no less than a pointer's. */
void *os_allocate_aligned(size_t alignment, size_t size);
void os_release_aligned(void *memory);

#endif
