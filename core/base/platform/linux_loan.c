/* A loan is a read lease. Linux grants one to a file's owner, while nobody has it open to write. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/loan.h"

#include "base/error.h"
#include "base/platform/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

struct tn_loan {
    int file;
    struct stat about;
    const uint8_t *data;
};

/* A writer's arrival is signalled, fatally by default, to whoever took the lease. So the signal
 * becomes one that is ignored by default, and then loses its addressee. */
static bool take_lease(int file) {
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) == 0 &&
           fcntl(file, F_SETOWN, 0) == 0;
}

static bool is_unchanged(const tn_loan *loan) {
    struct stat now;
    return fstat(loan->file, &now) == 0 && now.st_size == loan->about.st_size &&
           now.st_mtim.tv_sec == loan->about.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == loan->about.st_mtim.tv_nsec;
}

tn_loan *tn_loan_begin(tn_heap *heap, const char *path, tn_mapping *bytes) {
    const off_t worth_a_lease = 1 << 20;
    tn_loan *loan = tn_alloc(heap, 1, sizeof *loan, NULL);
    if (!loan || tn_open_regular(path, &loan->file, &loan->about, NULL) != TN_OK) {
        tn_free(heap, loan);
        return NULL;
    }
    if (loan->about.st_size >= worth_a_lease && take_lease(loan->file) && is_unchanged(loan)) {
        const size_t size = (size_t)loan->about.st_size;
        loan->data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, loan->file, 0);
        if (loan->data != MAP_FAILED) { /* NOLINT(performance-no-int-to-ptr) */
            *bytes = (tn_mapping){loan->data, size};
            return loan;
        }
    }
    tn_loan_end(heap, loan);
    return NULL;
}

tn_status tn_loan_keep(const tn_loan *loan, tn_mapping part, tn_error *err) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (size_t)(part.data - loan->data);
    const size_t first = offset - offset % page, size = offset + part.size - first;
    const size_t room = size + (0 - size) % page;
    uint8_t *pages = (uint8_t *)loan->data + first;
    if (mmap(pages, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0) !=
        pages)
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory for %zu bytes", room);
    tn_expect_writes(pages, room);
    /* Whole pages, since the two at the ends may be shared with parts that were kept before. */
    for (size_t done = 0; done < room;) {
        const ssize_t got = pread(loan->file, pages + done, room - done, (off_t)(first + done));
        if (got < 0 && errno != EINTR)
            return tn_fail_with_errno(err, "read");
        if (got == 0)
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    return TN_OK;
}

/* The lease would outlive the descriptor, for as long as the mapping does. */
bool tn_loan_end(tn_heap *heap, tn_loan *loan) {
    const bool held = is_unchanged(loan);
    fcntl(loan->file, F_SETLEASE, F_UNLCK);
    close(loan->file);
    tn_free(heap, loan);
    return held;
}
