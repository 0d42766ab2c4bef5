#include "base/platform/windows_shared.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

HANDLE tn_open_existing(const char *path, DWORD access) {
    tn_wide_path wide;
    if (!tn_widen_path(path, &wide))
        return NULL;
    HANDLE file = CreateFileW(wide.text, access, TN_SHARE_ALL, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

static uint64_t join_halves(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

bool tn_stamp_file(HANDLE file, tn_file_stamp *stamp) {
    BY_HANDLE_FILE_INFORMATION about;
    if (!GetFileInformationByHandle(file, &about))
        return false;
    *stamp = (tn_file_stamp){
        about.dwVolumeSerialNumber, join_halves(about.nFileIndexHigh, about.nFileIndexLow),
        join_halves(about.nFileSizeHigh, about.nFileSizeLow),
        join_halves(about.ftLastWriteTime.dwHighDateTime, about.ftLastWriteTime.dwLowDateTime)};
    return true;
}

bool tn_stamp_path(const char *path, tn_file_stamp *stamp) {
    HANDLE file = tn_open_existing(path, 0);
    const bool is_known = file && tn_stamp_file(file, stamp);
    if (file)
        CloseHandle(file);
    return is_known;
}

tn_status tn_open_regular(const char *path, HANDLE *file, tn_file_stamp *stamp, tn_error *err) {
    if (tn_is_folder(path))
        return tn_fail(err, TN_ERROR_IO, "is a folder, not a file");
    if (!(*file = tn_open_existing(path, GENERIC_READ)))
        return tn_fail_with_last_error(err, "open");
    const tn_status status = GetFileType(*file) != FILE_TYPE_DISK
                                 ? tn_fail(err, TN_ERROR_IO, "is not a regular file")
                             : tn_stamp_file(*file, stamp) ? TN_OK
                                                           : tn_fail_with_last_error(err, "read");
    if (status != TN_OK)
        CloseHandle(*file);
    return status;
}

tn_status tn_map_file(const char *path, tn_mapping *mapping, tn_error *err) {
    tn_file_stamp stamp = {0};
    HANDLE file = NULL;
    *mapping = (tn_mapping){0};
    TN_TRY(tn_open_regular(path, &file, &stamp, err));
    HANDLE section = stamp.size ? CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL) : NULL;
    const void *data = section      ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, stamp.size)
                       : stamp.size ? NULL
                                    : "";
    const tn_status status = data ? TN_OK : tn_fail_with_last_error(err, "map");
    if (data)
        *mapping = (tn_mapping){data, stamp.size};
    if (section)
        CloseHandle(section);
    CloseHandle(file);
    return status;
}

void tn_unmap_file(tn_mapping *mapping) {
    if (mapping->size)
        UnmapViewOfFile(mapping->data);
    *mapping = (tn_mapping){0};
}

/* Unlocking pages that are not locked takes them out of the working set. */
void tn_evict_mapped(const void *data, size_t size) {
    VirtualUnlock((void *)data, size);
}

/* Of a link itself, which is marked as a folder if it is meant to lead to one. */
static DWORD attributes_of(const char *path) {
    tn_wide_path wide;
    return tn_widen_path(path, &wide) && !tn_is_device(&wide) ? GetFileAttributesW(wide.text)
                                                              : INVALID_FILE_ATTRIBUTES;
}

bool tn_is_folder(const char *path) {
    const DWORD attributes = attributes_of(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

bool tn_path_is_taken(const char *path) {
    return attributes_of(path) != INVALID_FILE_ATTRIBUTES;
}

/* Some network drives give every file the number 0. */
bool tn_is_same_file(const char *a, const char *b) {
    tn_file_stamp first, second;
    char first_path[TN_PATH_ROOM], second_path[TN_PATH_ROOM];
    if (!tn_stamp_path(a, &first) || !tn_stamp_path(b, &second) || first.device != second.device ||
        first.number != second.number)
        return false;
    return first.number != 0 || (tn_final_path(a, first_path) && tn_final_path(b, second_path) &&
                                 strcmp(first_path, second_path) == 0);
}

void tn_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context) {
    char name[TN_PATH_ROOM];
    tn_wide_path pattern;
    WIN32_FIND_DATAW entry;
    if (tn_format(name, sizeof name, "%s\\*", path) >= sizeof name ||
        !tn_widen_path(name, &pattern))
        return;
    HANDLE search = FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        if (tn_narrow_path(entry.cFileName, name) && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            visit(context, name);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
}

void tn_remove_file(const char *path) {
    tn_wide_path wide;
    if (tn_widen_path(path, &wide))
        DeleteFileW(wide.text);
}
