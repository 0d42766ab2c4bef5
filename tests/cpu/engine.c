/* The cpu backend's settings, memory planning and upkeep, and its vector functions. */
#include "cpu/agree.h"

#include <math.h>

START_TEST(an_unknown_isa_lists_the_choices) {
    tn_backend *backend;
    ASSERT_FAILS(tn_backend_create(test_runtime, "cpu:isa=mmx", &backend, &test_error),
                 TN_ERROR_ARGUMENT, "baseline");
    ASSERT_FAILS(tn_backend_create(test_runtime, "cpu:speed=11", &backend, &test_error),
                 TN_ERROR_ARGUMENT, "speed");
}
END_TEST

static const tn_value *reshape(tn_builder *builder, const tn_value *value, const char *shape) {
    return TEST_NODE(builder, RESHAPE, NULL, value, test_constant(builder, shape));
}

START_TEST(views_take_no_steps) {
    tn_builder *builder = test_builder();
    const tn_value *value = reshape(builder, test_input(builder, "f32[4,6]"), "i64[1] 24");
    value = reshape(builder, TEST_NODE(builder, TANH, NULL, value), "i64[2] 2 12");
    const tn_model *model = test_finish(builder, reshape(builder, value, "i64[2] 8 3"));
    ck_assert(!strchr(test_cpu_kernels(model), ' '));
    test_cpu_agrees(model, 1e-6);
}
END_TEST

START_TEST(a_value_with_a_live_view_is_not_overwritten) {
    tn_builder *builder = test_builder();
    const tn_value *shared = TEST_NODE(builder, TANH, NULL, test_input(builder, "f32[6,4]"));
    const tn_value *view = reshape(builder, shared, "i64[2] 4 6");
    const tn_value *other = TEST_NODE(builder, SIGMOID, NULL, shared);
    tn_builder_output(builder, NULL, TEST_NODE(builder, MAT_MUL, NULL, other, view));
    tn_builder_output(builder, NULL, reshape(builder, other, "i64[1] 24"));
    test_cpu_agrees(test_finish(builder, reshape(builder, other, "i64[2] 2 12")), 1e-5);
}
END_TEST

static const tn_model *two_layers(void) {
    tn_builder *builder = test_builder();
    const tn_value *value = test_input(builder, "f32[1,?,?,8]");
    value = TEST_NODE(builder, CONV, NULL, value, test_constant(builder, "f32[16,3,3,8] random"));
    value = TEST_NODE(builder, CONV, NULL, value, test_input(builder, "f32[5,2,2,16]"));
    return test_finish(builder, value);
}

START_TEST(shapes_may_change_and_allocate_only_to_grow) {
    static const char *const inputs[] = {"f32[1,20,30,8] 0", "f32[1,4,5,8] 0", "f32[1,9,40,8] 0"};
    const tn_model *model = two_layers();
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    tn_executable *tuned = test_cpu_compile(model, "baseline", 2);
    for (size_t i = 0; i < 2 * TN_LENGTH(inputs); i++) {
        test_set_input(reference, 0, inputs[i % TN_LENGTH(inputs)]);
        test_assert_agree(reference, tuned, 1e-4);
    }
    const size_t allocations = test_allocations();
    for (size_t i = 0; i < TN_LENGTH(inputs); i++) {
        const tn_shape shape = {4, {1, i ? 4 : 20, i ? 5 : 30, 8}};
        ASSERT_OK(tn_tensor_resize(tn_executable_input(tuned, 0), &shape, &test_error));
        test_run(tuned);
    }
    ck_assert_uint_eq(test_allocations(), allocations);
}
END_TEST

START_TEST(any_allocation_may_fail) {
    const tn_model *model = two_layers();
    tn_status status = TN_ERROR_MEMORY;
    for (size_t index = 0; status != TN_OK; index++) {
        tn_executable *executable = NULL;
        test_fail_allocation(index);
        status = tn_compile(model, &(tn_compile_options){sizeof(tn_compile_options), .threads = 1},
                            &executable, &test_error);
        if (status == TN_OK)
            status = tn_tensor_resize(tn_executable_input(executable, 0),
                                      &(tn_shape){4, {1, 9, 9, 8}}, &test_error);
        if (status == TN_OK)
            status = tn_executable_run(executable, &test_error);
        ck_assert_msg(status == TN_OK || status == TN_ERROR_MEMORY, "%s", test_error.message);
        tn_executable_release(executable);
    }
    test_fail_allocation(SIZE_MAX);
}
END_TEST

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

static double elu(double x) {
    return x < 0 ? expm1(x) : x;
}

static const struct {
    tn_op op;
    double (*exact)(double);
    double floor; /* the error that is allowed however small the result */
} functions[] = {
    {TN_OP_SIGMOID, sigmoid, 1e-37},
    {TN_OP_TANH, tanh, 1e-37},
    {TN_OP_ELU, elu, 1e-37},
    {TN_OP_GELU, gelu, 3e-7}, /* erf is within 2e-7 */
};

START_TEST(vector_functions_are_accurate) {
    enum {
        COUNT = 4001
    };
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[4001]");
    const tn_model *model =
        test_finish(builder, test_add_node(builder, functions[_i].op, NULL, NULL, &x, 1));
    for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
        tn_executable *executable = test_cpu_compile(model, test_cpu_isas[isa], 1);
        if (!executable)
            continue;
        float *inputs = tn_tensor_data(tn_executable_input(executable, 0));
        for (int i = 0; i < COUNT; i++)
            inputs[i] = (i % 2 ? -1e-6F : 1e-6F) * powf(1.005F, (float)i);
        inputs[0] = NAN;
        const float *outputs = tn_tensor_data(test_run(executable));
        ck_assert(isnan(outputs[0]));
        for (int i = 1; i < COUNT; i++) {
            const double exact = functions[_i].exact(inputs[i]);
            ck_assert_double_eq_tol(outputs[i], exact, 1e-6 * fabs(exact) + functions[_i].floor);
        }
    }
}
END_TEST

TEST_SUITE(engine) {
    tcase_add_test(tests, an_unknown_isa_lists_the_choices);
    tcase_add_test(tests, views_take_no_steps);
    tcase_add_test(tests, a_value_with_a_live_view_is_not_overwritten);
    tcase_add_test(tests, shapes_may_change_and_allocate_only_to_grow);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_loop_test(tests, vector_functions_are_accurate, 0, TN_LENGTH(functions));
}

/* Every allocation in this program is counted by the fixture already, and a second search for leaks
 * after each of thousands of tests would take minutes. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) {
    return 1;
}
