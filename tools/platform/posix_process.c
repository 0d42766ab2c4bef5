#define _GNU_SOURCE

#include "platform/process.h"

#include <errno.h>
#include <iconv.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

extern char **environ; /* NOLINT(readability-redundant-declaration): not every system declares it */

char **os_start_program(char **arguments) {
    signal(SIGXFSZ, SIG_IGN);
    return arguments;
}

double os_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

uint64_t os_process_id(void) {
    return (uint64_t)getpid();
}

/* Linux's own figure starts afresh at exec, where getrusage keeps that of the parent. */
uint64_t os_peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return (uint64_t)usage.ru_maxrss;
#else
    uint64_t kilobytes = (uint64_t)usage.ru_maxrss;
    FILE *status = os_open("/proc/self/status");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kilobytes = strtoull(line + strlen("VmHWM:"), NULL, 10);
    if (status)
        fclose(status);
    return kilobytes * 1024;
#endif
}

bool os_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

void os_catch_interrupt(void (*note)(int signal)) {
    const struct sigaction once = {.sa_handler = note, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

unsigned os_mask_files_like(const char *path) {
    struct stat about;
    const mode_t readers = stat(path, &about) == 0 ? about.st_mode : (mode_t)~0U;
    const mode_t usual = umask(S_IRWXG | S_IRWXO);
    umask(usual | (readers & S_IRGRP ? 0 : S_IRWXG) | (readers & S_IROTH ? 0 : S_IRWXO));
    return usual;
}

void os_restore_file_mask(unsigned mask) {
    umask((mode_t)mask);
}

bool os_decode_text(const char *encoding, const char *bytes, size_t *size, char *to) {
    size_t left = *size, room = 2 * left;
    char *from = (char *)bytes, *end = to;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter != -1) {
        iconv(converter, &from, &left, &end, &room);
        iconv_close(converter);
    }
    *size = (size_t)(end - to);
    return left == 0;
}

/* ---- Streams ---- */

FILE *os_open_standard_input(void) {
    return fdopen(dup(STDIN_FILENO), "rb");
}

FILE *os_open_scratch(void) {
#ifdef SYS_memfd_create
    const int closes_on_exec = 1, file = (int)syscall(SYS_memfd_create, "scratch", closes_on_exec);
    if (file >= 0)
        return fdopen(file, "w+b");
#endif
    return tmpfile();
}

bool os_peek(FILE *file, void *bytes, size_t *size) {
    const ssize_t got = pread(fileno(file), bytes, *size, 0);
    *size = got > 0 ? (size_t)got : 0;
    return got >= 0;
}

int os_native_file(FILE *file) {
    return fileno(file);
}

bool os_memory_stream_open(os_memory_stream *memory) {
    *memory = (os_memory_stream){0};
    return (memory->stream = open_memstream(&memory->text, &memory->size)) != NULL;
}

bool os_memory_stream_flush(os_memory_stream *memory) {
    return fflush(memory->stream) == 0 && !ferror(memory->stream);
}

/* ---- Other processes ---- */

int os_run_filter(const char *program, const char *option, FILE *input, FILE *output) {
    char *const words[] = {(char *)program, (char *)option, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;
    int ending = 0;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    const int problem = posix_spawnp(&child, program, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = problem;
    if (problem)
        return -1;
    return waitpid(child, &ending, 0) == child && WIFEXITED(ending) ? WEXITSTATUS(ending) : 1;
}

void os_run_isolated(os_task task, const char *argument, tn_error *outcome) {
    int channel[2] = {-1, -1}, ending = 0;
    const pid_t child = pipe(channel) == 0 ? fork() : -1;
    if (child == 0) {
        task.run(task.context, argument, outcome);
        _exit(write(channel[1], outcome, sizeof *outcome) == sizeof *outcome ? 0 : 1);
    }
    const int cause = errno;
    close(channel[1]);
    const bool answered = read(channel[0], outcome, sizeof *outcome) == sizeof *outcome;
    close(channel[0]);
    const bool killed = child > 0 && waitpid(child, &ending, 0) == child && WIFSIGNALED(ending);
    if (answered && !killed)
        return;
    const size_t room = sizeof outcome->message;
    outcome->code = TN_ERROR_BACKEND;
    if (child < 0)
        snprintf(outcome->message, room, "cannot start a process: %s", strerror(cause));
    else if (killed)
        snprintf(outcome->message, room, "crashed: %s", strsignal(WTERMSIG(ending)));
    else
        snprintf(outcome->message, room, "crashed with exit status %d", WEXITSTATUS(ending));
}

void os_serve_isolated(os_task task) {
    (void)task;
}
