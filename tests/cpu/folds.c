/* The cpu backend's reductions, searches, pooling and resizing, against the interpreter. */
#include "cpu/shapes.h"

static const tn_value *any_axes(tn_builder *builder, int rank) {
    int64_t axes[TN_MAX_RANK];
    int count = 0;
    for (int i = 0; i < rank; i++)
        if (test_random() % 2)
            axes[count++] = i;
    return test_list(builder, axes, count);
}

START_TEST(reductions_agree) {
    for (int round = 0; round < 200; round++) {
        tn_shape shape = test_any_shape((int)test_random_in(1, 4), 40000);
        const tn_reduce_attrs attrs = {round % 5, round % 2};
        const bool picks = attrs.kind == TN_REDUCE_MAX || attrs.kind == TN_REDUCE_MIN;
        if (round % 23 == 0)
            shape.dims[test_random() % (size_t)shape.rank] = 0;
        const char *integer = picks && round % 3 == 0 ? test_8_bits()
                              : round % 8             ? "i32"
                              : picks                 ? "bool"
                                                      : "i64";
        const char *dtype = round % 4 == 1 ? "f64" : round % 4 ? "f32" : integer;
        const char *bounds = round % 4 == 0                    ? ""
                             : attrs.kind == TN_REDUCE_PRODUCT ? "0.999 1.001"
                                                               : "-0.2 1";
        tn_builder *builder = test_builder();
        const tn_value *input =
            test_constant(builder, test_format("%s random %s", test_typed(dtype, &shape), bounds));
        const tn_value *output =
            TEST_NODE(builder, REDUCE, &attrs, input, any_axes(builder, shape.rank));
        test_cpu_agrees(test_finish(builder, output), picks ? 0 : 1e-5);
    }
}
END_TEST

/* Few distinct numbers, so that ties are common, and NaN in place of some if `with_nan`. */
static const tn_value *coarse_numbers(tn_builder *builder, const tn_shape *shape, bool with_nan) {
    const tn_value *value =
        test_constant(builder, test_format("%s random -1 30", test_typed("f32", shape)));
    value = TEST_NODE(builder, CEIL, NULL, value);
    return with_nan ? TEST_NODE(builder, DIV, NULL, TEST_NODE(builder, SQUARE, NULL, value), value)
                    : value;
}

START_TEST(extremes_keep_nan_and_break_ties_alike) {
    for (int round = 0; round < 120; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 3), 20000);
        const tn_arg_reduce_attrs attrs = {ONE_OF(TN_I32, TN_I64), ONE_OF(0, 1), ONE_OF(0, 1)};
        tn_builder *builder = test_builder();
        const tn_value *axis =
            test_list(builder, (const int64_t[]){test_random_in(0, shape.rank - 1)}, 1);
        const tn_value *input = round % 4 ? coarse_numbers(builder, &shape, round % 2)
                                          : test_input(builder, test_typed(test_8_bits(), &shape));
        if (round % 4)
            tn_builder_output(builder, NULL,
                              TEST_NODE(builder, REDUCE,
                                        &(tn_reduce_attrs){ONE_OF(TN_REDUCE_MAX, TN_REDUCE_MIN)},
                                        input, axis));
        if (round % 4 && round % 3 == 0)
            input =
                TEST_NODE(builder, CAST,
                          &(tn_cast_attrs){ONE_OF(TN_F64, TN_F64, TN_F16, TN_I32, TN_I64)}, input);
        test_cpu_agrees(test_finish(builder, TEST_NODE(builder, ARG_REDUCE, &attrs, input, axis)),
                        0);
    }
}
END_TEST

START_TEST(running_totals_and_ranges_agree) {
    static const char *const dtypes[] = {"f32", "f64", "i32", "i64"};
    for (int round = 0; round < 24; round++) {
        const tn_shape shape = test_any_shape(3, 2000);
        const char *dtype = dtypes[round % 4];
        const tn_cumulate_attrs attrs = {ONE_OF(TN_REDUCE_SUM, TN_REDUCE_PRODUCT), ONE_OF(0, 1),
                                         ONE_OF(0, 1)};
        tn_builder *builder = test_builder();
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, RANGE, NULL,
                                    test_constant(builder, test_format("%s[] 50", dtype)),
                                    test_constant(builder, test_format("%s[] %d", dtype, -round)),
                                    test_constant(builder, test_format("%s[] -3", dtype))));
        const tn_value *output =
            TEST_NODE(builder, CUMULATE, &attrs, test_input(builder, test_typed(dtype, &shape)),
                      test_constant(builder, "i32[] random -3 2"));
        test_cpu_agrees(test_finish(builder, output), 0);
    }
}
END_TEST

START_TEST(pools_agree) {
    for (int round = 0; round < 200; round++) {
        const size_t spatial = (size_t)ONE_OF(1, 2, 2, 2, 3);
        const bool global = round % 10 == 0, halves = round % 4 == 1;
        tn_shape shape = {(int32_t)spatial + 2, {ONE_OF(1, 1, 2)}};
        int64_t kernel[3], strides[3], dilations[3], pads[6];
        for (size_t i = 0; i < spatial; i++) {
            shape.dims[i + 1] = i + 1 == spatial ? ONE_OF(9, 12, 31, 70) : ONE_OF(9, 10, 10);
            kernel[i] = global ? shape.dims[i + 1] : halves ? 2 : ONE_OF(1, 2, 3, 3, 5);
            strides[i] = halves ? 2 : ONE_OF(1, 1, 2, 3);
            dilations[i] = global || halves ? 1 : ONE_OF(1, 1, 2);
            for (size_t side = 0; side < 2; side++)
                pads[2 * i + side] = global || halves ? 0 : ONE_OF(0, 1, 2);
        }
        shape.dims[spatial + 1] = spatial == 3 ? ONE_OF(1, 5, 9) : ONE_OF(1, 3, 8, 13, 24, 42, 75);
        const tn_pool_attrs attrs = {
            {kernel, spatial},
            {strides, spatial},
            {dilations, spatial},
            {pads, 2 * spatial},
            .kind = ONE_OF(TN_POOL_MAX, TN_POOL_AVERAGE),
            .activation = ONE_OF(0, 0, 0, TN_ACTIVATION_RELU),
            .ceil_mode = ONE_OF(0, 1),
            .count_pads = ONE_OF(0, 1),
        };
        tn_builder *builder = test_builder();
        const bool indexed = attrs.kind == TN_POOL_MAX && !attrs.activation && round % 3 == 0;
        const tn_value *input = indexed ? coarse_numbers(builder, &shape, true)
                                        : test_input(builder, test_typed("f32", &shape));
        tn_value *const *outputs = TEST_NODE_WITH(builder, POOL, &attrs, 1 + indexed, input);
        const tn_value *output = outputs[0];
        if (indexed)
            tn_builder_output(builder, NULL, outputs[1]);
        test_cpu_agrees(test_finish(builder, output), attrs.kind == TN_POOL_MAX ? 0 : 1e-6);
    }
}
END_TEST

/* Along the last axis or the one before, with pads that may hold most of a window, or all. */
START_TEST(wide_pools_agree) {
    for (int round = 0; round < 120; round++) {
        const size_t along = round % 4 > 0;
        tn_shape shape = {4, {1, ONE_OF(1, 3), ONE_OF(1, 3), ONE_OF(1, 1, 2, 19)}};
        int64_t kernel[] = {ONE_OF(1, 2), 1}, strides[] = {1, 1}, dilations[] = {1, 1},
                pads[4] = {0};
        shape.dims[1 + along] = round % 15 == 1 ? 3500 : ONE_OF(7, 40, 150);
        shape.dims[3] = round % 15 == 1 ? 1 : shape.dims[3];
        kernel[0] = kernel[0] > shape.dims[1] ? 1 : kernel[0];
        kernel[along] = ONE_OF(3, 16, 31, 64, 101);
        strides[along] = ONE_OF(1, 1, 1, 2, 9);
        dilations[along] = ONE_OF(1, 1, 3, 12);
        const int64_t span = (kernel[along] - 1) * dilations[along] + 1;
        pads[2 * along] = ONE_OF(0, span / 2, span - 1, span + 2);
        pads[2 * along + 1] =
            pads[2 * along] + shape.dims[1 + along] >= span ? ONE_OF(0, span / 2) : span - 1;
        const tn_pool_attrs attrs = {
            .kernel = {kernel, 2},
            .strides = {strides, 2},
            .dilations = {dilations, 2},
            .pads = {pads, 4},
            .kind = ONE_OF(TN_POOL_MAX, TN_POOL_AVERAGE),
            .ceil_mode = ONE_OF(0, 1),
            .count_pads = ONE_OF(0, 1),
        };
        tn_builder *builder = test_builder();
        const tn_value *input = coarse_numbers(builder, &shape, round % 5 == 0);
        test_cpu_agrees(test_finish(builder, TEST_NODE(builder, POOL, &attrs, input)),
                        attrs.kind == TN_POOL_MAX ? 0 : 1e-6);
    }
}
END_TEST

START_TEST(a_wide_pool_does_not_visit_each_tap) {
    const tn_pool_attrs attrs = {.kernel = TEST_INTS(401), .pads = TEST_INTS(200, 200)};
    tn_builder *builder = test_builder();
    const tn_value *output = TEST_NODE(builder, POOL, &attrs, test_input(builder, "f32[1,8000,1]"));
    ck_assert_str_eq(test_cpu_kernels(test_finish(builder, output)), "pool_by_doubling");
}
END_TEST

START_TEST(fourier_transforms_agree) {
    static const int64_t lengths[] = {1, 2, 3, 8, 30, 31, 37, 64, 74, 97, 400, 521, 1001};
    for (size_t round = 0; round < 8 * TN_LENGTH(lengths); round++) {
        const int64_t length = lengths[round / 8];
        const tn_dft_attrs attrs = {.axis = 1, .inverse = round % 2, .one_sided = round / 2 % 2};
        const bool real = attrs.one_sided ? !attrs.inverse : test_random() % 2;
        const int64_t taken = ONE_OF(length, length, length / 2 + 1, length + 3);
        const tn_shape shape = {
            4, {ONE_OF(1, 3), taken, length > 100 ? 1 : ONE_OF(1, 1, 7), real ? 1 : 2}};
        tn_builder *builder = test_builder();
        const tn_value *input = test_input(builder, test_typed(round & 4 ? "f64" : "f32", &shape));
        const tn_value *output =
            TEST_NODE(builder, DFT, &attrs, input, test_list(builder, &length, 1));
        test_cpu_agrees(test_finish(builder, output), round & 4 ? 1e-12 : 2e-7);
    }
}
END_TEST

START_TEST(resizes_agree) {
    for (int round = 0; round < 150; round++) {
        const tn_resize_attrs attrs = {
            .mode = ONE_OF(TN_RESIZE_NEAREST, TN_RESIZE_LINEAR, TN_RESIZE_LINEAR, TN_RESIZE_CUBIC),
            .coordinates = ONE_OF(0, 0, 1, 2, 3, 4),
            .nearest = ONE_OF(0, 1, 2, 3),
            .cubic_a = -0.75F,
            .antialias = round % 7 == 0,
        };
        const tn_shape shape = {4,
                                {ONE_OF(1, 2), ONE_OF(1, 4, 9), ONE_OF(1, 2, 7, 20),
                                 ONE_OF(1, 2, 3, 8, 16, 21, 24, 64)}};
        tn_shape sizes = shape;
        for (int axis = 0; axis < 4; axis++)
            if (axis == 1 || axis == 2 ? test_random() % 8 : test_random() % 8 == 0)
                sizes.dims[axis] = test_random() % 2 ? 2 * shape.dims[axis] : test_random_in(1, 30);
        tn_builder *builder = test_builder();
        const char *dtype = attrs.mode == TN_RESIZE_NEAREST && round % 2 ? "u8" : "f32";
        const tn_value *output =
            TEST_NODE(builder, RESIZE, &attrs, test_input(builder, test_typed(dtype, &shape)),
                      test_list(builder, sizes.dims, 4));
        test_cpu_agrees(test_finish(builder, output), 1e-6);
    }
}
END_TEST

START_TEST(a_resize_absorbs_its_activation_and_addition) {
    for (int round = 0; round < 4; round++) {
        const tn_resize_attrs attrs = {.mode = TN_RESIZE_LINEAR};
        const tn_shape sizes = {4, {2, 11, 150, round % 2 ? 21 : 40}};
        tn_builder *builder = test_builder();
        const tn_value *value =
            TEST_NODE(builder, RESIZE, &attrs, test_input(builder, "f32[2,5,60,21]"),
                      test_list(builder, sizes.dims, 4));
        const tn_value *slopes =
            test_constant(builder, test_format("f32[%d] random", (int)sizes.dims[3]));
        value = round < 2 ? TEST_NODE(builder, RELU, NULL, value)
                          : TEST_NODE(builder, PRELU, NULL, value, slopes);
        const tn_model *model =
            test_finish(builder, TEST_NODE(builder, ADD, NULL, value,
                                           test_input(builder, test_typed("f32", &sizes))));
        ck_assert_str_eq(test_cpu_kernels(model), round % 2 ? "resize" : "resize resize");
        test_cpu_agrees(model, 1e-6);
    }
}
END_TEST

TEST_SUITE(folds) {
    tcase_add_test(tests, a_resize_absorbs_its_activation_and_addition);
    tcase_add_test(tests, reductions_agree);
    tcase_add_test(tests, extremes_keep_nan_and_break_ties_alike);
    tcase_add_test(tests, running_totals_and_ranges_agree);
    tcase_add_test(tests, pools_agree);
    tcase_add_test(tests, wide_pools_agree);
    tcase_add_test(tests, a_wide_pool_does_not_visit_each_tap);
    tcase_add_test(tests, fourier_transforms_agree);
    tcase_add_test(tests, resizes_agree);
}
