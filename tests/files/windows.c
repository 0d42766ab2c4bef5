/* Loading and saving by Windows's rules. The test's folder has a name that is not ASCII. */
#include "files/folders.h"

#include <pthread.h>
#include <stdio.h>
#include <windows.h>

START_TEST(a_loaded_model_has_no_hold_on_its_files) {
    const tn_model *model = load_model(write_product("m.onnx", "w.bin", 1024, 2));
    test_compile(model, "cpu", NULL);
    write_product("m.onnx", "w.bin", 1024, 7);
    ck_assert(remove(AT("m.onnx")) == 0 && remove(AT("w.bin")) == 0);
    ck_assert_float_eq(answer(test_compile(model, test_backends[_i], NULL)), 2 * 1024);
}
END_TEST

START_TEST(weights_are_found_through_either_separator) {
    write_product("a/m.onnx", "w.bin", 8, 2);
    ck_assert_float_eq(answer_at(AT("a\\m.onnx")), 16);
    ck_assert_float_eq(answer_at(save_product("a\\m.json", 3)), 24);
    ck_assert_str_eq(listing("a"), "m.json m.onnx m.safetensors w.bin");
}
END_TEST

START_TEST(a_path_may_be_longer_than_max_path) {
    const char *name = test_format("%0150d\\%0150d\\模型.json", 1, 2);
    const char *source = write_product("source.onnx", NULL, 8, 2);
    for (int i = 0; i < 2; i++)
        assert_succeeds(TOOL("convert", source, "-o", AT(name)));
    ck_assert_float_eq(answer_at(AT(name)), 16);
    assert_succeeds(
        TOOL("run", AT(name), "-i", write_tensor(test_format("%s.npy", name), "f32[1,8] 1")));
}
END_TEST

START_TEST(a_path_in_another_encoding_is_named_as_such) {
    tn_model *model;
    ASSERT_FAILS(tn_model_load(test_runtime, "mod\xe8le.onnx", &model, &test_error), TN_ERROR_IO,
                 "not UTF-8");
}
END_TEST

START_TEST(a_file_that_cannot_be_replaced_stays_whole) {
    const char *path = save_product("m.json", 2);
    const tn_model *other = load_model(write_product("sources/other.onnx", NULL, 8, 3));
    FILE *reader = _i ? fopen(path, "rb") : NULL;
    ck_assert(reader || SetFileAttributesA(path, FILE_ATTRIBUTE_READONLY));
    ASSERT_FAILS(tn_model_save(other, path, &test_error), TN_ERROR_IO,
                 _i ? "another program is using" : "Permission denied");
    if (reader)
        fclose(reader);
    ck_assert_float_eq(answer_at(path), 16);
    ck_assert_str_eq(listing("."), "m.json m.safetensors sources");
}
END_TEST

static void *close_soon(void *file) {
    Sleep(50);
    fclose(file);
    return NULL;
}

START_TEST(a_save_waits_for_a_brief_reader) {
    pthread_t scanner;
    FILE *reader = fopen(write_text("t.npy", "old"), "rb");
    ck_assert_int_eq(pthread_create(&scanner, NULL, close_soon, reader), 0);
    ASSERT_OK(tn_save_bytes(AT("t.npy"), "new", 3, &test_error));
    pthread_join(scanner, NULL);
    ck_assert_str_eq(read_text(AT("t.npy")), "new");
}
END_TEST

START_TEST(a_draft_that_was_left_behind_goes_and_one_in_use_stays) {
    FILE *writer = fopen(write_text(".t.npy.tenon-0", "in use"), "rb");
    write_text(".t.npy.tenon-1", "left behind");
    ASSERT_OK(tn_save_bytes(AT("t.npy"), "new", 3, &test_error));
    fclose(writer);
    ck_assert_str_eq(listing("."), ".t.npy.tenon-0 t.npy");
}
END_TEST

static void *save_again_and_again(void *model) {
    tn_status status = TN_OK;
    for (int i = 0; status == TN_OK && i < 10; i++)
        status = tn_model_save(model, "m.json", NULL);
    return status == TN_OK ? model : NULL;
}

/* The two differ in their shapes, so a mixed pair would not load. */
START_TEST(saves_at_the_same_time_leave_one_of_them) {
    pthread_t rival;
    void *rivals_result;
    tn_model *first = load_model(write_product("sources/a.onnx", NULL, 8, 1));
    tn_model *second = load_model(write_product("sources/b.onnx", NULL, 9, 1));
    ck_assert_int_eq(chdir(AT("")), 0);
    ck_assert_int_eq(pthread_create(&rival, NULL, save_again_and_again, second), 0);
    const void *result = save_again_and_again(first);
    pthread_join(rival, &rivals_result);
    ck_assert(result && rivals_result);
    ck_assert_float_eq_tol(answer_at("m.json"), 8.5F, 0.6F);
}
END_TEST

START_TEST(the_null_file_takes_a_model_and_is_none) {
    tn_model *model = load_model(write_product("m.onnx", NULL, 8, 2));
    ck_assert_int_eq(chdir(AT("")), 0);
    ASSERT_OK(tn_model_save(model, "nul", &test_error));
    ASSERT_OK(tn_save_bytes("NUL", "x", 1, &test_error));
    ck_assert_str_eq(listing("."), "m.onnx");
    ASSERT_FAILS(tn_model_load(test_runtime, "NUL", &model, &test_error), TN_ERROR_IO,
                 "not a regular file");
}
END_TEST

TEST_SUITE(windows) {
    test_add_for_each_backend(tests, a_loaded_model_has_no_hold_on_its_files);
    tcase_add_test(tests, weights_are_found_through_either_separator);
    tcase_add_test(tests, a_path_may_be_longer_than_max_path);
    tcase_add_test(tests, a_path_in_another_encoding_is_named_as_such);
    tcase_add_loop_test(tests, a_file_that_cannot_be_replaced_stays_whole, 0, 2);
    tcase_add_test(tests, a_save_waits_for_a_brief_reader);
    tcase_add_test(tests, a_draft_that_was_left_behind_goes_and_one_in_use_stays);
    tcase_add_test(tests, saves_at_the_same_time_leave_one_of_them);
    tcase_add_test(tests, the_null_file_takes_a_model_and_is_none);
}
