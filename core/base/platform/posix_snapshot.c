/* A snapshot is anonymous memory. A private mapping of the file would not do, even with every page
 * written to: truncating a file discards the copied pages too. */
#define _GNU_SOURCE /* for SEEK_DATA */
#define _FILE_OFFSET_BITS 64

#include "base/platform/posix.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/platform/container.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static tn_file_stamp stamp_of(const struct stat *about) {
    const struct timespec modified = tn_modified_at(about);
    return (tn_file_stamp){about->st_dev, about->st_ino, (uint64_t)about->st_size,
                           (uint64_t)modified.tv_sec * 1000000000 + (uint64_t)modified.tv_nsec};
}

static bool has_stamp(const struct stat *about, const tn_file_stamp *stamp) {
    const tn_file_stamp present = stamp_of(about);
    return memcmp(&present, stamp, sizeof present) == 0;
}

static bool is_unchanged(const tn_file_snapshot *snapshot) {
    struct stat about;
    return fstat(snapshot->file, &about) == 0 && has_stamp(&about, &snapshot->stamp);
}

bool tn_snapshot_is_of(const tn_file_snapshot *snapshot, const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && has_stamp(&about, &snapshot->stamp);
}

/* Holes stay untouched, and so take no memory. What the file no longer has stays zero. */
static tn_status read_data(int file, uint8_t *to, size_t offset, size_t size, tn_error *err) {
    const size_t end = offset + size;
    for (size_t at = offset; at < end;) {
        const off_t data = lseek(file, (off_t)at, SEEK_DATA);
        if ((data < 0 && errno == ENXIO) || data >= (off_t)end)
            break;
        at = data > (off_t)at ? (size_t)data : at;
        const off_t hole = lseek(file, (off_t)at, SEEK_HOLE);
        const size_t wanted = (hole > (off_t)at && hole < (off_t)end ? (size_t)hole : end) - at;
        tn_expect_writes(to + (at - offset), wanted);
        const ssize_t got = pread(file, to + (at - offset), wanted, (off_t)at);
        if (got < 0 && errno != EINTR)
            return tn_fail_with_errno(err, "read");
        if (got == 0)
            break;
        at += got > 0 ? (size_t)got : 0;
    }
    return TN_OK;
}

/* Gives new read-only pages with this part of the file; NULL after a failure. Huge pages take half
 * the time to get, so they are used wherever they would be half full, and cut to size afterwards.
 */
static uint8_t *read_pages(int file, size_t offset, size_t size, tn_error *err) {
    const size_t huge = tn_huge_page, in_huge = huge ? (size + huge / 2) / huge * huge : 0;
    const size_t used = tn_align_up(size, (size_t)sysconf(_SC_PAGESIZE));
    const size_t room = in_huge ? used + 2 * huge : used;
    uint8_t *start = mmap(NULL, room, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) { /* NOLINT(performance-no-int-to-ptr) */
        tn_fail(err, TN_ERROR_MEMORY, "out of memory for %zu bytes", size);
        return NULL;
    }
    const size_t lead = in_huge ? (0 - (uintptr_t)start) % huge : 0;
    uint8_t *pages = start + lead;
    if (in_huge)
        tn_prefer_pages(pages, in_huge, true);
    if (read_data(file, pages, offset, size, err) != TN_OK) {
        munmap(start, room);
        return NULL;
    }
    if (lead)
        munmap(start, lead);
    if (lead + used < room)
        munmap(pages + used, room - lead - used);
    mprotect(pages, used, PROT_READ);
    return pages;
}

static tn_status fill(tn_file_snapshot *snapshot, const struct stat *about, tn_error *err) {
    const size_t size = (size_t)about->st_size;
    const uint64_t stored = (uint64_t)about->st_blocks * 512, surely_fits = 64 << 20;
    const uint64_t memory =
        stored > surely_fits ? tn_tighter_limit(tn_machine_memory(), tn_container().memory) : 0;
    if (memory && stored > memory)
        return tn_fail(err, TN_ERROR_MEMORY,
                       "is larger than the %llu bytes of memory, so it can only be mapped",
                       (unsigned long long)memory);
    const uint8_t *data = size ? read_pages(snapshot->file, 0, size, err) : (const uint8_t *)"";
    if (!data)
        return err->code;
    snapshot->bytes = (tn_mapping){data, size};
    return is_unchanged(snapshot) ? TN_OK
                                  : tn_fail(err, TN_ERROR_IO, "changed while it was being read");
}

/* Most of the process's descriptors are left to the application. */
static bool is_scarce(int file) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)file >= limit.rlim_cur / 2;
}

static void forget_file(tn_file_snapshot *snapshot) {
    if (snapshot->can_drop)
        close(snapshot->file);
    snapshot->can_drop = false;
}

tn_status tn_snapshot_take(const char *path, tn_file_snapshot *snapshot, tn_error *err) {
    const off_t worth_a_descriptor = 1 << 20;
    struct stat about;
    tn_error unwanted;
    *snapshot = (tn_file_snapshot){0};
    TN_TRY(tn_open_regular(path, &snapshot->file, &about, err));
    snapshot->stamp = stamp_of(&about);
    snapshot->can_drop = true;
    const tn_status status = fill(snapshot, &about, err ? err : &unwanted);
    if (status != TN_OK)
        tn_snapshot_release(snapshot);
    else if (about.st_size < worth_a_descriptor || is_scarce(snapshot->file))
        forget_file(snapshot);
    return status;
}

void tn_snapshot_release(tn_file_snapshot *snapshot) {
    forget_file(snapshot);
    tn_unmap_file(&snapshot->bytes);
}

/* ---- Dropping pages, and getting them back ---- */

/* Keeps up with memory, which tn_hash does not. Each step is reversible, so a change within one
 * word always shows. It is never stored. */
static uint64_t digest_of(const uint8_t *pages, size_t size) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t lanes[8] = {0}, digest = 0;
    for (size_t at = 0; at < size; at += sizeof lanes) {
#pragma GCC unroll 8
        for (size_t i = 0; i < TN_LENGTH(lanes); i++) {
            uint64_t word;
            memcpy(&word, pages + at + i * sizeof word, sizeof word);
            word = (lanes[i] ^ word) * odd;
            lanes[i] = word ^ word >> 29;
        }
    }
    for (size_t i = 0; i < TN_LENGTH(lanes); i++) {
        digest = (digest ^ lanes[i]) * odd;
        digest ^= digest >> 29;
    }
    return digest;
}

/* The pages that lie wholly within the part. */
static tn_mapping pages_within(tn_mapping part) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = (0 - (uintptr_t)part.data) % page;
    return part.size > lead ? (tn_mapping){part.data + lead, (part.size - lead) / page * page}
                            : (tn_mapping){part.data, 0};
}

bool tn_snapshot_drop(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t *digest) {
    const tn_mapping pages = pages_within(part);
    if (!snapshot->can_drop || !pages.size || !is_unchanged(snapshot))
        return false;
    *digest = digest_of(pages.data, pages.size);
    return mmap((void *)pages.data, pages.size, PROT_READ, MAP_PRIVATE | MAP_FIXED, snapshot->file,
                pages.data - snapshot->bytes.data) == pages.data;
}

tn_status tn_snapshot_restore(const tn_file_snapshot *snapshot, tn_mapping part, uint64_t digest,
                              tn_error *err) {
    const tn_mapping pages = pages_within(part);
    tn_error unwanted;
    err = err ? err : &unwanted;
    uint8_t *fresh =
        read_pages(snapshot->file, (size_t)(pages.data - snapshot->bytes.data), pages.size, err);
    if (!fresh)
        return err->code;
    tn_status status = TN_OK;
    if (digest_of(fresh, pages.size) != digest)
        status = tn_fail(err, TN_ERROR_IO, "the file changed after it was loaded; load it again");
    else if (!tn_replace_pages((void *)pages.data, fresh, pages.size))
        status = tn_fail_with_errno(err, "map");
    if (status != TN_OK)
        munmap(fresh, pages.size);
    return status;
}
