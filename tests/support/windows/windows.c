/* The manifest makes a test program's code page UTF-8, so that it can use the narrow functions. */
#include "support/support.h"

#include "base/platform/platform.h"

#include <fcntl.h>
#include <stdlib.h>
#include <windows.h>

#include <psapi.h>

test_pages test_count_pages(void) {
    const long page = 4096;
    PROCESS_MEMORY_COUNTERS memory;
    ck_assert(K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory));
    return (test_pages){(long)(memory.PagefileUsage / page), (long)(memory.WorkingSetSize / page),
                        page};
}

const os_char *test_native_path(const char *path) {
    const int room = (int)strlen(path) + 1;
    wchar_t *wide = test_keep(calloc(room, sizeof *wide), free);
    ck_assert(MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, room));
    return wide;
}

/* No code page but UTF-8 can spell its name. */
const char *test_make_temporary_folder(void) {
    static unsigned count;
    char root[MAX_PATH + 1];
    GetTempPathA(sizeof root, root);
    const char *path = test_format("%stenon é模型-%lu-%u", root, GetCurrentProcessId(), count++);
    test_remove_folder(path, NULL);
    return CreateDirectoryA(path, NULL) ? path : NULL;
}

static void remove_entry(void *folder, const char *name) {
    const char *path = test_format("%s\\%s", (const char *)folder, name);
    const DWORD attributes = GetFileAttributesA(path);
    SetFileAttributesA(path, FILE_ATTRIBUTE_NORMAL);
    tn_remove_file(path);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT))
        tn_list_folder(path, remove_entry, (void *)path);
    RemoveDirectoryA(path);
}

void test_remove_folder(const char *path, void (*visit)(const char *path)) {
    (void)visit; /* which serves the fuzz targets */
    tn_list_folder(path, remove_entry, (void *)path);
    RemoveDirectoryA(path);
}

/* Wine says that it made one, and makes none. */
bool test_make_link(const char *target, const char *path) {
    const DWORD without_privileges = 2;
    char *spelled = (char *)test_format("%s", target);
    for (char *slash; (slash = strchr(spelled, '/'));)
        *slash = '\\';
    const bool is_folder =
        tn_is_folder(target) ||
        tn_is_folder(test_format("%.*s%s", (int)tn_folder_length(path), path, target));
    return CreateSymbolicLinkA(path, spelled, without_privileges | is_folder) &&
           tn_path_is_taken(path);
}

void test_restore_process(void) {
    static char folder[TN_PATH_ROOM], backend_path[TN_PATH_ROOM];
    if (!*folder) {
        GetCurrentDirectoryA(sizeof folder, folder);
        GetEnvironmentVariableA("TENON_BACKEND_PATH", backend_path, sizeof backend_path);
    }
    SetCurrentDirectoryA(folder);
    setenv("TENON_BACKEND_PATH", backend_path, true);
    SetStdHandle(STD_INPUT_HANDLE, NULL);
}

/* Backslashes are doubled only where they come before a quote. */
static const char *quoted(const char *word) {
    char *text = test_keep(calloc(2 * strlen(word) + 3, 1), free), *end = text;
    *end++ = '"';
    for (; *word; *end++ = *word++) {
        const char next = word[strspn(word, "\\")];
        if (next == '"' || next == '\0')
            *end++ = '\\';
    }
    *end = '"';
    return text;
}

static SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};

static HANDLE create_file(const char *path) {
    return CreateFileA(path, GENERIC_WRITE, FILE_SHARE_READ, &inherited, CREATE_ALWAYS, 0, NULL);
}

int test_run_program(const char *const *words, const char *out, const char *err) {
    const char *command = quoted(words[0]);
    for (size_t i = 1; words[i]; i++)
        command = test_format("%s %s", command, quoted(words[i]));
    STARTUPINFOA start = {sizeof start, .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdOutput = create_file(out), .hStdError = create_file(err)};
    PROCESS_INFORMATION child;
    DWORD status;
    ck_assert(
        CreateProcessA(words[0], (char *)command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    const HANDLE handles[] = {child.hProcess, child.hThread, start.hStdOutput, start.hStdError};
    for (size_t i = 0; i < TN_LENGTH(handles); i++)
        CloseHandle(handles[i]);
    return (int)status;
}

void test_pipe_to_input(const void *data, size_t size) {
    HANDLE from, to;
    ck_assert(CreatePipe(&from, &to, &inherited, (DWORD)size + 1) &&
              WriteFile(to, data, (DWORD)size, &(DWORD){0}, NULL) && CloseHandle(to));
    SetStdHandle(STD_INPUT_HANDLE, from);
}
