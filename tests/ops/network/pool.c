/* Pool. The longer results are ONNX Runtime's. */
#include "support/models.h"

#define POOL(...) (&(const tn_pool_attrs){__VA_ARGS__})

static const test_case maxima[] = {
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2, 2), .strides = TEST_INTS(2, 1), .padding = TN_PADDING_SAME),
     {"f32[1,3,3,2] 2 0 -4 -4 -3 0 1 4 3 -2 0 2 3 -1 2 -3 0 4"},
     {"f32[1,2,3,2] 3 4 3 2 0 2 3 -1 2 4 0 4"}},
    /* Pads are not zeros. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(3), .pads = TEST_INTS(1, 1)),
     {"f32[1,3,1] -6 -9 -3"},
     {"f32[1,3,1] -6 -3 -3"}},
    /* Indices are within one image, and of the first of equals. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2, 2)),
     {"f32[2,2,3,2] 0 1 2 1 0 0 2 0 1 0 2 2 1 1 1 2 2 1 0 0 1 1 1 2"},
     {"f32[2,1,2,2] 2 1 2 2 1 2 2 2", "i64[2,1,2,2] 1 0 1 5 0 1 2 1"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .dilations = TEST_INTS(3), .strides = TEST_INTS(2),
          .pads = TEST_INTS(1, 1), .ceil_mode = true),
     {"f32[1,7,1] -1 5 -7 -3 -5 -7 1"},
     {"f32[1,4,1] -7 5 1 -7"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2, 1, 2)),
     {"f32[1,2,2,3,1] -3 -1 2 3 1 1 -2 3 -3 2 -4 1"},
     {"f32[1,1,2,2,1] 3 3 3 1"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .pads = TEST_INTS(1, 0)),
     {"i8[1,4,2] -64 -55 -41 71 73 -64 9 -109"},
     {"i8[1,4,2] -64 -55 -41 71 73 71 73 -64"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2)),
     {"u8[1,4,1] 227 245 92 137"},
     {"u8[1,3,1] 245 245 137"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(3)),
     {"f64[1,4,1] 0.1 0.5 -0.8 0.1"},
     {"f64[1,2,1] 0.5 0.5"}},
    /* No window starts in the padding. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(3, 3, 3), .strides = TEST_INTS(3, 3, 3),
          .pads = TEST_INTS(1, 1, 1, 1, 1, 1), .ceil_mode = true),
     {"f32[1,3,6,5,2] 7"},
     {"f32[1,2,3,2,2] 7"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .activation = TN_ACTIVATION_RELU),
     {"f32[1,6,1] 1 nan 2 inf -3 -inf"},
     {"f32[1,5,1] nan nan inf inf 0"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2)),
     {"f32[1,3,1] -inf -inf nan"},
     {"f32[1,2,1] -inf nan", "i64[1,2,1] 0 2"}},
    /* A window wholly in the padding. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(1), .pads = TEST_INTS(1, 0)),
     {"i8[1,1,1] 5"},
     {"i8[1,2,1] -128 5", "i64[1,2,1] -1 0"}},
};

START_TEST(check_maxima) {
    test_check_case(&maxima[_i]);
}
END_TEST

static const test_case averages[] = {
    /* Without and with the pads. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2, 3), .pads = TEST_INTS(1, 0, 1, 1), .kind = TN_POOL_AVERAGE),
     {"f32[1,3,3,1] 3 1 1 -4 4 -3 -1 2 0"},
     {"f32[1,3,3,1] 2 1.66667 1 1 0.333333 0.75 0.25 -0.333333 0.75"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2, 3), .pads = TEST_INTS(1, 0, 1, 1), .count_pads = true,
          .kind = TN_POOL_AVERAGE),
     {"f32[1,3,3,1] 3 1 1 -4 4 -3 -1 2 0"},
     {"f32[1,3,3,1] 0.666667 0.833333 0.333333 0.666667 0.333333 0.5 0.166667 -0.333333 0.5"}},
    /* What a partial window has beyond the pads never counts. */
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(3), .strides = TEST_INTS(2), .pads = TEST_INTS(1, 1),
          .ceil_mode = true, .count_pads = true, .kind = TN_POOL_AVERAGE),
     {"f32[1,6,1] 3 3 1 1 4 4"},
     {"f32[1,4,1] 2 1.66667 3 2"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .dilations = TEST_INTS(2), .kind = TN_POOL_AVERAGE),
     {"f32[1,5,2] -3 2 0 2 -3 2 2 4 -2 -1"},
     {"f32[1,3,2] -3 2 1 3 -2.5 0.5"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .padding = TN_PADDING_SAME_LOWER, .kind = TN_POOL_AVERAGE),
     {"f32[2,3,1] -3 -4 -4 0 -3 2"},
     {"f32[2,3,1] -3 -3.5 -4 0 -1.5 -0.5"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .kind = TN_POOL_AVERAGE),
     {"f32[1,4,1] nan 1 3 inf"},
     {"f32[1,3,1] nan 2 inf"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(2), .kind = TN_POOL_AVERAGE),
     {"f16[1,2,1] 60000 60000"},
     {"f16[1,1,1] 60000"}},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(1), .pads = TEST_INTS(0, 1), .kind = TN_POOL_AVERAGE),
     {"f32[1,1,1] 5"},
     {"f32[1,2,1] 5 0"}},
};

START_TEST(check_averages) {
    test_check_case(&averages[_i]);
}
END_TEST

static const test_case refusals[] = {
    {TN_OP_POOL, NULL, {"f32[1,4,2] 1"}, .error = "kernel is empty"},
    {TN_OP_POOL, POOL(.kernel = TEST_INTS(2, 2)), {"f32[1,4,2] 1"}, .error = "kernel has 2 items"},
    {TN_OP_POOL, POOL(.kernel = TEST_INTS(0)), {"f32[1,4,2] 1"}, .error = "kernel must be from 1"},
    {TN_OP_POOL, POOL(.kernel = TEST_INTS(9)), {"f32[1,4,2] 1"}, .error = "does not fit"},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(1 << 20, 1 << 20), .padding = TN_PADDING_SAME),
     {"f32[1,1,1,1] 1"},
     .error = "the size of the window"},
    {TN_OP_POOL,
     POOL(.kernel = TEST_INTS(4), .kind = TN_POOL_AVERAGE),
     {"f32[1,4,2] 1"},
     {"f32[1,1,2] 1", "i64[1,1,2] 0"},
     .error = "only max pooling gives indices"},
};

START_TEST(check_refusals) {
    test_check_case(&refusals[_i]);
}
END_TEST

TEST_SUITE(pool) {
    tcase_add_loop_test(tests, check_maxima, 0, TN_LENGTH(maxima));
    tcase_add_loop_test(tests, check_averages, 0, TN_LENGTH(averages));
    tcase_add_loop_test(tests, check_refusals, 0, TN_LENGTH(refusals));
}
