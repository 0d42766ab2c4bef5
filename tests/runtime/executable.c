#include "support/models.h"

#include <pthread.h>
#include <unistd.h>

#ifndef _WIN32
#include <sys/wait.h>
#endif

/* relu(x * [1 2; 3 4]) */
static tn_model *dense_model(const char *input) {
    tn_builder *b = test_builder();
    const tn_type type = test_type(input);
    const tn_value *product = TEST_NODE(b, MAT_MUL, NULL, tn_builder_input(b, "x", &type),
                                        test_constant(b, "f32[2,2] 1 2 3 4"));
    tn_builder_output(b, "y", TEST_NODE(b, RELU, NULL, product));
    return test_finish(b, NULL);
}

START_TEST(shapes_may_change_and_change_back) {
    tn_executable *exe = test_compile(dense_model("f32[?,2]"), test_backends[_i], NULL);
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT,
                 "input 0: \"x\": it has no full shape yet");
    for (int round = 0; round < 2; round++) {
        test_set_input(exe, 0, "f32[1,2] 1 1");
        test_assert_tensor(test_run(exe), "f32[1,2] 4 6");
        test_set_input(exe, 0, "f32[3,2] 1 0 0 1 -1 0");
        test_assert_tensor(test_run(exe), "f32[3,2] 1 2 3 4 0 0");
        test_set_input(exe, 0, "f32[0,2]");
        test_assert_tensor(test_run(exe), "f32[0,2]");
    }
}
END_TEST

START_TEST(prepare_sizes_the_outputs) {
    tn_executable *exe = test_compile(dense_model("f32[?,2]"), test_backends[_i], NULL);
    test_set_input(exe, 0, "f32[5,2] 0");
    ASSERT_OK(tn_executable_prepare(exe, &test_error));
    const void *data = tn_tensor_data(tn_executable_output(exe, 0));
    ck_assert_uint_eq(tn_tensor_bytes(tn_executable_output(exe, 0)), 40);
    ck_assert_ptr_eq(tn_tensor_data(test_run(exe)), data);
}
END_TEST

START_TEST(prepare_sizes_repeats_inputs_and_what_follows_a_write) {
    tn_builder *b = test_builder();
    const tn_type type = test_type("f32[2]");
    const tn_variable_attrs bias = {tn_builder_variable(b, "bias", &type, NULL, 0)};
    const tn_value *x = test_input(b, "f32[?,2]"), *negated = TEST_NODE(b, NEG, NULL, x);
    TEST_NODE_WITH(b, WRITE_VARIABLE, &bias, 0, test_constant(b, "f32[2] 1 2"));
    const tn_value *read = test_add_node(b, TN_OP_READ_VARIABLE, &bias, NULL, NULL, 0);
    const tn_value *outputs[] = {TEST_NODE(b, ADD, NULL, negated, read), x, negated, negated};
    for (size_t i = 0; i < TN_LENGTH(outputs); i++)
        tn_builder_output(b, NULL, outputs[i]);
    tn_executable *exe = test_compile(test_finish(b, NULL), test_backends[_i], NULL);
    test_set_input(exe, 0, "f32[3,2] 1");
    ASSERT_OK(tn_executable_prepare(exe, &test_error));
    for (size_t i = 0; i < TN_LENGTH(outputs); i++)
        ck_assert_uint_eq(tn_tensor_bytes(tn_executable_output(exe, i)), 24);
    test_assert_tensor(test_run(exe), "f32[3,2] 0 1 0 1 0 1");
}
END_TEST

START_TEST(input_shapes_replace_the_declared_ones) {
    const tn_shape *shapes[] = {&(tn_shape){2, {2, 2}}};
    tn_compile_options options = {.input_shapes = shapes, .input_shape_count = 1};
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), test_backends[_i], &options);
    test_set_input(exe, 0, "f32[2,2] 1 0 0 1");
    test_assert_tensor(test_run(exe), "f32[2,2] 1 2 3 4");
    shapes[0] = &(tn_shape){2, {2, 3}};
    ASSERT_FAILS(test_try_compile(dense_model("f32[1,2]"), "cpu", &options, &exe), TN_ERROR_MODEL,
                 "node 0 (MatMul)");
}
END_TEST

START_TEST(the_callers_memory_is_used_in_place) {
    float x[3] = {1, 1}, y[2] = {0};
    const tn_type type = test_type("f32[1,2]");
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), test_backends[_i], NULL);
    tn_tensor *output;
    ASSERT_OK(tn_tensor_attach(tn_executable_input(exe, 0), x, sizeof x, &test_error));
    ASSERT_OK(tn_tensor_wrap(test_runtime, &type, y, sizeof y, &output, &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, output, &test_error));
    tn_tensor_release(output);
    ck_assert_ptr_eq(tn_tensor_data(test_run(exe)), y);
    ck_assert(y[0] == 4 && y[1] == 6 && x[0] == 1 && x[1] == 1);

    ASSERT_OK(tn_tensor_attach(tn_executable_output(exe, 0), x + 1, sizeof y, &test_error));
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT, "share memory");
    ASSERT_OK(tn_executable_bind_output(exe, 0, NULL, &test_error));
    test_assert_tensor(test_run(exe), "f32[1,2] 4 6");
}
END_TEST

enum {
    MANY = 50
};

static tn_executable *many_negations(void) {
    tn_builder *b = test_builder();
    const tn_type type = test_type("f32[2]");
    for (int i = 0; i < MANY; i++) {
        const tn_value *x = tn_builder_input(b, test_format("x%d", i), &type);
        tn_builder_output(b, test_format("y%d", i), TEST_NODE(b, NEG, NULL, x));
    }
    return test_compile(test_finish(b, NULL), "interpreter", NULL);
}

START_TEST(many_ports_are_found_by_name) {
    const tn_executable *exe = many_negations();
    size_t index;
    for (size_t i = 0; i < MANY; i++) {
        ASSERT_OK(tn_executable_find_input(exe, test_format("x%zu", i), &index, &test_error));
        ck_assert_uint_eq(index, i);
        ASSERT_OK(tn_executable_find_output(exe, test_format("y%zu", i), &index, &test_error));
        ck_assert_uint_eq(index, i);
    }
    ASSERT_FAILS(tn_executable_find_input(exe, "y1", &index, &test_error), TN_ERROR_NOT_FOUND,
                 "the model has \"x0\", \"x1\"");
}
END_TEST

/* The outputs lie in a scrambled order, with room for an input after each. */
START_TEST(an_overlap_is_found_among_many_ports) {
    tn_executable *exe = many_negations();
    float memory[MANY][5] = {0};
    const size_t size = 2 * sizeof(float);
    for (size_t i = 0; i < MANY; i++)
        ASSERT_OK(tn_tensor_attach(tn_executable_output(exe, i), memory[i * 37 % MANY] + 1, size,
                                   &test_error));
    for (size_t i = 0; i < MANY; i++) {
        tn_tensor *input = tn_executable_input(exe, 3);
        ASSERT_OK(tn_tensor_attach(input, memory[i * 37 % MANY] + i % 2 * 2, size, &test_error));
        ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT,
                     test_format("input 3 and output %zu share memory", i));
        ASSERT_OK(tn_tensor_attach(input, memory[i] + 3, size, &test_error));
        ASSERT_OK(tn_executable_run(exe, &test_error));
    }
}
END_TEST

START_TEST(a_bound_tensor_must_fit) {
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), "cpu", NULL);
    tn_tensor *wide = test_tensor("f32[1,3] 0");
    ASSERT_FAILS(tn_executable_bind_input(exe, 0, test_tensor("i32[1,2]"), &test_error),
                 TN_ERROR_ARGUMENT, "input \"x\" is f32, and the tensor is i32");
    ASSERT_FAILS(tn_executable_bind_input(exe, 1, wide, &test_error), TN_ERROR_ARGUMENT,
                 "no input 1");
    ASSERT_OK(tn_executable_bind_input(exe, 0, wide, &test_error));
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT, "does not fit [1,2]");
}
END_TEST

START_TEST(outputs_may_be_inputs_constants_or_repeats) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "i32[1,?]"), *negated = TEST_NODE(b, NEG, NULL, x);
    const tn_value *outputs[] = {x, test_constant(b, "f32[] 7"), negated, negated};
    for (size_t i = 0; i < TN_LENGTH(outputs); i++)
        tn_builder_output(b, NULL, outputs[i]);
    tn_executable *exe = test_compile(test_finish(b, NULL), test_backends[_i], NULL);
    test_set_input(exe, 0, "i32[1,1] 5");
    test_assert_tensor(test_run(exe), "i32[1,1] 5");
    test_set_input(exe, 0, "i32[1,2] 3 4");
    test_assert_tensor(test_run(exe), "i32[1,2] 3 4");
    test_assert_tensor(tn_executable_output(exe, 1), "f32[] 7");
    test_assert_tensor(tn_executable_output(exe, 2), "i32[1,2] -3 -4");
    test_assert_tensor(tn_executable_output(exe, 3), "i32[1,2] -3 -4");
}
END_TEST

START_TEST(shapes_may_depend_on_the_data) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[?]"), *length = test_input(b, "i64[1]");
    const tn_value *kept = TEST_NODE(b, GATHER_ND, NULL, x, TEST_NODE(b, NON_ZERO, NULL, x));
    const tn_value *repeats = TEST_NODE(b, ADD, NULL, length, test_constant(b, "i64[1] 1"));
    const tn_value *y = TEST_NODE(b, TILE, NULL, TEST_NODE(b, NEG, NULL, kept), repeats);
    tn_executable *exe = test_compile(test_finish(b, y), test_backends[_i], NULL);
    test_set_input(exe, 0, "f32[4] 0 2 0 3");
    test_assert_tensor(test_run(exe), "f32[2] -2 -3");
    test_set_input(exe, 1, "i64[1] 1");
    test_assert_tensor(test_run(exe), "f32[4] -2 -3 -2 -3");
    test_set_input(exe, 1, "i64[1] -5");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_MODEL, "(Tile)");
    test_set_input(exe, 0, "f32[4] 0");
    test_set_input(exe, 1, "i64[1] 1");
    test_assert_tensor(test_run(exe), "f32[0]");
}
END_TEST

START_TEST(names_are_found_or_listed) {
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), "cpu", NULL);
    size_t index = 9;
    ASSERT_OK(tn_executable_find_output(exe, "y", &index, &test_error));
    ck_assert_uint_eq(index, 0);
    ck_assert_str_eq(tn_tensor_name(tn_executable_output(exe, 0)), "y");
    ASSERT_FAILS(tn_executable_find_input(exe, "y", &index, &test_error), TN_ERROR_NOT_FOUND,
                 "no input is called \"y\"; the model has \"x\"");
    ck_assert_ptr_null(tn_executable_input(exe, 1));
}
END_TEST

static void *run_a_clone(void *original) {
    tn_executable *clone;
    bool right = tn_executable_clone(original, &clone, NULL) == TN_OK;
    for (int i = 0; right && i < 200; i++) {
        const float x[2] = {(float)i, 1};
        right = !tn_tensor_write(tn_executable_input(clone, 0), x, sizeof x, NULL) &&
                !tn_executable_run(clone, NULL) &&
                *(const float *)tn_tensor_data(tn_executable_output(clone, 0)) == x[0] + 3;
    }
    tn_executable_release(clone);
    return right ? original : NULL;
}

START_TEST(clones_run_side_by_side) {
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), test_backends[_i], NULL);
    pthread_t threads[4];
    for (size_t i = 0; i < TN_LENGTH(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_a_clone, exe), 0);
    for (size_t i = 0; i < TN_LENGTH(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_eq(result, exe);
    }
}
END_TEST

#ifndef _WIN32
START_TEST(a_forked_child_runs_and_releases) {
    tn_executable *exe = test_compile(dense_model("f32[100000,2]"), test_backends[_i],
                                      &(tn_compile_options){.threads = 2});
    int status;
    test_set_input(exe, 0, "f32[100000,2] 1");
    test_run(exe);
    const pid_t child = fork();
    if (child == 0) {
        float *x = tn_tensor_data(tn_executable_input(exe, 0));
        const float *y = tn_tensor_data(tn_executable_output(exe, 0));
        x[199999] = 2;
        const bool worked = tn_executable_run(exe, NULL) == TN_OK && y[0] == 4 && y[199999] == 10;
        tn_executable_release(exe);
        _exit(!worked);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST
#endif

START_TEST(handles_may_be_released_in_any_order) {
    tn_runtime *runtime;
    tn_builder *b;
    tn_model *model;
    tn_executable *exe;
    ASSERT_OK(tn_runtime_create(NULL, &runtime, &test_error));
    ASSERT_OK(tn_builder_create(runtime, &b, &test_error));
    tn_runtime_release(runtime);
    tn_builder_output(b, "y", TEST_NODE(b, NEG, NULL, test_input(b, "f32[1]")));
    ASSERT_OK(tn_builder_finish(b, &model, &test_error));
    tn_builder_release(b);
    ASSERT_OK(tn_compile(model, NULL, &exe, NULL));
    tn_model_release(model);
    test_set_input(exe, 0, "f32[1] 2");
    test_assert_tensor(test_run(exe), "f32[1] -2");
    tn_executable_release(exe);
}
END_TEST

START_TEST(a_bound_output_outlives_its_executable_and_model) {
    tn_builder *b;
    tn_model *model;
    tn_executable *first;
    tn_executable *second = test_compile(dense_model("f32[1,2]"), test_backends[_i], NULL);
    ASSERT_OK(tn_builder_create(test_runtime, &b, &test_error));
    tn_builder_output(b, "negated", TEST_NODE(b, NEG, NULL, test_input(b, "f32[1,2]")));
    ASSERT_OK(tn_builder_finish(b, &model, &test_error));
    tn_builder_release(b);
    ASSERT_OK(tn_compile(model, NULL, &first, &test_error));
    test_set_input(first, 0, "f32[1,2] -1 -1");
    test_run(first);
    ASSERT_OK(tn_executable_bind_input(second, 0, tn_executable_output(first, 0), &test_error));
    tn_executable_release(first);
    tn_model_release(model);
    dense_model("f32[3,2]"); /* takes over the memory that was freed */
    ck_assert_str_eq(tn_tensor_name(tn_executable_input(second, 0)), "negated");
    test_assert_tensor(test_run(second), "f32[1,2] 4 6");
}
END_TEST

START_TEST(counters_are_kept_only_when_asked_for) {
    tn_executable *exe = test_compile(dense_model("f32[3,2]"), test_backends[_i], NULL);
    test_run(exe);
    ck_assert_ptr_null(tn_executable_counter(exe, 0));
    exe = test_compile(dense_model("f32[3,2]"), test_backends[_i],
                       &(tn_compile_options){.profile = true});
    test_run(exe);
    tn_executable_reset_counters(exe);
    test_run(exe);
    test_run(exe);
    const tn_counter *counter = tn_executable_counter(exe, 0);
    ck_assert_str_eq(counter->backend, test_backends[_i]);
    ck_assert_int_eq(counter->nodes[0]->op, TN_OP_MAT_MUL);
    ck_assert_uint_eq(counter->calls, 2);
    ck_assert_uint_eq(counter->multiply_adds, 2 * 12);
}
END_TEST

static tn_status note_node(void *context, const tn_observation *seen, tn_error *err) {
    const char **notes = context;
    const float first = *(const float *)(seen->outputs ? seen->outputs[0] : seen->inputs[0])->data;
    (void)err;
    *notes = test_format("%s%s%s=%g ", *notes, seen->outputs ? ">" : "<",
                         tn_op_describe(seen->node->op)->name, first);
    return first < -50 ? TN_ERROR_CANCELLED : TN_OK;
}

START_TEST(observers_see_each_node_and_may_end_the_run) {
    const char *notes = "";
    const tn_compile_options options = {.disabled_passes = "all",
                                        .before_node = note_node,
                                        .after_node = note_node,
                                        .observer_context = &notes};
    tn_executable *exe = test_compile(dense_model("f32[1,2]"), test_backends[_i], &options);
    test_set_input(exe, 0, "f32[1,2] -2 0");
    test_run(exe);
    ck_assert_str_eq(notes, "<MatMul=-2 >MatMul=-2 <Relu=-2 >Relu=0 ");
    test_set_input(exe, 0, "f32[1,2] 0 -20");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_CANCELLED,
                 "node 0 (MatMul): an observer ended the run");
}
END_TEST

TEST_SUITE(executable) {
    test_add_for_each_backend(tests, shapes_may_change_and_change_back);
    test_add_for_each_backend(tests, prepare_sizes_the_outputs);
    test_add_for_each_backend(tests, prepare_sizes_repeats_inputs_and_what_follows_a_write);
    test_add_for_each_backend(tests, input_shapes_replace_the_declared_ones);
    test_add_for_each_backend(tests, the_callers_memory_is_used_in_place);
    tcase_add_test(tests, many_ports_are_found_by_name);
    tcase_add_test(tests, an_overlap_is_found_among_many_ports);
    tcase_add_test(tests, a_bound_tensor_must_fit);
    test_add_for_each_backend(tests, outputs_may_be_inputs_constants_or_repeats);
    test_add_for_each_backend(tests, shapes_may_depend_on_the_data);
    tcase_add_test(tests, names_are_found_or_listed);
    test_add_for_each_backend(tests, clones_run_side_by_side);
#ifndef _WIN32
    test_add_for_each_backend(tests, a_forked_child_runs_and_releases);
#endif
    tcase_add_test(tests, handles_may_be_released_in_any_order);
    test_add_for_each_backend(tests, a_bound_output_outlives_its_executable_and_model);
    test_add_for_each_backend(tests, counters_are_kept_only_when_asked_for);
    test_add_for_each_backend(tests, observers_see_each_node_and_may_end_the_run);
}
