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
        if (round % 3 == 0)
            x = TEST_NODE(builder, CAST,
                          &(tn_cast_attrs){ONE_OF(TN_F64, TN_F64, TN_I64, TN_F16, TN_I32, TN_I8)},
                          x);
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
        const tn_grid_sample_attrs attrs = {round % 3, round / 3 % 3, round / 9 % 2};
        tn_shape shape = any_images();
        shape.dims[1] *= round % 13 != 0;
        tn_builder *builder = test_builder();
        const tn_value *grid =
            round % 4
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

/* In eighths, so that scores tie, and overlaps meet their limit exactly. */
static const tn_value *eighths(tn_builder *builder, tn_shape shape, const char *bounds) {
    return TEST_NODE(builder, MUL, NULL,
                     TEST_NODE(builder, ROUND, NULL, random_constant(builder, shape, bounds)),
                     test_constant(builder, "f32[] 0.125"));
}

START_TEST(the_same_boxes_survive) {
    for (int round = 0; round < 36; round++) {
        const int64_t count = ONE_OF(0, 1, 15, 70, 400), most = ONE_OF(0, 3, 1000, 1000);
        const char *limit = round % 3 ? "f32[] 0.25" : "f32[] 0";
        tn_builder *builder = test_builder();
        const tn_value *floor = test_constant(builder, "f32[] 0.5");
        tn_value *const *selected = TEST_NODE_WITH(
            builder, SELECT_BOXES, NULL, 3, eighths(builder, (tn_shape){2, {count, 4}}, "0 12"),
            eighths(builder, (tn_shape){1, {count}}, "0 20"), test_list(builder, &most, 1),
            test_constant(builder, limit), floor);
        for (size_t i = 0; i < 3; i++)
            tn_builder_output(builder, NULL, selected[i]);
        const tn_value *kept = TEST_NODE(
            builder, NON_MAX_SUPPRESSION, &(tn_suppression_attrs){round % 2},
            eighths(builder, (tn_shape){3, {2, count, 4}}, "-1 12"),
            eighths(builder, (tn_shape){3, {2, 3, count}}, "0 20"), test_list(builder, &most, 1),
            test_constant(builder, limit), round % 4 < 2 ? floor : NULL);
        test_cpu_agrees(test_finish(builder, kept), 0);
    }
}
END_TEST

START_TEST(detectors_agree) {
    for (int round = 0; round < 24; round++) {
        const tn_detect_attrs attrs = {.classes = ONE_OF(1, 3, 20),
                                       .max_detections = ONE_OF(1, 10, 90),
                                       .classes_per_detection = ONE_OF(1, 2),
                                       .detections_per_class = ONE_OF(2, 100),
                                       .score_threshold = 0.5F,
                                       .overlap_threshold = 0.3F,
                                       .y_scale = 10,
                                       .x_scale = 9,
                                       .height_scale = 5,
                                       .width_scale = 4,
                                       .per_class = round % 2};
        const int64_t count = ONE_OF(1, 17, 200), scored = attrs.classes + ONE_OF(0, 1);
        tn_builder *builder = test_builder();
        tn_value *const *outputs =
            TEST_NODE_WITH(builder, DETECT, &attrs, 4,
                           random_constant(builder, (tn_shape){3, {1, count, 5}}, "-2 2"),
                           eighths(builder, (tn_shape){3, {1, count, scored}}, "-9 20"),
                           random_constant(builder, (tn_shape){2, {count, 4}}, "0.1 1"));
        for (size_t i = 0; i < 4; i++)
            tn_builder_output(builder, NULL, outputs[i]);
        test_cpu_agrees(test_finish(builder, NULL), 0);
    }
}
END_TEST

/* Neighbours that f32 cannot tell apart, and that all overflow it or vanish in it. */
START_TEST(wide_numbers_are_ranked_exactly) {
    static const char *const inputs[] = {
        "f64[3,500] random 1 1.0000003", "f64[3,500] random -1e60 1e60",
        "f64[3,500] random -1e-60 1e-60", "i64[3,500] random 1000000000000 1000000000050",
        "i32[3,500] random 2147483000 2147483647"};
    for (size_t round = 0; round < 2 * TN_LENGTH(inputs); round++) {
        const tn_top_k_attrs attrs = {.axis = 1, .to = TN_I64, .smallest = round % 2};
        tn_builder *builder = test_builder();
        const tn_value *x = test_constant(builder, inputs[round / 2]);
        tn_value *const *best =
            TEST_NODE_WITH(builder, TOP_K, &attrs, 2, x, test_constant(builder, "i64[1] 7"));
        tn_builder_output(builder, NULL, best[0]);
        test_cpu_agrees(test_finish(builder, best[1]), 0);
    }
}
END_TEST

START_TEST(distinct_numbers_are_the_same) {
    static const char *const inputs[] = {"i64[300] random -20 20", "u8[0]",
                                         "f32[8] nan 0 -0 inf nan 2 -1 2"};
    for (size_t round = 0; round < 2 * TN_LENGTH(inputs); round++) {
        tn_builder *builder = test_builder();
        tn_value *const *outputs =
            TEST_NODE_WITH(builder, UNIQUE, &(tn_unique_attrs){.sorted = round % 2}, 4,
                           test_constant(builder, inputs[round / 2]));
        for (size_t i = 0; i < 4; i++)
            tn_builder_output(builder, NULL, outputs[i]);
        test_cpu_agrees(test_finish(builder, NULL), 0);
    }
}
END_TEST

TEST_SUITE(detection) {
    tcase_add_test(tests, wide_numbers_are_ranked_exactly);
    tcase_add_test(tests, distinct_numbers_are_the_same);
    tcase_add_test(tests, the_same_boxes_survive);
    tcase_add_test(tests, detectors_agree);
    tcase_add_test(tests, the_best_few_are_the_same);
    tcase_add_test(tests, grids_agree);
    tcase_add_test(tests, regions_agree);
}
