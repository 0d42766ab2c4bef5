#define _GNU_SOURCE

#include "support/models.h"

#include <pthread.h>
#include <unistd.h>

/* Gives a loop's next two values from its present ones, and perhaps a third to be stacked. */
typedef void body_fn(tn_builder *b, const tn_value *first, const tn_value *second);

/* for (i = 0; i < trips; i++) body. Returns i, the two values, and then any stack. */
static tn_value *const *add_loop(tn_builder *b, const tn_value *trips, const tn_value *first,
                                 const tn_value *second, const char *type, body_fn *body) {
    tn_while_attrs attrs = {.fixed = 1};
    for (int is_body = 0; is_body <= 1; is_body++) {
        tn_builder_open_graph(b, NULL);
        const tn_value *i = test_input(b, "i32[]");
        const tn_value *one = test_input(b, type), *other = test_input(b, type);
        const tn_value *limit = test_input(b, "i32[]");
        tn_builder_output(b, NULL,
                          is_body ? TEST_NODE(b, ADD, NULL, i, test_constant(b, "i32[] 1"))
                                  : TEST_NODE(b, LESS, NULL, i, limit));
        if (is_body)
            body(b, one, other);
        *(is_body ? &attrs.body : &attrs.condition) = tn_builder_close_graph(b);
    }
    ASSERT_OK(tn_builder_status(b, &test_error));
    return TEST_NODE_WITH(b, WHILE, &attrs, attrs.body->output_count, test_constant(b, "i32[] 0"),
                          first, second, trips);
}

/* Inputs: the trips and the two values. Outputs: the two values, and any stack. */
static tn_executable *compile_loop(const char *backend, const char *type, body_fn *body) {
    tn_builder *b = test_builder();
    const tn_value *trips = test_input(b, "i32[]");
    const tn_value *first = test_input(b, type), *second = test_input(b, type);
    tn_value *const *results = add_loop(b, trips, first, second, type, body);
    for (size_t i = 1; i < results[0]->producer->output_count; i++)
        tn_builder_output(b, NULL, results[i]);
    return test_compile(test_finish(b, NULL), backend, NULL);
}

static void run_loop(tn_executable *exe, int trips, const char *first, const char *second) {
    test_set_input(exe, 0, test_format("i32[] %d", trips));
    test_set_input(exe, 1, first);
    test_set_input(exe, 2, second);
    test_run(exe);
}

static void swap(tn_builder *b, const tn_value *first, const tn_value *second) {
    tn_builder_output(b, NULL, second);
    tn_builder_output(b, NULL, first);
}

static void fibonacci(tn_builder *b, const tn_value *first, const tn_value *second) {
    swap(b, TEST_NODE(b, ADD, NULL, first, second), second);
}

static void stacked_fibonacci(tn_builder *b, const tn_value *first, const tn_value *second) {
    fibonacci(b, first, second);
    tn_builder_output(b, NULL, first);
}

static void grow(tn_builder *b, const tn_value *first, const tn_value *second) {
    swap(b, second, TEST_NODE(b, CONCAT, NULL, first, second));
}

static void three_inner_trips(tn_builder *b, const tn_value *first, const tn_value *second) {
    tn_value *const *inner =
        add_loop(b, test_constant(b, "i32[] 3"), first, second, "i32[1]", fibonacci);
    swap(b, inner[2], inner[1]);
}

START_TEST(swapped_loop_values_both_survive) {
    tn_executable *exe = compile_loop(test_backends[_i], "f32[2]", swap);
    run_loop(exe, 3, "f32[2] 1 2", "f32[2] 3 4");
    test_assert_tensor(tn_executable_output(exe, 0), "f32[2] 3 4");
    test_assert_tensor(tn_executable_output(exe, 1), "f32[2] 1 2");
}
END_TEST

START_TEST(trips_allocate_nothing) {
    tn_executable *exe = compile_loop(test_backends[_i], "i32[1]", fibonacci);
    run_loop(exe, 5, "i32[1] 0", "i32[1] 1");
    test_set_input(exe, 0, "i32[] 40");
    const size_t allocations = test_allocations();
    test_run(exe);
    ck_assert_uint_eq(test_allocations(), allocations);
    test_assert_tensor(tn_executable_output(exe, 0), "i32[1] 102334155");
}
END_TEST

START_TEST(loop_values_may_outgrow_their_declared_shape) {
    tn_executable *exe = compile_loop(test_backends[_i], "f32[1]", grow);
    run_loop(exe, 3, "f32[1] 1", "f32[1] 2");
    test_assert_tensor(tn_executable_output(exe, 0), "f32[4] 1 2 2 2");
    run_loop(exe, 0, "f32[1] 1", "f32[1] 2");
    test_assert_tensor(tn_executable_output(exe, 0), "f32[1] 1");
}
END_TEST

START_TEST(loops_nest) {
    tn_executable *exe = compile_loop(test_backends[_i], "i32[1]", three_inner_trips);
    run_loop(exe, 4, "i32[1] 0", "i32[1] 1");
    test_assert_tensor(tn_executable_output(exe, 0), "i32[1] 144");
}
END_TEST

START_TEST(stacks_gain_an_axis_even_with_no_trips) {
    tn_executable *exe = compile_loop(test_backends[_i], "i32[1]", stacked_fibonacci);
    run_loop(exe, 20, "i32[1] 0", "i32[1] 1");
    test_assert_tensor(tn_executable_output(exe, 2),
                       "i32[20,1] 0 1 1 2 3 5 8 13 21 34 55 89 144 233 377 610 987 1597 2584 4181");
    run_loop(exe, 0, "i32[1] 0", "i32[1] 1");
    test_assert_tensor(tn_executable_output(exe, 2), "i32[0,1]");
}
END_TEST

static void *cancel_soon(void *exe) {
    usleep(2000);
    tn_executable_cancel(exe);
    return NULL;
}

static tn_executable *compile_endless_loop(const char *backend) {
    tn_builder *b = test_builder();
    tn_while_attrs attrs = {0};
    for (int is_body = 0; is_body <= 1; is_body++) {
        tn_builder_open_graph(b, NULL);
        tn_builder_output(b, NULL, test_input(b, "bool[]"));
        *(is_body ? &attrs.body : &attrs.condition) = tn_builder_close_graph(b);
    }
    const tn_value *y = TEST_NODE(b, WHILE, &attrs, test_input(b, "bool[]"));
    tn_executable *exe = test_compile(test_finish(b, y), backend, NULL);
    test_set_input(exe, 0, "bool[] 1");
    return exe;
}

START_TEST(an_endless_loop_can_be_cancelled_or_timed_out) {
    tn_executable *exe = compile_endless_loop(test_backends[_i]);
    pthread_t canceller;
    ck_assert_int_eq(pthread_create(&canceller, NULL, cancel_soon, exe), 0);
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_CANCELLED, "cancelled");
    pthread_join(canceller, NULL);
    tn_executable_set_timeout(exe, 0.01);
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_TIMEOUT, "limit of 0.01 seconds");
    tn_executable_set_timeout(exe, 0);
    test_set_input(exe, 0, "bool[] 0");
    test_assert_tensor(test_run(exe), "bool[] 0");
}
END_TEST

/* (condition ? -x : reshape(-x, shape)), and beside it -x, which is alive across the If. */
static tn_executable *compile_if(const char *backend, const char *shape) {
    tn_builder *b = test_builder();
    tn_if_attrs attrs;
    const tn_value *condition = test_input(b, "bool[]");
    const tn_value *negated = TEST_NODE(b, NEG, NULL, test_input(b, "f32[4]"));
    tn_builder_open_graph(b, "then");
    tn_builder_output(b, NULL, test_input(b, "f32[4]"));
    attrs.then_branch = tn_builder_close_graph(b);
    tn_builder_open_graph(b, "else");
    tn_builder_output(
        b, NULL, TEST_NODE(b, RESHAPE, NULL, test_input(b, "f32[4]"), test_constant(b, shape)));
    attrs.else_branch = tn_builder_close_graph(b);
    tn_builder_output(b, NULL,
                      TEST_NODE(b, SQUARE, NULL, TEST_NODE(b, IF, &attrs, condition, negated)));
    tn_builder_output(b, NULL, TEST_NODE(b, ADD, NULL, negated, negated));
    tn_executable *exe = test_compile(test_finish(b, NULL), backend, NULL);
    test_set_input(exe, 1, "f32[4] 1 2 3 4");
    return exe;
}

START_TEST(branches_may_differ_in_rank) {
    tn_executable *exe = compile_if(test_backends[_i], "i64[2] 2 2");
    test_assert_tensor(test_run(exe), "f32[2,2] 1 4 9 16");
    test_set_input(exe, 0, "bool[] 1");
    test_assert_tensor(test_run(exe), "f32[4] 1 4 9 16");
    test_assert_tensor(tn_executable_output(exe, 1), "f32[4] -2 -4 -6 -8");
}
END_TEST

START_TEST(a_branch_that_does_not_fit_fails_only_when_taken) {
    tn_executable *exe = compile_if(test_backends[_i], "i64[2] 3 3");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_MODEL, "(If): node 0 (Reshape)");
    test_set_input(exe, 0, "bool[] 1");
    test_assert_tensor(test_run(exe), "f32[4] 1 4 9 16");
}
END_TEST

TEST_SUITE(control) {
    test_add_for_each_backend(tests, swapped_loop_values_both_survive);
    test_add_for_each_backend(tests, trips_allocate_nothing);
    test_add_for_each_backend(tests, loop_values_may_outgrow_their_declared_shape);
    test_add_for_each_backend(tests, loops_nest);
    test_add_for_each_backend(tests, stacks_gain_an_axis_even_with_no_trips);
    test_add_for_each_backend(tests, an_endless_loop_can_be_cancelled_or_timed_out);
    test_add_for_each_backend(tests, branches_may_differ_in_rank);
    test_add_for_each_backend(tests, a_branch_that_does_not_fit_fails_only_when_taken);
}
