/* The cpu backend's copies, against the interpreter, on seeded shapes around the kernels' edges. */
#include "cpu/shapes.h"

static const char *any_dtype(void) {
    static const char *const names[] = {"f32", "f32", "f32", "i8", "u8", "i16", "i64", "i32"};
    return names[test_random() % TN_LENGTH(names)];
}

static const tn_value *any_input(tn_builder *builder, const tn_shape *shape) {
    const char *dtype = any_dtype();
    const bool quantized = strcmp(dtype, "i8") == 0;
    return test_input(builder,
                      test_format("%s%s", test_typed(dtype, shape), quantized ? " {0.5@-7}" : ""));
}

static void agree(tn_builder *builder, const tn_value *output) {
    test_cpu_agrees(test_finish(builder, output), 0);
}

START_TEST(transposes_agree) {
    for (int round = 0; round < 120; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 5), 30000);
        int64_t order[TN_MAX_RANK] = {0};
        for (int i = 0; i < shape.rank; i++) {
            const int64_t other = test_random_in(0, i);
            order[i] = order[other];
            order[other] = i;
        }
        tn_builder *builder = test_builder();
        agree(builder, TEST_NODE(builder, TRANSPOSE, NULL, any_input(builder, &shape),
                                 test_list(builder, order, shape.rank)));
    }
}
END_TEST

START_TEST(slices_agree) {
    for (int round = 0; round < 80; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 4), 30000);
        int64_t starts[4], ends[4], axes[4], steps[4];
        for (int i = 0; i < shape.rank; i++) {
            axes[i] = i;
            steps[i] = ONE_OF(1, 1, 1, 2, 3, -1, -2);
            const int64_t low = test_random_in(0, shape.dims[i] / 2) * ONE_OF(0, 1);
            const int64_t high = shape.dims[i] - ONE_OF(0, 0, 0, 1);
            starts[i] = steps[i] > 0 ? low : high;
            ends[i] = steps[i] > 0 ? high : low - shape.dims[i] - 1;
        }
        tn_builder *builder = test_builder();
        agree(builder,
              TEST_NODE(builder, SLICE, NULL, any_input(builder, &shape),
                        test_list(builder, starts, shape.rank),
                        test_list(builder, ends, shape.rank), test_list(builder, axes, shape.rank),
                        test_list(builder, steps, shape.rank)));
    }
}
END_TEST

START_TEST(pads_agree) {
    for (int round = 0; round < 150; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 4), 6000);
        const tn_pad_attrs attrs = {round % 2 ? TN_PAD_CONSTANT : (int32_t)test_random_in(1, 4)};
        int64_t pads[8];
        for (int i = 0; i < 2 * shape.rank; i++)
            pads[i] = ONE_OF(0, 0, 0, 0, 1, 2, 5, shape.dims[i / 2] > 3 ? -1 : 0);
        tn_builder *builder = test_builder();
        const tn_value *input = any_input(builder, &shape);
        const tn_value *amounts =
            test_integers(builder, test_format("%d,2", shape.rank), pads, 2 * shape.rank);
        const tn_value *filler = input->dtype == TN_F32 ? test_input(builder, "f32[]") : NULL;
        agree(builder, TEST_NODE(builder, PAD, &attrs, input, amounts, filler));
    }
}
END_TEST

START_TEST(tiles_and_expansions_agree) {
    for (int round = 0; round < 60; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(0, 4), 3000);
        const tn_shape part = test_broadcast_source(&shape);
        int64_t repeats[4];
        for (int i = 0; i < part.rank; i++)
            repeats[i] = ONE_OF(1, 1, 2, 3);
        tn_builder *builder = test_builder();
        const tn_value *input = any_input(builder, &part);
        tn_builder_output(
            builder, NULL,
            TEST_NODE(builder, TILE, NULL, input, test_list(builder, repeats, part.rank)));
        agree(builder,
              TEST_NODE(builder, EXPAND, NULL, input, test_list(builder, shape.dims, shape.rank)));
    }
}
END_TEST

START_TEST(block_exchanges_agree) {
    for (int round = 0; round < 30; round++) {
        const int block = ONE_OF(2, 3), channels = ONE_OF(1, 3, 8, 17);
        const tn_depth_attrs attrs = {block, round % 2};
        const tn_shape shape = {
            4, {ONE_OF(1, 2), ONE_OF(1, 5), ONE_OF(2, 19), (int64_t)channels * block * block}};
        tn_builder *builder = test_builder();
        const tn_value *wide =
            TEST_NODE(builder, DEPTH_TO_SPACE, &attrs, any_input(builder, &shape));
        const tn_value *blocks = test_list(builder, (const int64_t[]){block, block}, 2);
        const tn_value *pads =
            test_integers(builder, "2,2", (const int64_t[]){1, block - 1, 0, block}, 4);
        const tn_value *batched = TEST_NODE(builder, SPACE_TO_BATCH, NULL, wide, blocks, pads);
        tn_builder_output(builder, NULL, batched);
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, BATCH_TO_SPACE, NULL, batched, blocks, pads));
        agree(builder, TEST_NODE(builder, SPACE_TO_DEPTH, &attrs, wide));
    }
}
END_TEST

/* Parts that are views, are written in place, repeat, or are read again later. */
START_TEST(splits_and_concats_share_memory_safely) {
    for (int round = 0; round < 80; round++) {
        tn_shape shape = test_any_shape(4, 8000);
        const tn_axis_attrs attrs = {test_random_in(0, 3)};
        const tn_pool_attrs pool = {.kernel = TEST_INTS(1, 2), .padding = TN_PADDING_SAME};
        shape.dims[attrs.axis] *= 2;
        tn_builder *builder = test_builder();
        const tn_value *whole =
            TEST_NODE(builder, NEG, NULL, test_input(builder, test_typed("f32", &shape)));
        tn_value *const *halves = TEST_NODE_WITH(builder, SPLIT, &attrs, 2, whole);
        const tn_value *parts[] = {halves[0], halves[1], TEST_NODE(builder, ABS, NULL, halves[1]),
                                   TEST_NODE(builder, POOL, &pool, halves[0])};
        const tn_value *joined =
            TEST_NODE(builder, CONCAT, &attrs, parts[test_random() % 4], parts[3], parts[2]);
        joined = TEST_NODE(builder, CONCAT, &attrs, parts[test_random() % 3], joined);
        joined = TEST_NODE(builder, SQUARE, NULL, TEST_NODE(builder, NEG, NULL, joined));
        if (round % 2)
            tn_builder_output(builder, NULL,
                              TEST_NODE(builder, NEG, NULL, parts[test_random() % 4]));
        agree(builder, joined);
    }
}
END_TEST

START_TEST(planes_are_interleaved_and_separated) {
    static const size_t counts[] = {2, 3, 4, 8};
    for (size_t round = 0; round < 24; round++) {
        const size_t count = counts[round % 4];
        const tn_shape shape = {2, {ONE_OF(5, 32, 45, 9001), (int64_t)count}};
        const tn_axis_attrs attrs = {1};
        tn_builder *builder = test_builder();
        const tn_value *input = test_input(builder, test_typed(round % 3 ? "f32" : "u8", &shape));
        tn_value *const *parts = TEST_NODE_WITH(builder, SPLIT, &attrs, count, input);
        const tn_value *reversed[8];
        for (size_t i = 0; i < count; i++)
            reversed[i] = parts[count - 1 - i];
        const tn_value *joined =
            test_add_node(builder, TN_OP_CONCAT, &attrs, NULL, reversed, count);
        const tn_value *planes = TEST_NODE(builder, TRANSPOSE, NULL, joined);
        tn_builder_output(builder, NULL, parts[1]);
        tn_builder_output(builder, NULL, planes);
        agree(builder, TEST_NODE(builder, TRANSPOSE, NULL, planes));
    }
}
END_TEST

START_TEST(a_pool_writes_straight_into_its_padding_and_concat) {
    const tn_pool_attrs pool = {.kernel = TEST_INTS(2, 2), .strides = TEST_INTS(2, 2)};
    tn_builder *builder = test_builder();
    const tn_value *input = test_input(builder, "f32[1,8,8,12]");
    const tn_value *joined =
        TEST_NODE(builder, CONCAT, &(tn_axis_attrs){3}, TEST_NODE(builder, POOL, &pool, input),
                  TEST_NODE(builder, POOL, &pool, input));
    const tn_value *padded = TEST_NODE(builder, PAD, NULL, TEST_NODE(builder, POOL, &pool, input),
                                       test_constant(builder, "i32[4,2] 0 0 0 0 0 0 3 9"));
    const tn_model *model = test_finish(builder, TEST_NODE(builder, SUB, NULL, joined, padded));
    ck_assert_str_eq(test_cpu_kernels(model), "pool pool pool pad elementwise");
    test_cpu_agrees(model, 0);
}
END_TEST

static const tn_value *indices_below(tn_builder *builder, const tn_shape *shape, int64_t length) {
    return test_constant(builder, test_format("%s random %d %d",
                                              test_typed(test_random() % 2 ? "i32" : "i64", shape),
                                              (int)-length, (int)length - 1));
}

START_TEST(gathers_agree) {
    for (int round = 0; round < 80; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(1, 4), 3000);
        const int axis = (int)test_random_in(0, shape.rank - 1), batch_dims = ONE_OF(0, axis);
        tn_shape picks = shape, elements = shape, tuples = shape;
        picks.rank = batch_dims + ONE_OF(0, 1);
        picks.dims[batch_dims] = elements.dims[axis] = ONE_OF(1, 7);
        tuples.rank = batch_dims + 2;
        tuples.dims[batch_dims] = 5;
        tuples.dims[batch_dims + 1] = test_random_in(1, shape.rank - batch_dims);
        tn_builder *builder = test_builder();
        const tn_value *input = any_input(builder, &shape);
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, GATHER_ELEMENTS, &(tn_axis_attrs){axis}, input,
                                    indices_below(builder, &elements, shape.dims[axis])));
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, GATHER_ND, &(tn_gather_nd_attrs){batch_dims}, input,
                                    indices_below(builder, &tuples, 1)));
        const tn_gather_attrs attrs = {axis, batch_dims};
        agree(builder, TEST_NODE(builder, GATHER, &attrs, input,
                                 indices_below(builder, &picks, shape.dims[axis])));
    }
}
END_TEST

START_TEST(a_bad_index_is_refused) {
    tn_builder *builder = test_builder();
    const tn_value *table = test_constant(builder, "f32[5,3] random");
    const tn_model *model = test_finish(
        builder, TEST_NODE(builder, GATHER, NULL, table, test_input(builder, "i64[3]")));
    tn_executable *executable = test_cpu_compile(model, "baseline", 1);
    test_set_input(executable, 0, "i64[3] -5 4 5");
    ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_ARGUMENT,
                 "index 5 is out of range");
    test_set_input(executable, 0, "i64[3] -5 4 0");
    ASSERT_OK(tn_executable_run(executable, &test_error));
}
END_TEST

START_TEST(overwrites_agree_and_spare_a_live_input) {
    for (int round = 0; round < 4; round++) {
        tn_builder *builder = test_builder();
        const tn_value *base = TEST_NODE(builder, NEG, NULL, test_input(builder, "f32[6,9,5]"));
        const tn_value *value =
            TEST_NODE(builder, UPDATE_SLICE, NULL, base, test_input(builder, "f32[2,9,3]"),
                      test_constant(builder, "i32[3] random -2 8"));
        value = TEST_NODE(builder, SCATTER_ND, NULL, value,
                          test_constant(builder, "i64[20,2] random -6 5"),
                          test_input(builder, "f32[20,5]"));
        const tn_value *marks = TEST_NODE(
            builder, ONE_HOT, &(tn_one_hot_attrs){1},
            test_constant(builder, "i32[6,5] random -1 10"), test_constant(builder, "i32[] 9"),
            test_input(builder, "f32[]"), test_input(builder, "f32[]"));
        agree(builder, TEST_NODE(builder, SUB, NULL, value, round % 2 ? base : marks));
    }
}
END_TEST

/* Few places, so that most are updated several times. */
START_TEST(scatters_combine_in_order) {
    static const char *const dtypes[] = {"f32", "f64", "f16", "i32", "i64", "u8", "bool"};
    for (size_t round = 0; round < 10 * TN_LENGTH(dtypes); round++) {
        const char *dtype = dtypes[round / 10];
        const int32_t mode = (int32_t)(round % 5);
        const tn_shape shape = {3, {4, 5, ONE_OF(1, 3, 37)}};
        const int axis = (int)test_random_in(0, 2), depth = (int)test_random_in(1, 3);
        tn_shape elements = {3, {3, 5, shape.dims[2]}}, slices = {4 - depth, {ONE_OF(0, 9, 600)}};
        elements.dims[axis] = ONE_OF(2, 50);
        for (int i = depth; i < 3; i++)
            slices.dims[1 + i - depth] = shape.dims[i];
        tn_builder *builder = test_builder();
        const tn_value *input = test_input(builder, test_typed(dtype, &shape));
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, SCATTER_ELEMENTS,
                                    (&(tn_scatter_elements_attrs){axis, mode}), input,
                                    indices_below(builder, &elements, shape.dims[axis]),
                                    test_input(builder, test_typed(dtype, &elements))));
        const tn_shape tuples = {2, {slices.dims[0], depth}};
        agree(builder, TEST_NODE(builder, SCATTER_ND, &(tn_scatter_nd_attrs){mode}, input,
                                 indices_below(builder, &tuples,
                                               depth == 3 && shape.dims[2] < 4 ? shape.dims[2] : 4),
                                 test_input(builder, test_typed(dtype, &slices))));
    }
}
END_TEST

START_TEST(an_index_out_of_range_is_found_anywhere_in_a_long_list) {
    static const int64_t bad[] = {5, -6, INT64_MAX, INT64_MIN};
    tn_builder *builder = test_builder();
    const tn_model *model = test_finish(
        builder, TEST_NODE(builder, SCATTER_ELEMENTS, NULL, test_input(builder, "f32[5]"),
                           test_input(builder, "i64[70]"), test_input(builder, "f32[70]")));
    for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
        tn_executable *executable = test_cpu_compile(model, test_cpu_isas[isa], 1);
        for (size_t i = 0; executable && i < 70; i++) {
            test_set_input(executable, 1, "i64[70] random -5 4");
            ((int64_t *)tn_tensor_data(tn_executable_input(executable, 1)))[i] = bad[i % 4];
            ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_ARGUMENT,
                         "is out of range");
        }
    }
}
END_TEST

START_TEST(triangles_reversals_and_nonzeros_agree) {
    for (int round = 0; round < 24; round++) {
        const tn_shape shape = test_any_shape(3, 3000);
        const tn_reverse_sequence_attrs attrs = {round % 3, (round + 1 + round / 3 % 2) % 3};
        tn_builder *builder = test_builder();
        const tn_value *input = any_input(builder, &shape);
        tn_builder_output(builder, NULL,
                          TEST_NODE(builder, TRIANGLE, &(tn_triangle_attrs){round % 2}, input,
                                    test_constant(builder, "i64[] random -5 5")));
        const char *lengths = test_format("i64[%d] random 0 %d", (int)shape.dims[attrs.batch_axis],
                                          (int)shape.dims[attrs.time_axis]);
        tn_builder_output(
            builder, NULL,
            TEST_NODE(builder, REVERSE_SEQUENCE, &attrs, input, test_constant(builder, lengths)));
        const tn_shape sparse = test_any_shape(round % 4, 3000);
        const tn_value *whole =
            TEST_NODE(builder, ROUND, NULL, test_input(builder, test_typed("f32", &sparse)));
        if (round % 5)
            whole =
                TEST_NODE(builder, CAST, &(tn_cast_attrs){ONE_OF(TN_BOOL, TN_F16, TN_I64)}, whole);
        agree(builder, TEST_NODE(builder, NON_ZERO, NULL, whole));
    }
}
END_TEST

TEST_SUITE(movement) {
    tcase_add_test(tests, scatters_combine_in_order);
    tcase_add_test(tests, an_index_out_of_range_is_found_anywhere_in_a_long_list);
    tcase_add_test(tests, triangles_reversals_and_nonzeros_agree);
    tcase_add_test(tests, transposes_agree);
    tcase_add_test(tests, slices_agree);
    tcase_add_test(tests, pads_agree);
    tcase_add_test(tests, tiles_and_expansions_agree);
    tcase_add_test(tests, block_exchanges_agree);
    tcase_add_test(tests, splits_and_concats_share_memory_safely);
    tcase_add_test(tests, a_pool_writes_straight_into_its_padding_and_concat);
    tcase_add_test(tests, planes_are_interleaved_and_separated);
    tcase_add_test(tests, gathers_agree);
    tcase_add_test(tests, a_bad_index_is_refused);
    tcase_add_test(tests, overwrites_agree_and_spare_a_live_input);
}
