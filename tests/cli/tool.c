#define _POSIX_C_SOURCE 200809L
#include "cli/tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *in_folder(const char *variable, const char *relative) {
    const char *folder = getenv(variable);
    ck_assert_msg(folder, "%s is not set; run the tests with meson", variable);
    return test_format("%s/%s", folder, relative);
}

const char *source_path(const char *relative) {
    return in_folder("TENON_SOURCE_DIR", relative);
}

const char *sample_path(const char *name) {
    return source_path(test_format("tests/cli/data/%s", name));
}

file_bytes read_bytes(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file && fstat(fileno(file), &status) == 0, "cannot read %s", path);
    char *text = test_keep(calloc((size_t)status.st_size + 1, 1), free);
    ck_assert_uint_eq(fread(text, 1, (size_t)status.st_size, file), status.st_size);
    fclose(file);
    return (file_bytes){text, (size_t)status.st_size};
}

const char *read_text(const char *path) {
    return read_bytes(path).data;
}

void pipe_to_tool(const char *path) {
    const file_bytes file = read_bytes(path);
    test_pipe_to_input(file.data, file.size);
}

tool_result tool_run(const char *const *words) {
    const char *out = test_temporary_path("stdout"), *err = test_temporary_path("stderr");
    const char *arguments[24] = {in_folder("TENON_BUILD_DIR", "tenon" TEST_PROGRAM_SUFFIX)};
    for (size_t i = 0; words[i]; i++) {
        ck_assert_uint_lt(i + 2, TN_LENGTH(arguments));
        arguments[i + 1] = words[i];
    }
    const int status = test_run_program(arguments, out, err);
    ck_assert_msg(status >= 0, "tenon crashed with %d: %.2000s", status, read_text(err));
    return (tool_result){status, read_text(out), read_text(err)};
}

const char *assert_succeeds(tool_result result) {
    ck_assert_msg(result.status == 0, "status %d: %.1500s%.1500s", result.status, result.err,
                  result.out);
    return result.out;
}

void assert_refuses(tool_result result, int status, const char *text) {
    ck_assert_msg(result.status == status, "status %d: %.2000s", result.status, result.err);
    assert_contains(result.err, text);
    ck_assert_str_eq(last_line(result.err), result.err);
    ck_assert_str_eq(result.out, "");
}

void assert_contains(const char *text, const char *part) {
    ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.2000s", part, text);
}

const char *last_line(const char *text) {
    for (const char *end = strchr(text, '\n'); end && end[1]; end = strchr(text, '\n'))
        text = end + 1;
    return text;
}

static void delete_json(void *json) {
    cJSON_Delete(json);
}

const cJSON *parse_json(const char *text) {
    cJSON *json = cJSON_ParseWithOpts(text, NULL, true);
    ck_assert_msg(json, "not one JSON document: %.2000s", text);
    return test_keep(json, delete_json);
}

const cJSON *json_at(const cJSON *item, const char *path) {
    for (const char *rest = path; *rest; rest += *rest == '/') {
        const char *key = test_format("%.*s", (int)strcspn(rest, "/"), rest);
        item = cJSON_IsArray(item) ? cJSON_GetArrayItem(item, (int)strtol(key, NULL, 10))
                                   : cJSON_GetObjectItemCaseSensitive(item, key);
        ck_assert_msg(item, "the JSON has no %s", path);
        rest += strlen(key);
    }
    return item;
}

static const char *prepare_path(const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(test_temporary_path(test_format("%.*s", (int)(slash - name), name)), 0700);
    return test_temporary_path(name);
}

const char *write_bytes(const char *name, const void *data, size_t size) {
    const char *path = prepare_path(name);
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

const char *write_text(const char *name, const char *text) {
    return write_bytes(name, text, strlen(text));
}

const char *write_utf16(const char *name, const char *latin1, bool big_endian) {
    const size_t size = 2 * strlen(latin1) + 2;
    char *bytes = test_keep(calloc(size, 1), free);
    bytes[big_endian] = '\xff';
    bytes[!big_endian] = '\xfe';
    for (size_t i = 0; latin1[i]; i++)
        bytes[2 * i + 2 + big_endian] = latin1[i];
    return write_bytes(name, bytes, size);
}

const char *write_tensor(const char *name, const char *tensor) {
    const char *path = prepare_path(name);
    ASSERT_OK(tn_tensor_save(test_tensor(tensor), path, &test_error));
    return path;
}

const char *write_json(const char *name, const char *text) {
    return write_text(name, test_double_quotes(text));
}

const char *write_identity(const char *type) {
    return write_json(
        "identity.json",
        test_format("{'tenon': 1, 'inputs': [{'name': 'x', %s}], 'outputs': ['x']}", type));
}

const tn_tensor *received(const char *type, const char *file, const char *option) {
    return received_by(write_identity(type), file, option);
}

const tn_tensor *received_by(const char *model, const char *file, const char *option) {
    assert_succeeds(TOOL("run", model, "-i", file, "-o", test_temporary_path("out"), option));
    tn_tensor *tensor;
    ASSERT_OK(tn_tensor_load(test_runtime, test_temporary_path("out/output_0.npy"), TN_KIND_TENSOR,
                             &tensor, &test_error));
    return TEST_KEEP(tensor, tensor);
}
