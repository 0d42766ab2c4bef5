/* What follows about an output's shape from inputs that are only partly known. */
#include "support/models.h"

static const struct {
    tn_op op;
    const void *attrs;
    const char *inputs[4];
    const char *output;
} rows[] = {
    {TN_OP_ADD, NULL, {"f32[?,1,?]", "f32[4,3]"}, "f32[?,4,3]"},
    {TN_OP_LESS, NULL, {"f32[*]", "f32[4]"}, "bool[*]"},
    {TN_OP_SHAPE, NULL, {"f32[?,?,3]"}, "i64[3]"},
    {TN_OP_RESHAPE, NULL, {"f32[*]", "i32[3]"}, "f32[?,?,?]"},
    {TN_OP_RESHAPE, NULL, {"f32[?,6]", "const i64[2] -1 3"}, "f32[?,3]"},
    {TN_OP_RESHAPE, &(tn_reshape_attrs){true}, {"f32[?,4,8]", "const i64[2] 0 -1"}, "f32[?,32]"},
    {TN_OP_SQUEEZE, NULL, {"f32[?,1]"}, "f32[*]"},
    {TN_OP_SQUEEZE, NULL, {"f32[?,5]", "const i64[1] 0"}, "f32[5]"},
    {TN_OP_UNSQUEEZE, NULL, {"f32[2,3]", "i64[2]"}, "f32[?,?,?,?]"},
    {TN_OP_TRANSPOSE, NULL, {"f32[*]", "const i64[2] 1 0"}, "f32[?,?]"},
    {TN_OP_CONCAT, NULL, {"f32[1,?,3]", "f32[2,5,?]"}, "f32[3,5,3]"},
    {TN_OP_CONCAT, NULL, {"f32[*]", "f32[2,5]"}, "f32[?,5]"},
    {TN_OP_SPLIT, NULL, {"f32[4,5]", "i64[1]"}, "f32[?,5]"},
    {TN_OP_SLICE, NULL, {"f32[4,5,6]", "i64[1]", "i64[1]", "const i64[1] -2"}, "f32[4,?,6]"},
    {TN_OP_SLICE, NULL, {"f32[4,5]", "i64[1]", "i64[1]"}, "f32[?,5]"},
    {TN_OP_PAD, NULL, {"f32[?,5]", "const i64[2,2] 1 1 2 -1"}, "f32[?,6]"},
    {TN_OP_TILE, NULL, {"f32[*]", "i64[2]"}, "f32[?,?]"},
    {TN_OP_EXPAND, NULL, {"f32[3,1]", "i64[3]"}, "f32[?,3,?]"},
    {TN_OP_DEPTH_TO_SPACE, NULL, {"f32[1,?,3,8]"}, "f32[1,?,6,2]"},
    {TN_OP_SPACE_TO_BATCH, NULL, {"f32[1,4,3]", "const i64[1] 2", "i64[1,2]"}, "f32[2,?,3]"},
    {TN_OP_RANGE, NULL, {"i32[]", "i32[]", "i32[]"}, "i32[?]"},
    {TN_OP_GATHER, NULL, {"f32[100,8]", "i32[?,7]"}, "f32[?,7,8]"},
    {TN_OP_GATHER_ND, NULL, {"f32[4,5,6]", "i32[?,2]"}, "f32[?,6]"},
    {TN_OP_ONE_HOT, NULL, {"i32[4]", "i32[]", "f32[]", "f32[]"}, "f32[4,?]"},
    {TN_OP_REDUCE, NULL, {"f32[*]"}, "f32[]"},
    {TN_OP_REDUCE, NULL, {"f32[2,3,4]", "i64[2]"}, "f32[*]"},
    {TN_OP_ARG_REDUCE, NULL, {"f32[2,3,4]", "i64[]"}, "i64[?,?]"},
    {TN_OP_TOP_K, NULL, {"f32[2,?]", "const i64[] 3"}, "f32[2,3]"},
    {TN_OP_NON_ZERO, NULL, {"f32[2,?]"}, "i64[?,2]"},
};

START_TEST(partial_shape_is_inferred) {
    tn_builder *builder = test_builder();
    const tn_value *inputs[TN_LENGTH(rows[0].inputs)];
    size_t count = 0;
    for (; count < TN_LENGTH(inputs) && rows[_i].inputs[count]; count++) {
        const char *text = rows[_i].inputs[count];
        inputs[count] = strncmp(text, "const ", 6) == 0 ? test_constant(builder, text + 6)
                                                        : test_input(builder, text);
    }
    const tn_value *y = test_add_node(builder, rows[_i].op, rows[_i].attrs, NULL, inputs, count);
    const tn_type expected = test_type(rows[_i].output);
    ASSERT_OK(tn_builder_status(builder, &test_error));
    ck_assert_int_eq(y->dtype, expected.dtype);
    ck_assert_int_eq(y->shape.rank, expected.shape.rank);
    for (int32_t axis = 0; axis < expected.shape.rank; axis++)
        ck_assert_int_eq(y->shape.dims[axis], expected.shape.dims[axis]);
}
END_TEST

TEST_SUITE(inference) {
    tcase_add_loop_test(tests, partial_shape_is_inferred, 0, TN_LENGTH(rows));
}
