/* The cpu backend's kernels for the heads of detectors, against the interpreter. */
#include "cpu/shapes.h"

static const tn_value *random_constant(tn_builder *builder, tn_shape shape, const char *bounds) {
    return test_constant(builder, test_format("%s random %s", test_typed("f32", &shape), bounds));
}

/* Whole numbers, for ties, with both zeros. Dividing by some of those gives infinities and NaN. */
START_TEST(the_best_few_are_the_same) {
    for (int round = 0; round < 60; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 3), 3000);
        const tn_top_k_attrs attrs = {test_random_in(0, shape.rank - 1), ONE_OF(TN_I32, TN_I64),
                                      ONE_OF(0, 1)};
        const int64_t length = shape.dims[attrs.axis];
        const int64_t kept = ONE_OF(0, 1, length, test_random_in(1, length), (length + 19) / 20);
        tn_builder *builder = test_builder();
        const tn_value *x =
            TEST_NODE(builder, ROUND, NULL, random_constant(builder, shape, "-9 9"));
        if (round % 2)
            x = TEST_NODE(builder, DIV, NULL, x,
                          TEST_NODE(builder, ROUND, NULL, random_constant(builder, shape, "-2 2")));
        tn_value *const *best =
            TEST_NODE_WITH(builder, TOP_K, &attrs, 2, x, test_list(builder, &kept, 1));
        tn_builder_output(builder, NULL, best[0]);
        test_cpu_agrees(test_finish(builder, best[1]), 0);
    }
}
END_TEST

static tn_shape any_images(void) {
    return (tn_shape){4, {2, ONE_OF(1, 5, 12), ONE_OF(1, 4, 30), ONE_OF(1, 3, 8, 17, 32, 45)}};
}

START_TEST(grids_agree) {
    for (int round = 0; round < 48; round++) {
        const tn_grid_sample_attrs attrs = {round % 2, round / 2 % 2, round / 4 % 2};
        tn_shape shape = any_images();
        shape.dims[1] *= round % 13 != 0;
        tn_builder *builder = test_builder();
        const tn_value *grid =
            round % 3
                ? random_constant(builder, (tn_shape){4, {2, 7, 9, 2}}, "-1.4 1.4")
                : test_constant(builder, "f32[2,1,3,2] nan 0 0 inf -inf 1 1 -1 3e30 -3e30 0 0");
        const tn_value *x = test_input(builder, test_typed("f32", &shape));
        test_cpu_agrees(test_finish(builder, TEST_NODE(builder, GRID_SAMPLE, &attrs, x, grid)),
                        1e-6);
    }
}
END_TEST

/* Random edges also make regions that are inside out, or lie partly or wholly outside. */
START_TEST(regions_agree) {
    for (int round = 0; round < 48; round++) {
        const tn_roi_attrs attrs = {ONE_OF(1, 2, 7), ONE_OF(1, 3), ONE_OF(0, 0, 1, 2, 16), 0.5F,
                                    TN_POOL_AVERAGE, round % 2};
        const tn_shape shape = any_images();
        tn_builder *builder = test_builder();
        const tn_value *y = TEST_NODE(
            builder, ROI_ALIGN, &attrs, test_input(builder, test_typed("f32", &shape)),
            random_constant(builder, (tn_shape){2, {8, 4}}, round % 3 ? "-6 40" : "-90 90"),
            test_constant(builder, "i32[8] random 0 1"));
        test_cpu_agrees(test_finish(builder, y), 1e-5);
    }
}
END_TEST

TEST_SUITE(detection) {
    tcase_add_test(tests, the_best_few_are_the_same);
    tcase_add_test(tests, grids_agree);
    tcase_add_test(tests, regions_agree);
}
