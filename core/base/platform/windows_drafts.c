/* Replacing a file whole.
 *
 * A draft is called ".NAME.tenon-N", and is open so that nobody can delete it. One that can be
 * deleted was left by a process that died, and the next save takes its name. */
#include "base/platform/windows_shared.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/platform/draft_name.h"

#include <aclapi.h>
#include <wchar.h>

enum {
    MOST_SAVES_AT_ONCE = 256,  /* of one file */
    MOST_MILLISECONDS = 10000, /* of waiting for a turn */
    MOST_RENAMES = 50,         /* virus scanners and indexers open a new file for a moment */
    MILLISECONDS_BETWEEN_RENAMES = 20,
};

/* Handles have 32 significant bits, and the invalid one is -1. */
static HANDLE handle_of(int file) {
    return LongToHandle(file); /* NOLINT(performance-no-int-to-ptr) */
}

static bool has_attribute(DWORD attributes, DWORD wanted) {
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & wanted);
}

tn_status tn_find_target(const char *path, char target[TN_PATH_ROOM], bool *is_stream,
                         tn_error *err) {
    tn_wide_path wide;
    if (!tn_widen_path(path, &wide))
        return tn_fail_with_last_error(err, "create");
    const bool is_null = _wcsicmp(wide.text, L"\\\\.\\NUL") == 0;
    const DWORD attributes = tn_is_device(&wide) ? 0 : GetFileAttributesW(wide.text);
    *is_stream = tn_is_device(&wide) || has_attribute(attributes, FILE_ATTRIBUTE_DIRECTORY);
    strcpy(target, is_null ? TN_NULL_FILE : path);
    return !has_attribute(attributes, FILE_ATTRIBUTE_REPARSE_POINT) || tn_final_path(path, target)
               ? TN_OK
               : tn_fail_with_last_error(err, "follow its link");
}

/* A file that is in use may be free by the time that it is replaced. */
tn_status tn_check_writable(const char *path, tn_error *err) {
    if (!tn_path_is_taken(path))
        return TN_OK;
    if (tn_is_folder(path))
        return tn_fail(err, TN_ERROR_IO, "cannot create: Is a directory");
    BY_HANDLE_FILE_INFORMATION about = {0};
    HANDLE file = tn_open_existing(path, FILE_WRITE_DATA | FILE_READ_ATTRIBUTES);
    const bool is_denied = !file && GetLastError() == ERROR_ACCESS_DENIED;
    if (file) {
        GetFileInformationByHandle(file, &about);
        CloseHandle(file);
    }
    return is_denied || (about.dwFileAttributes & FILE_ATTRIBUTE_READONLY)
               ? tn_fail(err, TN_ERROR_IO, "cannot write: Permission denied")
               : TN_OK;
}

static tn_status start(tn_draft *draft, const char *path, tn_error *err) {
    draft->file = -1;
    draft->is_named = false;
    TN_TRY(tn_find_target(path, draft->target, &draft->is_stream, err));
    return tn_check_writable(draft->target, err);
}

/* Makes the draft's file under this name: a new one, or a second name for `existing`. */
static bool claim_name(tn_draft *draft, const wchar_t *name, const wchar_t *existing,
                       SECURITY_ATTRIBUTES *rights) {
    DeleteFileW(name);
    if (existing && !CreateHardLinkW(name, existing, NULL))
        return false;
    HANDLE file = CreateFileW(name, existing ? DELETE : DELETE | GENERIC_WRITE, FILE_SHARE_READ,
                              rights, existing ? OPEN_EXISTING : CREATE_NEW, 0, NULL);
    draft->file = HandleToLong(file);
    if (existing && draft->file == -1)
        DeleteFileW(name);
    return draft->file != -1;
}

static bool name_temporarily(tn_draft *draft, const wchar_t *existing,
                             SECURITY_ATTRIBUTES *rights) {
    tn_wide_path name;
    for (unsigned i = 0; i < MOST_SAVES_AT_ONCE; i++) {
        tn_spell_temporary(draft, i);
        if (!tn_widen_path(draft->temporary, &name))
            return false;
        if ((draft->is_named = claim_name(draft, name.text, existing, rights)))
            return true;
        const DWORD cause = GetLastError(); /* a file that is being deleted denies access */
        if (cause != ERROR_FILE_EXISTS && cause != ERROR_ALREADY_EXISTS &&
            cause != ERROR_SHARING_VIOLATION && cause != ERROR_ACCESS_DENIED)
            return false;
    }
    return false;
}

static tn_status create(tn_draft *draft, const char *like, tn_error *err) {
    SECURITY_ATTRIBUTES rights = {sizeof rights};
    HANDLE model = tn_open_existing(like ? like : draft->target, READ_CONTROL);
    if (model) {
        GetSecurityInfo(model, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, NULL, NULL,
                        &rights.lpSecurityDescriptor);
        CloseHandle(model);
    }
    const tn_status status =
        name_temporarily(draft, NULL, &rights) ? TN_OK : tn_fail_with_last_error(err, "create");
    LocalFree(rights.lpSecurityDescriptor);
    return status;
}

static bool write_all(HANDLE file, const char *data, size_t size) {
    for (DWORD written; size; data += written, size -= written)
        if (!WriteFile(file, data, size < TN_MOST_AT_ONCE ? size : TN_MOST_AT_ONCE, &written, NULL))
            return false;
    return true;
}

static tn_status open_stream(tn_draft *draft, tn_error *err) {
    HANDLE stream = tn_open_existing(draft->target, GENERIC_WRITE);
    if (!stream)
        return tn_fail_with_last_error(err, "create");
    draft->file = HandleToLong(stream);
    return TN_OK;
}

tn_status tn_draft_write(tn_draft *draft, const char *path, const char *like, tn_pieces contents,
                         tn_error *err) {
    TN_TRY(start(draft, path, err));
    TN_TRY(draft->is_stream ? open_stream(draft, err) : create(draft, like, err));
    for (size_t i = 0; i < contents.count; i++)
        if (!write_all(handle_of(draft->file), contents.items[i].data, contents.items[i].size))
            return tn_fail_with_last_error(err, "write");
    return draft->is_stream || FlushFileBuffers(handle_of(draft->file))
               ? TN_OK
               : tn_fail_with_last_error(err, "write");
}

tn_status tn_draft_link(tn_draft *draft, const char *path, const char *existing, tn_error *err) {
    tn_wide_path wide;
    TN_TRY(start(draft, path, err));
    return !draft->is_stream && tn_widen_path(existing, &wide) &&
                   name_temporarily(draft, wide.text, NULL)
               ? TN_OK
               : tn_fail_with_last_error(err, "link");
}

/* The newer way also replaces a file that is open, but not every file system has it. */
static bool rename_over(HANDLE file, const tn_wide_path *name) {
    enum {
        RENAME_WITH_FLAGS = 22, /* FileRenameInfoEx, which older headers lack */
        REPLACES = 1,
        AS_POSIX_DOES = 2,
    };
    struct {
        DWORD flags;
        HANDLE folder;
        DWORD bytes;
        tn_wide_path name;
    } request = {REPLACES | AS_POSIX_DOES, NULL, wcslen(name->text) * sizeof(wchar_t), *name};
    if (SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_WITH_FLAGS, &request,
                                   sizeof request))
        return true;
    request.flags = REPLACES;
    return SetFileInformationByHandle(file, FileRenameInfo, &request, sizeof request);
}

tn_status tn_draft_publish_as(tn_draft *draft, const char *path, tn_error *err) {
    tn_wide_path name;
    if (draft->is_stream)
        return TN_OK;
    if (!tn_widen_path(path, &name))
        return tn_fail_with_last_error(err, "replace");
    for (int tries = 1; !rename_over(handle_of(draft->file), &name); tries++) {
        if (GetLastError() == ERROR_ACCESS_DENIED) /* we were seen to have the right */
            SetLastError(ERROR_SHARING_VIOLATION);
        if (GetLastError() != ERROR_SHARING_VIOLATION || tries == MOST_RENAMES)
            return tn_fail_with_last_error(err, "replace");
        Sleep(MILLISECONDS_BETWEEN_RENAMES);
    }
    FlushFileBuffers(handle_of(draft->file)); /* so that the new name lasts through a power cut */
    draft->is_named = false;
    tn_draft_close(draft); /* or nobody could replace the file in turn */
    return TN_OK;
}

tn_status tn_draft_publish(tn_draft *draft, tn_error *err) {
    return tn_draft_publish_as(draft, draft->target, err);
}

void tn_draft_close(tn_draft *draft) {
    FILE_DISPOSITION_INFO deletion = {TRUE};
    if (draft->is_named)
        SetFileInformationByHandle(handle_of(draft->file), FileDispositionInfo, &deletion,
                                   sizeof deletion);
    if (draft->file != -1)
        CloseHandle(handle_of(draft->file));
    draft->is_named = false;
    draft->file = -1;
}

/* A folder cannot be locked, so a mutex that is named after it stands in. */
void tn_turn_begin(tn_turn *turn, const char *path) {
    char text[TN_PATH_ROOM];
    tn_file_stamp folder = {0};
    tn_format(text, sizeof text, "%.*s.", (int)tn_folder_length(path), path);
    tn_stamp_path(text, &folder);
    tn_format(text, sizeof text, "tenon-turn-%llx-%llx", folder.device, folder.number);
    HANDLE mutex = CreateMutexA(NULL, FALSE, text);
    if (mutex)
        WaitForSingleObject(mutex, MOST_MILLISECONDS);
    *turn = (tn_turn){mutex != NULL, HandleToLong(mutex)};
}

void tn_turn_end(tn_turn *turn) {
    if (turn->has_begun) {
        ReleaseMutex(handle_of(turn->folder));
        CloseHandle(handle_of(turn->folder));
    }
    *turn = (tn_turn){0};
}
