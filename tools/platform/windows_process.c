#include "platform/windows_shared.h"

#include "platform/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <psapi.h>
#include <shellapi.h>
#include <signal.h>
#include <stdlib.h>
#include <wchar.h>

enum {
    LONGEST_TEXT = 32768 /* of a path or a variable */
};

static UINT console_code_page;

static void restore_console(void) {
    fflush(NULL);
    SetConsoleOutputCP(console_code_page);
}

/* The arguments that main gets have lost what the code page cannot spell. */
char **os_start_program(char **arguments) {
    FILE *const streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        DWORD mode;
        HANDLE handle = os_handle_of(streams[i]);
        _setmode(_fileno(streams[i]), _O_BINARY);
        if (streams[i] != stdin && GetConsoleMode(handle, &mode))
            SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    if ((console_code_page = GetConsoleOutputCP()) && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console);

    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    arguments = wide ? calloc(count + 1, sizeof *arguments) : NULL;
    for (int i = 0; arguments && i < count; i++)
        if (!(arguments[i] = os_to_utf8(wide[i])))
            arguments = NULL;
    LocalFree(wide);
    return arguments;
}

double os_clock(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

uint64_t os_process_id(void) {
    return GetCurrentProcessId();
}

uint64_t os_peak_resident_bytes(void) {
    PROCESS_MEMORY_COUNTERS memory = {0};
    K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory);
    return memory.PeakWorkingSetSize;
}

/* isatty would count NUL too. */
bool os_is_terminal(FILE *stream) {
    return GetConsoleMode(os_handle_of(stream), &(DWORD){0});
}

void os_catch_interrupt(void (*note)(int signal)) {
    signal(SIGINT, note);
    signal(SIGBREAK, note);
}

/* A new file's rights come from its folder. */
unsigned os_mask_files_like(const char *path) {
    (void)path;
    return 0;
}

void os_restore_file_mask(unsigned mask) {
    (void)mask;
}

/* Windows does not say where a text goes wrong, but it can put a mark there. */
bool os_decode_text(const char *encoding, const char *bytes, size_t *size, char *to) {
    wchar_t *wide = *size <= INT_MAX / 2 ? calloc(*size + 1, sizeof *wide) : NULL;
    const int given = wide ? (int)*size : 0;
    bool is_whole = wide != NULL;
    int count = 0;
    if (given && strcmp(encoding, "UTF-16") == 0) {
        count = given / 2 - 1;
        memcpy(wide, bytes + 2, count * sizeof *wide);
        if (bytes[0] == '\xfe')
            _swab((char *)wide, (char *)wide, 2 * count);
        is_whole =
            given % 2 == 0 && (!count || WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide,
                                                             count, NULL, 0, NULL, NULL));
    } else if (given) {
        count = MultiByteToWideChar(CP_UTF8, 0, bytes, given, wide, given);
        is_whole = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, bytes, given, NULL, 0);
    }
    *size = count ? WideCharToMultiByte(CP_UTF8, 0, wide, count, to, 2 * given, NULL, NULL) : 0;
    free(wide);
    for (size_t i = 0; !is_whole && i + 3 <= *size; i++)
        if (memcmp(to + i, "\xef\xbf\xbd", 3) == 0)
            *size = i;
    return is_whole;
}

/* ---- Streams ---- */

FILE *os_open_standard_input(void) {
    const int descriptor = _dup(_fileno(stdin));
    return descriptor >= 0 ? _fdopen(descriptor, "rb") : NULL;
}

/* tmpfile would try the root of the drive, where few may write. */
FILE *os_open_scratch(void) {
    wchar_t folder[MAX_PATH + 1], path[MAX_PATH + 1];
    HANDLE file = GetTempPathW(MAX_PATH + 1, folder) && GetTempFileNameW(folder, L"tn", 0, path)
                      ? CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS,
                                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL)
                      : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        os_pass_on_error();
    return os_stream_for(file, "w+b");
}

bool os_peek(FILE *file, void *bytes, size_t *size) {
    const int got = _read(_fileno(file), bytes, (unsigned)*size);
    *size = got > 0 ? (size_t)got : 0;
    return got >= 0 && _lseek(_fileno(file), 0, SEEK_SET) == 0;
}

int os_native_file(FILE *file) {
    return HandleToLong(os_handle_of(file));
}

bool os_memory_stream_open(os_memory_stream *memory) {
    *memory = (os_memory_stream){os_open_scratch()};
    return memory->stream != NULL;
}

bool os_memory_stream_flush(os_memory_stream *memory) {
    FILE *stream = memory->stream;
    const int64_t size = fflush(stream) == 0 && !ferror(stream) ? _ftelli64(stream) : -1;
    free(memory->text);
    if (!(memory->text = size >= 0 ? calloc(size + 1, 1) : NULL))
        return false;
    rewind(stream);
    memory->size = fread(memory->text, 1, size, stream);
    return memory->size == (size_t)size && fseek(stream, 0, SEEK_END) == 0;
}

/* ---- Other processes ---- */

static HANDLE inheritable(FILE *file) {
    SetHandleInformation(os_handle_of(file), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return os_handle_of(file);
}

static bool run(const wchar_t *program, wchar_t *command, FILE *input, FILE *output,
                DWORD *status) {
    STARTUPINFOW start = {sizeof start, .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = inheritable(input), .hStdOutput = inheritable(output),
                          .hStdError = inheritable(stderr)};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(program, command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child))
        return os_pass_on_error();
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, status);
    CloseHandle(child.hProcess);
    CloseHandle(child.hThread);
    return true;
}

/* Left to itself, Windows would look in the current directory first, and again for each empty
 * entry of PATH, which installers often leave. */
static bool find_program(const wchar_t *name, wchar_t path[LONGEST_TEXT]) {
    wchar_t folder[LONGEST_TEXT];
    const wchar_t *rest = _wgetenv(L"PATH");
    while (rest && *(rest += wcsspn(rest, L";"))) {
        const size_t length = wcscspn(rest, L";");
        if (length >= LONGEST_TEXT)
            return false;
        wmemcpy(folder, rest, length);
        folder[length] = L'\0';
        if (SearchPathW(folder, name, NULL, LONGEST_TEXT, path, NULL))
            return true;
        rest += length;
    }
    return false;
}

int os_run_filter(const char *program, const char *option, FILE *input, FILE *output) {
    wchar_t name[64], command[128], path[LONGEST_TEXT];
    DWORD status = 1;
    swprintf(name, sizeof name / sizeof *name, L"%s.exe", program);
    swprintf(command, sizeof command / sizeof *command, L"%s %s", program, option);
    errno = ENOENT;
    if (!find_program(name, path))
        return -1;
    return run(path, command, input, output, &status) ? status != 0 : -1;
}

/* The child finds its task here: the handle to answer to, a space, and the argument. */
static const wchar_t task_variable[] = L"TENON_ISOLATED_TASK";

static bool run_again(const char *argument, FILE *answer, DWORD *status) {
    wchar_t program[LONGEST_TEXT], task[LONGEST_TEXT];
    const int start = swprintf(task, LONGEST_TEXT, L"%ld ", HandleToLong(inheritable(answer)));
    return (MultiByteToWideChar(CP_UTF8, 0, argument, -1, task + start, LONGEST_TEXT - start) &&
            SetEnvironmentVariableW(task_variable, task) &&
            GetModuleFileNameW(NULL, program, LONGEST_TEXT))
               ? run(program, wcscpy(task, GetCommandLineW()), stdin, stdout, status)
               : os_pass_on_error();
}

void os_run_isolated(os_task task, const char *argument, tn_error *outcome) {
    const size_t room = sizeof outcome->message;
    DWORD status = 1;
    FILE *answer = os_open_scratch();
    (void)task;
    if (!answer || !run_again(argument, answer, &status)) {
        outcome->code = TN_ERROR_BACKEND;
        snprintf(outcome->message, room, "cannot start a process: %s", strerror(errno));
    } else if (status != 0 || fseek(answer, 0, SEEK_SET) != 0 ||
               fread(outcome, sizeof *outcome, 1, answer) != 1) {
        outcome->code = TN_ERROR_BACKEND;
        snprintf(outcome->message, room, "crashed with exit status %#lx", status);
    }
    if (answer)
        fclose(answer);
}

static LONG WINAPI end_at_once(EXCEPTION_POINTERS *fault) {
    return TerminateProcess(GetCurrentProcess(), fault->ExceptionRecord->ExceptionCode);
}

void os_serve_isolated(os_task task) {
    const wchar_t *given = _wgetenv(task_variable);
    wchar_t *rest;
    tn_error outcome = {0};
    if (!given)
        return;
    HANDLE answer = LongToHandle(wcstol(given, &rest, 10)); /* NOLINT(performance-no-int-to-ptr) */
    const char *argument = *rest ? os_to_utf8(rest + 1) : NULL;
    SetUnhandledExceptionFilter(end_at_once); /* or a dialog would wait for somebody */
    if (argument)
        task.run(task.context, argument, &outcome);
    _exit(!argument || !WriteFile(answer, &outcome, sizeof outcome, &(DWORD){0}, NULL));
}
