/* Runs the real `tenon` command. Everything returned here lasts until the test ends. */
#ifndef TENON_TESTS_CLI_TOOL_H
#define TENON_TESTS_CLI_TOOL_H

#include "support/models.h"
#include "json/quotes.h"

#include <cJSON.h>

typedef struct tool_result {
    int status;
    const char *out, *err;
} tool_result;

/* The words end at the first NULL. */
tool_result tool_run(const char *const *words);
#define TOOL(...) tool_run((const char *const[]){__VA_ARGS__, NULL})

/* Returns stdout. */
const char *assert_succeeds(tool_result result);
/* Wants one line on stderr, which holds `text`, and nothing on stdout. */
void assert_refuses(tool_result result, int status, const char *text);

void assert_contains(const char *text, const char *part);
const char *last_line(const char *text);

/* The whole text must be one document. */
const cJSON *parse_json(const char *text);
/* Follows a path such as "outputs/0/name", which must exist. */
const cJSON *json_at(const cJSON *item, const char *path);

const char *source_path(const char *relative);
/* A file in tests/cli/data. */
const char *sample_path(const char *name);
const char *read_text(const char *path);

typedef struct file_bytes {
    char *data;
    size_t size;
} file_bytes;

file_bytes read_bytes(const char *path);

/* Makes a small file's contents the next run's standard input, through a pipe. */
void pipe_to_tool(const char *path);

/* These make a file in the test's folder, and the folders above it, and return its path. */
const char *write_bytes(const char *name, const void *data, size_t size);
const char *write_text(const char *name, const char *text);
const char *write_utf16(const char *name, const char *latin1, bool big_endian);
const char *write_tensor(const char *name, const char *tensor);
/* In `text`, single quotes stand for double ones. */
const char *write_json(const char *name, const char *text);

/* A model whose output is its input. `type` is JSON members, such as "'type': 'f32'". */
const char *write_identity(const char *type);

/* Feeds a file to that model, and returns what the model got. `option` may be NULL. */
const tn_tensor *received(const char *type, const char *file, const char *option);

/* The same for a model that is a file. */
const tn_tensor *received_by(const char *model, const char *file, const char *option);

#endif
