/* An entry is a file named after its key: a checksum of the key and the binary, then the binary.
 * Drivers trust a binary, and may crash on a damaged one. */
#define _POSIX_C_SOURCE 200809L
#include "opencl/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_ENTRY = 1 << 28
};

typedef struct path {
    char text[1024];
    size_t length;
} path;

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t tn_cl_hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, (const unsigned char *)text, strlen(text) + 1);
}

static bool append(path *to, const char *text) {
    const size_t length = strlen(text);
    if (length >= sizeof to->text - to->length)
        return false;
    memcpy(to->text + to->length, text, length + 1);
    to->length += length;
    return true;
}

static const char *absolute_folder(const char *variable) {
    const char *folder = getenv(variable);
    return folder && folder[0] == '/' ? folder : NULL;
}

static bool find_entry(uint64_t key, path *entry) {
    const char *cache = absolute_folder("XDG_CACHE_HOME"), *home = absolute_folder("HOME");
    char name[17] = {0};
    for (int i = 0; i < 16; i++)
        name[i] = "0123456789abcdef"[key >> (60 - 4 * i) & 15];
    entry->length = 0;
    return (cache ? append(entry, cache)
                  : home && append(entry, home) && append(entry, "/.cache")) &&
           append(entry, "/tenon/opencl/") && append(entry, name);
}

static unsigned char *read_entry(const tn_host *host, int file, uint64_t key, size_t *size) {
    struct stat status;
    uint64_t checksum;
    tn_error unwanted;
    if (fstat(file, &status) != 0 || status.st_size <= (off_t)sizeof checksum ||
        status.st_size > LARGEST_ENTRY || read(file, &checksum, sizeof checksum) != sizeof checksum)
        return NULL;
    *size = (size_t)status.st_size - sizeof checksum;
    unsigned char *binary = host->allocate(host, *size, &unwanted);
    if (!binary ||
        (read(file, binary, *size) == (ssize_t)*size && hash_bytes(key, binary, *size) == checksum))
        return binary;
    host->release(host, binary);
    return NULL;
}

unsigned char *tn_cl_cache_read(const tn_host *host, uint64_t key, size_t *size) {
    path entry;
    const int file =
        find_entry(key, &entry) ? open(entry.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return NULL;
    unsigned char *binary = read_entry(host, file, key, size);
    close(file);
    return binary;
}

static void make_folders_above(path *entry) {
    for (char *slash = strchr(entry->text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(entry->text, 0700);
        *slash = '/';
    }
}

void tn_cl_cache_write(uint64_t key, const unsigned char *binary, size_t size) {
    path entry;
    if (!find_entry(key, &entry))
        return;
    make_folders_above(&entry);
    path draft = entry;
    const int file = append(&draft, ".XXXXXX") ? mkstemp(draft.text) : -1;
    if (file < 0)
        return;
    const uint64_t checksum = hash_bytes(key, binary, size);
    const bool written = write(file, &checksum, sizeof checksum) == sizeof checksum &&
                         write(file, binary, size) == (ssize_t)size;
    if (close(file) != 0 || !written || rename(draft.text, entry.text) != 0)
        unlink(draft.text);
}
