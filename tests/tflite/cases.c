#include "tflite/cases.h"

#include <stdio.h>
#include <stdlib.h>

/* Read once, before the tests fork, and kept. */
static uint8_t *contents;
static stored_case *cases;
static size_t case_count;

static const uint8_t *read_file(void) {
    const char *sweep = getenv("TENON_TFLITE_CASES"), *source = getenv("TENON_SOURCE_DIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/tflite/cases.bin", source ? source : ".");
    FILE *file = fopen(sweep ? sweep : path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    contents = size > 0 ? malloc((size_t)size) : NULL;
    if (!contents || fseek(file, 0, SEEK_SET) != 0 || fread(contents, (size_t)size, 1, file) != 1) {
        perror(sweep ? sweep : path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    return contents;
}

static uint32_t take_number(const uint8_t **at) {
    *at += sizeof(uint32_t);
    return (uint32_t)tn_load_integer(TN_U32, *at - sizeof(uint32_t), 0);
}

static tn_bytes take_bytes(const uint8_t **at) {
    const size_t size = take_number(at);
    *at += size;
    return (tn_bytes){*at - size, size};
}

static tn_bytes take_tensor(const uint8_t **at, tn_type *type) {
    const char *name = take_bytes(at).data;
    *type = (tn_type){TN_F32};
    while (strcmp(tn_dtype_name(type->dtype), name) != 0)
        type->dtype++;
    type->shape.rank = (int32_t)take_number(at);
    for (int32_t axis = 0; axis < type->shape.rank; axis++)
        type->shape.dims[axis] = take_number(at);
    return take_bytes(at);
}

static stored_case take_case(const uint8_t **at) {
    stored_case stored = {take_bytes(at).data};
    stored.model = take_bytes(at);
    stored.error = take_bytes(at).data;
    stored.run_count = take_number(at);
    stored.runs = *at;
    for (uint32_t list = 0; list < 2 * stored.run_count; list++)
        for (uint32_t left = take_number(at); left > 0; left--)
            take_tensor(at, &(tn_type){0});
    return stored;
}

size_t stored_case_count(void) {
    if (cases)
        return case_count;
    const uint8_t *at = read_file();
    case_count = take_number(&at);
    cases = calloc(case_count, sizeof *cases);
    if (!cases)
        exit(EXIT_FAILURE);
    for (size_t i = 0; i < case_count; i++)
        cases[i] = take_case(&at);
    return case_count;
}

stored_case stored_case_at(size_t index) {
    return index < stored_case_count() ? cases[index] : (stored_case){0};
}

stored_case stored_case_named(const char *name) {
    for (size_t i = 0; i < stored_case_count(); i++)
        if (strncmp(cases[i].name, name, strlen(name)) == 0)
            return cases[i];
    ck_abort_msg("there is no case \"%s\"", name);
    return (stored_case){0};
}

tn_model *stored_case_load(const stored_case *stored) {
    tn_model *model = NULL;
    test_leave_seed(".tflite", stored->model);
    const tn_status status = tn_model_load_memory(
        test_runtime, stored->model.data, stored->model.size, TN_BORROW, &model, &test_error);
    ck_assert_msg(status == TN_OK, "%s: %s", stored->name, test_error.message);
    return TEST_KEEP(model, model);
}

static void check_output(const tn_tensor *got, const uint8_t **at) {
    tn_type type;
    const tn_bytes data = take_tensor(at, &type);
    type.quant = tn_tensor_type(got)->quant;
    tn_tensor *expected;
    ASSERT_OK(tn_tensor_create(test_runtime, &type, &expected, &test_error));
    ASSERT_OK(tn_tensor_write(TEST_KEEP(tensor, expected), data.data, data.size, &test_error));
    test_assert_same(got, expected, 2e-5);
}

void stored_case_check(const stored_case *stored, tn_executable *executable) {
    const uint8_t *at = stored->runs;
    for (uint32_t run = 0; run < stored->run_count; run++) {
        ck_assert_uint_eq(take_number(&at), tn_executable_input_count(executable));
        for (size_t i = 0; i < tn_executable_input_count(executable); i++) {
            tn_type type;
            const tn_bytes data = take_tensor(&at, &type);
            tn_tensor *input = tn_executable_input(executable, i);
            ASSERT_OK(tn_tensor_resize(input, &type.shape, &test_error));
            ASSERT_OK(tn_tensor_write(input, data.data, data.size, &test_error));
        }
        const tn_status status = tn_executable_run(executable, &test_error);
        ck_assert_msg(status == TN_OK, "%s: %s", stored->name, test_error.message);
        ck_assert_uint_eq(take_number(&at), tn_executable_output_count(executable));
        for (size_t i = 0; i < tn_executable_output_count(executable); i++)
            check_output(tn_executable_output(executable, i), &at);
    }
}

void write_bytes(const char *path, tn_bytes bytes) {
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    ck_assert_int_eq(fclose(file), 0);
}
