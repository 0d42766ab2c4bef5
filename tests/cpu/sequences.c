/* Attention, recurrent layers and small weights against the interpreter. */
#include "cpu/agree.h"

#define ANY(list) (list)[test_random() % TN_LENGTH(list)]

static const tn_value *sequence(tn_builder *builder, bool heads_inside, int heads, int length,
                                int depth) {
    return test_input(builder, test_format("f32[2,%d,%d,%d]", heads_inside ? length : heads,
                                           heads_inside ? heads : length, depth));
}

START_TEST(attention_agrees) {
    static const int lengths[] = {1, 1, 2, 3, 4, 9, 25, 32, 49, 100, 400},
                     depths[] = {1, 5, 8, 32, 45};
    test_seed((uint64_t)_i);
    const tn_attention_attrs attrs = {_i % 5 ? 0 : -2.5F, _i % 3 == 0, _i % 2 == 0};
    const int queries = ANY(lengths), keys = _i == 0 ? 0 : ANY(lengths), depth = ANY(depths);
    const int groups = queries * keys > 5000 ? 1 : (int)test_random_in(1, 2);
    const int heads = groups * (int)test_random_in(1, 2);
    const char *masks[] = {"", test_format("%d", keys), test_format("%d,%d", queries, keys),
                           test_format("2,1,1,%d", keys), test_format("%d,%d,1", heads, queries)};
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {
        sequence(builder, attrs.heads_inside, heads, queries, depth),
        sequence(builder, attrs.heads_inside, groups, keys, depth),
        sequence(builder, attrs.heads_inside, groups, keys, ANY(depths)),
        test_input(builder, test_format("f32[%s]", ANY(masks))),
    };
    const tn_value *y =
        test_add_node(builder, TN_OP_ATTENTION, &attrs, NULL, inputs, _i % 4 ? 4 : 3);
    test_cpu_agrees(test_finish(builder, y), 1e-5);
}
END_TEST

/* Sliding windows, with and without a cache before them, and bands at random. */
START_TEST(banded_attention_agrees) {
    static const int query_counts[] = {1, 2, 9, 60, 130}, key_counts[] = {1, 70, 300};
    test_seed((uint64_t)_i);
    const tn_attention_attrs attrs = {.causal = _i % 5 == 0, .heads_inside = _i % 2 == 0};
    const int queries = ANY(query_counts), keys = ANY(key_counts);
    const int window = (int)test_random_in(0, 200);
    const char *edges[2];
    for (int side = 0; side < 2; side++) {
        edges[side] = _i % 3 ? test_format("i64[%d,1]", queries)
                             : test_format("i64[2,1,%d,1] random -3 %d", queries, keys + 3);
        for (int i = 0; _i % 3 && i < queries; i++)
            edges[side] =
                test_format("%s %d", edges[side], keys - queries + i + 1 - !side * window);
    }
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {
        sequence(builder, attrs.heads_inside, 2, queries, 8),
        sequence(builder, attrs.heads_inside, 1, keys, 8),
        sequence(builder, attrs.heads_inside, 1, keys, _i % 7 ? 5 : 70),
        _i % 4 ? NULL : test_input(builder, test_format("f32[%d,%d]", queries, keys)),
        test_random() % 3 ? test_constant(builder, edges[0]) : NULL,
        test_constant(builder, edges[1]),
    };
    const tn_value *y = test_add_node(builder, TN_OP_BANDED_ATTENTION, &attrs, NULL, inputs, 6);
    test_cpu_agrees(test_finish(builder, y), 1e-5);
}
END_TEST

/* A window as a band or as a mask, with one odd element in k, v or the bias. Blocks that are hidden
 * may be skipped only where that element cannot show. */
START_TEST(hidden_keys_still_count_where_they_must) {
    static const char *const oddities[] = {"0", "nan", "inf", "3e38", "-inf"};
    static const char *const fills[] = {"-inf", "-3e38", "-2"};
    enum {
        KEYS = 300
    };
    test_seed((uint64_t)_i);
    const int queries = _i % 4 ? 50 : 2, odd = _i % 3;
    const tn_attention_attrs attrs = {.masking = _i % 2 ? TN_MASKING_ADDED : TN_MASKING_SELECTED,
                                      .clears_nan = test_random() % 2};
    tn_builder *b = test_builder();
    const tn_value *operands[3]; /* k, v and the bias */
    for (int i = 0; i < 3; i++) {
        const tn_value *last =
            test_constant(b, test_format("f32[1,1] %s", i == odd ? ANY(oddities) : "0"));
        const tn_value *x = test_input(b, test_format("f32[%d,1]", KEYS - 1));
        x = TEST_NODE(b, CONCAT, NULL, x, last);
        operands[i] =
            TEST_NODE(b, RESHAPE, NULL, x, test_constant(b, i < 2 ? "i64[3] 1 -1 1" : "i64[1] -1"));
    }
    const tn_value *q = TEST_NODE(b, ABS, NULL, test_input(b, test_format("f32[2,%d,1]", queries)));
    const tn_value *ends = test_constant(b, test_format("i64[%d,1] random 0 150", queries));
    const tn_value *starts = test_random() % 2 ? test_constant(b, "i64[] 20") : NULL;
    const tn_value *mask = test_constant(b, test_format("f32[] %s", ANY(fills)));
    if (test_random() % 2) {
        const tn_value *keys =
            TEST_NODE(b, RANGE, NULL, test_constant(b, "i64[] 0"),
                      test_constant(b, test_format("i64[] %d", KEYS)), test_constant(b, "i64[] 1"));
        ends = TEST_NODE(b, MAX, NULL, ends, test_constant(b, "i64[] 1"));
        mask = TEST_NODE(b, SELECT, NULL, TEST_NODE(b, LESS, NULL, keys, ends),
                         test_constant(b, "f32[] 0"), mask);
        starts = ends = NULL;
    }
    const tn_value *y = TEST_NODE(b, BANDED_ATTENTION, &attrs, q, operands[0], operands[1], mask,
                                  starts, ends, NULL, NULL, operands[2]);
    test_cpu_agrees(test_finish(b, y), 1e-5);
}
END_TEST

/* Rotated keys, and values, go into variables of each type. One query or many then read them. */
START_TEST(attention_on_a_cache_agrees) {
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_BF16, TN_Q8_0, TN_I8};
    static const int query_counts[] = {1, 1, 1, 2, 20}, sharers[] = {1, 2, 3, 5, 8};
    static const int depths[] = {32, 96, 20};
    test_seed((uint64_t)_i);
    const int depth = depths[test_random() % (types[_i % 5] == TN_Q8_0 ? 2 : 3)], keys = 170;
    const int groups = (int)test_random_in(1, 3), heads = groups * ANY(sharers);
    const int queries = ANY(query_counts);
    tn_builder *b = test_builder();
    const tn_rotary_attrs turning = {_i % 3 == 0, _i % 2};
    const char *table = test_format("f32[%d,%d]", keys, (depth / 2 - _i % 4) * (1 + _i % 2));
    const tn_value *cosines = test_input(b, table), *sines = test_input(b, table), *caches[2];
    for (int i = 0; i < 2; i++) {
        tn_type type = test_type(test_format("f32[%d,200,%d]", groups, depth));
        type.dtype = types[_i % 5];
        const tn_variable_attrs cache = {
            tn_builder_variable(b, i ? "values" : "keys", &type, NULL, 0)};
        const tn_value *x = test_input(b, test_format("f32[%d,%d,%d]", groups, keys, depth));
        if (i == 0 && type.dtype == TN_F32) /* or a last bit could decide a rounding */
            x = TEST_NODE(b, ROTARY, &turning, x, cosines, sines);
        caches[i] = TEST_NODE(b, UPDATE_CACHE, NULL,
                              test_add_node(b, TN_OP_READ_VARIABLE, &cache, NULL, NULL, 0), x,
                              test_constant(b, "i64[] 3"));
        TEST_NODE(b, WRITE_VARIABLE, &cache, caches[i]);
    }
    const tn_value *inputs[] = {
        test_input(b, test_format("f32[%d,%d,%d]", heads, queries, depth)),
        caches[0],
        caches[1],
        test_random() % 3 ? NULL : test_input(b, test_format("f32[%d,1,200]", heads)),
        test_constant(b, test_format("i64[%d,1] random -20 20", queries)),
        test_constant(b, test_format("i64[%d,1] random 0 210", queries)),
        test_random() % 2 ? NULL : test_input(b, test_format("f32[%d,1,1]", heads)),
        test_random() % 2 ? NULL : test_constant(b, "f32[] 0.7"),
    };
    const tn_value *y = test_add_node(b, TN_OP_BANDED_ATTENTION, NULL, NULL, inputs, 8);
    test_cpu_agrees(test_finish(b, y), 1e-5);
}
END_TEST

/* Hides the first blocks of keys, every key, or none but with a NaN. */
START_TEST(attention_agrees_on_masked_out_keys) {
    static const char *const parts[][2] = {{"-inf", "0"}, {"-inf", "-inf"}, {"nan", "0"}};
    tn_builder *builder = test_builder();
    const tn_value *mask = TEST_NODE(
        builder, CONCAT, NULL, test_constant(builder, test_format("f32[500] %s", parts[_i / 2][0])),
        test_constant(builder, test_format("f32[20] %s", parts[_i / 2][1])));
    const tn_value *q = sequence(builder, false, 1, _i % 2 ? 1 : 7, 8);
    const tn_value *k = sequence(builder, false, 1, 520, 8);
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, ATTENTION, NULL, q, k, k, mask)), 1e-5);
}
END_TEST

/* Small weights of a random type, with `count` scales and zero points. */
static const tn_value *small_weights(tn_builder *builder, const char *dims, const char *layout,
                                     int count) {
    static const struct {
        const char *name;
        int low, high;
    } types[] = {{"i8", 0, 0}, {"i8", -9, 9}, {"u8", 100, 150}, {"i4", -2, 2}, {"u4", 5, 10}};
    const size_t type = test_random() % TN_LENGTH(types);
    const char *scales = count > 1 ? layout : "";
    for (int i = 0; i < count; i++)
        scales = test_format("%s %g@%d", scales, 0.0005 * (double)test_random_in(1, 4),
                             (int)test_random_in(types[type].low, types[type].high));
    return test_constant(builder,
                         test_format("%s[%s] {%s} random", types[type].name, dims, scales));
}

START_TEST(hybrid_products_agree) {
    static const int sizes[] = {1, 2, 3, 7, 8, 16, 25, 32, 49, 100}, blocks[] = {2, 16, 32};
    test_seed((uint64_t)_i);
    const tn_mat_mul_attrs attrs = {_i % 2 ? (int32_t)test_random_in(0, 3) : 0, false, _i % 2};
    const bool large = _i < 12; /* several bands, groups and pieces */
    const int rows = _i % 4 == 3 ? 1 : large ? (_i % 4 ? 200 : 5) : _i % 4 == 2 ? 2 : ANY(sizes);
    const int columns = large ? (_i % 3 == 2 ? 30 : 410) : ANY(sizes),
              depth = large ? 301 : ANY(sizes);
    const int block = large ? 48 : depth > 16 ? 16 : ANY(blocks);
    const char *dims = attrs.transpose_b ? test_format("%d,%d", columns, depth)
                                         : test_format("%d,%d", depth, columns);
    const char *layouts[] = {"", test_format("axis=%d", !attrs.transpose_b),
                             test_format("axis=%d block=%d", attrs.transpose_b, block)};
    const int counts[] = {1, columns, columns * ((depth + block - 1) / block)};
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {
        test_input(builder, test_format("f32[%d,%d]", rows, depth)),
        small_weights(builder, dims, layouts[_i % 3], counts[_i % 3]),
        test_constant(builder, test_format("f32[%d] random", columns)),
    };
    const tn_value *y =
        test_add_node(builder, TN_OP_MAT_MUL, &attrs, NULL, inputs, (size_t)test_random_in(2, 3));
    if (_i % 5 == 0)
        y = TEST_NODE(builder, ADD, NULL, y,
                      test_input(builder, test_format("f32[%d,%d]", rows, columns)));
    const tn_model *model = test_finish(builder, _i % 2 ? y : TEST_NODE(builder, TANH, NULL, y));
    ck_assert_ptr_nonnull(strstr("gemm narrow", test_cpu_kernels(model)));
    test_cpu_agrees(model, 1e-5);
}
END_TEST

START_TEST(hybrid_convolutions_agree) {
    static const struct {
        const char *dims, *layout;
        int scales;
        tn_conv_attrs attrs;
    } filters[] = {
        {"20,3,3,12", "axis=0", 20, {.groups = 1, .padding = TN_PADDING_SAME}},
        {"400,1,1,12", "axis=0", 400, {.groups = 1}},
        {"5,2,1,12", "", 1, {.groups = 1}},
        {"3,3,1,12", "axis=3", 12, {.groups = 12, .filter_layout = TN_FILTER_HWIO}},
    };
    test_seed((uint64_t)_i);
    const size_t row = (size_t)_i % TN_LENGTH(filters);
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[1,9,8,12]");
    const tn_value *filter =
        small_weights(builder, filters[row].dims, filters[row].layout, filters[row].scales);
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, CONV, &filters[row].attrs, x, filter)),
                    1e-4);
}
END_TEST

START_TEST(lookups_in_small_tables_agree) {
    static const char *const layouts[] = {"", "axis=0", "axis=1", "axis=1 block=8"};
    static const int counts[] = {1, 6, 21, 18};
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const tn_value *table = small_weights(builder, "6,21", layouts[_i % 4], counts[_i % 4]);
    const tn_value *indices = test_constant(builder, _i % 3 ? "i32[3] 5 0 -2" : "i32[1] 3");
    const tn_gather_attrs attrs = {.axis = _i % 5 == 0};
    test_cpu_agrees(
        test_finish(builder, TEST_NODE_AS(builder, GATHER, &attrs, "f32[*]", table, indices)),
        1e-7);
}
END_TEST

static const tn_value *recurrent_weights(tn_builder *builder, int rows, int columns) {
    const char *dims = test_format("%d,%d", rows, columns);
    if (test_random() % 3 == 0)
        return small_weights(builder, dims, "axis=0", rows < 300 && test_random() % 2 ? rows : 1);
    return test_constant(builder, test_format("f32[%s] random %g %g", dims, -1.5 / (columns + 5),
                                              1.5 / (columns + 5)));
}

/* Half the time, an input of this shape. */
static const tn_value *maybe(tn_builder *builder, int rows, int columns) {
    if (test_random() % 2)
        return NULL;
    return test_input(builder, rows ? test_format("f32[%d,%d]", rows, columns)
                                    : test_format("f32[%d]", columns));
}

static tn_lstm_attrs any_attributes(bool usual) {
    tn_lstm_attrs attrs = {.batch_major = test_random() % 2, .reverse = test_random() % 2};
    if (usual)
        return attrs;
    attrs.gate = test_random() % 2 ? TN_GATE_HARD_SIGMOID : TN_GATE_USUAL;
    attrs.cell = (int32_t)test_random_in(0, TN_GATE_HARD_SIGMOID);
    attrs.output = (int32_t)test_random_in(0, TN_GATE_HARD_SIGMOID);
    attrs.clip = 0.9F;
    attrs.cell_clip = 0.7F;
    attrs.projection_clip = 0.2F;
    attrs.coupled = test_random() % 2;
    return attrs;
}

START_TEST(recurrent_layers_agree) {
    static const int sizes[] = {1, 3, 8, 13, 32, 50}, gate_counts[] = {4, 3, 1};
    test_seed((uint64_t)_i);
    const int gates = gate_counts[_i % 3], features = ANY(sizes);
    const int units = _i < 108 ? ANY(sizes) : gates > 1 ? 250 : 400; /* for two threads */
    const int batches = (int)test_random_in(1, 7), times = _i < 3 ? 0 : (int)test_random_in(1, 6);
    const bool projects = gates == 4 && _i % 4 == 0;
    const int state = projects ? ANY(sizes) : units, width = gates * units;
    const tn_lstm_attrs a = any_attributes(_i % 5 > 1);
    tn_builder *builder = test_builder();
    const tn_value *x =
        test_input(builder, test_format("f32[%d,%d,%d]", a.batch_major ? batches : times,
                                        a.batch_major ? times : batches, features));
    const tn_value *w = recurrent_weights(builder, width, features);
    const tn_value *r = recurrent_weights(builder, width, state);
    const tn_value *bias = maybe(builder, 0, width), *h = maybe(builder, batches, state);
    const tn_value *lengths =
        _i % 2 ? test_constant(builder, test_format("i32[%d] random 0 %d", batches, times)) : NULL;
    const tn_gru_attrs gru = {a.gate, a.cell, a.clip, a.batch_major, a.reverse, test_random() % 2};
    const tn_rnn_attrs rnn = {a.cell, a.clip, a.batch_major, a.reverse};
    tn_value *const *outputs;
    if (gates == 4)
        outputs =
            TEST_NODE_WITH(builder, LSTM, &a, 3, x, w, r, bias, h, maybe(builder, batches, units),
                           lengths, maybe(builder, 0, 3 * units), NULL,
                           projects ? recurrent_weights(builder, state, units) : NULL,
                           projects ? maybe(builder, 0, state) : NULL);
    else if (gates == 3)
        outputs = TEST_NODE_WITH(builder, GRU, &gru, 2, x, w, r, bias, maybe(builder, 0, width), h,
                                 lengths);
    else
        outputs = TEST_NODE_WITH(builder, RNN, &rnn, 2, x, w, r, bias, h, lengths);
    for (size_t i = 1; i < (gates == 4 ? 3U : 2U); i++)
        tn_builder_output(builder, NULL, outputs[i]);
    test_cpu_agrees(test_finish(builder, outputs[0]), 2e-5);
}
END_TEST

/* VNNI multiplies a lone row as integers, which must not lose these. */
START_TEST(hybrid_rows_keep_extreme_inputs) {
    static const char *const rows[] = {"0", "1e-38", "1e30", "inf", "nan", "-3"};
    tn_builder *builder = test_builder();
    const tn_model *model =
        test_finish(builder, TEST_NODE(builder, MAT_MUL, NULL, test_input(builder, "f32[1,37]"),
                                       test_constant(builder, "u8[37,70] {0.5@3} random 4 255")));
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    test_set_input(reference, 0, test_format("f32[1,37] %s", rows[_i]));
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i], 1);
        if (!tuned)
            continue;
        test_set_input(tuned, 0, test_format("f32[1,37] %s", rows[_i]));
        test_assert_same(test_run(tuned), test_run(reference), 1e-6);
    }
}
END_TEST

TEST_SUITE(sequences) {
    tcase_add_loop_test(tests, hybrid_rows_keep_extreme_inputs, 0, 6);
    tcase_add_loop_test(tests, attention_agrees, 0, 90);
    tcase_add_loop_test(tests, attention_on_a_cache_agrees, 0, 30);
    tcase_add_loop_test(tests, banded_attention_agrees, 0, 40);
    tcase_add_loop_test(tests, attention_agrees_on_masked_out_keys, 0, 6);
    tcase_add_loop_test(tests, hidden_keys_still_count_where_they_must, 0, 72);
    tcase_add_loop_test(tests, hybrid_products_agree, 0, 90);
    tcase_add_loop_test(tests, hybrid_convolutions_agree, 0, 32);
    tcase_add_loop_test(tests, lookups_in_small_tables_agree, 0, 32);
    tcase_add_loop_test(tests, recurrent_layers_agree, 0, 126);
}
