#include "base/platform/windows_shared.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/platform/container.h"

#include <stdlib.h>

enum {
    PAGE = 4096
};

uint64_t tn_machine_memory(void) {
    MEMORYSTATUSEX memory = {sizeof memory};
    return GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : 0;
}

/* A job that allows no more makes allocations fail, and kills nothing. */
tn_container_limits tn_container(void) {
    return (tn_container_limits){0};
}

void tn_expect_sparse_use(const tn_heap *heap, void *memory, size_t size) {
    (void)heap, (void)memory, (void)size;
}

/* Pages that are committed anew read as zeros. That can fail only while another process has what
 * was just given back. */
void tn_zero_lazily(const tn_heap *heap, void *memory, size_t size) {
    const size_t vast = (size_t)1 << 20;
    char *start = memory;
    if (size >= vast && heap->allocator.allocate == tn_default_allocator().allocate) {
        const size_t before = (0 - (uintptr_t)start) % PAGE, whole = (size - before) / PAGE * PAGE;
        if (VirtualFree(start + before, whole, MEM_DECOMMIT)) {
            while (!VirtualAlloc(start + before, whole, MEM_COMMIT, PAGE_READWRITE))
                Sleep(1);
            memset(start, 0, before);
            start += before + whole;
            size -= before + whole;
        }
    }
    memset(start, 0, size);
}

void tn_expect_writes(void *memory, size_t size) {
    (void)memory, (void)size;
}

uint64_t tn_clock(void) {
    const uint64_t nano = 1000000000;
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    const uint64_t ticks = now.QuadPart, per_second = frequency.QuadPart;
    return ticks / per_second * nano + ticks % per_second * nano / per_second;
}

/* The DLLs that a plugin needs are sought beside it, beside the program and in the system's folder,
 * and neither in the current directory nor along PATH. */
tn_status tn_library_open(const char *path, void **library, tn_error *err) {
    tn_wide_path wide;
    DWORD mode;
    HMODULE pinned;
    *library = NULL;
    if (!tn_path_is_taken(path) || !tn_widen_path(path, &wide))
        return tn_fail(err, TN_ERROR_NOT_FOUND, "there is no such file");
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* or a damaged file brings up a dialog */
    *library = LoadLibraryExW(wide.text, NULL,
                              LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (*library)
        GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                           *library, &pinned);
    else if (tn_fail_with_last_error(err, "be loaded as a shared library") && err)
        err->code = TN_ERROR_BACKEND;
    SetThreadErrorMode(mode, NULL);
    return *library ? TN_OK : TN_ERROR_BACKEND;
}

tn_symbol *tn_library_symbol(void *library, const char *name) {
    return (tn_symbol *)GetProcAddress(library, name);
}

void tn_library_close(void *library) {
    FreeLibrary(library);
}

tn_status tn_library_folder(tn_heap *heap, char **folder, tn_error *err) {
    static const wchar_t within[] = L"";
    const DWORD flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE module;
    tn_wide_path wide;
    char path[TN_PATH_ROOM];
    *folder = NULL;
    if (!GetModuleHandleExW(flags, within, &module) ||
        !GetModuleFileNameW(module, wide.text, TN_LENGTH(wide.text)) ||
        !tn_narrow_path(wide.text, path))
        return TN_OK;
    const tn_status status = tn_resolve_path(heap, path, folder, err);
    if (status == TN_OK)
        (*folder)[tn_folder_length(*folder) - 1] = '\0';
    return status == TN_ERROR_MEMORY ? status : TN_OK;
}

tn_status tn_environment(tn_heap *heap, const char *name, char **value, tn_error *err) {
    tn_wide_path wide;
    wchar_t wide_name[64];
    *value = NULL;
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, TN_LENGTH(wide_name));
    const DWORD length = GetEnvironmentVariableW(wide_name, wide.text, TN_LENGTH(wide.text));
    if (length == 0)
        return TN_OK;
    if (length >= TN_LENGTH(wide.text))
        return tn_fail(err, TN_ERROR_LIMIT, "the variable %s is too long", name);
    const int room = 3 * (int)length + 1;
    if (!(*value = tn_alloc(heap, room, 1, err)))
        return TN_ERROR_MEMORY;
    WideCharToMultiByte(CP_UTF8, 0, wide.text, -1, *value, room, NULL, NULL);
    return TN_OK;
}
