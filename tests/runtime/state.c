#include "support/models.h"

static const tn_value *read_variable(tn_builder *b, int64_t variable) {
    return test_add_node(b, TN_OP_READ_VARIABLE, &(tn_variable_attrs){variable}, NULL, NULL, 0);
}

/* The main graph, "add", adds its input to a total that starts at 10. "peek" gives the total. */
static tn_model *total_model(const char *name) {
    tn_builder *b = test_builder();
    const tn_type type = test_type("i32[1]");
    const tn_variable_attrs total = {tn_builder_variable(b, name, &type, &(int32_t){10}, 4)};
    tn_builder_open_graph(b, "peek");
    tn_builder_output(b, "total", read_variable(b, total.variable));
    tn_builder_signature(b, "peek", tn_builder_close_graph(b));
    tn_builder_signature(b, "add", NULL);
    const tn_value *sum =
        TEST_NODE(b, ADD, NULL, read_variable(b, total.variable), test_input(b, "i32[1]"));
    TEST_NODE(b, WRITE_VARIABLE, &total, sum);
    return test_finish(b, TEST_NODE(b, NEG, NULL, sum));
}

static tn_executable *compile_total(const char *backend) {
    tn_executable *exe = test_compile(total_model("total"), backend, NULL);
    test_set_input(exe, 0, "i32[1] 1");
    return exe;
}

START_TEST(variables_last_until_reset) {
    tn_executable *exe = compile_total(test_backends[_i]), *clone;
    test_run(exe);
    const size_t allocations = test_allocations();
    test_run(exe);
    test_run(exe);
    ck_assert_uint_eq(test_allocations(), allocations);
    test_assert_tensor(test_run(exe), "i32[1] -14");
    ASSERT_OK(tn_executable_clone(exe, &clone, &test_error));
    test_assert_tensor(test_run(TEST_KEEP(executable, clone)), "i32[1] -10");
    ASSERT_OK(tn_executable_reset_state(exe, &test_error));
    test_assert_tensor(test_run(exe), "i32[1] -11");
}
END_TEST

START_TEST(signatures_share_variables) {
    tn_executable *exe = compile_total(test_backends[_i]), *peek;
    ASSERT_FAILS(tn_executable_open_signature(exe, "poke", &peek, &test_error), TN_ERROR_NOT_FOUND,
                 "the model has \"peek\", \"add\"");
    ASSERT_OK(tn_executable_open_signature(exe, "peek", &peek, &test_error));
    TEST_KEEP(executable, peek);
    test_run(exe);
    test_assert_tensor(test_run(peek), "i32[1] 11");
    ck_assert_str_eq(tn_tensor_name(tn_executable_output(peek, 0)), "total");
}
END_TEST

/* What version 1 wrote when "total" was 12. It must open for ever. */
static const char version_1[] = "TENSTATE\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
                                "\5\0\0\0\0\0\0\0total\7\0\0\0\0\0\0\0"
                                "\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\14\0\0\0"
                                "\x25\x86\x21\x1d\xd3\xe1\xc4\x21";

START_TEST(saved_state_is_restored) {
    tn_executable *exe = compile_total(test_backends[_i]);
    char saved[128];
    size_t size;
    ASSERT_OK(tn_executable_restore_state(exe, version_1, sizeof version_1 - 1, &test_error));
    test_assert_tensor(test_run(exe), "i32[1] -13");
    ASSERT_FAILS(tn_executable_save_state(exe, saved, 8, &size, &test_error), TN_ERROR_ARGUMENT,
                 "the state takes 73 bytes");
    ASSERT_OK(tn_executable_save_state(exe, saved, sizeof saved, &size, &test_error));
    test_run(exe);
    ASSERT_OK(tn_executable_restore_state(exe, saved, size, &test_error));
    test_assert_tensor(test_run(exe), "i32[1] -14");
}
END_TEST

START_TEST(bad_state_changes_nothing) {
    tn_executable *exe = compile_total("cpu");
    char saved[sizeof version_1];
    for (size_t i = 0; i + 1 < sizeof saved; i++) {
        memcpy(saved, version_1, sizeof saved);
        ck_assert_int_ne(tn_executable_restore_state(exe, saved, i, NULL), TN_OK);
        saved[i] ^= 1;
        ck_assert_int_ne(tn_executable_restore_state(exe, saved, sizeof saved - 1, NULL), TN_OK);
    }
    test_assert_tensor(test_run(exe), "i32[1] -11");
    ASSERT_FAILS(tn_executable_restore_state(test_compile(total_model("count"), "cpu", NULL),
                                             version_1, sizeof version_1 - 1, &test_error),
                 TN_ERROR_ARGUMENT, "another model's");
}
END_TEST

START_TEST(call_once_runs_once_until_reset) {
    tn_builder *b = test_builder();
    const tn_type any = test_type("f32[?]"), flag = test_type("bool[]");
    const tn_variable_attrs list = {tn_builder_variable(b, "list", &any, NULL, 0)};
    tn_call_once_attrs once = {NULL, tn_builder_variable(b, "ready", &flag, NULL, 0)};
    tn_builder_open_graph(b, "start");
    TEST_NODE(b, WRITE_VARIABLE, &list, test_constant(b, "f32[1] 5"));
    once.body = tn_builder_close_graph(b);
    test_add_node(b, TN_OP_CALL_ONCE, &once, NULL, NULL, 0);
    const tn_value *longer =
        TEST_NODE(b, CONCAT, NULL, read_variable(b, list.variable), test_input(b, "f32[1]"));
    TEST_NODE(b, WRITE_VARIABLE, &list, longer);
    tn_executable *exe = test_compile(test_finish(b, longer), test_backends[_i], NULL);
    test_run(exe);
    test_assert_tensor(test_run(exe), "f32[3] 5 0 0");
    ASSERT_OK(tn_executable_reset_state(exe, &test_error));
    test_assert_tensor(test_run(exe), "f32[2] 5 0");
}
END_TEST

TEST_SUITE(state) {
    test_add_for_each_backend(tests, variables_last_until_reset);
    test_add_for_each_backend(tests, signatures_share_variables);
    test_add_for_each_backend(tests, saved_state_is_restored);
    tcase_add_test(tests, bad_state_changes_nothing);
    test_add_for_each_backend(tests, call_once_runs_once_until_reset);
}
