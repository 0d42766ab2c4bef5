/* Resize. The longer results are those of ONNX Runtime or of ONNX's reference evaluator. */
#include "support/models.h"

#define RESIZE(...) (&(const tn_resize_attrs){__VA_ARGS__})

static const test_case nearest[] = {
    /* Each way to settle a tie. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC),
     {"f32[4] 1 2 3 4", "const i64[1] 8"},
     {"f32[8] 1 1 2 2 3 3 4 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC,
            .nearest = TN_NEAREST_HALF_UP),
     {"f32[4] 1 2 3 4", "const i64[1] 8"},
     {"f32[8] 1 2 2 3 3 4 4 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC,
            .nearest = TN_NEAREST_FLOOR),
     {"f32[4] 1 2 3 4", "const i64[1] 8"},
     {"f32[8] 1 1 2 2 3 3 4 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC,
            .nearest = TN_NEAREST_CEIL),
     {"f32[4] 1 2 3 4", "const i64[1] 8"},
     {"f32[8] 1 2 2 3 3 4 4 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_HALF_PIXEL_FOR_NN,
            .nearest = TN_NEAREST_FLOOR),
     {"f32[4] 1 2 3 4", "const i64[1] 3"},
     {"f32[3] 1 3 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* A scale of 0.7 takes 10 to 7. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST),
     {"f32[10] 0 1 2 3 4 5 6 7 8 9", "", "const f32[1] 0.7"},
     {"f32[7] 0 2 3 4 6 7 9"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.axes = TEST_INTS(2, 1), .mode = TN_RESIZE_NEAREST),
     {"i32[1,2,2,2] 7 0 3 7 7 8 7 8", "const i64[2] 3 1"},
     {"i32[1,1,3,2] 7 0 7 0 3 7"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* Any type moves, quantized or not. */
    {TN_OP_RESIZE,
     NULL,
     {"i64[2] 9007199254740993 -1", "i32[1] 4"},
     {"i64[4] 9007199254740993 9007199254740993 -1 -1"}},
    {TN_OP_RESIZE,
     NULL,
     {"i8[2] {0.5@3} -128 127", "const i32[1] 4"},
     {"i8[4] {0.5@3} -128 -128 127 127"}},
    {TN_OP_RESIZE, NULL, {"f32[2] 1 2", "i32[1] 0"}, {"f32[0]"}},
    /* TensorFlow's f32 arithmetic, and then ONNX Runtime's, which picks another neighbour. */
    {TN_OP_RESIZE,
     RESIZE(.coordinates = TN_COORDINATES_ASYMMETRIC, .nearest = TN_NEAREST_FLOOR),
     {"f32[14] 0 1 2 3 4 5 6 7 8 9 10 11 12 13", "const i64[1] 2"},
     {"f32[2] 0 7"}},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC,
            .nearest = TN_NEAREST_FLOOR),
     {"f32[14] 0 1 2 3 4 5 6 7 8 9 10 11 12 13", "const i64[1] 2"},
     {"f32[2] 0 6"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* Output 4 is a tie, though f32 makes its place 3.4999998. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_NEAREST, .coordinates = TN_COORDINATES_ASYMMETRIC,
            .nearest = TN_NEAREST_HALF_UP),
     {"f32[7] 0 1 2 3 4 5 6", "const i64[1] 8"},
     {"f32[8] 0 1 2 3 4 4 5 6"},
     .rounding = TN_ROUNDING_HALF_EVEN},
};

START_TEST(check_nearest) {
    test_check_case(&nearest[_i]);
}
END_TEST

static const test_case interpolations[] = {
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR),
     {"f32[2,3] 1 5 2 4 0 8", "const i64[2] 3 4"},
     {"f32[3,4] 1 3.5 3.875 2 2.5 2.5 3.4375 5 4 1.5 3 8"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_ASYMMETRIC),
     {"f32[2,3] 1 5 2 4 0 8", "const i64[2] 3 4"},
     {"f32[3,4] 1 4 3.5 2 3 2 3.83333 6 4 1 4 8"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_ALIGN_CORNERS),
     {"f32[2,3] 1 5 2 4 0 8", "const i64[2] 3 4"},
     {"f32[3,4] 1 3.66667 4 2 2.5 2.5 3.33333 5 4 1.33333 2.66667 8"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_PYTORCH_HALF_PIXEL),
     {"f32[2,3] 1 5 2 4 0 8", "const i64[2] 1 2"},
     {"f32[1,2] 2 2.75"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* A length that is not whole. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_HALF_PIXEL_SYMMETRIC),
     {"f32[2,3] 1 5 2 4 0 8", "", "const f32[2] 1 1.5"},
     {"f32[2,4] 1 3.66667 4 2 4 1.33333 2.66667 8"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_ALIGN_CORNERS),
     {"f32[1,4] 1 2 3 4", "", "const f32[2] 1 0.6"},
     {"f32[1,2] 1 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* Channels last. */
    {TN_OP_RESIZE,
     RESIZE(.axes = TEST_INTS(1, 2), .mode = TN_RESIZE_LINEAR),
     {"f32[1,2,2,2] -4 2 -2 2 3 2 3 1", "const i64[2] 3 3"},
     {"f32[1,3,3,2] -4 2 -3 2 -2 2 -0.5 2 0 1.75 0.5 1.5 3 2 3 1.5 3 1"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* A region that leaves the input. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_CROP, .outside = 10),
     {"f32[2,3] 1 5 2 4 0 8", "const i64[2] 2 3", "", "const f32[4] 0.25 0.5 0.75 1.25"},
     {"f32[2,3] 3.75 3.5625 10 1.25 5.1875 10"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR, .antialias = true),
     {"f32[1,7] 1 5 2 7 3 0 8", "const i64[2] 1 3"},
     {"f32[1,3] 2.6875 4.35294 4.0625"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_CUBIC, .cubic_a = -0.75F),
     {"f32[1,7] 1 5 2 7 3 0 8", "const i64[2] 1 9"},
     {"f32[1,9] 0.736625 4.07407 3.68724 2.80384 7 4.23937 0.160497 2.18518 8.52675"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_CUBIC, .cubic_a = -0.5F, .exclude_outside = true),
     {"f32[1,7] 1 5 2 7 3 0 8", "const i64[2] 1 9"},
     {"f32[1,9] 0.810651 3.92857 3.70782 2.74623 7 3.99451 0.524003 2.35714 8.3787"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_CUBIC, .cubic_a = -0.75F, .antialias = true),
     {"f32[1,7] 1 5 2 7 3 0 8", "", "const f32[2] 1 0.6"},
     {"f32[1,4] 2.4747 4.23333 3.96145 3.02892"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_CUBIC, .coordinates = TN_COORDINATES_ALIGN_CORNERS,
            .cubic_a = -0.75F),
     {"f32[3,3] -1 3 -3 0 4 -2 2 -4 4", "const i64[2] 2 4"},
     {"f32[2,4] -1 2.40741 1.55556 -3 2 -3 -2.14815 4"},
     .rounding = TN_ROUNDING_HALF_EVEN},
    /* Integers round to nearest, and saturate. */
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_CUBIC, .cubic_a = -0.75F),
     {"u8[2] 0 255", "const i64[1] 4"},
     {"u8[4] 0 58 197 255"}},
    {TN_OP_RESIZE,
     RESIZE(.mode = TN_RESIZE_LINEAR),
     {"f16[3] 0 4 nan", "const i64[1] 6"},
     {"f16[6] 0 1 3 nan nan nan"}},
};

START_TEST(check_interpolations) {
    test_check_case(&interpolations[_i]);
}
END_TEST

static const test_case refusals[] = {
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1"}, .error = "needs sizes or scales"},
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1", "i64[1] 2"}, .error = "sizes has 1 elements, but needs 2"},
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1", "i64[2] 2 -1"}, .error = "to length -1"},
    {TN_OP_RESIZE, NULL, {"f32[0]", "i64[1] 2"}, .error = "that is empty"},
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1", "", "f32[2] 1 0"}, .error = "cannot resize by a scale"},
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1", "", "f32[2] 1 nan"}, .error = "cannot resize by a scale"},
    {TN_OP_RESIZE, NULL, {"f32[2,2] 1", "", "f32[2] 1 1e30"}, .error = "cannot resize by a scale"},
    {TN_OP_RESIZE,
     NULL,
     {"f32[2,2] 1", "i64[2] 2 2", "f32[2] 1 1e-20"},
     .error = "scale is too small"},
    {TN_OP_RESIZE,
     RESIZE(.axes = TEST_INTS(1, -1)),
     {"f32[2,2] 1", "i64[2] 2 2"},
     .error = "axis 1 is given twice"},
};

START_TEST(check_refusals) {
    test_check_case(&refusals[_i]);
}
END_TEST

TEST_SUITE(resize) {
    tcase_add_loop_test(tests, check_nearest, 0, TN_LENGTH(nearest));
    tcase_add_loop_test(tests, check_interpolations, 0, TN_LENGTH(interpolations));
    tcase_add_loop_test(tests, check_refusals, 0, TN_LENGTH(refusals));
}
