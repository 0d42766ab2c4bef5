#include "support/models.h"

static void assert_finish_fails(tn_builder *builder, tn_status code, const char *message) {
    tn_model *model;
    ASSERT_FAILS(tn_builder_finish(builder, &model, &test_error), code, message);
    ck_assert_ptr_null(model);
}

START_TEST(types_are_inferred_as_nodes_are_added) {
    tn_builder *builder = test_builder();
    const tn_value *y = TEST_NODE(builder, MAT_MUL, NULL, test_input(builder, "f32[?,3]"),
                                  test_constant(builder, "f32[3,5] 1"));
    ck_assert(tn_shape_equal(&y->shape, &(tn_shape){2, {TN_UNKNOWN, 5}}));
    tn_builder_output(builder, "y", y);
    tn_builder_output(builder, "also", y);
    const tn_model *model = test_finish(builder, NULL);
    ck_assert_str_eq(tn_model_format(model), "builder");
    ck_assert_str_eq(tn_model_graph(model)->outputs[0]->name, "y");
    ck_assert_str_eq(tn_model_graph(model)->outputs[1]->name, "also");
    assert_finish_fails(builder, TN_ERROR_ARGUMENT, "has finished");
}
END_TEST

START_TEST(the_first_error_is_kept_and_names_its_node) {
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {test_input(builder, "f32[2]"), test_input(builder, "f32[3]")};
    const tn_node_spec add = {sizeof add, TN_OP_ADD, .name = "sum", .inputs = inputs,
                              .input_count = 2};
    TEST_NODE(builder, RELU, NULL, inputs[0]);
    tn_builder_output(builder, "y", TEST_NODE(builder, RELU, NULL, tn_builder_node(builder, &add)));
    assert_finish_fails(builder, TN_ERROR_MODEL, "node 1 (Add \"sum\"): shapes [2] and [3]");
}
END_TEST

START_TEST(operands_and_attributes_are_verified) {
    tn_builder *builder = test_builder();
    TEST_NODE(builder, ADD, NULL, test_input(builder, "f32[2]"));
    assert_finish_fails(builder, TN_ERROR_MODEL, "the number of inputs is 1, and must be 2");

    builder = test_builder();
    const tn_value *x = test_input(builder, "f32[2]");
    TEST_NODE(builder, ADD, &(tn_arithmetic_attrs){99}, x, x);
    assert_finish_fails(builder, TN_ERROR_MODEL, "attribute activation");

    builder = test_builder();
    TEST_NODE(builder, RELU, NULL, x);
    assert_finish_fails(builder, TN_ERROR_MODEL, "does not belong to this graph");

    builder = test_builder();
    tn_builder_constant(builder, "w", &(tn_type){TN_F32}, "abc", 3);
    assert_finish_fails(builder, TN_ERROR_MODEL, "constant \"w\" has 3 bytes, and f32[] needs 4");

    builder = test_builder();
    tn_builder_open_graph(builder, "body");
    assert_finish_fails(builder, TN_ERROR_ARGUMENT, "\"body\" is still open");
}
END_TEST

START_TEST(an_older_attribute_struct_gets_the_later_defaults) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[2]");
    const tn_softmax_attrs attrs = {0, 123};
    const tn_node_spec spec = {sizeof spec,     TN_OP_SOFTMAX,
                               .attrs = &attrs, .attrs_size = offsetof(tn_softmax_attrs, beta),
                               .inputs = &x,    .input_count = 1};
    const tn_softmax_attrs *kept = tn_builder_node(builder, &spec)->producer->attrs;
    ck_assert_int_eq(kept->axis, 0);
    ck_assert_float_eq(kept->beta, 1);
}
END_TEST

START_TEST(every_operator_is_found_by_its_name) {
    size_t count = 0;
    for (tn_op op = 0; op < TN_OP_LIMIT; op++) {
        if (tn_op_describe(op)) {
            ck_assert_int_eq(tn_op_find(tn_op_describe(op)->name), op);
            count++;
        }
    }
    ck_assert_uint_gt(count, 100);
    ck_assert_int_eq(tn_op_find("Frobnicate"), TN_OP_NONE);
}
END_TEST

START_TEST(the_node_limit_is_enforced) {
    tn_runtime *runtime;
    tn_builder *builder;
    ASSERT_OK(tn_runtime_create(&(tn_runtime_options){sizeof(tn_runtime_options), .max_nodes = 5},
                                &runtime, &test_error));
    ASSERT_OK(tn_builder_create(runtime, &builder, &test_error));
    tn_runtime_release(runtime);
    const tn_value *x = test_input(TEST_KEEP(builder, builder), "f32[2]");
    for (int i = 0; i < 10; i++)
        x = TEST_NODE(builder, NEG, NULL, x);
    assert_finish_fails(builder, TN_ERROR_LIMIT, "limit of 5 nodes");
}
END_TEST

TEST_SUITE(builder) {
    tcase_add_test(tests, types_are_inferred_as_nodes_are_added);
    tcase_add_test(tests, the_first_error_is_kept_and_names_its_node);
    tcase_add_test(tests, operands_and_attributes_are_verified);
    tcase_add_test(tests, an_older_attribute_struct_gets_the_later_defaults);
    tcase_add_test(tests, every_operator_is_found_by_its_name);
    tcase_add_test(tests, the_node_limit_is_enforced);
}
