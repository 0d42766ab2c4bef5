/* Kills the tool in each state that it takes its output's folder through. Only a system call can
 * change the folder, so the tool is stopped at every one of them to look. */
#define _GNU_SOURCE
#include "files/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_TRACE = 77
};

/* Differs when a name in the folder comes or goes, or has another file or size. */
static uint64_t state_of(const char *path) {
    DIR *folder = opendir(path);
    uint64_t state = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat about;
        if (fstatat(dirfd(folder), entry->d_name, &about, 0) == 0 && S_ISREG(about.st_mode))
            state += (about.st_ino * 1000003 + (uint64_t)about.st_size) * strlen(entry->d_name);
    }
    if (folder)
        closedir(folder);
    return state;
}

/* Gives -1 if it killed the tool at that change, and otherwise the tool's status. */
static int kill_at_change(const char *const *words, const char *folder, int change) {
    const char *arguments[24] = {test_format("%s/tenon", getenv("TENON_BUILD_DIR"))};
    const char *log = AT("log");
    for (size_t i = 0; words[i]; i++)
        arguments[i + 1] = words[i];
    uint64_t state = state_of(folder);
    const pid_t child = fork();
    if (child == 0) {
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* which would have to trace it too */
        if (freopen(log, "w", stdout) && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execv(arguments[0], (char *const *)arguments);
        _exit(CANNOT_TRACE);
    }
    int ending = 0;
    while (waitpid(child, &ending, 0) == child && WIFSTOPPED(ending)) {
        const uint64_t before = state;
        state = state_of(folder);
        if (state != before && --change == 0)
            kill(child, SIGKILL);
        else
            ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    }
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : -1;
}

static const struct {
    const char *command, *source, *output;
    bool is_first;     /* there is no earlier output */
    const char *files; /* that there are in the end */
} runs[] = {
    {"convert", "source.onnx", "m.json", false, "m.json m.safetensors"},
    {"convert", "source.onnx", "m.json", true, "m.json m.safetensors"},
    {"train", "source.onnx", "m.onnx", false, "m.onnx m.onnx.checkpoint m.onnx.data"},
    {"train", "plain.onnx", "m.onnx", false, "m.onnx m.onnx.checkpoint"},
    {"train", NULL, "m.json", false, "m.json m.json.checkpoint m.safetensors"}, /* over its input */
    {"train", NULL, "m.onnx", false, "m.onnx m.onnx.checkpoint m.onnx.data"},
};

/* Gives its answer. Unless it is also the input it has another shape, so that a mixture shows. */
static float write_earlier(int run, const char *folder) {
    const char *name = test_format("%s/%s", folder, runs[run].output);
    const int width = runs[run].source ? 9 : 8;
    if (strstr(name, ".json"))
        ASSERT_OK(tn_model_save(load_model(write_product("earlier.onnx", NULL, width, 2)), AT(name),
                                &test_error));
    else
        write_product(name, strstr(runs[run].files, ".data") ? "m.onnx.data" : NULL, width, 2);
    return 2 * (float)width;
}

START_TEST(a_kill_leaves_the_old_output_or_the_new_one) {
    const bool trains = strcmp(runs[_i].command, "train") == 0;
    const char *x = write_tensor("x.npy", "f32[1,8] 1"), *y = write_tensor("y.npy", "f32[1,8] 0");
    const float new = trains ? 12 : 16; /* one step takes each weight from 2 to 1.5 */
    write_product("source.onnx", "w.bin", 8, 2);
    write_product("plain.onnx", NULL, 8, 2);
    int status = -1, change = 0;
    while (status < 0) {
        const char *folder = test_format("%d", ++change);
        const char *output = AT(test_format("%s/%s", folder, runs[_i].output));
        ck_assert_int_eq(mkdir(AT(folder), 0700), 0);
        const float old = runs[_i].is_first ? new : write_earlier(_i, folder);
        const char *const words[] = {runs[_i].command,
                                     runs[_i].source ? AT(runs[_i].source) : output,
                                     "-o",
                                     output,
                                     trains ? "--x" : NULL,
                                     x,
                                     "--y",
                                     y,
                                     "--optimizer=sgd",
                                     "--lr=0.125",
                                     "--threads=1",
                                     NULL};
        status = kill_at_change(words, AT(folder), change);
        if (status == CANNOT_TRACE) {
            puts("skipped kills: this system does not let a process trace its child");
            return;
        }
        if (!runs[_i].is_first || access(output, F_OK) == 0) {
            const float got = answer_at(output);
            ck_assert_msg(got == old || got == new, "after change %d it gives %g", change, got);
        }

        /* The next run ends where one that was left alone does, and leaves nothing over. */
        assert_succeeds(TOOL(words[0], words[1], "-o", output, words[4], x, "--y", y, words[8],
                             words[9], "--resume"));
        ck_assert_float_eq(answer_at(output), new);
        ck_assert_str_eq(listing(folder), runs[_i].files);
    }
    ck_assert_int_eq(status, 0);
    ck_assert_int_gt(change, 3);
}
END_TEST

TEST_SUITE(kills) {
    tcase_add_loop_test(tests, a_kill_leaves_the_old_output_or_the_new_one, 0, TN_LENGTH(runs));
}
