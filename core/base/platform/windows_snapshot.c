/* A snapshot keeps no hold on its file, since Windows lets nobody write over a file that is mapped.
 * Its spent pages therefore cannot be dropped. They only leave the working set, for the page file.
 */
#include "base/platform/windows_shared.h"

#include "base/checked.h"
#include "base/error.h"

static bool is_same_stamp(const tn_file_stamp *a, const tn_file_stamp *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

bool tn_snapshot_is_of(const tn_file_snapshot *snapshot, const char *path) {
    tn_file_stamp present;
    return tn_stamp_path(path, &present) && is_same_stamp(&present, &snapshot->stamp);
}

/* What the file no longer has stays zero. */
static tn_status read_data(HANDLE file, uint8_t *to, size_t size, tn_error *err) {
    for (DWORD got = 1; size && got; to += got, size -= got)
        if (!ReadFile(file, to, size < TN_MOST_AT_ONCE ? size : TN_MOST_AT_ONCE, &got, NULL))
            return tn_fail_with_last_error(err, "read");
    return TN_OK;
}

static tn_status fill(tn_file_snapshot *snapshot, HANDLE file, tn_error *err) {
    const size_t size = snapshot->stamp.size;
    const uint64_t memory = tn_machine_memory();
    tn_file_stamp present;
    if (memory && size > memory)
        return tn_fail(err, TN_ERROR_MEMORY,
                       "is larger than the %llu bytes of memory, so it can only be mapped", memory);
    void *pages = size ? VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) : "";
    if (!pages)
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory for %zu bytes", size);
    snapshot->bytes = (tn_mapping){pages, size};
    TN_TRY(read_data(file, pages, size, err));
    if (size)
        VirtualProtect(pages, size, PAGE_READONLY, &(DWORD){0});
    return tn_stamp_file(file, &present) && is_same_stamp(&present, &snapshot->stamp)
               ? TN_OK
               : tn_fail(err, TN_ERROR_IO, "changed while it was being read");
}

tn_status tn_snapshot_take(const char *path, tn_file_snapshot *snapshot, tn_error *err) {
    const size_t worth_tracking = 1 << 20;
    HANDLE file = NULL;
    *snapshot = (tn_file_snapshot){0};
    TN_TRY(tn_open_regular(path, &file, &snapshot->stamp, err));
    const tn_status status = fill(snapshot, file, err);
    CloseHandle(file);
    if (status != TN_OK)
        tn_snapshot_release(snapshot);
    snapshot->can_drop = snapshot->bytes.size >= worth_tracking;
    return status;
}

void tn_snapshot_release(tn_file_snapshot *snapshot) {
    if (snapshot->bytes.size)
        VirtualFree((void *)snapshot->bytes.data, 0, MEM_RELEASE);
    snapshot->bytes = (tn_mapping){0};
}

bool tn_snapshot_drop(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t *digest) {
    (void)snapshot, (void)digest;
    tn_evict_mapped(part.data, part.size);
    return false;
}

tn_status tn_snapshot_restore(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t digest,
                              tn_error *err) {
    (void)snapshot, (void)part, (void)digest, (void)err;
    return TN_OK;
}
