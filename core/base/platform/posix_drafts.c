/* Replacing a file whole.
 *
 * A draft has no name while it is written, so a process that dies leaves nothing. No link can
 * replace an existing name, though, and some systems have no such files. A draft then passes
 * through the name ".NAME.tenon-N", locked. One that is not locked was left by a process that died,
 * and the next save takes it over. */
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64

#include "base/platform/posix.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/platform/draft_name.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    MOST_SAVES_AT_ONCE = 256,  /* of one file */
    MOST_MILLISECONDS = 10000, /* of waiting for a turn */
};

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool tn_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && is_same(&first, &second);
}

bool tn_path_is_taken(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0;
}

tn_status tn_find_target(const char *path, char target[TN_PATH_ROOM], bool *is_stream,
                         tn_error *err) {
    char next[TN_PATH_ROOM];
    size_t folder = 0, length = strlen(path);
    for (int links = 0;; links++) {
        struct stat about;
        errno = links > MOST_LINKS ? ELOOP : ENAMETOOLONG;
        if (links > MOST_LINKS || folder + length >= TN_PATH_ROOM)
            return tn_fail_with_errno(err, "create");
        memcpy(target + folder, links ? next : path, length);
        target[folder + length] = '\0';
        const bool exists = lstat(target, &about) == 0;
        const bool is_descriptor = exists && tn_names_descriptor(target, &about);
        *is_stream = is_descriptor || (exists && !S_ISREG(about.st_mode));
        if (!exists || !S_ISLNK(about.st_mode) || is_descriptor)
            return TN_OK;
        const ssize_t got = readlink(target, next, sizeof next);
        if (got <= 0)
            return tn_fail_with_errno(err, "follow its link");
        length = (size_t)got;
        folder = next[0] == '/' ? 0 : tn_folder_length(target);
    }
}

static const char *folder_of(const char *path, char folder[TN_PATH_ROOM + 1]) {
    const size_t length = tn_folder_length(path);
    memcpy(folder, path, length);
    memcpy(folder + length, ".", 2);
    return folder;
}

static int open_folder_of(const char *path) {
    char folder[TN_PATH_ROOM + 1];
    return open(folder_of(path, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* ---- Temporary names ---- */

static bool names(const char *path, int file) {
    struct stat named, opened;
    return lstat(path, &named) == 0 && fstat(file, &opened) == 0 && is_same(&named, &opened);
}

/* Where there are no locks, nothing counts as locked. */
static bool try_lock(int file) {
    return flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static void remove_if_abandoned(const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return;
    if (try_lock(file) && names(path, file))
        unlink(path);
    close(file);
}

/* Links the draft's file to its temporary name, or creates it there if it has none yet. */
static bool claim_name(tn_draft *draft, mode_t mode) {
    if (draft->file >= 0)
        return tn_link_open_file(draft->file, draft->temporary);
    const int file = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return false;
    if (try_lock(file) && names(draft->temporary, file)) {
        draft->file = file;
        return true;
    }
    close(file); /* another save took it for one that was left behind */
    errno = EEXIST;
    return false;
}

static bool name_temporarily(tn_draft *draft, mode_t mode) {
    errno = EEXIST;
    for (unsigned i = 0; !draft->is_named && errno == EEXIST && i < MOST_SAVES_AT_ONCE; i++) {
        tn_spell_temporary(draft, i);
        remove_if_abandoned(draft->temporary);
        draft->is_named = claim_name(draft, mode);
    }
    return draft->is_named;
}

/* ---- Drafts ---- */

/* Another group than the file's gets no more than everybody had. */
static void copy_rights(const char *from, const struct stat *about, int to) {
    const bool same_group =
        fchown(to, about->st_uid, about->st_gid) == 0 || fchown(to, (uid_t)-1, about->st_gid) == 0;
    const mode_t mode = about->st_mode & 0777;
    tn_copy_attributes(from, to);
    fchmod(to, same_group ? mode : mode & (0707 | (mode & 07) << 3));
}

/* Android refuses the flag, and has no programs with raised privileges. */
tn_status tn_check_writable(const char *path, tn_error *err) {
    const bool may = faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 ||
                     (errno == EINVAL && access(path, W_OK) == 0);
    return may || errno == ENOENT ? TN_OK : tn_fail_with_errno(err, "write");
}

static tn_status start(tn_draft *draft, const char *path, tn_error *err) {
    draft->file = -1;
    draft->is_named = false;
    TN_TRY(tn_find_target(path, draft->target, &draft->is_stream, err));
    return tn_check_writable(draft->target, err);
}

static tn_status create(tn_draft *draft, const char *like, tn_error *err) {
    struct stat about;
    like = like ? like : draft->target;
    const bool inherits = stat(like, &about) == 0 && S_ISREG(about.st_mode);
    const mode_t mode = inherits ? 0600 : 0666;
    char folder[TN_PATH_ROOM + 1];
    draft->file = tn_create_unnamed(folder_of(draft->target, folder), mode);
    if (draft->file >= 0)
        try_lock(draft->file);
    else if (!name_temporarily(draft, mode))
        return tn_fail_with_errno(err, "create");
    if (inherits)
        copy_rights(like, &about, draft->file);
    return TN_OK;
}

static bool write_all(int file, const char *data, size_t size) {
    while (size) {
        const ssize_t written = write(file, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        }
    }
    return true;
}

tn_status tn_draft_write(tn_draft *draft, const char *path, const char *like, tn_pieces contents,
                         tn_error *err) {
    TN_TRY(start(draft, path, err));
    if (!draft->is_stream)
        TN_TRY(create(draft, like, err));
    else if ((draft->file = open(draft->target, O_WRONLY | O_CLOEXEC | O_TRUNC)) < 0)
        return tn_fail_with_errno(err, "create");
    for (size_t i = 0; i < contents.count; i++)
        if (!write_all(draft->file, contents.items[i].data, contents.items[i].size))
            return tn_fail_with_errno(err, "write");
    return tn_flush_file(draft->file) || errno == EINVAL || errno == ENOTSUP
               ? TN_OK
               : tn_fail_with_errno(err, "write");
}

tn_status tn_draft_link(tn_draft *draft, const char *path, const char *existing, tn_error *err) {
    TN_TRY(start(draft, path, err));
    draft->file = open(existing, O_RDONLY | O_CLOEXEC);
    if (draft->file >= 0)
        try_lock(draft->file);
    return draft->file >= 0 && !draft->is_stream && name_temporarily(draft, 0)
               ? TN_OK
               : tn_fail_with_errno(err, "link");
}

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};

/* Gives those that were not blocked already, as bits. */
static unsigned hold_signals(void) {
    sigset_t endings, before;
    unsigned held = 0;
    sigemptyset(&endings);
    for (size_t i = 0; i < TN_LENGTH(ending_signals); i++)
        sigaddset(&endings, ending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    for (size_t i = 0; i < TN_LENGTH(ending_signals); i++)
        held |= (unsigned)!sigismember(&before, ending_signals[i]) << i;
    return held;
}

static void release_signals(unsigned held) {
    sigset_t endings;
    sigemptyset(&endings);
    for (size_t i = 0; i < TN_LENGTH(ending_signals); i++)
        if (held >> i & 1)
            sigaddset(&endings, ending_signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
}

static tn_status put_in_place(tn_draft *draft, const char *path, tn_error *err) {
    if (!draft->is_named && tn_link_open_file(draft->file, path)) {
        tn_spell_temporary(draft, 0);
        remove_if_abandoned(draft->temporary);
        return TN_OK;
    }
    if (!name_temporarily(draft, 0) || rename(draft->temporary, path) != 0)
        return tn_fail_with_errno(err, "replace");
    draft->is_named = false;
    return TN_OK;
}

tn_status tn_draft_publish_as(tn_draft *draft, const char *path, tn_error *err) {
    if (draft->is_stream)
        return TN_OK;
    const unsigned held = hold_signals();
    const tn_status status = put_in_place(draft, path, err);
    release_signals(held);
    TN_TRY(status);
    /* So that the new name lasts through a power cut, and before any that comes after it. */
    const int folder = open_folder_of(draft->target);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return TN_OK;
}

tn_status tn_draft_publish(tn_draft *draft, tn_error *err) {
    return tn_draft_publish_as(draft, draft->target, err);
}

void tn_draft_close(tn_draft *draft) {
    if (draft->is_named)
        unlink(draft->temporary);
    if (draft->file >= 0)
        close(draft->file);
    draft->is_named = false;
    draft->file = -1;
}

void tn_remove_file(const char *path) {
    unlink(path);
}

/* The wait has an end, since any program may lock a folder, and for as long as it likes. */
void tn_turn_begin(tn_turn *turn, const char *path) {
    const int folder = open_folder_of(path);
    for (int waited = 0; folder >= 0 && !try_lock(folder) && waited < MOST_MILLISECONDS; waited++)
        usleep(1000);
    *turn = (tn_turn){true, folder, hold_signals()};
}

void tn_turn_end(tn_turn *turn) {
    if (turn->has_begun && turn->folder >= 0) {
        flock(turn->folder, LOCK_UN); /* a forked child may have the descriptor too */
        close(turn->folder);
    }
    release_signals(turn->held_signals);
    *turn = (tn_turn){0};
}
