#define _POSIX_C_SOURCE 200809L
#include "cli/tool.h"
#include "onnx/writer.h"
#include "tenon/onnx.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const float weights[] = {1, 2, 3};

static fields entry(const char *key, const char *value) {
    return child_field(TENSOR_EXTERNAL_DATA,
                       JOIN(text_field(ENTRY_KEY, key), text_field(ENTRY_VALUE, value)));
}

static fields external(const char *type, const char *location, const char *offset) {
    return initializer("w", JOIN(tensor_header(type), number_field(TENSOR_IS_EXTERNAL, 1),
                                 entry("location", location), entry("offset", offset)));
}

/* Gives the two weights at the offset. */
static fields model_of(const char *location, const char *offset) {
    return model_file(13,
                      JOIN(external("f32[2]", location, offset), node("y = Abs w"), outputs("y")));
}

static const char *write_file(const char *name, fields file) {
    return write_bytes(name, file.data, file.size);
}

/* NULL where there are no links. */
static const char *write_link(const char *name, const char *target) {
    const char *path = write_bytes(name, "", 0);
    ck_assert_int_eq(unlink(path), 0);
    if (test_make_link(target, path))
        return path;
    puts("skipped a case: no link can be made here");
    return NULL;
}

static tn_executable *compile_path(const char *path, const char *backend) {
    tn_model *model = NULL;
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    return test_compile(TEST_KEEP(model, model), backend, NULL);
}

START_TEST(data_may_lie_in_a_subfolder) {
    write_bytes("model/data/w.bin", weights, sizeof weights);
    const char *path = write_file("model/model.onnx", model_of("./data/../data/w.bin", "4"));
    test_assert_tensor(test_run(compile_path(path, test_backends[_i])), "f32[2] 2 3");
}
END_TEST

START_TEST(model_and_data_may_be_links_into_one_folder) {
    write_bytes("blobs/1", weights, sizeof weights);
    write_file("blobs/2", model_of("model.data", "0"));
    write_link("snapshots/main/model.data", "../../blobs/1");
    const char *path = write_link("snapshots/main/model.onnx", "../../blobs/2");
    if (path)
        test_assert_tensor(test_run(compile_path(path, test_backends[_i])), "f32[2] 1 2");
}
END_TEST

static const struct {
    const char *location, *offset;
    tn_status code;
    const char *text;
} refusals[] = {
    {"../model2/w.bin", "0", TN_ERROR_FORMAT, "leaves the model's folder"},
    {"a/.././../model2/w.bin", "0", TN_ERROR_FORMAT, "leaves the model's folder"},
    {NULL, "0", TN_ERROR_FORMAT, "leaves the model's folder"}, /* an absolute path */
    {"link.bin", "0", TN_ERROR_FORMAT, "a link leaves the model's folder"},
    {"folder/w.bin", "0", TN_ERROR_FORMAT, "a link leaves the model's folder"},
    {"absent.bin", "0", TN_ERROR_IO, "tensor \"w\": external data \"absent.bin\""},
    {"w.bin", "5", TN_ERROR_FORMAT, "too short for 8 bytes at offset 5"},
    {"w.bin", "9223372036854775807", TN_ERROR_FORMAT, "too short"},
    {"w.bin", "99999999999999999999", TN_ERROR_FORMAT, "not a number of bytes"},
    {"w.bin", "-4", TN_ERROR_FORMAT, "not a number of bytes"},
};

START_TEST(bad_references_are_refused) {
    const char *outside = write_bytes("model2/w.bin", weights, sizeof weights);
    write_bytes("model/w.bin", weights, sizeof weights);
    if (strstr(refusals[_i].text, "a link") &&
        !(write_link("model/link.bin", outside) && write_link("model/folder", "../model2")))
        return;
    const char *location = refusals[_i].location ? refusals[_i].location : outside;
    const char *path = write_file("model/model.onnx", model_of(location, refusals[_i].offset));
    tn_model *model = NULL;
    ASSERT_FAILS(tn_model_load(test_runtime, path, &model, &test_error), refusals[_i].code,
                 refusals[_i].text);
}
END_TEST

START_TEST(a_model_in_memory_has_no_files) {
    tn_model *model = NULL;
    ASSERT_FAILS(try_load(model_of("w.bin", "0"), &model), TN_ERROR_UNSUPPORTED, "in memory");
}
END_TEST

/* The file is sparse, so it takes no room. */
START_TEST(offsets_and_tables_may_pass_two_gigabytes) {
    if (sizeof(size_t) < 8)
        return;
    const int file = open(write_bytes("w.bin", "", 0), O_WRONLY);
    ck_assert_int_eq(pwrite(file, "\7\11", 2, 3000000000 + 2400000000 - 2), 2);
    close(file);
    const fields graph =
        JOIN(input("i", "i64[2]"), external("u8[1200000000,2]", "w.bin", "3000000000"),
             node("y = Gather w i"), outputs("y"));
    const tn_model *model = test_load_sparse(write_file("model.onnx", model_file(13, graph)));
    tn_executable *executable = test_compile(model, test_backends[_i], NULL);
    test_set_input(executable, 0, "i64[2] 1199999999 0");
    test_assert_tensor(test_run(executable), "u8[2,2] 7 9 0 0");
    uint64_t peak = 0;
    tn_runtime_memory(test_runtime, NULL, &peak);
    ck_assert_uint_lt(peak, 10000000);
}
END_TEST

static tn_executable *compile_with(tn_onnx_options options, fields file) {
    tn_model *model = NULL;
    options.size = sizeof options;
    options.contents = file;
    ASSERT_OK(tn_model_load_onnx(test_runtime, &options, &model, &test_error));
    return test_compile(TEST_KEEP(model, model), "cpu", NULL);
}

START_TEST(the_application_may_say_where_the_data_is) {
    char *folder = (char *)write_bytes("elsewhere/w.bin", weights, sizeof weights);
    const fields file = model_of("./w.bin", "4");
    float copied[] = {4, 5, 6};
    tn_executable *executable =
        compile_with((tn_onnx_options){.ownership = TN_COPY,
                                       .files = &(tn_onnx_file){"w.bin", {copied, sizeof copied}},
                                       .file_count = 1},
                     file);
    copied[2] = 0;
    test_assert_tensor(test_run(executable), "f32[2] 5 6");
    *strrchr(folder, '/') = 0;
    test_assert_tensor(test_run(compile_with((tn_onnx_options){.folder = folder}, file)),
                       "f32[2] 2 3");
    const char *path = write_file("model/model.onnx", file);
    test_assert_tensor(
        test_run(compile_with((tn_onnx_options){.path = path, .folder = folder}, NO_FIELDS)),
        "f32[2] 2 3");
}
END_TEST

START_TEST(a_given_folder_is_not_left) {
    const char *folder = test_temporary_path("data");
    if (!write_link("data/link.bin", write_bytes("w.bin", weights, sizeof weights)) && _i)
        return;
    const tn_onnx_options options = {
        sizeof options, .contents = model_of(_i ? "link.bin" : "../w.bin", "0"), .folder = folder};
    tn_model *model;
    ck_assert_int_eq(tn_model_load_onnx(test_runtime, &options, &model, &test_error),
                     TN_ERROR_FORMAT);
    ck_assert_ptr_nonnull(strstr(test_error.message, "leaves the model's folder"));
}
END_TEST

TEST_SUITE(external_data) {
    tcase_add_test(tests, the_application_may_say_where_the_data_is);
    tcase_add_loop_test(tests, a_given_folder_is_not_left, 0, 2);
    test_add_for_each_backend(tests, data_may_lie_in_a_subfolder);
    test_add_for_each_backend(tests, model_and_data_may_be_links_into_one_folder);
    tcase_add_loop_test(tests, bad_references_are_refused, 0, TN_LENGTH(refusals));
    tcase_add_test(tests, a_model_in_memory_has_no_files);
    test_add_for_each_backend(tests, offsets_and_tables_may_pass_two_gigabytes);
}
