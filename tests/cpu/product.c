/* MatMul and the fused epilogue against the interpreter. */
#include "cpu/agree.h"

static const tn_value *operand(tn_builder *builder, const char *type, bool constant) {
    return constant ? test_constant(builder, test_format("%s random", type))
                    : test_input(builder, type);
}

static const char *matrix_type(const char *stack, int rows, int columns, bool transposed) {
    return test_format("f32[%s%d,%d]", stack, transposed ? columns : rows,
                       transposed ? rows : columns);
}

START_TEST(matrices_agree) {
    static const int sizes[] = {1, 2, 3, 5, 7, 8, 9, 13, 16, 24, 25, 32, 42, 49, 100, 410};
    static const char *const stacks[][2] = {{"", ""},   {"", ""},       {"", ""},    {"3,", ""},
                                            {"", "2,"}, {"2,1,", "3,"}, {"2,", "2,"}};
    test_seed((uint64_t)_i);
    const char *const *stack = stacks[test_random() % TN_LENGTH(stacks)];
    const int rows = sizes[test_random() % (TN_LENGTH(sizes) - 1)];
    const int columns = sizes[test_random() % TN_LENGTH(sizes)];
    const int depth = sizes[test_random() % TN_LENGTH(sizes)];
    const tn_mat_mul_attrs attrs = {(int32_t)test_random_in(0, 3), _i % 3 == 0, _i % 2 == 0};
    tn_builder *builder = test_builder();
    const tn_value *inputs[] = {
        test_input(builder, matrix_type(stack[0], rows, depth, attrs.transpose_a)),
        operand(builder, matrix_type(stack[1], depth, columns, attrs.transpose_b), _i % 5 > 1),
        operand(builder, test_format("f32[%d]", columns), true),
    };
    const tn_value *product =
        test_add_node(builder, TN_OP_MAT_MUL, &attrs, NULL, inputs, (size_t)test_random_in(2, 3));
    test_cpu_agrees(test_finish(builder, product), 1e-4);
}
END_TEST

static const char *const odd_shapes[][2] = {
    {"f32[9]", "f32[9]"},     {"f32[9]", "f32[9,30]"},         {"f32[2,5,9]", "f32[9]"},
    {"f32[9]", "f32[3,9,4]"}, {"f32[5,0]", "f32[0,11]"},       {"f32[2,5,0]", "f32[2,0,11]"},
    {"f32[0,4]", "f32[4,3]"}, {"f32[300,420]", "f32[420,90]"},
};

START_TEST(vectors_and_empty_matrices_agree) {
    tn_builder *builder = test_builder();
    const tn_value *a = test_input(builder, odd_shapes[_i / 2][0]);
    const tn_value *b = operand(builder, odd_shapes[_i / 2][1], _i % 2);
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, MAT_MUL, NULL, a, b)), 1e-4);
}
END_TEST

static const tn_op activations[] = {
    TN_OP_RELU,    TN_OP_CLIP, TN_OP_LEAKY_RELU, TN_OP_PRELU, TN_OP_HARD_SIGMOID, TN_OP_HARD_SWISH,
    TN_OP_SIGMOID, TN_OP_SILU, TN_OP_TANH,       TN_OP_ELU,   TN_OP_GELU,
};

static const tn_value *activate(tn_builder *builder, tn_op op, const tn_value *value) {
    const tn_value *inputs[] = {value, test_constant(builder, "f32[27] random")};
    return test_add_node(builder, op, NULL, NULL, inputs, op == TN_OP_PRELU ? 2 : 1);
}

START_TEST(activations_and_a_residual_are_fused) {
    tn_builder *builder = test_builder();
    const tn_value *value = TEST_NODE(builder, MAT_MUL, NULL, test_input(builder, "f32[50,20]"),
                                      test_constant(builder, "f32[20,27] random"));
    value = activate(builder, activations[_i], value);
    value = TEST_NODE(builder, ADD, NULL, test_input(builder, "f32[50,27]"), value);
    value = activate(builder, activations[TN_LENGTH(activations) - 1 - (size_t)_i], value);
    const tn_model *model = test_finish(builder, value);
    ck_assert_str_eq(test_cpu_kernels(model), "gemm");
    test_cpu_agrees(model, 1e-5);
}
END_TEST

START_TEST(shared_weights_are_packed_once_for_each_form) {
    const uint64_t weight_bytes = sizeof(float) * 200 * 200;
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[2,200]");
    const tn_value *weights = test_constant(b, "f32[200,200] random -0.1 0.1");
    for (int i = 0; i < 20; i++)
        x = TEST_NODE(b, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = i >= 10}, x, weights);
    const tn_model *model = test_finish(b, x);
    uint64_t before, after;
    tn_runtime_memory(test_runtime, &before, NULL);
    test_cpu_compile(model, "baseline", 1);
    tn_runtime_memory(test_runtime, &after, NULL);
    ck_assert_uint_lt(after - before, 4 * weight_bytes);
    test_cpu_agrees(model, 1e-5);
}
END_TEST

START_TEST(a_residual_that_is_also_the_input_survives) {
    tn_builder *builder = test_builder();
    const tn_value *x = TEST_NODE(builder, TANH, NULL, test_input(builder, "f32[30,60]"));
    const tn_value *product =
        TEST_NODE(builder, MAT_MUL, NULL, x, test_constant(builder, "f32[60,60] random"));
    const tn_value *sum = TEST_NODE(builder, ADD, NULL, product, x);
    const tn_value *weights = test_constant(builder, "f32[60,8] random");
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, MAT_MUL, NULL, sum, weights)), 1e-4);
}
END_TEST

START_TEST(a_fused_residual_may_turn_out_to_broadcast) {
    static const char *const shapes[][2] = {{"f32[2,3,4]", "f32[2,3,9]"},
                                            {"f32[1,3,4]", "f32[2,1,9]"},
                                            {"f32[2,3,4]", "f32[1,1,9]"},
                                            {"f32[1,3,4]", "f32[0,3,9]"},
                                            {"f32[5,3,4]", "f32[5,3,9]"}};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[?,?,4]");
    const tn_value *residual = test_input(builder, "f32[?,?,9]");
    x = TEST_NODE(builder, MAT_MUL, NULL, x, test_constant(builder, "f32[4,9] random"));
    x = TEST_NODE(builder, ADD, NULL, TEST_NODE(builder, RELU, NULL, x), residual);
    const tn_model *model = test_finish(builder, TEST_NODE(builder, TANH, NULL, x));
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    tn_executable *tuned = test_cpu_compile(model, "baseline", 1);
    for (size_t row = 0; row < TN_LENGTH(shapes); row++) {
        for (size_t i = 0; i < 2; i++)
            test_set_input(reference, i, test_format("%s 0", shapes[row][i]));
        test_assert_agree(reference, tuned, 1e-5);
    }
}
END_TEST

START_TEST(doubles_agree) {
    test_seed((uint64_t)_i);
    const int rows = (int)test_random_in(1, 14), depth = _i % 4 ? (int)test_random_in(1, 30) : 700,
              columns = (int)test_random_in(1, 70);
    const char *stack = _i % 5 ? "" : "2,";
    tn_builder *builder = test_builder();
    const tn_value *product =
        TEST_NODE(builder, MAT_MUL, NULL,
                  test_input(builder, test_format("f64[%s%d,%d]", stack, rows, depth)),
                  operand(builder, test_format("f64[%s%d,%d]", stack, depth, columns), _i % 2),
                  operand(builder, test_format("f64[%d]", columns), true));
    test_cpu_agrees(test_finish(builder, product), 1e-12);
}
END_TEST

/* 257 has nine bits, and bf16 rounds it to 256. */
START_TEST(bf16_is_used_only_when_it_is_asked_for) {
    test_seed((uint64_t)_i);
    const int rows = (int)test_random_in(1, 30), depth = 2 * (int)test_random_in(20, 200),
              columns = (int)test_random_in(60, 150);
    tn_builder *builder = test_builder();
    const char *a = test_format("f32[%d,%d]", rows, depth);
    const tn_model *model = test_finish(
        builder, TEST_NODE(builder, MAT_MUL, NULL, test_input(builder, a),
                           test_constant(builder, test_format("f32[%d,%d] 3", depth, columns))));
    tn_executable *executable =
        test_cpu_compile(model, _i % 2 ? "avx512_bf16,precision=bf16" : "avx512_bf16", 1);
    if (executable) {
        test_set_input(executable, 0, test_format("%s 257", a));
        test_assert_tensor(test_run(executable), test_format("f32[%d,%d] %d", rows, columns,
                                                             (_i % 2 ? 256 : 257) * 3 * depth));
    }
}
END_TEST

START_TEST(bf16_products_are_near) {
    test_seed((uint64_t)_i);
    const int depth = 2 * (int)test_random_in(8, 40), columns = (int)test_random_in(20, 100);
    const tn_conv_attrs attrs = {.strides = TEST_INTS(2, 1),
                                 .groups = 1,
                                 .padding = _i % 2 ? TN_PADDING_SAME : TN_PADDING_EXPLICIT};
    tn_builder *builder = test_builder();
    const tn_value *x =
        test_input(builder, test_format("f32[1,7,%d,%d]", (int)test_random_in(3, 9), depth));
    const tn_value *filter =
        test_constant(builder, test_format("f32[%d,2,2,%d] random -0.1 0.1", columns, depth));
    const tn_model *model = test_finish(builder, TEST_NODE(builder, CONV, &attrs, x, filter));
    tn_executable *executable = test_cpu_compile(model, "avx512_bf16,precision=bf16", 2);
    if (executable)
        test_assert_agree(test_compile(model, "interpreter", NULL), executable, 2e-2);
}
END_TEST

TEST_SUITE(product) {
    tcase_add_loop_test(tests, doubles_agree, 0, 30);
    tcase_add_loop_test(tests, bf16_is_used_only_when_it_is_asked_for, 0, 8);
    tcase_add_loop_test(tests, bf16_products_are_near, 0, 8);
    tcase_add_test(tests, a_fused_residual_may_turn_out_to_broadcast);
    tcase_add_loop_test(tests, matrices_agree, 0, 150);
    tcase_add_loop_test(tests, vectors_and_empty_matrices_agree, 0, 2 * TN_LENGTH(odd_shapes));
    tcase_add_loop_test(tests, activations_and_a_residual_are_fused, 0, TN_LENGTH(activations));
    tcase_add_test(tests, shared_weights_are_packed_once_for_each_form);
    tcase_add_test(tests, a_residual_that_is_also_the_input_survives);
}
