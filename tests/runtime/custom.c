#include "support/models.h"

#include <stdio.h>

/* "Repeat" gives each element as many times as its one byte of options says. */
static tn_status repeat_shape(const tn_custom_call *call, tn_error *err) {
    (void)err;
    const int64_t times = *(const uint8_t *)call->options.data;
    call->outputs[0]->shape = (tn_shape){1, {times * (int64_t)tn_value_count(call->inputs[0])}};
    return TN_OK;
}

static tn_status repeat_run(const tn_custom_call *call, tn_error *err) {
    const float *x = call->inputs[0]->data;
    float *y = call->outputs[0]->data;
    if (x[0] == *(const float *)call->context) {
        snprintf(err->message, sizeof err->message, "unlucky");
        return TN_ERROR_ARGUMENT;
    }
    for (size_t i = 0; i < tn_value_count(call->outputs[0]); i++)
        y[i] = x[i / *(const uint8_t *)call->options.data];
    return TN_OK;
}

static tn_builder *build_repeat(void) {
    tn_builder *b = test_builder();
    const tn_custom_attrs attrs = {"Repeat", {"\2", 1}};
    const tn_value *x = TEST_NODE(b, ABS, NULL, test_input(b, "f32[?]"));
    tn_builder_output(b, NULL, TEST_NODE(b, NEG, NULL, TEST_NODE(b, CUSTOM, &attrs, x)));
    return b;
}

START_TEST(a_registered_operator_runs_between_the_others) {
    float unlucky = 13;
    const tn_custom_op op = {sizeof op, "Repeat", repeat_shape, repeat_run, &unlucky};
    ASSERT_OK(tn_runtime_add_custom_op(test_runtime, &op, &test_error));
    ASSERT_FAILS(tn_runtime_add_custom_op(test_runtime, &op, &test_error), TN_ERROR_ARGUMENT,
                 "registered already");
    tn_executable *exe = test_compile(test_finish(build_repeat(), NULL), test_backends[_i], NULL);
    test_set_input(exe, 0, "f32[1] 13");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT,
                 "node 1 (Custom): Repeat: unlucky");
    test_set_input(exe, 0, "f32[2] 1 -2");
    test_assert_tensor(test_run(exe), "f32[4] -1 -1 -2 -2");
}
END_TEST

START_TEST(an_unregistered_operator_is_named) {
    ASSERT_FAILS(tn_builder_status(build_repeat(), &test_error), TN_ERROR_UNSUPPORTED,
                 "custom operator Repeat is not registered");
}
END_TEST

TEST_SUITE(custom) {
    test_add_for_each_backend(tests, a_registered_operator_runs_between_the_others);
    tcase_add_test(tests, an_unregistered_operator_is_named);
}
