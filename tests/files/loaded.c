/* What happens to a model when its file changes. */
#define _POSIX_C_SOURCE 200809L
#include "files/folders.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL = 128,
    LARGE = 1024 /* such weights are not kept once they have been packed */
};

/* In place, as `cp -p` does: the file keeps its size and its time. */
static void overwrite(const char *name, const char *data_name, int width) {
    const char *path = AT(data_name ? data_name : name);
    struct stat before;
    ck_assert_int_eq(stat(path, &before), 0);
    write_product(name, data_name, width, 7);
    ck_assert_int_eq(
        utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
}

START_TEST(a_compiled_model_does_not_need_its_file) {
    const int width = _i & 2 ? LARGE : SMALL;
    const char *data_name = _i & 4 ? "w.bin" : NULL;
    const tn_model *model = load_model(write_product("m.onnx", data_name, width, 2));
    tn_executable *executable = test_compile(model, test_backends[_i & 1], NULL), *clone;
    overwrite("m.onnx", data_name, width);
    ck_assert_float_eq(answer(executable), 2.0F * (float)width);
    ck_assert_int_eq(truncate(AT(data_name ? data_name : "m.onnx"), 0), 0);
    ck_assert_float_eq(answer(executable), 2.0F * (float)width);
    ASSERT_OK(tn_executable_clone(executable, &clone, &test_error));
    ck_assert_float_eq(answer(TEST_KEEP(executable, clone)), 2.0F * (float)width);
}
END_TEST

/* The passes give the table another shape, and its other use is packed. */
START_TEST(a_weight_that_is_also_read_in_place_stays) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[1,1024]"), *w = test_constant(b, "f32[1024,1024] 2");
    const tn_value *flat = TEST_NODE(b, RESHAPE, NULL, w, test_constant(b, "i32[3] 1 1024 1024"));
    x = TEST_NODE(b, ADD, NULL, TEST_NODE(b, MAT_MUL, NULL, x, w), flat);
    ASSERT_OK(tn_model_save(test_finish(b, x), AT("m.json"), &test_error));
    tn_executable *executable = test_compile(load_model(AT("m.json")), test_backends[_i], NULL);
    ck_assert_int_eq(truncate(AT("m.safetensors"), 0), 0);
    ck_assert_float_eq(answer(executable), 2050);
}
END_TEST

START_TEST(a_model_that_is_not_yet_compiled_keeps_its_contents) {
    const tn_model *model = load_model(write_product("m.onnx", NULL, LARGE, 2));
    ck_assert_int_eq(truncate(AT("m.onnx"), 0), 0);
    for (int i = 0; i < 2; i++)
        ck_assert_float_eq(answer(test_compile(model, "cpu", NULL)), 2 * LARGE);
    ASSERT_OK(tn_model_save(model, AT("m.json"), &test_error));
    ck_assert_float_eq(answer_at(AT("m.json")), 2 * LARGE);
}
END_TEST

START_TEST(later_work_says_that_the_file_changed) {
    const tn_model *model = load_model(write_product("m.onnx", NULL, LARGE, 2));
    tn_executable *executable;
    tn_trainer *trainer;
    test_compile(model, "cpu", NULL);
    if (_i)
        ck_assert_int_eq(truncate(AT("m.onnx"), 100), 0);
    else
        overwrite("m.onnx", NULL, LARGE);
    const char *message = "m.onnx: the file changed";
    ASSERT_FAILS(test_try_compile(model, "cpu", NULL, &executable), TN_ERROR_IO, message);
    ASSERT_FAILS(tn_model_save(model, AT("m.json"), &test_error), TN_ERROR_IO, message);
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){0}, &trainer), TN_ERROR_IO, message);
    ck_assert_str_eq(listing("."), "m.onnx");

    write_product("m.onnx", NULL, LARGE, 2);
    ck_assert_float_eq(answer(test_compile(model, "cpu", NULL)), 2 * LARGE);
}
END_TEST

START_TEST(a_file_may_be_renamed_over) {
    const tn_model *model = load_model(write_product("m.onnx", NULL, LARGE, 2));
    test_compile(model, "cpu", NULL);
    ck_assert_int_eq(rename(write_product("new.onnx", NULL, LARGE, 7), AT("m.onnx")), 0);
    ck_assert_float_eq(answer(test_compile(model, "interpreter", NULL)), 2 * LARGE);
}
END_TEST

START_TEST(a_trainer_saves_what_it_loaded) {
    const tn_model *model = load_model(write_product("m.onnx", "w.bin", LARGE, 2));
    const tn_trainer *trainer = make_trainer(model, "cpu", (tn_train_options){0});
    test_compile(model, "cpu", NULL);
    ck_assert(truncate(AT("m.onnx"), 0) == 0 && truncate(AT("w.bin"), 0) == 0);
    ck_assert_int_eq(unlink(AT("w.bin")), 0);
    ASSERT_OK(tn_trainer_save(trainer, AT("saved.onnx"), &test_error));
    ck_assert_float_eq(answer_at(AT("saved.onnx")), 2 * LARGE);
}
END_TEST

START_TEST(a_mapping_can_be_asked_for) {
    tn_model *model;
    ASSERT_OK(tn_model_load_mapped(test_runtime, write_product("m.onnx", "w.bin", SMALL, 2), &model,
                                   &test_error));
    tn_executable *executable = test_compile(TEST_KEEP(model, model), "interpreter", NULL);
    ck_assert_float_eq(answer(executable), 2 * SMALL);
    overwrite("m.onnx", "w.bin", SMALL);
    ck_assert_float_eq(answer(executable), 7 * SMALL);
}
END_TEST

TEST_SUITE(loaded) {
    tcase_add_loop_test(tests, a_compiled_model_does_not_need_its_file, 0, 8);
    test_add_for_each_backend(tests, a_weight_that_is_also_read_in_place_stays);
    tcase_add_test(tests, a_model_that_is_not_yet_compiled_keeps_its_contents);
    tcase_add_loop_test(tests, later_work_says_that_the_file_changed, 0, 2);
    tcase_add_test(tests, a_file_may_be_renamed_over);
    tcase_add_test(tests, a_trainer_saves_what_it_loaded);
    tcase_add_test(tests, a_mapping_can_be_asked_for);
}
