#define _GNU_SOURCE

#include "support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

test_pages test_count_pages(void) {
    char text[200], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fgets(text, sizeof text, file));
    fclose(file);
    const long mapped = strtol(text, &rest, 10);
    return (test_pages){mapped, strtol(rest, NULL, 10), sysconf(_SC_PAGESIZE)};
}

const os_char *test_native_path(const char *path) {
    return path;
}

const char *test_make_temporary_folder(void) {
    const char *root = getenv("TMPDIR");
    return mkdtemp((char *)test_format("%s/tenon-XXXXXX", root ? root : "/tmp"));
}

static void (*visit_file)(const char *path);

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)place;
    if (kind == FTW_F && S_ISREG(about->st_mode))
        visit_file(path);
    return remove(path);
}

void test_remove_folder(const char *path, void (*visit)(const char *path)) {
    visit_file = visit;
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool test_make_link(const char *target, const char *path) {
    ck_assert_int_eq(symlink(target, path), 0);
    return true;
}

void test_restore_process(void) {}

int test_run_program(const char *const *words, const char *out, const char *err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, out, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, 2, err, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int ending;
    ck_assert_int_eq(posix_spawn(&child, words[0], &actions, NULL, (char **)words, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : -WTERMSIG(ending);
}

void test_pipe_to_input(const void *data, size_t size) {
    int ends[2];
    ck_assert(pipe(ends) == 0 && write(ends[1], data, size) == (ssize_t)size);
    ck_assert(close(ends[1]) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
}
