#include "platform/windows_shared.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <wchar.h>

char *os_to_utf8(const os_char *text) {
    const int room = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = room > 0 ? malloc(room) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, room, NULL, NULL);
    return narrow;
}

wchar_t *os_to_wide(const char *text) {
    const int room = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = room > 0 ? malloc(room * sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, room);
    return wide;
}

bool os_pass_on_error(void) {
    static const int causes[][2] = {
        {ERROR_FILE_NOT_FOUND, ENOENT},    {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_INVALID_NAME, ENOENT},      {ERROR_BAD_NETPATH, ENOENT},
        {ERROR_DIRECTORY, ENOTDIR},        {ERROR_ACCESS_DENIED, EACCES},
        {ERROR_SHARING_VIOLATION, EACCES}, {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DISK_FULL, ENOSPC},         {ERROR_NO_UNICODE_TRANSLATION, EILSEQ},
        {ERROR_NOT_ENOUGH_MEMORY, ENOMEM}, {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
    };
    const DWORD code = GetLastError();
    errno = EIO;
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if ((DWORD)causes[i][0] == code)
            errno = causes[i][1];
    return false;
}

size_t os_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length && !strchr("/\\:", path[length - 1]))
        length--;
    return length;
}

/* The absolute path on the heap, with room for two more letters. A long one gets the prefix that
 * lifts MAX_PATH's limit. */
static wchar_t *full_path(const char *path) {
    wchar_t *given = os_to_wide(path);
    const DWORD room = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *full = room ? calloc(room + sizeof "\\\\?\\UNC" + 2, sizeof *full) : NULL;
    const DWORD length = full ? GetFullPathNameW(given, room, full, NULL) : 0;
    free(given);
    const bool is_share = length > 2 && full[0] == '\\' && !wcschr(L"?.", full[2]);
    if (length >= MAX_PATH - sizeof "8letters.ext" && (is_share || full[0] != '\\')) {
        const wchar_t *prefix = is_share ? L"\\\\?\\UNC" : L"\\\\?\\";
        wmemmove(full + wcslen(prefix), full + is_share, length + 1 - is_share);
        for (size_t i = 0; prefix[i]; i++)
            full[i] = prefix[i];
    }
    return full;
}

bool os_is_device(const char *path) {
    wchar_t *full = full_path(path);
    const bool is_device = full && wcsncmp(full, L"\\\\.\\", 4) == 0;
    free(full);
    return is_device;
}

static HANDLE open_existing(const char *path, DWORD access) {
    const DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    wchar_t *full = full_path(path);
    HANDLE file = full ? CreateFileW(full, access, share_all, NULL, OPEN_EXISTING,
                                     FILE_FLAG_BACKUP_SEMANTICS, NULL)
                       : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        os_pass_on_error();
    free(full);
    return file;
}

static bool describe(HANDLE file, os_file_facts *facts) {
    BY_HANDLE_FILE_INFORMATION about;
    *facts = (os_file_facts){0};
    if (GetFileType(file) != FILE_TYPE_DISK)
        return true;
    if (!GetFileInformationByHandle(file, &about))
        return os_pass_on_error();
    const bool is_folder = about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    *facts = (os_file_facts){
        !is_folder, is_folder, (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow,
        about.dwVolumeSerialNumber, (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow};
    return true;
}

/* Opening a pipe to look at it would use it up. */
bool os_describe_path(const char *path, os_file_facts *facts) {
    *facts = (os_file_facts){0};
    if (os_is_device(path))
        return true;
    HANDLE file = open_existing(path, 0);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    const bool is_known = describe(file, facts);
    CloseHandle(file);
    return is_known;
}

bool os_describe_file(FILE *file, os_file_facts *facts) {
    return describe(os_handle_of(file), facts);
}

FILE *os_stream_for(HANDLE file, const char *mode) {
    if (file == INVALID_HANDLE_VALUE)
        return NULL;
    const int descriptor = _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT);
    FILE *stream = descriptor >= 0 ? _fdopen(descriptor, mode) : NULL;
    if (descriptor < 0)
        CloseHandle(file);
    else if (!stream)
        _close(descriptor);
    return stream;
}

FILE *os_open(const char *path) {
    return os_stream_for(open_existing(path, GENERIC_READ), "rb");
}

bool os_list_folder(const char *path, void (*visit)(void *context, const char *name),
                    void *context) {
    WIN32_FIND_DATAW entry;
    wchar_t *pattern = full_path(path);
    if (pattern)
        wcscat(pattern, pattern[wcslen(pattern) - 1] == '\\' ? L"*" : L"\\*");
    HANDLE search = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    bool is_whole = search != INVALID_HANDLE_VALUE || os_pass_on_error();
    free(pattern);
    if (!is_whole)
        return false;
    do {
        char *name = os_to_utf8(entry.cFileName);
        if ((is_whole = name != NULL))
            visit(context, name);
        free(name);
    } while (is_whole && FindNextFileW(search, &entry));
    FindClose(search);
    return is_whole;
}

bool os_make_folder(const char *path) {
    wchar_t *full = full_path(path);
    const bool is_made = (full && CreateDirectoryW(full, NULL)) || os_pass_on_error();
    free(full);
    return is_made;
}

void *os_allocate_aligned(size_t alignment, size_t size) {
    return size <= PTRDIFF_MAX ? _aligned_malloc(size, alignment) : NULL;
}

void os_release_aligned(void *memory) {
    _aligned_free(memory);
}
