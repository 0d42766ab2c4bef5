#include "base/number.h"
#include "support/support.h"
#include "tenon/half.h"

#include <math.h>

START_TEST(every_half_survives_a_round_trip) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float half = tn_f16_to_f32((uint16_t)bits), brain = tn_bf16_to_f32((uint16_t)bits);
        if (isnan(half) ? !isnan(tn_f16_to_f32(tn_f32_to_f16(half))) : tn_f32_to_f16(half) != bits)
            ck_abort_msg("f16 %x", bits);
        if (!isnan(brain) && tn_f32_to_bf16(brain) != bits)
            ck_abort_msg("bf16 %x", bits);
    }
}
END_TEST

START_TEST(halves_round_to_even) {
    ck_assert_uint_eq(tn_f32_to_f16(1.0F), 0x3c00);
    ck_assert_uint_eq(tn_f32_to_f16(2049.0F), tn_f32_to_f16(2048.0F));
    ck_assert_uint_eq(tn_f32_to_f16(2051.0F), tn_f32_to_f16(2052.0F));
    ck_assert_uint_eq(tn_f32_to_f16(65519.0F), 0x7bff);
    ck_assert_uint_eq(tn_f32_to_f16(65520.0F), 0x7c00);
    ck_assert_uint_eq(tn_f32_to_f16(0x1p-25F), 0);
    ck_assert_uint_eq(tn_f32_to_f16(0x1.2p-25F), 1);
    ck_assert_uint_eq(tn_f32_to_bf16(257.0F), tn_f32_to_bf16(256.0F));
}
END_TEST

static const struct {
    tn_dtype dtype;
    double given, stored;
} stores[] = {
    {TN_I8, 200, 127},        {TN_I8, -200, -128},
    {TN_U8, -1, 0},           {TN_I32, NAN, 0},
    {TN_I4, -9, -8},          {TN_U4, 15.9, 15},
    {TN_I64, -1e30, -0x1p63}, {TN_BOOL, -3, 1},
    {TN_U64, 1e30, 0x1p64},   {TN_F16, 0.1, 0.0999755859375},
    {TN_I16, -2.9, -2},
};

START_TEST(stores_saturate) {
    uint64_t data[4] = {0};
    tn_store_number(stores[_i].dtype, data, 3, stores[_i].given);
    ck_assert_double_eq(tn_load_number(stores[_i].dtype, data, 3), stores[_i].stored);
    ck_assert_double_eq(tn_load_number(stores[_i].dtype, data, 2), 0);
}
END_TEST

START_TEST(counts_do_not_overflow) {
    const int64_t huge = (int64_t)1 << 40;
    ck_assert_int_eq(tn_shape_count(&(tn_shape){0}), 1);
    ck_assert_int_eq(tn_shape_count(&(tn_shape){2, {huge, 0}}), 0);
    ck_assert_int_eq(tn_shape_count(&(tn_shape){2, {huge, huge}}), TN_UNKNOWN);
    ck_assert_int_eq(tn_shape_count(&(tn_shape){3, {0, huge, huge}}), TN_UNKNOWN);
    ck_assert_int_eq(tn_shape_count(&(tn_shape){2, {0, TN_UNKNOWN}}), TN_UNKNOWN);
    ck_assert_int_eq(tn_shape_bytes(&(tn_shape){1, {5}}, TN_I4), 3);
}
END_TEST

START_TEST(sizes_beyond_the_address_space_are_refused) {
    /* Its bytes are a multiple of 2^32, so a size_t of 32 bits would take them for 0. */
    const tn_type type = {TN_F32, .shape = {2, {1 << 30, TEST_IS_32_BIT ? 1 : 1 << 30}}};
    tn_tensor *tensor;
    ASSERT_FAILS(tn_tensor_create(test_runtime, &type, &tensor, &test_error), TN_ERROR_ARGUMENT,
                 "is too large");
}
END_TEST

TEST_SUITE(numbers) {
    tcase_add_test(tests, sizes_beyond_the_address_space_are_refused);
    tcase_add_test(tests, every_half_survives_a_round_trip);
    tcase_add_test(tests, halves_round_to_even);
    tcase_add_loop_test(tests, stores_saturate, 0, TN_LENGTH(stores));
    tcase_add_test(tests, counts_do_not_overflow);
}
