/* The other integer kernels against the interpreter, to the bit. */
#include "cpu/int8.h"

#include <math.h>

static void check_node(tn_op op, tn_rounding rounding, const void *attrs, const char *input,
                       const char *constant, const char *output) {
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {test_input(builder, input),
                                constant ? test_constant(builder, constant) : NULL};
    const tn_value *result =
        test_add_rounded(builder, op, rounding, attrs, output, inputs, constant ? 2 : 1);
    test_cpu_agrees(test_finish(builder, result), 0);
}

static const char *any_length(void) {
    return test_format("%d", ONE_OF(1, 7, 31, 32, 33, 300, 20001));
}

static const char *any_width(void) {
    return test_random() % 3 ? test_8_bits() : test_random() % 2 ? "i16" : "u16";
}

/* As test_quantized, with a scale that spans the same reals at either width. */
static const char *spanning(const char *dtype, const char *dims, double scale) {
    if (strcmp(dtype + 1, "16") != 0)
        return test_quantized(dtype, dims, scale);
    const int zero_point = ONE_OF(0, 0, -32768, 12345) + (dtype[0] == 'u' ? 32768 : 0);
    return test_format("%s[%s] {%.9g@%d}", dtype, dims, test_scale(scale / 256), zero_point);
}

START_TEST(binary_operators_agree) {
    static const tn_op ops[] = {
        TN_OP_ADD, TN_OP_ADD, TN_OP_SUB, TN_OP_MUL,      TN_OP_PRELU, TN_OP_SQUARED_DIFFERENCE,
        TN_OP_MAX, TN_OP_MIN, TN_OP_DIV, TN_OP_FLOOR_DIV};
    static const char *const shapes[][2] = {
        {"20011", "20011"}, {"3,5,37", "37"},    {"4,1", "4,600"},     {"2,9,3", "2,1,3"},
        {"45", ""},         {"3,2,1", "1,2500"}, {"2,300,7", "300,1"}, {"1", "1"}};
    test_seed((uint64_t)_i + 1);
    const tn_op op = ops[_i % TN_LENGTH(ops)];
    const char *const *shape = shapes[test_random() % TN_LENGTH(shapes)];
    const char *dtype = any_width();
    const tn_arithmetic_attrs attrs = {ONE_OF(0, 0, 1, 2)};
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {test_input(builder, spanning(dtype, shape[0], 0.03)),
                                test_input(builder, spanning(dtype, shape[1], 0.03))};
    const tn_value *result =
        test_add_rounded(builder, op, test_rounding(), op <= TN_OP_MUL ? &attrs : NULL,
                         spanning(dtype, "*", 0.08), inputs, 2);
    test_cpu_agrees(test_finish(builder, result), 0);
}
END_TEST

START_TEST(selecting_agrees) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = any_width(), *scale = "{0.25@3}";
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {
        test_input(builder, _i % 2 ? "bool[5,67]" : "bool[5,1]"),
        test_input(builder, test_format("%s[5,67] %s", dtype, scale)),
        test_input(builder, test_format("%s[%s] %s", dtype, _i % 3 ? "67" : "", scale))};
    const tn_value *result = test_add_rounded(builder, TN_OP_SELECT, test_rounding(), NULL,
                                              test_format("%s[*] %s", dtype, scale), inputs, 3);
    test_cpu_agrees(test_finish(builder, result), 0);
}
END_TEST

/* Every pair of bytes, at scales both ordinary and far apart. */
START_TEST(sums_of_all_bytes_agree) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = test_8_bits(), *bytes = "";
    for (int i = 0; i < 256; i++)
        bytes = test_format("%s %d", bytes, dtype[0] == 'i' ? i - 128 : i);
    tn_builder *builder = test_builder();
    const tn_value *inputs[2];
    for (int i = 0; i < 2; i++) {
        const char *type =
            test_quantized(dtype, i ? "256" : "256,1", 0.001 * ONE_OF(1, 30, 30, 900));
        inputs[i] = test_constant(builder, test_format("%s%s", type, bytes));
    }
    const tn_value *result = test_add_rounded(builder, _i % 4 ? TN_OP_ADD : TN_OP_SUB, _i % 3 == 0,
                                              NULL, test_quantized(dtype, "*", 0.04), inputs, 2);
    test_cpu_agrees(test_finish(builder, result), 0);
}
END_TEST

START_TEST(tables_agree) {
    static const tn_op ops[] = {TN_OP_RELU, TN_OP_SIGMOID, TN_OP_HARD_SWISH, TN_OP_QUANTIZE,
                                TN_OP_MUL};
    test_seed((uint64_t)_i + 1);
    const tn_op op = ops[_i % TN_LENGTH(ops)];
    const char *dtype = test_8_bits();
    check_node(op, test_rounding(), NULL, test_quantized(dtype, any_length(), 0.05),
               op == TN_OP_MUL ? test_format("%s random", test_quantized(dtype, "", 0.01)) : NULL,
               test_quantized(op == TN_OP_QUANTIZE ? test_8_bits() : dtype, "*", 0.03));
}
END_TEST

START_TEST(curves_of_16_bits_agree) {
    static const tn_op ops[] = {TN_OP_SIGMOID, TN_OP_TANH, TN_OP_EXP, TN_OP_LOG, TN_OP_RELU};
    check_node(ops[_i], TN_ROUNDING_FIXED_POINT, NULL, "i16[9000] {0.0003}", NULL,
               _i < 2 ? "i16[*] {0.000030517578125}" : "i16[*] {0.001}");
}
END_TEST

START_TEST(wide_unary_operators_agree) {
    static const tn_op ops[] = {TN_OP_QUANTIZE, TN_OP_RELU, TN_OP_CLIP, TN_OP_LEAKY_RELU,
                                TN_OP_GELU};
    test_seed((uint64_t)_i + 1);
    const tn_op op = ops[_i % TN_LENGTH(ops)];
    const tn_clip_attrs clip = {.min = -1.5F, .max = 2};
    const tn_leaky_relu_attrs leak = {.alpha = _i % 3 ? 0.2F : -0.5F};
    const char *wide = _i % 2 ? "i16" : "u16", *other = op == TN_OP_QUANTIZE ? any_width() : wide;
    const bool widens = test_random() % 2;
    check_node(op, test_rounding(),
               op == TN_OP_CLIP         ? (const void *)&clip
               : op == TN_OP_LEAKY_RELU ? &leak
                                        : NULL,
               spanning(widens ? other : wide, any_length(), 0.05), NULL,
               spanning(widens ? wide : other, "*", 0.03));
}
END_TEST

START_TEST(concats_of_unlike_scales_agree) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = any_width();
    const int rows = ONE_OF(1, 3, 150), columns = ONE_OF(1, 16, 70, 300);
    tn_builder *builder = test_builder();
    const char *kept = spanning(dtype, test_format("%d,%d", rows, columns), 0.05);
    const tn_value *inputs[] = {
        test_input(builder, spanning(dtype, test_format("%d,5", rows), 0.03)),
        test_input(builder, kept),
        test_input(builder, spanning(dtype, test_format("%d,0", rows), 0.03)),
        test_input(builder, spanning(dtype, test_format("%d,%d", rows, columns), 0.2)),
    };
    const tn_value *result =
        test_add_rounded(builder, TN_OP_CONCAT, test_rounding(), &(tn_axis_attrs){.axis = 1},
                         test_format("%s[*] %s", dtype, strchr(kept, '{')), inputs, 4);
    test_cpu_agrees(test_finish(builder, result), 0);
}
END_TEST

/* A result that is read elsewhere too must be written out. */
START_TEST(a_chain_is_one_table) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "i8[1000] {0.05@3}");
    const tn_value *gate = TEST_NODE_AS(builder, SIGMOID, NULL, "i8[*] {0.00390625@-128}", x);
    const tn_value *y = TEST_NODE_AS(builder, MUL, NULL, "i8[*] {0.03@-100}", x, gate);
    y = TEST_NODE_AS(builder, ADD, NULL, "i8[*] {0.04@-110}",
                     test_constant(builder, "i8[] {0.1} 4"), y);
    if (_i)
        tn_builder_output(builder, "gate", gate);
    const tn_model *model = test_finish(builder, y);
    test_cpu_agrees(model, 0);
    ck_assert_str_eq(test_cpu_kernels(model),
                     _i ? "int8_lookup int8_binary int8_lookup" : "int8_lookup");
}
END_TEST

START_TEST(conversions_agree) {
    test_seed((uint64_t)_i + 1);
    const char *length = any_length(), *reals = test_format("f32[%s]", length);
    const char *bytes = spanning(any_width(), length, 0.007);
    check_node(TN_OP_QUANTIZE, test_rounding(), NULL, reals, NULL, bytes);
    check_node(TN_OP_DEQUANTIZE, test_rounding(), NULL, bytes, NULL, reals);
}
END_TEST

/* Only the exact quotient tells which way these round. */
START_TEST(quantizing_agrees_next_to_ties) {
    enum {
        COUNT = 3 * 400
    };
    static const float extremes[] = {INFINITY, -INFINITY, NAN, 3e38F, -3e38F, 1e-44F};
    static float reals[COUNT + TN_LENGTH(extremes)];
    test_seed((uint64_t)_i + 1);
    const float scale = _i == 0 ? 1e-40F : _i == 1 ? 0x1.fffffep-7F : (float)test_scale(0.01);
    for (size_t i = 0; i < COUNT; i += 3) {
        reals[i] = ((float)test_random_in(-30000, 30000) + 0.5F) * scale;
        reals[i + 1] = nextafterf(reals[i], INFINITY);
        reals[i + 2] = nextafterf(reals[i], -INFINITY);
    }
    memcpy(reals + COUNT, extremes, sizeof extremes);
    const char *text = test_format("f32[%zu]", TN_LENGTH(reals));
    for (size_t i = 0; i < TN_LENGTH(reals); i++)
        text = test_format("%s %.9g", text, reals[i]);
    tn_builder *builder = test_builder();
    const tn_value *x = test_constant(builder, text);
    const tn_value *y = test_add_rounded(builder, TN_OP_QUANTIZE, _i % 2, NULL,
                                         test_format("i16[*] {%.9g}", scale), &x, 1);
    test_cpu_agrees(test_finish(builder, y), 0);
}
END_TEST

START_TEST(dynamic_quantizing_agrees) {
    test_seed((uint64_t)_i + 1);
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("f32[%s]", _i ? any_length() : "0"));
    tn_value *const *outputs = TEST_NODE_WITH(builder, DYNAMIC_QUANTIZE, NULL, 3, x);
    tn_builder_output(builder, NULL, outputs[1]);
    tn_builder_output(builder, NULL, outputs[2]);
    test_cpu_agrees(test_finish(builder, outputs[0]), 0);
}
END_TEST

START_TEST(pools_agree) {
    test_seed((uint64_t)_i + 1);
    const int64_t kernel[] = {ONE_OF(1, 2, 3, 7), ONE_OF(2, 3, 7)},
                  strides[] = {ONE_OF(1, 2), ONE_OF(1, 2, 3)};
    const int64_t dilations[] = {ONE_OF(1, 1, 2), 1},
                  pads[] = {ONE_OF(0, 1), ONE_OF(0, 1), ONE_OF(0, 1), 0};
    const tn_pool_attrs attrs = {{kernel, 2},
                                 {strides, 2},
                                 {dilations, 2},
                                 {pads, 4},
                                 _i % 2,
                                 TN_PADDING_EXPLICIT,
                                 ONE_OF(0, 0, 1),
                                 test_random() % 2 == 0,
                                 test_random() % 2 == 0};
    const tn_rounding rounding = test_rounding();
    const char *dtype = any_width();
    const char *input = spanning(dtype, test_format("2,13,9,%d", ONE_OF(1, 5, 32, 70)), 0.1);
    const bool rescales = test_random() % 2 && attrs.kind == TN_POOL_AVERAGE;
    check_node(TN_OP_POOL, rounding, &attrs, input, NULL,
               rescales ? spanning(dtype, "*", 0.1) : input);
}
END_TEST

/* More taps than 16 bits can sum or an f32 can divide, and more channels than one block. */
START_TEST(global_pools_agree) {
    test_seed((uint64_t)_i + 1);
    const int64_t kernel[] = {_i < 2 ? 190 : 17, _i < 2 ? 180 : 19};
    const tn_pool_attrs attrs = {.kernel = {kernel, 2}, .kind = TN_POOL_AVERAGE};
    const char *dims = test_format("1,%d,%d,%d", (int)kernel[0], (int)kernel[1], _i < 2 ? 3 : 300);
    const char *type = spanning(_i < 4 ? test_8_bits() : "i16", dims, 0.1);
    check_node(TN_OP_POOL, _i % 2, &attrs, type, NULL, type);
}
END_TEST

START_TEST(means_and_sums_agree) {
    static const char *const axes[] = {"i32[2] 1 2", "i32[1] -1", "i32[1] 0", "i32[3] 2 1 2"};
    test_seed((uint64_t)_i + 1);
    const tn_reduce_attrs attrs = {ONE_OF(TN_REDUCE_MEAN, TN_REDUCE_MEAN, TN_REDUCE_SUM),
                                   test_random() % 2 == 0};
    const char *dtype = any_width();
    check_node(TN_OP_REDUCE, test_rounding(), &attrs,
               spanning(dtype, test_format("2,%d,4,%d", ONE_OF(1, 7), ONE_OF(3, 16, 45, 300)), 0.1),
               axes[_i % TN_LENGTH(axes)],
               spanning(dtype, "*", attrs.kind == TN_REDUCE_SUM ? 1 : 0.07));
}
END_TEST

START_TEST(extremes_agree) {
    test_seed((uint64_t)_i + 1);
    const tn_reduce_attrs attrs = {.kind = _i % 2 ? TN_REDUCE_MAX : TN_REDUCE_MIN};
    const char *dtype = any_width();
    const char *input = spanning(dtype, test_format("2,%d,4,%d", _i ? 7 : 0, ONE_OF(3, 70)), 0.1);
    check_node(TN_OP_REDUCE, test_rounding(), &attrs, input,
               _i % 3 == 1 ? "i32[1] -1" : "i32[2] 1 2",
               test_format("%s[*] %s", dtype, strchr(input, '{')));
}
END_TEST

START_TEST(wide_softmax_agrees) {
    check_node(TN_OP_SOFTMAX, TN_ROUNDING_FIXED_POINT, &(tn_softmax_attrs){.axis = _i, .beta = 1},
               "i16[9,70] {0.0002}", NULL, "i16[*] {0.000030517578125}");
}
END_TEST

START_TEST(softmax_agrees) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = test_8_bits();
    check_node(TN_OP_SOFTMAX, TN_ROUNDING_FIXED_POINT, NULL,
               test_quantized(dtype, test_format("3,%s", any_length()), _i % 2 ? 0.01 : 0.2), NULL,
               test_format("%s[*] {0.00390625@%d}", dtype, dtype[0] == 'i' ? -128 : 0));
}
END_TEST

START_TEST(other_softmaxes_agree) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = test_8_bits();
    const tn_softmax_attrs attrs = {.axis = 1, .beta = 1};
    const char *dims = test_format("2,%d,%d", ONE_OF(1, 5, 16, 70, 1100), ONE_OF(1, 1, 3));
    const char *input = test_quantized(dtype, dims, _i % 2 ? 0.01 : 0.2);
    if (_i % 4 == 0)
        check_node(TN_OP_LOG_SOFTMAX, TN_ROUNDING_FIXED_POINT, &attrs, input, NULL,
                   test_format("%s[*] {0.0625@%d}", dtype, dtype[0] == 'i' ? 127 : 255));
    else if (_i % 4 == 1)
        check_node(TN_OP_SOFTMAX, TN_ROUNDING_FIXED_POINT, &attrs, input, NULL,
                   "i16[*] {0.0000152587890625@-32768}");
    else
        check_node(
            TN_OP_SOFTMAX, _i % 8 < 6, &attrs, input, NULL,
            test_format("%s[*] {%g@%d}", dtype, test_scale(0.001), dtype[0] == 'i' ? -128 : 0));
}
END_TEST

START_TEST(short_softmaxes_agree) {
    test_seed((uint64_t)_i + 1);
    const char *dtype = test_8_bits();
    const int length = ONE_OF(1, 2, 5, 21, 32, 33), lines = ONE_OF(16, 64, 75, 200);
    const char *dims =
        _i / 4 % 2 ? test_format("%d,%d", lines, length) : test_format("2,%d,%d", length, lines);
    const char *output =
        _i % 4 == 0 ? "i16[*] {0.0000152587890625@-32768}"
                    : test_format("%s[*] {%.8g@%d}", dtype, _i % 4 == 1 ? 0.00390625 : 0.003,
                                  dtype[0] == 'i' ? -128 : 0);
    check_node(TN_OP_SOFTMAX, _i % 4 == 3 ? TN_ROUNDING_HALF_EVEN : TN_ROUNDING_FIXED_POINT,
               &(tn_softmax_attrs){.axis = 1, .beta = 1},
               test_quantized(dtype, dims, _i % 3 ? 0.01 : 0.2), NULL, output);
}
END_TEST

START_TEST(linear_resizing_agrees) {
    test_seed((uint64_t)_i + 1);
    const tn_resize_attrs attrs = {TEST_INTS(1, 2), TN_RESIZE_LINEAR, _i % 3};
    const char *type =
        test_quantized(_i % 4 ? test_8_bits() : "i16",
                       test_format("2,%d,6,%d", ONE_OF(1, 5), ONE_OF(1, 21, 32, 40)), 0.1);
    check_node(TN_OP_RESIZE, TN_ROUNDING_FIXED_POINT, &attrs, type,
               test_format("i32[2] %d %d", ONE_OF(1, 3, 10, 33), ONE_OF(2, 12, 17)), type);
}
END_TEST

TEST_SUITE(int8_tensors) {
    tcase_add_loop_test(tests, binary_operators_agree, 0, 160);
    tcase_add_loop_test(tests, selecting_agrees, 0, 8);
    tcase_add_loop_test(tests, sums_of_all_bytes_agree, 0, 16);
    tcase_add_loop_test(tests, tables_agree, 0, 20);
    tcase_add_loop_test(tests, curves_of_16_bits_agree, 0, 5);
    tcase_add_loop_test(tests, a_chain_is_one_table, 0, 2);
    tcase_add_loop_test(tests, conversions_agree, 0, 16);
    tcase_add_loop_test(tests, wide_unary_operators_agree, 0, 40);
    tcase_add_loop_test(tests, concats_of_unlike_scales_agree, 0, 24);
    tcase_add_loop_test(tests, quantizing_agrees_next_to_ties, 0, 8);
    tcase_add_loop_test(tests, dynamic_quantizing_agrees, 0, 8);
    tcase_add_loop_test(tests, pools_agree, 0, 60);
    tcase_add_loop_test(tests, global_pools_agree, 0, 6);
    tcase_add_loop_test(tests, other_softmaxes_agree, 0, 24);
    tcase_add_loop_test(tests, means_and_sums_agree, 0, 48);
    tcase_add_loop_test(tests, extremes_agree, 0, 16);
    tcase_add_loop_test(tests, wide_softmax_agrees, 0, 2);
    tcase_add_loop_test(tests, short_softmaxes_agree, 0, 32);
    tcase_add_loop_test(tests, softmax_agrees, 0, 16);
    tcase_add_loop_test(tests, linear_resizing_agrees, 0, 18);
}
