#include "support/models.h"

START_TEST(an_owned_tensor_starts_as_zeros_and_checks_sizes) {
    tn_tensor *tensor = test_tensor("i32[2]");
    int32_t numbers[3] = {4, 5, 6};
    test_assert_tensor(tensor, "i32[2] 0 0");
    ASSERT_FAILS(tn_tensor_write(tensor, numbers, sizeof numbers, &test_error), TN_ERROR_ARGUMENT,
                 "i32[2] takes 8 bytes, not 12");
    ASSERT_OK(tn_tensor_write(tensor, numbers, 8, &test_error));
    ASSERT_OK(tn_tensor_read(tensor, numbers + 1, 8, &test_error));
    ck_assert_int_eq(numbers[2], 5);
}
END_TEST

START_TEST(a_dynamic_tensor_takes_any_shape_that_fits) {
    tn_tensor *tensor = test_tensor("f32[?,2]");
    ck_assert_ptr_null(tn_tensor_data(tensor));
    ASSERT_FAILS(tn_tensor_write(tensor, "", 0, &test_error), TN_ERROR_ARGUMENT, "resize it first");
    ASSERT_OK(tn_tensor_resize(tensor, &(tn_shape){2, {8, 2}}, &test_error));
    const void *data = tn_tensor_data(tensor);
    ASSERT_OK(tn_tensor_resize(tensor, &(tn_shape){2, {0, 2}}, &test_error));
    ck_assert_ptr_eq(tn_tensor_data(tensor), data);
    ASSERT_FAILS(tn_tensor_resize(tensor, &(tn_shape){2, {8, 3}}, &test_error), TN_ERROR_ARGUMENT,
                 "[8,3] does not fit [?,2]");
    ASSERT_FAILS(tn_tensor_resize(tensor, &(tn_shape){2, {INT64_MAX, 2}}, &test_error),
                 TN_ERROR_ARGUMENT, "too large");
    ck_assert_int_eq(tn_tensor_type(tensor)->shape.dims[0], 0);
}
END_TEST

START_TEST(a_wrapped_tensor_stays_within_its_memory) {
    float memory[4] = {1, 2, 3, 4};
    const tn_type type = test_type("f32[?]");
    tn_tensor *tensor;
    ASSERT_OK(tn_tensor_wrap(test_runtime, &type, memory, sizeof memory, &tensor, &test_error));
    TEST_KEEP(tensor, tensor);
    ASSERT_OK(tn_tensor_resize(tensor, &(tn_shape){1, {3}}, &test_error));
    ck_assert_ptr_eq(tn_tensor_data(tensor), memory);
    ASSERT_FAILS(tn_tensor_resize(tensor, &(tn_shape){1, {5}}, &test_error), TN_ERROR_ARGUMENT,
                 "needs 20 bytes, and the memory has 16");
    ASSERT_FAILS(tn_tensor_attach(tensor, (char *)memory + 1, 12, &test_error), TN_ERROR_ARGUMENT,
                 "not aligned");
    ASSERT_OK(tn_tensor_attach(tensor, NULL, 0, &test_error));
    test_assert_tensor(tensor, "f32[3] 0");
}
END_TEST

START_TEST(copying_checks_the_type) {
    ASSERT_FAILS(tn_tensor_copy(test_tensor("f32[1]"), test_tensor("i8[1]"), &test_error),
                 TN_ERROR_ARGUMENT, "expected f32, and got i8");
}
END_TEST

START_TEST(a_tensor_keeps_its_own_quantization) {
    float scale = 0.5F;
    const tn_type type = {TN_I8, .shape = {1, {1}}, .quant = &(tn_quantization){&scale, NULL, 1}};
    tn_tensor *tensor;
    ASSERT_OK(tn_backend_create_tensor(test_backend("cpu"), &type, &tensor, &test_error));
    scale = 2;
    ck_assert_float_eq(tn_tensor_type(tensor)->quant->scales[0], 0.5F);
    tn_tensor_release(tensor);
}
END_TEST

static const char *const bad_types[][2] = {
    {"f32[2] {1}", "f32 cannot be quantized"},
    {"i8[2] {nan}", "not finite"},
    {"i8[2] {1@200}", "zero point 200 does not fit i8"},
    {"i8[3] {1 2}", "needs 3 scales"},
    {"i8[2] {axis=1 1 2}", "no axis 1"},
    {"i4[2,8] {axis=1 block=4 1 2}", "needs 4 scales"},
    {"f32[-2]", "negative dimension"},
};

START_TEST(bad_types_are_refused) {
    const tn_type type = test_type(bad_types[_i][0]);
    tn_tensor *tensor;
    ASSERT_FAILS(tn_tensor_create(test_runtime, &type, &tensor, &test_error), TN_ERROR_ARGUMENT,
                 bad_types[_i][1]);
    ck_assert_ptr_null(tensor);
}
END_TEST

TEST_SUITE(tensors) {
    tcase_add_test(tests, an_owned_tensor_starts_as_zeros_and_checks_sizes);
    tcase_add_test(tests, a_dynamic_tensor_takes_any_shape_that_fits);
    tcase_add_test(tests, a_wrapped_tensor_stays_within_its_memory);
    tcase_add_test(tests, copying_checks_the_type);
    tcase_add_test(tests, a_tensor_keeps_its_own_quantization);
    tcase_add_loop_test(tests, bad_types_are_refused, 0, TN_LENGTH(bad_types));
}
