/* The interpreter as a plugin: its setting, its reasons, and its use of memory. */
#include "support/models.h"

static tn_backend *create_backend(const char *spec) {
    tn_backend *backend;
    ASSERT_OK(tn_backend_create(test_runtime, spec, &backend, &test_error));
    return TEST_KEEP(backend, backend);
}

START_TEST(declines_the_operators_that_it_is_told_to) {
    tn_backend *backend = create_backend("interpreter:unsupported=Conv+Add");
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[2]");
    const tn_node *add = TEST_NODE(builder, ADD, NULL, x, x)->producer;
    const tn_node *add_n = TEST_NODE(builder, ADD_N, NULL, x, x)->producer;
    ASSERT_FAILS(tn_backend_supports(backend, add, &test_error), TN_ERROR_UNSUPPORTED,
                 "Add is declined");
    ASSERT_OK(tn_backend_supports(backend, add_n, &test_error));

    ASSERT_FAILS(tn_backend_set_config(backend, "unsupported", "AddN+Ad", &test_error),
                 TN_ERROR_ARGUMENT, "unknown operator \"Ad\"");
    ASSERT_OK(tn_backend_supports(backend, add_n, &test_error));

    ASSERT_OK(tn_backend_set_config(backend, "unsupported", "", &test_error));
    ASSERT_OK(tn_backend_supports(backend, add, &test_error));
}
END_TEST

START_TEST(refuses_an_unknown_setting) {
    ASSERT_FAILS(tn_backend_set_config(create_backend("interpreter"), "speed", "9", &test_error),
                 TN_ERROR_ARGUMENT, "unknown setting \"speed\"");
}
END_TEST

START_TEST(names_the_node_that_failed_and_runs_again) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "i32[]");
    const tn_value *y = TEST_NODE(builder, DIV, NULL, test_constant(builder, "i32[] 12"), x);
    tn_executable *executable = test_compile(test_finish(builder, y), "interpreter", NULL);
    test_set_input(executable, 0, "i32[] 0");
    ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_ARGUMENT, "(Div");
    test_set_input(executable, 0, "i32[] 4");
    test_assert_tensor(test_run(executable), "i32[] 3");
}
END_TEST

/* Softmax has an f32 kernel only, and TopK needs scratch of its own. */
START_TEST(widens_halves_and_allocates_nothing) {
    tn_builder *builder = test_builder();
    const tn_value *y = TEST_NODE(builder, SOFTMAX, NULL, test_input(builder, "f16[1,3]"));
    y = TEST_NODE(builder, TOP_K, NULL, y, test_constant(builder, "i32[] 2"));
    tn_executable *executable = test_compile(test_finish(builder, y), "interpreter", NULL);
    test_set_input(executable, 0, "f16[1,3] -inf 3 3");
    test_assert_tensor(test_run(executable), "f16[1,2] 0.5 0.5");
    const size_t allocations = test_allocations();
    test_run(executable);
    ck_assert_uint_eq(test_allocations(), allocations);
}
END_TEST

TEST_SUITE(interpreter) {
    tcase_add_test(tests, declines_the_operators_that_it_is_told_to);
    tcase_add_test(tests, refuses_an_unknown_setting);
    tcase_add_test(tests, names_the_node_that_failed_and_runs_again);
    tcase_add_test(tests, widens_halves_and_allocates_nothing);
}
