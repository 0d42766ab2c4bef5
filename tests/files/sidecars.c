/* Which files a model's weights go to, on any system. */
#include "files/folders.h"

START_TEST(an_unrelated_file_keeps_its_name) {
    write_bytes("out/m.json", "", 0);
    if (_i) /* a model was there, but its weights' name has gone to something else */
        save_product("out/m.json", 5);
    write_bytes("out/m.safetensors", "precious", 8);
    const char *source = write_product("source.onnx", NULL, 8, 2);
    const tool_result result = TOOL("convert", source, "-o", AT("out/m.json"));
    assert_succeeds(result);
    ck_assert_str_eq(read_text(AT("out/m.safetensors")), "precious");
    assert_contains(result.err, "m.2.safetensors");
    ck_assert_float_eq(answer_at(AT("out/m.json")), 16);
    ck_assert_float_eq(answer_at(save_product("out/m.json", 3)), 24);
    ck_assert_str_eq(listing("out"), "m.2.safetensors m.json m.safetensors");
}
END_TEST

START_TEST(weights_that_hold_more_than_the_model_are_not_replaced) {
    save_product("m.json", 2);
    write_json("m.json", "{'tenon': 1, 'weights': 'm.safetensors', 'outputs': ['x'],"
                         " 'inputs': [{'name': 'x', 'type': 'f32'}]}");
    load_model(AT("m.json"));
    const file_bytes before = read_bytes(AT("m.safetensors"));
    ck_assert_float_eq(answer_at(save_product("m.json", 3)), 24);
    assert_same_bytes(read_bytes(AT("m.safetensors")), before);
}
END_TEST

/* Both models refer to the data file that the output would have. */
START_TEST(a_source_keeps_data_that_the_output_shared) {
    write_product("b.onnx", "b.onnx.data", 8, 2);
    tn_trainer *trainer = trainer_at(write_product("a.onnx", "b.onnx.data", 8, 2));
    ASSERT_OK(tn_trainer_step(trainer, examples_of("f32[1,8] 1", "f32[1,8] 0"), NULL, &test_error));
    ASSERT_OK(tn_trainer_save(trainer, AT("b.onnx"), &test_error));
    ck_assert_float_eq(answer_at(AT("a.onnx")), 16);
    ck_assert_float_lt(answer_at(AT("b.onnx")), 16);
}
END_TEST

START_TEST(any_allocation_of_a_save_may_fail) {
    const tn_model *model = load_model(write_product("source.onnx", NULL, 8, 3));
    const char *path = save_product("m.json", 2);
    tn_status status = TN_ERROR_MEMORY;
    for (size_t i = 0; status != TN_OK; i++) {
        ck_assert_int_eq(status, TN_ERROR_MEMORY);
        ck_assert_float_eq(answer_at(path), 16);
        test_fail_allocation(i);
        status = tn_model_save(model, path, &test_error);
        test_fail_allocation(SIZE_MAX);
        ck_assert_str_eq(listing("."), "m.json m.safetensors source.onnx sources");
    }
    ck_assert_float_eq(answer_at(path), 24);
}
END_TEST

TEST_SUITE(sidecars) {
    tcase_add_loop_test(tests, an_unrelated_file_keeps_its_name, 0, 2);
    tcase_add_test(tests, weights_that_hold_more_than_the_model_are_not_replaced);
    tcase_add_test(tests, a_source_keeps_data_that_the_output_shared);
    tcase_add_test(tests, any_allocation_of_a_save_may_fail);
}
