/* The other integer kernels against the interpreter, to the bit. */
#include "cpu/int8.h"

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

START_TEST(binary_operators_agree) {
    static const tn_op ops[] = {TN_OP_ADD, TN_OP_ADD,   TN_OP_SUB,
                                TN_OP_MUL, TN_OP_PRELU, TN_OP_SQUARED_DIFFERENCE,
                                TN_OP_MAX};
    static const char *const shapes[][2] = {
        {"20011", "20011"}, {"3,5,37", "37"}, {"4,1", "4,600"}, {"2,9,3", "2,1,3"}, {"45", ""}};
    test_seed((uint64_t)_i + 1);
    const tn_op op = ops[_i % TN_LENGTH(ops)];
    const char *const *shape = shapes[test_random() % TN_LENGTH(shapes)];
    const char *dtype = _i % 11 == 0 ? "i16" : test_8_bits();
    const tn_arithmetic_attrs attrs = {ONE_OF(0, 0, 1, 2)};
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {test_input(builder, test_quantized(dtype, shape[0], 0.03)),
                                test_input(builder, test_quantized(dtype, shape[1], 0.03))};
    const tn_value *result =
        test_add_rounded(builder, op, test_rounding(), op <= TN_OP_MUL ? &attrs : NULL,
                         test_quantized(dtype, "*", 0.08), inputs, 2);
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
    const char *bytes = test_quantized(test_8_bits(), length, 0.007);
    check_node(TN_OP_QUANTIZE, test_rounding(), NULL, reals, NULL, bytes);
    check_node(TN_OP_DEQUANTIZE, test_rounding(), NULL, bytes, NULL, reals);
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
    const char *dtype = test_8_bits();
    const char *input = test_quantized(dtype, test_format("2,13,9,%d", ONE_OF(1, 5, 32, 70)), 0.1);
    const bool rescales = rounding == TN_ROUNDING_HALF_EVEN && attrs.kind == TN_POOL_AVERAGE;
    check_node(TN_OP_POOL, rounding, &attrs, input, NULL,
               rescales ? test_quantized(dtype, "*", 0.1) : input);
}
END_TEST

START_TEST(means_and_sums_agree) {
    static const char *const axes[] = {"i32[2] 1 2", "i32[1] -1", "i32[1] 0", "i32[3] 2 1 2"};
    test_seed((uint64_t)_i + 1);
    const tn_reduce_attrs attrs = {ONE_OF(TN_REDUCE_MEAN, TN_REDUCE_MEAN, TN_REDUCE_SUM),
                                   test_random() % 2 == 0};
    const char *dtype = test_8_bits();
    check_node(
        TN_OP_REDUCE, test_rounding(), &attrs,
        test_quantized(dtype, test_format("2,%d,4,%d", ONE_OF(1, 7), ONE_OF(3, 16, 45)), 0.1),
        axes[_i % TN_LENGTH(axes)],
        test_quantized(dtype, "*", attrs.kind == TN_REDUCE_SUM ? 1 : 0.07));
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

START_TEST(linear_resizing_agrees) {
    test_seed((uint64_t)_i + 1);
    const tn_resize_attrs attrs = {TEST_INTS(1, 2), TN_RESIZE_LINEAR, _i % 3};
    const char *type = test_quantized(
        test_8_bits(), test_format("2,%d,6,%d", ONE_OF(1, 5), ONE_OF(1, 21, 32, 40)), 0.1);
    check_node(TN_OP_RESIZE, TN_ROUNDING_FIXED_POINT, &attrs, type,
               test_format("i32[2] %d %d", ONE_OF(1, 3, 10, 33), ONE_OF(2, 12, 17)), type);
}
END_TEST

TEST_SUITE(int8_tensors) {
    tcase_add_loop_test(tests, binary_operators_agree, 0, 84);
    tcase_add_loop_test(tests, tables_agree, 0, 20);
    tcase_add_loop_test(tests, curves_of_16_bits_agree, 0, 5);
    tcase_add_loop_test(tests, a_chain_is_one_table, 0, 2);
    tcase_add_loop_test(tests, conversions_agree, 0, 16);
    tcase_add_loop_test(tests, pools_agree, 0, 40);
    tcase_add_loop_test(tests, means_and_sums_agree, 0, 32);
    tcase_add_loop_test(tests, softmax_agrees, 0, 16);
    tcase_add_loop_test(tests, linear_resizing_agrees, 0, 18);
}
