/* What the command line asks of an operating system, beyond files.h. */
#ifndef TENON_TOOLS_PLATFORM_PROCESS_H
#define TENON_TOOLS_PLATFORM_PROCESS_H

#include "platform/files.h"
#include "tenon/base.h"

/* Call this first. Afterwards the standard streams carry bytes as they are, and a write that fails
 * says so. Gives the arguments as UTF-8, ending with NULL; NULL if there is no memory. */
char **os_start_program(char **arguments);

/* Seconds from some fixed moment. */
double os_clock(void);

uint64_t os_process_id(void);
uint64_t os_peak_resident_bytes(void);
bool os_is_terminal(FILE *stream);

/* Calls `note` at the first request to end the program. A second request ends it. */
void os_catch_interrupt(void (*note)(int signal));

/* Until the next call, new files are for nobody who may not read this one, where the system has a
 * mask for that. Pass what it gave to os_restore_file_mask. */
unsigned os_mask_files_like(const char *path);
void os_restore_file_mask(unsigned mask);

/* Turns "UTF-8", or "UTF-16" with a byte order mark, into UTF-8. `to` has room for twice `*size`,
 * which becomes the length of the result. False if that ends early, at bytes that are no text. */
bool os_decode_text(const char *encoding, const char *bytes, size_t *size, char *to);

/* ---- Streams. A failure leaves its cause in errno. ---- */

/* A new stream on the standard input, which closing it leaves open. */
FILE *os_open_standard_input(void);

/* A file with no name, for writing and reading, in memory if it can be. */
FILE *os_open_scratch(void);

/* Reads the start of a regular file that was just opened, and leaves it unread. */
bool os_peek(FILE *file, void *bytes, size_t *size);

/* The system's own number for an open file. On Windows that is not what fileno gives. */
int os_native_file(FILE *file);

/* Collects what is written to `stream`. It must stay put. The owner closes `stream`, and frees
 * `text`, which is terminated. */
typedef struct os_memory_stream {
    FILE *stream;
    char *text;
    size_t size;
} os_memory_stream;

bool os_memory_stream_open(os_memory_stream *memory);

/* Brings `text` and `size` up to date. */
bool os_memory_stream_flush(os_memory_stream *memory);

/* ---- Other processes ---- */

/* Runs a program from PATH with one option, and gives its exit status; -1 if it cannot start. */
int os_run_filter(const char *program, const char *option, FILE *input, FILE *output);

typedef struct os_task {
    void (*run)(const void *context, const char *argument, tn_error *outcome);
    const void *context;
} os_task;

/* Runs a task in a process of its own. If that crashes or cannot start, `outcome` says so. */
void os_run_isolated(os_task task, const char *argument, tn_error *outcome);

/* Without fork, that process is this program again, with the same arguments. So call this before
 * the first os_run_isolated: there it runs the task and exits, and elsewhere it does nothing. */
void os_serve_isolated(os_task task);

#endif
