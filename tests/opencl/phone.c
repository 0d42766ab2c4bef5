/* The opencl backend, on the default device with the limits that phone_driver.c gives it. */
#define _POSIX_C_SOURCE 200809L
#include "cache_folder.h"
#include "support/models.h"

#include <dlfcn.h>
#include <math.h>

static void become_a_phone(void) {
    const char *path = test_format("%s/tests/opencl/libphone_driver.so", getenv("TENON_BUILD_DIR"));
    ck_assert_msg(dlopen(path, RTLD_NOW | RTLD_GLOBAL), "%s", dlerror());
}

static const tn_compile_options on_the_device = {.no_fallback = true};

static void assert_agrees(const tn_model *model, const tn_compile_options *options,
                          double tolerance) {
    test_assert_agree(test_compile(model, "opencl", options),
                      test_compile(model, "interpreter", NULL), tolerance);
}

static const tn_pool_attrs average = {.kind = TN_POOL_AVERAGE, .kernel = TEST_INTS(2, 3)};
static const tn_reduce_attrs mean = {.kind = TN_REDUCE_MEAN};

/* The scales put many results on a tie, or within a rounding of one. */
static const struct {
    tn_op op;
    const void *attrs;
    const char *input, *axes, *output;
} divisions[] = {
    {TN_OP_POOL, &average, "i8[1,64,64,16] {0.1@3}", NULL, "i8[*] {0.1@3}"},
    {TN_OP_POOL, &average, "u8[1,64,64,16] {0.3@128}", NULL, "u8[*] {0.1@120}"},
    {TN_OP_REDUCE, &mean, "i8[20000,6] {0.07@0}", "i32[1] 1", "i8[*] {0.07@0}"},
    {TN_OP_REDUCE, &mean, "u8[20000,14] {0.7@128}", "i32[1] 1", "u8[*] {0.3@128}"},
    {TN_OP_QUANTIZE, NULL, "f32[200000]", NULL, "i8[*] {0.007@-1}"},
};

START_TEST(quantized_results_are_exact) {
    tn_builder *builder = test_builder();
    const char *axes = divisions[_i / 2].axes;
    const tn_value *inputs[] = {test_input(builder, divisions[_i / 2].input),
                                axes ? test_constant(builder, axes) : NULL};
    const tn_type type = test_type(divisions[_i / 2].output);
    const tn_node_spec node = {.size = sizeof node,
                               .op = divisions[_i / 2].op,
                               .attrs = divisions[_i / 2].attrs,
                               .attrs_size = tn_op_describe(divisions[_i / 2].op)->attrs_size,
                               .inputs = inputs,
                               .input_count = axes ? 2 : 1,
                               .output_types = &type,
                               .output_count = 1,
                               .rounding =
                                   _i % 2 ? TN_ROUNDING_HALF_EVEN : TN_ROUNDING_FIXED_POINT};
    assert_agrees(test_finish(builder, tn_builder_node(builder, &node)), &on_the_device, 0);
}

START_TEST(division_is_correctly_rounded) {
    static const float edges[] = {0,         -0.0F, 1, -2,        3,       0x1p-149F, 0x3p-149F,
                                  0x1p-126F, NAN,   6, -INFINITY, 3.4e38F, 0.75F,     INFINITY};
    const size_t count = 60000, kinds = TN_LENGTH(edges);
    const char *type = test_format("f32[%zu]", count);
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, type), *y = test_input(builder, type);
    tn_executable *executable = test_compile(
        test_finish(builder, TEST_NODE(builder, DIV, NULL, x, y)), "opencl", &on_the_device);
    float *a = tn_tensor_data(tn_executable_input(executable, 0));
    float *b = tn_tensor_data(tn_executable_input(executable, 1));
    for (size_t i = 0; i < count; i++) {
        const uint32_t bits[] = {test_random(), test_random()};
        memcpy(&a[i], i < kinds * kinds ? (const void *)&edges[i / kinds] : &bits[0], sizeof *a);
        memcpy(&b[i], i < kinds * kinds ? (const void *)&edges[i % kinds] : &bits[1], sizeof *b);
    }
    const float *got = tn_tensor_data(test_run(executable));
    for (size_t i = 0; i < count; i++) {
        const float expected = a[i] / b[i];
        if (isnan(expected) ? !isnan(got[i])
                            : got[i] != expected || !signbit(got[i]) != !signbit(expected))
            ck_abort_msg("%a / %a gave %a, not %a", a[i], b[i], got[i], expected);
    }
}

/* Five values are alive at once. Each fits a buffer, and no two of the larger size do. */
START_TEST(values_are_spread_over_buffers) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, _i ? "f32[262144]" : "f32[100000]");
    const tn_value *a = TEST_NODE(builder, ABS, NULL, x), *b = TEST_NODE(builder, CEIL, NULL, x);
    const tn_value *c = TEST_NODE(builder, MUL, NULL, a, b),
                   *d = TEST_NODE(builder, SUB, NULL, c, x);
    const tn_value *sum = TEST_NODE(builder, ADD_N, NULL, a, b, c, d);
    assert_agrees(test_finish(builder, sum), &on_the_device, 1e-6);
}

/* The 8-bit weights would fit, if they were not widened. */
START_TEST(weights_beyond_the_largest_buffer_fall_back) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[1,600]");
    const tn_value *w =
        test_constant(builder, _i ? "i8[600,600] {0.001@0} random" : "f32[600,600] random");
    const tn_model *model = test_finish(builder, TEST_NODE(builder, MAT_MUL, NULL, x, w));
    tn_executable *executable;
    assert_agrees(model, NULL, 1e-5);
    ASSERT_FAILS(test_try_compile(model, "opencl", &on_the_device, &executable),
                 TN_ERROR_UNSUPPORTED, "largest allocation, 1048576 bytes");
}

START_TEST(a_value_that_outgrows_the_largest_buffer_is_named) {
    tn_builder *builder = test_builder();
    const tn_value *y = TEST_NODE(builder, ABS, NULL, test_input(builder, "f32[?]"));
    tn_executable *executable = test_compile(test_finish(builder, y), "opencl", &on_the_device);
    test_set_input(executable, 0, "f32[262145] 1");
    ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_UNSUPPORTED,
                 "f32[262145] exceeds the device's largest allocation");
    test_set_input(executable, 0, "f32[2] -1 2");
    test_assert_tensor(test_run(executable), "f32[2] 1 2");
}

TEST_SUITE(phone) {
    tcase_add_checked_fixture(tests, use_the_build_folder_as_cache, NULL);
    tcase_add_checked_fixture(tests, become_a_phone, NULL);
    tcase_add_loop_test(tests, quantized_results_are_exact, 0, 2 * TN_LENGTH(divisions));
    tcase_add_test(tests, division_is_correctly_rounded);
    tcase_add_loop_test(tests, values_are_spread_over_buffers, 0, 2);
    tcase_add_loop_test(tests, weights_beyond_the_largest_buffer_fall_back, 0, 2);
    tcase_add_test(tests, a_value_that_outgrows_the_largest_buffer_is_named);
}
