#define _DEFAULT_SOURCE

#include "platform/files.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *os_to_utf8(const os_char *text) {
    return strdup(text);
}

size_t os_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

bool os_is_device(const char *path) {
    struct stat about;
    return strncmp(path, "/dev/", strlen("/dev/")) == 0 &&
           (os_folder_length(path) == strlen("/dev/") ||
            strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
            (stat(path, &about) == 0 && !S_ISREG(about.st_mode)));
}

static os_file_facts facts_of(const struct stat *about) {
    return (os_file_facts){S_ISREG(about->st_mode), S_ISDIR(about->st_mode),
                           (uint64_t)about->st_size, about->st_dev, about->st_ino};
}

bool os_describe_path(const char *path, os_file_facts *facts) {
    struct stat about;
    if (stat(path, &about) != 0)
        return false;
    *facts = facts_of(&about);
    return true;
}

bool os_describe_file(FILE *file, os_file_facts *facts) {
    struct stat about;
    if (fstat(fileno(file), &about) != 0)
        return false;
    *facts = facts_of(&about);
    return true;
}

FILE *os_open(const char *path) {
    return fopen(path, "rbe");
}

bool os_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        visit(context, entry->d_name);
    closedir(folder);
    return true;
}

bool os_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

void *os_allocate_aligned(size_t alignment, size_t size) {
    void *memory;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

void os_release_aligned(void *memory) {
    free(memory);
}
