#include "formats/tflite/archive.h"

#include "base/checked.h"

/* The sizes of a zip file's records, and the offsets of their fields. */
enum {
    END_SIZE = 22,
    END_DIRECTORY_SIZE = 12,
    END_DIRECTORY_START = 16,
    ENTRY_SIZE = 46,
    ENTRY_METHOD = 10,
    ENTRY_LENGTH = 24,
    ENTRY_NAME_LENGTH = 28, /* those of the extra field and the comment follow */
    ENTRY_HEADER = 42,
    HEADER_SIZE = 30,
    HEADER_NAME_LENGTH = 26, /* that of the extra field follows */
};

/* 0 outside the file. */
static uint64_t field(tn_bytes file, uint64_t start, tn_dtype type) {
    return tn_range_fits(start, tn_dtype_size(type), file.size)
               ? (uint64_t)tn_load_integer(type, (const uint8_t *)file.data + start, 0)
               : 0;
}

/* Empty outside the file. */
static tn_bytes part(tn_bytes file, uint64_t start, uint64_t size) {
    return tn_range_fits(start, size, file.size)
               ? (tn_bytes){(const uint8_t *)file.data + start, (size_t)size}
               : (tn_bytes){0};
}

static bool has_mark(tn_bytes file, uint64_t start, const char *mark) {
    const tn_bytes found = part(file, start, strlen(mark));
    return found.size && memcmp(found.data, mark, found.size) == 0;
}

tn_archive tn_archive_open(tn_bytes file) {
    for (uint64_t back = END_SIZE; back < file.size && back <= END_SIZE + UINT16_MAX; back++) {
        const uint64_t end = file.size - back;
        if (!has_mark(file, end, "PK\5\6"))
            continue;
        const uint64_t first = end - field(file, end + END_DIRECTORY_SIZE, TN_U32);
        /* Offsets count from the start of the file, or from that of the archive. */
        return (tn_archive){file, first, first - field(file, end + END_DIRECTORY_START, TN_U32)};
    }
    return (tn_archive){0};
}

bool tn_archive_next(tn_archive *archive, tn_bytes *name, tn_bytes *contents) {
    const tn_bytes file = archive->file;
    const uint64_t entry = archive->next, lengths = entry + ENTRY_NAME_LENGTH;
    *name = part(file, entry + ENTRY_SIZE, field(file, lengths, TN_U16));
    if (!has_mark(file, entry, "PK\1\2") || !name->data)
        return false;
    const uint64_t header = archive->base + field(file, entry + ENTRY_HEADER, TN_U32);
    const uint64_t start = header + HEADER_SIZE + field(file, header + HEADER_NAME_LENGTH, TN_U16) +
                           field(file, header + HEADER_NAME_LENGTH + 2, TN_U16);
    const bool is_stored =
        has_mark(file, header, "PK\3\4") && field(file, entry + ENTRY_METHOD, TN_U16) == 0;
    *contents =
        is_stored ? part(file, start, field(file, entry + ENTRY_LENGTH, TN_U32)) : (tn_bytes){0};
    archive->next += ENTRY_SIZE + name->size + field(file, lengths + 2, TN_U16) +
                     field(file, lengths + 4, TN_U16);
    return true;
}
