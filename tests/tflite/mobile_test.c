/* The checks of the fused mobile operators, and results that can be worked out by hand. */
#include "support/models.h"

#define WEIGHTS "i8[1,1] {0.5} 2"
#define FOUR(operand) operand, operand, operand, operand
#define BOXES "f32[3,4] 0 0 1 1  0 0 1 0.9  2 2 3 3"

static const tn_detect_attrs two_classes = {2, 2, 1, 100, 0.5F, 0.5F, 1, 1, 1, 1};

static const test_case rows[] = {
    {TN_OP_SELECT_BOXES,
     NULL,
     {BOXES, "f32[3] 0.8 0.9 0.1", "i32[] 3", "f32[] 0.5", "f32[] 0"},
     {"i32[3] 1 2 0", "f32[3] 0.9 0.1 0", "i32[] 2"}},
    {TN_OP_SELECT_BOXES,
     NULL,
     {"f32[0,4]", "f32[0]", "i32[] 1", "f32[] 0.5", "f32[] 0"},
     {"i32[1] 0", "f32[1] 0", "i32[] 0"}},
    {TN_OP_SELECT_BOXES,
     NULL,
     {BOXES, "f32[2] 1", "i32[] 3", "f32[] 0.5", "f32[] 0"},
     {"i32[3] 0", "f32[3] 0", "i32[] 0"},
     .error = "should have length 3"},
    {TN_OP_SELECT_BOXES,
     NULL,
     {BOXES, "f32[3] 1", "i32[] 3", "f32[] 0.5", "f32[] 0", "f32[] -1"},
     {"i32[3] 0", "f32[3] 0", "i32[] 0"},
     .error = "sigma is -1"},
    {TN_OP_DETECT,
     &two_classes,
     {"f32[1,2,4] 0", "f32[1,2,3] 1 0.1 0.7  1 0.2 0.3", "f32[2,4] 1 1 2 2  5 5 2 2"},
     {"f32[1,2,4] 0 0 2 2  0 0 0 0", "f32[1,2] 1 0", "f32[1,2] 0.7 0", "f32[1] 1"}},
    {TN_OP_DETECT,
     &two_classes,
     {"f32[1,2,4] 0", "f32[1,2,5] 0", "f32[2,4] 1"},
     {"f32[1,2,4] 0", "f32[1,2] 0", "f32[1,2] 0", "f32[1] 0"},
     .error = "5 scores for 2 classes"},
    /* The state is i8 with a zero point: it holds 1 and 2, and then 2 and the feature, 3. */
    {TN_OP_INTEGER_SVDF,
     NULL,
     {"i8[1,1] {1@2} 5", WEIGHTS, "i8[1,2] {1} 10 1", "i8[1,2] {1@-4} -3 -2", "i32[1] 100"},
     {"i8[1,1] {1@1} 124", "i8[1,2] {1@-4} -2 -1"}},
    {TN_OP_INTEGER_SVDF,
     NULL,
     {"i8[1,1] {1} 5", WEIGHTS, "i16[1,2] {1} 1", "i16[1,3] {1} 0"},
     {"i8[1,1] {1} 0", "i16[1,3] {1} 0"},
     .error = "columns should be 2"},
    /* Every gate's sum is 1, so c is sigmoid(1) tanh(1) = 0.5568 and h is 0.3696. */
    {TN_OP_INTEGER_LSTM,
     &(tn_integer_lstm_attrs){.hidden_scale = 0.002F},
     {"i16[1,1,1] {0.001} 500", FOUR(WEIGHTS), FOUR(WEIGHTS), "", "", "", FOUR("i64[1] 1000"), "",
      "", "i16[1,1] {0.002} 0", "i16[1,1] {0.001953125} 0"},
     {"i16[1,1,1] {0.002} 185", "i16[1,1] {0.002} 185", "i16[1,1] {0.001953125} 285"}},
    {TN_OP_INTEGER_LSTM,
     NULL,
     {"i8[1,1,1] {1} 0", FOUR(WEIGHTS), FOUR(WEIGHTS), "", "", "", FOUR("i32[1] 0"), "", "",
      "i8[1,1] {1} 0", "i16[1,1] {0.003} 0"},
     {"i8[1,1,1] {1} 0", "i8[1,1] {1} 0", "i16[1,1] {0.003} 0"},
     .error = "power of two"},
    {TN_OP_INTEGER_LSTM,
     NULL,
     {"i8[1,1,1] {1} 0", FOUR(WEIGHTS)},
     {"i8[1,1,1] {1} 0", "i8[1,1] {1} 0", "i16[1,1] {0.003} 0"},
     .error = "(recurrent weights) is missing"},
    {TN_OP_MULTINOMIAL,
     NULL,
     {"f32[1,3] -inf 0 nan", "i32[] 4", "i64[] 0"},
     {"i64[1,4] 1", "i64[] 2048"}},
    {TN_OP_PHILOX, NULL, {"i32[1] -2", "i64[] 0"}, {"f32[1] 0", "i64[] 0"}, .error = "shape"},
};

START_TEST(rows_hold) {
    test_check_case(&rows[_i]);
}
END_TEST

TEST_SUITE(mobile) {
    tcase_add_loop_test(tests, rows_hold, 0, TN_LENGTH(rows));
}
