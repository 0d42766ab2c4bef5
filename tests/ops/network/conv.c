/* Conv and ConvTranspose. The longer results are ONNX Runtime's. */
#include "support/models.h"

#define CONV(...) (&(const tn_conv_attrs){__VA_ARGS__})

static const test_case convolutions[] = {
    /* One filter of two groups, in each layout. */
    {TN_OP_CONV,
     CONV(.groups = 2),
     {"f32[1,2,3,4] 0 0 2 4 -4 -3 3 4 -2 -2 3 -1 -2 3 -2 -1 1 0 -4 -4 3 2 3 0",
      "const f32[4,2,2,2] 3 -3 -2 -2 0 -3 3 0 4 4 -3 -3 -1 0 -1 -2 -4 0 2 0 -4 -3 -2 4 2 -2 4 "
      "0 -4 4 2 -2",
      "const f32[4] 2 -3 -2 4"},
     {"f32[1,1,2,4] 10 19 -1 16 16 -27 14 20"}},
    {TN_OP_CONV,
     CONV(.groups = 2, .filter_layout = TN_FILTER_HWIO),
     {"f32[1,2,3,4] 0 0 2 4 -4 -3 3 4 -2 -2 3 -1 -2 3 -2 -1 1 0 -4 -4 3 2 3 0",
      "const f32[2,2,2,4] 3 4 -4 2 -3 4 0 -2 -2 -3 2 4 -2 -3 0 0 0 -1 -4 -4 -3 0 -3 4 3 -1 -2 "
      "2 0 -2 4 -2",
      "const f32[4] 2 -3 -2 4"},
     {"f32[1,1,2,4] 10 19 -1 16 16 -27 14 20"}},
    {TN_OP_CONV,
     CONV(.groups = 2, .filter_layout = TN_FILTER_OIHW),
     {"f32[1,2,3,4] 0 0 2 4 -4 -3 3 4 -2 -2 3 -1 -2 3 -2 -1 1 0 -4 -4 3 2 3 0",
      "const f32[4,2,2,2] 3 -2 0 3 -3 -2 -3 0 4 -3 -1 -1 4 -3 0 -2 -4 2 -4 -2 0 0 -3 4 2 4 -4 "
      "2 -2 0 4 -2",
      "const f32[4] 2 -3 -2 4"},
     {"f32[1,1,2,4] 10 19 -1 16 16 -27 14 20"}},
    {TN_OP_CONV,
     CONV(.groups = 2, .filter_layout = TN_FILTER_IOHW),
     {"f32[1,2,3,4] 0 0 2 4 -4 -3 3 4 -2 -2 3 -1 -2 3 -2 -1 1 0 -4 -4 3 2 3 0",
      "const f32[4,2,2,2] 3 -2 0 3 4 -3 -1 -1 -3 -2 -3 0 4 -3 0 -2 -4 2 -4 -2 2 4 -4 2 0 0 -3 "
      "4 -2 0 4 -2",
      "const f32[4] 2 -3 -2 4"},
     {"f32[1,1,2,4] 10 19 -1 16 16 -27 14 20"}},
    {TN_OP_CONV,
     CONV(.groups = 2, .filter_layout = TN_FILTER_HWOI),
     {"f32[1,2,3,4] 0 0 2 4 -4 -3 3 4 -2 -2 3 -1 -2 3 -2 -1 1 0 -4 -4 3 2 3 0",
      "const f32[2,2,4,2] 3 -3 4 4 -4 0 2 -2 -2 -2 -3 -3 2 0 4 0 0 -3 -1 0 -4 -3 -4 4 3 0 -1 "
      "-2 -2 4 2 -2",
      "const f32[4] 2 -3 -2 4"},
     {"f32[1,1,2,4] 10 19 -1 16 16 -27 14 20"}},
    /* Strides, dilations and uneven pads. */
    {TN_OP_CONV,
     CONV(.groups = 1, .strides = TEST_INTS(2, 1), .dilations = TEST_INTS(1, 2),
          .pads = TEST_INTS(1, 0, 0, 2)),
     {"f32[2,3,4,1] -1 0 -2 -3 -1 1 0 2 -1 1 2 4 -1 -4 2 0 3 0 -1 -4 0 1 2 3",
      "const f32[1,2,2,1] -3 1 3 -2"},
     {"f32[2,2,4,1] 1 6 -6 -9 -4 -6 6 6 -7 -12 6 0 -14 -7 9 21"}},
    /* An odd pad goes after, or before. */
    {TN_OP_CONV,
     CONV(.groups = 1, .padding = TN_PADDING_SAME),
     {"f32[1,5,1] -1 3 1 0 2", "const f32[1,2,1] 0 4"},
     {"f32[1,5,1] 12 4 0 8 0"}},
    {TN_OP_CONV,
     CONV(.groups = 1, .padding = TN_PADDING_SAME_LOWER),
     {"f32[1,5,1] -1 3 1 0 2", "const f32[1,2,1] 0 4"},
     {"f32[1,5,1] -4 12 4 0 8"}},
    /* Three spatial axes. */
    {TN_OP_CONV,
     CONV(.groups = 1, .pads = TEST_INTS(1, 0, 0, 0, 0, 0), .filter_layout = TN_FILTER_HWIO),
     {"f32[1,2,3,2,1] 2 -4 -3 0 3 -4 2 2 3 3 -3 0",
      "const f32[2,2,2,1,2] 3 3 -1 3 -3 3 0 -2 -4 0 -3 1 3 -2 2 4", "const f32[2] -4 3"},
     {"f32[1,2,2,1,2] -9 5 9 -19 16 -4 -52 20"}},
    /* Depthwise with a multiplier, and more channels than one panel holds. */
    {TN_OP_CONV,
     CONV(.groups = 5, .filter_layout = TN_FILTER_HWIO),
     {"f32[1,3,5] 1 -2 2 -1 3 4 -2 0 -3 2 1 3 3 4 4",
      "const f32[2,1,10] 4 -4 -1 3 1 4 0 0 4 0 -3 0 4 -1 1 -4 2 4 3 3",
      "const f32[10] -4 1 -2 -2 2 2 3 -3 3 3"},
     {"f32[1,2,10] -12 -3 -8 -6 4 10 -3 -15 21 9 9 -15 12 -11 5 -10 11 13 23 15"}},
    {TN_OP_CONV,
     CONV(.groups = 1, .filter_layout = TN_FILTER_OIHW),
     {"f32[1,2,2] -2 -4 2 3",
      "const f32[11,2,1] 0 -3 -3 -1 2 -2 -4 2 2 -3 1 -1 0 -4 1 -2 0 -1 1 -4 -1 1",
      "const f32[11] 2 -1 -4 2 0 1 -3 -1 3 3 -2"},
     {"f32[1,2,11] 14 9 0 2 8 3 13 5 7 17 -4 -7 -10 -6 0 -5 0 -15 -5 0 -7 -1"}},
    /* A window wholly in the padding gives the bias. */
    {TN_OP_CONV,
     CONV(.groups = 1, .pads = TEST_INTS(2, 1)),
     {"f32[1,2,1] 1 -4", "const f32[1,1,1] 3", "const f32[1] 7"},
     {"f32[1,5,1] 7 7 10 -5 7"}},
    /* Other types. */
    {TN_OP_CONV,
     CONV(.groups = 2),
     {"f64[1,3,4] -2 -1 4 0 3 -3 2 4 -4 -2 -3 -2", "const f64[2,2,2] -2 4 -4 -2 4 -3 2 2",
      "const f64[2] 2 -3"},
     {"f64[1,2,2] -4 25 4 -17"}},
    {TN_OP_CONV,
     CONV(.groups = 1, .filter_layout = TN_FILTER_HWIO),
     {"i32[1,3,2] -3 -1 -4 -1 0 1", "const i32[2,2,2] 1 0 -3 2 0 3 1 2", "const i32[2] 1 -1"},
     {"i32[1,2,2] 0 -17 1 -1"}},
    {TN_OP_CONV,
     CONV(.groups = 1, .filter_layout = TN_FILTER_OIHW),
     {"f16[1,3,2] -2 0 1 -1 -3 -4", "const f16[2,2,2] -4 -3 -1 -2 -3 -2 2 -2", "const f16[2] 4 1"},
     {"f16[1,2,2] 11 7 18 10"}},
    /* Hybrid, with a scale for each output channel. */
    {TN_OP_CONV,
     NULL,
     {"f32[1,2,2] 1 2 3 4", "const i8[2,1,2] {axis=0 0.5 2} 2 4 -1 1", "const f32[2] 1 0"},
     {"f32[1,2,2] 6 2 12 2"}},
    /* The activation keeps NaN. */
    {TN_OP_CONV,
     CONV(.groups = 1, .activation = TN_ACTIVATION_RELU6),
     {"f32[1,5,1] -1 1 4 nan inf", "const f32[1,1,1] 2"},
     {"f32[1,5,1] 0 2 6 nan 6"}},
    /* No batch, and no input channels. */
    {TN_OP_CONV, NULL, {"f32[0,3,1]", "const f32[2,2,1] 1"}, {"f32[0,2,2]"}},
    {TN_OP_CONV,
     NULL,
     {"f32[1,2,0]", "const f32[2,1,0]", "const f32[2] 3 4"},
     {"f32[1,2,2] 3 4 3 4"}},
};

START_TEST(check_convolutions) {
    test_check_case(&convolutions[_i]);
}
END_TEST

static const test_case transposed_convolutions[] = {
    /* Overlapping windows. */
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(2, 2)),
     {"f32[1,2,2,2] -3 4 3 2 -3 3 2 2", "const f32[1,3,2,2] 2 -1 1 0 -1 1 4 -4 4 -4 2 0",
      "const f32[1] 1"},
     {"f32[1,5,4,1] -9 -2 5 4 8 -27 0 5 -36 -8 7 9 7 -23 1 1 -23 -5 1 5"}},
    /* Groups, and pads that trim the output. */
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 2, .strides = TEST_INTS(2), .pads = TEST_INTS(1, 2),
          .filter_layout = TN_FILTER_IOHW),
     {"f32[1,3,4] -3 -2 -3 4 0 -2 3 4 -2 4 2 3",
      "const f32[4,2,3] 0 4 -3 -1 2 -2 -4 4 0 1 3 3 -3 4 2 -1 4 -2 2 -3 4 -4 3 1",
      "const f32[4] -1 4 4 -4"},
     {"f32[1,4,4] -21 -8 -20 -4 16 2 13 -13 -9 -2 4 20 -17 4 26 -20"}},
    /* A stride and a dilation with a common factor. */
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(4), .dilations = TEST_INTS(2),
          .filter_layout = TN_FILTER_HWOI),
     {"f32[1,4,1] 1 3 2 1", "const f32[5,1,1] 0 0 -2 -3 -1"},
     {"f32[1,21,1] 0 0 0 0 -2 0 -3 0 -7 0 -9 0 -7 0 -6 0 -4 0 -3 0 -1"}},
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(2), .padding = TN_PADDING_SAME),
     {"f32[1,3,1] 2 4 4", "const f32[1,3,1] -3 -4 4"},
     {"f32[1,6,1] -6 -8 -4 -16 4 -16"}},
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(3)),
     {"f64[2,2,1] 2 2 3 -1", "const f64[2,2,1] 3 1 1 -1", "const f64[2] -1 -1"},
     {"f64[2,5,2] 5 1 1 -3 -1 -1 5 1 1 -3 8 2 2 -4 -1 -1 -4 -2 -2 0"}},
    /* A negative pad lengthens the output. */
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(2), .pads = TEST_INTS(0, -1)),
     {"f32[1,2,1] 1 2", "const f32[1,2,1] 3 4", "const f32[1] 1"},
     {"f32[1,5,1] 4 5 7 9 1"}},
    /* Sizes that leave a pad at each end. */
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .strides = TEST_INTS(2), .padding = TN_PADDING_SAME),
     {"f32[1,2,1] 1 2", "const f32[1,3,1] 3 4 5", "", "i32[1] 3"},
     {"f32[1,3,1] 4 11 8"}},
};

START_TEST(check_transposed_convolutions) {
    test_check_case(&transposed_convolutions[_i]);
}
END_TEST

static const test_case refusals[] = {
    {TN_OP_CONV,
     NULL,
     {"f32[1,4,2] 1", "f32[2,2,3] 1"},
     .error = "filter has 3 input channels, input [1,4,2] has 2"},
    {TN_OP_CONV,
     CONV(.groups = 2),
     {"f32[1,4,2] 1", "f32[3,2,1] 1"},
     .error = "2 groups do not divide"},
    {TN_OP_CONV,
     CONV(.groups = 0),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "groups must be from 1"},
    {TN_OP_CONV,
     NULL,
     {"f32[1,4,2] 1", "f32[2,2,2] 1", "f32[3] 1"},
     .error = "bias has 3 elements, but needs 2"},
    {TN_OP_CONV, NULL, {"f32[1,4,2] 1", "f32[2,1,1,2] 1"}, .error = "differ in rank"},
    {TN_OP_CONV, NULL, {"f32[1,4,2] 1", "f32[] 1"}, .error = "filter"},
    {TN_OP_CONV, CONV(.groups = 0), {"f32[1,4,2] 1", "f32[] 1"}, .error = "groups must be from 1"},
    {TN_OP_CONV, NULL, {"f32[1,4,2] 1", "f16[2,2,2] 1"}, .error = "filter"},
    {TN_OP_CONV, NULL, {"f32[1,4,2] 1", "f32[2,7,2] 1"}, .error = "a window of 7 does not fit"},
    {TN_OP_CONV, NULL, {"f32[1,4,2] 1", "f32[2,0,2]"}, .error = "spatial sizes must be from 1"},
    {TN_OP_CONV,
     CONV(.groups = 1, .strides = TEST_INTS(0)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "strides must be from 1"},
    {TN_OP_CONV,
     CONV(.groups = 1, .dilations = TEST_INTS(INT64_MAX)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "dilations must be from 1"},
    {TN_OP_CONV,
     CONV(.groups = 1, .pads = TEST_INTS(-1, 0)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "pads must be from 0"},
    {TN_OP_CONV,
     CONV(.groups = 1, .pads = TEST_INTS(1)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "pads has 1 items"},
    {TN_OP_CONV,
     CONV(.groups = 1, .strides = TEST_INTS(1, 1)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "there are 1 spatial axes"},
    {TN_OP_CONV,
     NULL,
     {"i8[1,4,2] {1} 1", "const i8[2,2,2] {axis=2 1 2} 1"},
     {"i8[1,3,2] {1} 0"},
     .error = "one for each output channel"},
    {TN_OP_CONV,
     NULL,
     {"i8[1,4,2] {1} 1", "const i8[2,2,2] 1"},
     {"i8[1,3,2] {1} 0"},
     .error = "but filter is not"},
    {TN_OP_CONV,
     NULL,
     {"i8[1,4,2] {1} 1", "const i8[2,2,2] {1} 1", "const i64[2] 0"},
     {"i8[1,3,2] {1} 0"},
     .error = "bias"},
    {TN_OP_CONV,
     NULL,
     {"i8[1,4,2] {1} 1", "const i8[2,2,2] {1} 1"},
     .error = "must be declared quantized"},
    {TN_OP_CONV_TRANSPOSE,
     CONV(.groups = 1, .pads = TEST_INTS(4, 4)),
     {"f32[1,4,2] 1", "f32[2,2,2] 1"},
     .error = "cannot have length -3"},
    {TN_OP_CONV_TRANSPOSE,
     NULL,
     {"f32[1,4,2] 1", "f32[2,2,2] 1", "", "i32[1] -1"},
     .error = "cannot have length -1"},
    {TN_OP_CONV_TRANSPOSE,
     NULL,
     {"f32[1,4,2] 1", "f32[2,2,2] 1", "", "i32[2] 5"},
     .error = "output sizes has 2 elements"},
};

START_TEST(check_refusals) {
    test_check_case(&refusals[_i]);
}
END_TEST

TEST_SUITE(conv) {
    tcase_add_loop_test(tests, check_convolutions, 0, TN_LENGTH(convolutions));
    tcase_add_loop_test(tests, check_transposed_convolutions, 0,
                        TN_LENGTH(transposed_convolutions));
    tcase_add_loop_test(tests, check_refusals, 0, TN_LENGTH(refusals));
}
