/* What holds for the layers as a family: inference from partial shapes, the forms of their
 * operands, long sums, and stopping early. */
#include "support/models.h"

typedef struct inference {
    tn_op op;
    const void *attrs;
    const char *inputs[4];
    const char *output; /* its quantization, or the type i32, is declared to the node */
} inference;

static const tn_conv_attrs halving = {
    .strides = TEST_INTS(2), .groups = 1, .padding = TN_PADDING_SAME};
static const tn_conv_attrs grouped = {.groups = 3, .filter_layout = TN_FILTER_IOHW};

static const inference inferences[] = {
    {TN_OP_CONV, NULL, {"f32[*]", "f32[8,3,3,2]"}, "f32[?,?,?,8]"},
    {TN_OP_CONV, NULL, {"f32[?,5,?,?]", "f32[8,3,3,2]"}, "f32[?,3,?,8]"},
    {TN_OP_CONV, NULL, {"f32[*]", "f32[*]"}, "f32[*]"},
    {TN_OP_CONV, &halving, {"f32[*]", "f32[*]"}, "f32[?,?,?]"},
    {TN_OP_CONV, &halving, {"f32[1,7,2]", "f32[*]"}, "f32[1,4,?]"},
    {TN_OP_CONV_TRANSPOSE, &grouped, {"f32[1,4,?]", "f32[6,5,2]"}, "f32[1,5,15]"},
    {TN_OP_POOL, &(const tn_pool_attrs){.kernel = TEST_INTS(2, 2)}, {"f16[*]"}, "f16[?,?,?,?]"},
    {TN_OP_MAT_MUL, NULL, {"f32[?,1,?,4]", "f32[3,?,5]"}, "f32[?,3,?,5]"},
    {TN_OP_MAT_MUL_INTEGER, NULL, {"u8[?,4]", "i8[4]"}, "i32[?]"},
    {TN_OP_ATTENTION, NULL, {"f32[?,4,?,8]", "f32[*]", "f32[2,2,?,6]"}, "f32[2,4,?,6]"},
    {TN_OP_RESIZE, NULL, {"f32[*]", "i64[3]"}, "f32[?,?,?]"},
    {TN_OP_LSTM, NULL, {"f32[*]", "f32[12,5]", "f32[*]"}, "f32[?,?,3]"},
    /* The quantized forms. */
    {TN_OP_CONV, NULL, {"u8[1,1,1] {1@9}", "i4[2,1,1] {axis=0 1 2}", "i32[2]"}, "i8[1,1,2] {1}"},
    {TN_OP_CONV, NULL, {"i16[1,1,1] {1}", "i8[2,1,1] {1}", "i64[2]"}, "i16[1,1,2] {1}"},
    {TN_OP_CONV, NULL, {"u8[1,1,1] {1@9}", "u8[2,1,1] {1@9}"}, "i32[1,1,2]"},
    {TN_OP_MAT_MUL, NULL, {"i16[?,3] {1}", "i16[3,2] {axis=1 1 2}"}, "i16[?,2] {1}"},
    {TN_OP_SOFTMAX, NULL, {"i8[?] {1}"}, "i16[?] {1}"},
};

START_TEST(infers_what_follows) {
    const inference *row = &inferences[_i];
    const tn_type expected = test_type(row->output);
    tn_builder *builder = test_builder();
    const tn_value *inputs[TN_LENGTH(row->inputs)];
    size_t count = 0;
    for (; count < TN_LENGTH(inputs) && row->inputs[count]; count++)
        inputs[count] = test_input(builder, row->inputs[count]);
    const tn_value *y = test_add_node(builder, row->op, row->attrs,
                                      inputs[0]->quant ? row->output : NULL, inputs, count);
    ASSERT_OK(tn_builder_status(builder, &test_error));
    ck_assert_int_eq(y->dtype, expected.dtype);
    ck_assert(tn_shape_equal(&y->shape, &expected.shape));
}
END_TEST

/* The kernels read weights in chunks, which the small tables never fill. A MatMul and one step of
 * a linear RNN are both w x. */
START_TEST(long_hybrid_rows_are_read_whole) {
    enum {
        ROWS = 3,
        DEPTH = 151
    };
    static const float scales[ROWS] = {0.5F, 1, 0.25F};
    const tn_mat_mul_attrs by_rows = {.transpose_b = true};
    const tn_rnn_attrs linear = {.cell = TN_GATE_LINEAR};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[1,1,151]");
    const tn_value *w = test_input(builder, "i8[3,151] {axis=0 0.5 1 0.25}");
    const tn_value *y =
        _i == 0 ? TEST_NODE(builder, MAT_MUL, &by_rows, x, w)
                : TEST_NODE(builder, RNN, &linear, x, w, test_constant(builder, "f32[3,3] 0"));
    tn_executable *executable = test_compile(test_finish(builder, y), "interpreter", NULL);
    test_set_input(executable, 0, "f32[1,1,151] random");
    test_set_input(executable, 1, "i8[3,151] {axis=0 0.5 1 0.25} random");
    const float *got = tn_tensor_data(test_run(executable));
    const float *features = tn_tensor_data(tn_executable_input(executable, 0));
    const int8_t *weights = tn_tensor_data(tn_executable_input(executable, 1));
    for (size_t row = 0; row < ROWS; row++) {
        double sum = 0;
        for (size_t i = 0; i < DEPTH; i++)
            sum += (double)features[i] * weights[row * DEPTH + i] * scales[row];
        ck_assert_double_eq_tol(got[row], sum, 2e-3);
    }
}
END_TEST

/* 2^40 multiplications from small operands: the test would time out if the kernel did not poll. */
START_TEST(a_long_kernel_can_be_stopped) {
    const tn_conv_attrs attrs = {.groups = 1, .padding = TN_PADDING_SAME};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[1,1024,1024,1]");
    const tn_value *y = TEST_NODE(builder, CONV, &attrs, x, x);
    tn_executable *executable = test_compile(test_finish(builder, y), "interpreter", NULL);
    test_set_input(executable, 0, "f32[1,1024,1024,1] 1");
    tn_executable_set_timeout(executable, 0.05);
    ck_assert_int_eq(tn_executable_run(executable, &test_error), TN_ERROR_TIMEOUT);
}
END_TEST

TEST_SUITE(layers) {
    tcase_add_loop_test(tests, infers_what_follows, 0, TN_LENGTH(inferences));
    tcase_add_loop_test(tests, long_hybrid_rows_are_read_whole, 0, 2);
    tcase_add_test(tests, a_long_kernel_can_be_stopped);
}
