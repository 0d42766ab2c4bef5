/* The operators of sampling.def. */
#include "support/models.h"

#include <math.h>

static const tn_dft_attrs forward = {.axis = -2};
static const tn_dft_attrs to_half = {.axis = 0, .one_sided = true};
static const tn_dft_attrs from_half = {.axis = 0, .inverse = true, .one_sided = true};
static const tn_grid_sample_attrs linear = {TN_RESIZE_LINEAR};
static const tn_grid_sample_attrs clamped = {TN_RESIZE_CUBIC, TN_BEYOND_EDGE_BORDER, true};
static const tn_grid_sample_attrs mirrored = {TN_RESIZE_NEAREST, TN_BEYOND_EDGE_REFLECTION, true};
static const tn_roi_attrs averaged = {1, 1, 0, 1, TN_POOL_AVERAGE, true};

static const test_case cases[] = {
    {TN_OP_DFT, &forward, {"f32[4,1] 0 1 0 0"}, {"f32[4,2] 1 0 0 -1 -1 0 0 1"}},
    {TN_OP_DFT, &to_half, {"f64[2,1] 1 2", "i64[] 4"}, {"f64[3,2] 3 0 1 -2 -1 0"}},
    {TN_OP_DFT, &from_half, {"f16[3,2] 3 0 1 -2 -1 0"}, {"f16[4,1] 1 2 0 0"}},
    {TN_OP_DFT, &forward, {"f32[0,1]", "i64[] 2"}, {"f32[2,2] 0"}},
    {TN_OP_DFT, &forward, {"f32[2,3] 0"}, {"f32[2,2] 0"}, .error = "parts of a number"},
    {TN_OP_DFT, &forward, {"f32[2,1] 0", "i64[] -1"}, {"f32[2,2] 0"}, .error = "length -1"},
    {TN_OP_DETERMINANT, NULL, {"f32[2,2,2] 0 2 3 0 1 2 2 4"}, {"f32[2] -6 0"}},
    {TN_OP_DETERMINANT, NULL, {"f32[0,0]"}, {"f32[] 1"}},
    {TN_OP_DETERMINANT, NULL, {"f32[2,3] 0"}, {"f32[] 0"}, .error = "should have length 2"},
    {TN_OP_GRID_SAMPLE,
     &linear,
     {"f32[1,2,1] 2 4", "f32[1,5,1] 0 1 1e30 -inf nan"},
     {"f32[1,5,1] 3 2 0 0 0"}},
    {TN_OP_GRID_SAMPLE,
     &clamped,
     {"f32[1,2,1] 2 4", "f32[1,3,1] 0 1e30 -inf"},
     {"f32[1,3,1] 3 4 2"}},
    {TN_OP_GRID_SAMPLE, &mirrored, {"f32[1,3,1] 2 4 6", "f32[1,2,1] 2 -3"}, {"f32[1,2,1] 4 6"}},
    {TN_OP_GRID_SAMPLE, &clamped, {"f32[1,0,1]", "f32[1,1,1] 0"}, {"f32[1,1,1] 0"}},
    {TN_OP_GRID_SAMPLE,
     &linear,
     {"f32[1,2,1] 0", "f32[1,1,2] 0"},
     {"f32[1,1,1] 0"},
     .error = "should have length 1"},
    {TN_OP_ROI_ALIGN,
     &averaged,
     {"f32[1,2,2,1] 1 2 3 6", "f32[1,4] 0 0 2 2", "i64[1] 0"},
     {"f32[1,1,1,1] 3"}},
    {TN_OP_ROI_ALIGN,
     &averaged,
     {"f32[1,2,2,1] 0", "f32[1,4] 0", "i64[1] 1"},
     {"f32[1,1,1,1] 0"},
     .error = "no image 1"},
    {TN_OP_ROI_POOL,
     &averaged,
     {"f32[1,2,2,1] 0", "f32[1,4] nan", "i64[1] 0"},
     {"f32[1,1,1,1] 0"},
     .error = "has an edge at"},
    {TN_OP_NON_MAX_SUPPRESSION,
     NULL,
     {"f32[1,3,4] 0 0 2 2 2 2 0 1 5 5 6 6", "f32[1,2,3] 1 2 2 3 2 -1", "i64[] 9", "f32[] 0.4",
      "f32[] 0"},
     {"i64[3,3] 0 0 1 0 0 2 0 1 0"}},
    {TN_OP_NON_MAX_SUPPRESSION, NULL, {"f32[1,0,4]", "f32[1,2,0]", "i64[] 9"}, {"i64[0,3]"}},
};

START_TEST(operators_give_their_results) {
    test_check_case(&cases[_i]);
}
END_TEST

static const int lengths[] = {1, 7, 64, 90, 400};

START_TEST(the_transform_equals_its_definition) {
    const int length = lengths[_i];
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("f64[%d,2]", length));
    tn_executable *executable = test_compile(
        test_finish(builder, TEST_NODE(builder, DFT, &forward, x)), "interpreter", NULL);
    test_fill_random(tn_executable_input(executable, 0), NULL);
    const double *signal = tn_tensor_data(tn_executable_input(executable, 0));
    const double *bins = tn_tensor_data(test_run(executable));
    for (int bin = 0; bin < length; bin++) {
        double real = 0, imaginary = 0;
        for (int i = 0; i < length; i++) {
            const double angle = -2 * acos(-1) * bin * i / length;
            real += signal[2 * i] * cos(angle) - signal[2 * i + 1] * sin(angle);
            imaginary += signal[2 * i] * sin(angle) + signal[2 * i + 1] * cos(angle);
        }
        ck_assert_double_eq_tol(bins[2 * bin], real, 1e-10);
        ck_assert_double_eq_tol(bins[2 * bin + 1], imaginary, 1e-10);
    }
}
END_TEST

TEST_SUITE(sampling) {
    tcase_add_loop_test(tests, operators_give_their_results, 0, TN_LENGTH(cases));
    tcase_add_loop_test(tests, the_transform_equals_its_definition, 0, TN_LENGTH(lengths));
}
