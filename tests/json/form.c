/* Reading and writing whole models. */
#include "support/models.h"
#include "json/quotes.h"

#include "graph/value.h"

#include <stdlib.h>

static const char *fixture(void) {
    return test_format("%s/tests/json/data/version_1.json", getenv("TENON_SOURCE_DIR"));
}

static tn_model *load(const char *path) {
    tn_model *model;
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    return TEST_KEEP(model, model);
}

static tn_model *round_trip(const tn_model *model) {
    ASSERT_OK(tn_model_save(model, test_temporary_path("saved.json"), &test_error));
    return load(test_temporary_path("saved.json"));
}

START_TEST(version_1_loads_and_survives_saving) {
    const tn_model *model = _i ? round_trip(load(fixture())) : load(fixture());
    const tn_graph *graph = tn_model_graph(model);
    ck_assert_str_eq(tn_model_format(model), "json");
    ck_assert_str_eq(graph->nodes[0]->name, "dense");
    ck_assert_str_eq(graph->nodes[0]->outputs[0]->name, "");
    ck_assert_str_eq(graph->nodes[1]->outputs[0]->name, "y");
    ck_assert_str_eq(graph->outputs[0]->name, "y");

    tn_executable *main = test_compile(model, "interpreter", NULL), *count;
    test_set_input(main, 0, "f32[2,2] 1 1 2 0");
    test_set_input(main, 1, "i8[2] 0 2");
    test_assert_tensor(test_run(main), "f32[4] 1.5 0 1 12");
    test_assert_tensor(tn_executable_output(main, 1), "u8[2] 10 12");
    test_assert_tensor(tn_executable_output(main, 2), "i64[] 128");
    test_assert_tensor(tn_executable_output(main, 3), "f32[2,2] nan inf -inf 0");

    ASSERT_OK(tn_executable_open_signature(main, "count", &count, &test_error));
    test_set_input(TEST_KEEP(executable, count), 0, "i32[] 2");
    test_run(count);
    test_assert_tensor(test_run(count), "i64[] 9007199254740997");
    ck_assert_str_eq(tn_model_signature(model, 1)->input_names[0], "step");
}

START_TEST(a_byte_order_mark_and_crlf_are_fine) {
    const char *text = test_double_quotes(
        "\xef\xbb\xbf\r\n{'tenon': 1,\r\n'inputs': [{'name': 'é', 'type': 'u8'}]}\r\n");
    tn_model *model;
    ASSERT_OK(tn_model_load_memory(test_runtime, text, strlen(text), TN_COPY, &model, &test_error));
    ck_assert_str_eq(tn_model_graph(TEST_KEEP(model, model))->inputs[0]->name, "é");
}

static const char *const constants[] = {
    "f32[] -0.1",
    "f64[2] 0.1 1e-310",
    "f16[2] 0.1 65504",
    "bf16[40] random",
    "bool[3] 1 0 1",
    "bool[33] random",
    "i4[3] -8 7 1",
    "u4[35] random",
    "i64[2] -9223372036854775807 9007199254740993",
    "u64[20] random",
    "f32[0,5]",
    "i8[2,2] {axis=1 0.1 0.2} 1 2 3 4",
    "i4[2,32] {axis=1 block=16 1 2 3 4} random",
};

START_TEST(constants_keep_their_bytes) {
    tn_builder *builder = test_builder();
    const tn_model *model = test_finish(builder, test_constant(builder, constants[_i]));
    const tn_value *before = tn_model_graph(model)->outputs[0];
    const tn_value *after = tn_model_graph(round_trip(model))->outputs[0];
    ck_assert(after->dtype == before->dtype && tn_shape_equal(&after->shape, &before->shape));
    ck_assert(tn_quantization_equal(after->quant, before->quant));
    ck_assert_mem_eq(after->data, before->data, tn_value_bytes(before));
}

START_TEST(awkward_names_survive) {
    static const char *const names[] = {
        "a", "a", "", "a#1", "#2", "line\nbreak \"\\", "__metadata__", "\xff", "\xfe"};
    const tn_type type = test_type("i8[17]");
    tn_builder *builder = test_builder();
    for (size_t i = 0; i < TN_LENGTH(names); i++)
        tn_builder_output(
            builder, NULL,
            tn_builder_constant(builder, names[i], &type, (int8_t[17]){(int8_t)i}, 17));
    const tn_graph *graph = tn_model_graph(round_trip(test_finish(builder, NULL)));
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        ck_assert_str_eq(graph->outputs[i]->name, (uint8_t)names[i][0] < 0xfe ? names[i] : "?");
        ck_assert_int_eq(tn_value_integer(graph->outputs[i], 0), i);
    }
}

static tn_status do_nothing(const tn_custom_call *call, tn_error *err) {
    (void)call, (void)err;
    return TN_OK;
}

START_TEST(a_custom_operator_keeps_its_options) {
    const tn_custom_op op = {sizeof op, "mine", NULL, do_nothing};
    ASSERT_OK(tn_runtime_add_custom_op(test_runtime, &op, &test_error));
    tn_builder *builder = test_builder();
    const tn_custom_attrs attrs = {"mine", {"\0\x7f\xff", 3}};
    const tn_value *output =
        TEST_NODE_AS(builder, CUSTOM, &attrs, "f32[1]", test_input(builder, "f32[1]"));
    const tn_custom_attrs *after =
        tn_model_graph(round_trip(test_finish(builder, output)))->nodes[0]->attrs;
    ck_assert_str_eq(after->name, "mine");
    ck_assert_uint_eq(after->options.size, 3);
    ck_assert_mem_eq(after->options.data, attrs.options.data, 3);
}

START_TEST(any_allocation_may_fail) {
    const char *source =
        _i ? fixture() : test_format("%s/tools/demo/digits.json", getenv("TENON_SOURCE_DIR"));
    const char *copy = test_temporary_path("copy.json");
    tn_status status = TN_ERROR_MEMORY;
    for (size_t failing = 0; status != TN_OK; failing++) {
        tn_model *model;
        test_fail_allocation(failing);
        status = tn_model_load(test_runtime, source, &model, &test_error);
        if (status == TN_OK)
            status = tn_model_save(model, copy, &test_error);
        tn_model_release(model);
        ck_assert_msg(status == TN_OK || status == TN_ERROR_MEMORY, "%s", test_error.message);
    }
    test_fail_allocation(SIZE_MAX);
    ck_assert_uint_eq(tn_model_graph(load(copy))->node_count,
                      tn_model_graph(load(source))->node_count);
}

TEST_SUITE(form) {
    tcase_add_loop_test(tests, version_1_loads_and_survives_saving, 0, 2);
    tcase_add_test(tests, a_byte_order_mark_and_crlf_are_fine);
    tcase_add_loop_test(tests, constants_keep_their_bytes, 0, TN_LENGTH(constants));
    tcase_add_test(tests, awkward_names_survive);
    tcase_add_test(tests, a_custom_operator_keeps_its_options);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
}
