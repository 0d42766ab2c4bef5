/* ONNX Runtime's own format. data/make_ort.py describes the model. */
#include "cli/tool.h"
#include "graph/model.h"
#include "onnx/writer.h"

static tn_model *load_sample(void) {
    tn_model *model = NULL;
    ASSERT_OK(
        tn_model_load(test_runtime, source_path("tests/onnx/data/loop.ort"), &model, &test_error));
    return TEST_KEEP(model, model);
}

static fields sample_bytes(void) {
    const tn_mapping bytes = load_sample()->files[0].bytes;
    return JOIN({bytes.data, bytes.size});
}

static tn_status load_and_release(fields file) {
    tn_model *model = NULL;
    const tn_status status =
        tn_model_load_memory(test_runtime, file.data, file.size, TN_BORROW, &model, &test_error);
    tn_model_release(model);
    return status;
}

START_TEST(a_fused_layer_and_a_loop_run) {
    tn_model *model = load_sample();
    ck_assert_str_eq(tn_model_format(model), "ort");
    tn_executable *executable = test_compile(model, test_backends[_i], NULL);
    test_set_input(executable, 0, "f32[2,2] 1 3 0 0");
    test_assert_tensor(test_run(executable), "f32[2,2] 7 8 0 1");
    const tn_string *labels = tn_tensor_data(tn_executable_output(executable, 1));
    ck_assert_str_eq(labels[0].data, "yes");
}
END_TEST

START_TEST(damage_gives_a_model_or_an_error) {
    const fields file = sample_bytes();
    test_leave_seed(".ort", file);
    ASSERT_FAILS(load_and_release(JOIN({file.data, file.size - 64})), TN_ERROR_FORMAT, "cut short");
    size_t refused = 0;
    for (size_t i = 0; i < file.size; i++) {
        uint8_t *byte = (uint8_t *)file.data + i;
        *byte ^= 0x14;
        refused += load_and_release(file) != TN_OK;
        *byte ^= 0x14;
    }
    ck_assert_uint_gt(refused, file.size / 10);
}
END_TEST

START_TEST(any_allocation_may_fail) {
    const fields file = sample_bytes();
    const size_t before = test_allocations();
    ASSERT_OK(load_and_release(file));
    for (size_t i = test_allocations() - before; i-- > 0;) {
        test_fail_allocation(i);
        ck_assert_int_eq(load_and_release(file), TN_ERROR_MEMORY);
    }
}
END_TEST

START_TEST(what_its_tools_write_passes) {
    const char *const folders[] = {"exporters/ort-saved", "exporters/classic", "reported/refused"};
    for (size_t i = 0; i < TN_LENGTH(folders); i++)
        if (test_data_path(folders[i]))
            assert_succeeds(TOOL("check", "-b", test_backends[_i], test_data_path(folders[i])));
}
END_TEST

TEST_SUITE(ort) {
    test_add_for_each_backend(tests, a_fused_layer_and_a_loop_run);
    tcase_add_test(tests, damage_gives_a_model_or_an_error);
    tcase_add_test(tests, any_allocation_may_fail);
    test_add_for_each_backend(tests, what_its_tools_write_passes);
}
