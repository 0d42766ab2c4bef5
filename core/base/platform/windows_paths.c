#include "base/platform/windows_shared.h"

#include "base/checked.h"
#include "base/error.h"

#include <wchar.h>

/* With these in front, a path may be long. The second takes the place of a share's first slash. */
#define LONG_FORM L"\\\\?\\"
#define LONG_SHARE LONG_FORM L"UNC"

static bool starts_with(const wchar_t *text, const wchar_t *start) {
    return wcsncmp(text, start, wcslen(start)) == 0;
}

static bool fail_with(DWORD cause) {
    SetLastError(cause);
    return false;
}

static void replace_start(wchar_t *text, size_t length, const wchar_t *start) {
    wmemmove(text + wcslen(start), text + length, wcslen(text + length) + 1);
    wmemcpy(text, start, wcslen(start));
}

bool tn_is_device(const tn_wide_path *wide) {
    return starts_with(wide->text, L"\\\\.\\");
}

bool tn_widen_path(const char *path, tn_wide_path *wide) {
    wchar_t given[TN_PATH_ROOM];
    if (!*path)
        return fail_with(ERROR_FILE_NOT_FOUND);
    if (strlen(path) >= TN_PATH_ROOM)
        return fail_with(ERROR_FILENAME_EXCED_RANGE);
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, TN_PATH_ROOM))
        return false;
    const DWORD length = GetFullPathNameW(given, TN_PATH_ROOM, wide->text, NULL);
    if (length == 0 || length >= TN_PATH_ROOM)
        return length && fail_with(ERROR_FILENAME_EXCED_RANGE);
    if (length >= MAX_PATH && !tn_is_device(wide) && !starts_with(wide->text, LONG_FORM)) {
        const bool is_share = starts_with(wide->text, L"\\\\");
        replace_start(wide->text, is_share, is_share ? LONG_SHARE : LONG_FORM);
    }
    return true;
}

bool tn_narrow_path(const wchar_t *wide, char path[TN_PATH_ROOM]) {
    const size_t long_form = wcslen(LONG_FORM);
    if (starts_with(wide, LONG_SHARE L"\\")) {
        *path++ = '\\';
        wide += wcslen(LONG_SHARE);
    } else if (starts_with(wide, LONG_FORM) && wide[long_form] && wide[long_form + 1] == ':') {
        wide += long_form;
    }
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, TN_PATH_ROOM - 1, NULL, NULL) > 0;
}

static bool ask_final_path(HANDLE file, DWORD form, wchar_t *text) {
    const DWORD length = GetFinalPathNameByHandleW(file, text, TN_PATH_ROOM, form);
    return length > 0 && (length < TN_PATH_ROOM || fail_with(ERROR_FILENAME_EXCED_RANGE));
}

/* Some volumes, such as a RAM disk, have only the kernel's name. */
bool tn_final_path(const char *path, char resolved[TN_PATH_ROOM]) {
    tn_wide_path wide;
    HANDLE file = tn_open_existing(path, 0);
    if (!file)
        return false;
    bool is_known = ask_final_path(file, VOLUME_NAME_DOS, wide.text);
    if (!is_known && (is_known = ask_final_path(file, VOLUME_NAME_NT, wide.text)))
        replace_start(wide.text, 0, LONG_FORM L"GLOBALROOT");
    const DWORD cause = GetLastError();
    CloseHandle(file);
    return is_known ? tn_narrow_path(wide.text, resolved) : fail_with(cause);
}

tn_status tn_resolve_path(tn_heap *heap, const char *path, char **resolved, tn_error *err) {
    char buffer[TN_PATH_ROOM];
    *resolved = NULL;
    if (!tn_final_path(path, buffer))
        return tn_fail_with_last_error(err, "open");
    *resolved = tn_alloc_string(heap, buffer, strlen(buffer), err);
    return *resolved ? TN_OK : TN_ERROR_MEMORY;
}

/* The common causes read as they do on other systems. */
static const struct {
    DWORD code;
    const char *text;
} causes[] = {
    {ERROR_FILE_NOT_FOUND, "No such file or directory"},
    {ERROR_PATH_NOT_FOUND, "No such file or directory"},
    {ERROR_ACCESS_DENIED, "Permission denied"},
    {ERROR_DISK_FULL, "No space left on device"},
    {ERROR_FILENAME_EXCED_RANGE, "File name too long"},
    {ERROR_SHARING_VIOLATION, "another program is using the file"},
    {ERROR_NO_UNICODE_TRANSLATION, "the path is not UTF-8"},
    {ERROR_MOD_NOT_FOUND, "a DLL that it needs is neither beside it nor beside the program"},
    {ERROR_BAD_EXE_FORMAT, "it is no DLL for this processor"},
};

tn_status tn_fail_with_last_error(tn_error *err, const char *action) {
    const DWORD code = GetLastError();
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    wchar_t wide[256];
    char text[3 * TN_LENGTH(wide)] = "";
    for (size_t i = 0; i < TN_LENGTH(causes); i++)
        if (causes[i].code == code)
            return tn_fail(err, TN_ERROR_IO, "cannot %s: %s", action, causes[i].text);
    if (FormatMessageW(flags, NULL, code, 0, wide, TN_LENGTH(wide), NULL))
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text, NULL, NULL);
    return tn_fail(err, TN_ERROR_IO, "cannot %s: %s(error %lu)", action, text, code);
}
