/* Ties, limits and storage forms, with results that can be worked out on paper. */
#include "support/models.h"

#define EVEN TN_ROUNDING_HALF_EVEN

static const tn_mat_mul_attrs by_rows = {.transpose_b = true};
static const tn_conv_attrs plain_conv = {.groups = 1};
static const tn_pool_attrs pairs = {TEST_INTS(2), TEST_INTS(2), .kind = TN_POOL_AVERAGE};

static const test_case rows[] = {
    /* 7984 * 1583594044 / 2^40 is 11.499, but the first rounding carries it to a tie. */
    {TN_OP_CONV,
     &plain_conv,
     {"i8[1,1,1,1] {1} 100", "const i8[1,1,1,1] {0.0014402704} 79", "const i32[1] 84"},
     {"i8[1,1,1,1] {1} 12"}},
    {TN_OP_MAT_MUL,
     &by_rows,
     {"i8[1,1] {1} 10", "const i8[2,1] {axis=0 1 2} 1 1"},
     {"i8[1,2] {1} 10 20"}},
    /* Leading axes are only more rows. */
    {TN_OP_MAT_MUL,
     &by_rows,
     {"i8[1,3,2] {1} 1 2 3 4 5 6", "const i8[1,2] {1} 2 -3"},
     {"i8[1,3,1] {1} -4 -6 -8"}},
    {TN_OP_MAT_MUL,
     &by_rows,
     {"i16[1,3,2] {1} 100 200 300 400 500 600", "const i8[1,2] {1} 2 -3"},
     {"i16[1,3,1] {1} -400 -600 -800"}},
    {TN_OP_REDUCE, &(tn_reduce_attrs){TN_REDUCE_SUM}, {"i8[3] {1@-1} -8 4 -20"}, {"i8[] {3@2} -5"}},
    /* No pair of products may saturate in 16 bits. */
    {TN_OP_MAT_MUL_INTEGER, NULL, {"u8[1,64] 255", "const i8[64,1] 127"}, {"i32[1,1] 2072640"}},
    {TN_OP_MAT_MUL_INTEGER,
     NULL,
     {"u8[2,2] 1 2 3 4", "u8[2,2] 5 6 7 8", "u8[2] 1 2", "u8[2] 5 8"},
     {"i32[2,2] 2 0 4 -2"}},
    /* The padding is the input's zero point, and each group has a filter with its own. */
    {TN_OP_CONV_INTEGER,
     &(tn_conv_attrs){.groups = 2, .padding = TN_PADDING_SAME},
     {"u8[1,2,2] 11 20 12 30", "const i8[2,2,1] 2 3 -1 1", "u8[] 10", "const i8[2] 1 -2"},
     {"i32[1,2,2] 5 70 2 20"}},
    {TN_OP_CONV_INTEGER, NULL, {"u8[1,1,64] 255", "const i8[1,1,64] 127"}, {"i32[1,1,1] 2072640"}},
    {TN_OP_CONV_INTEGER,
     NULL,
     {"u8[1,1,2] 1", "i8[1,1,2] 1", "u8[2] 1"},
     .error = "the input's zero point has 2"},
    /* Sums of 16-bit products outgrow 32 bits. */
    {TN_OP_MAT_MUL,
     &by_rows,
     {"i16[1,1024] {1} 32767", "const i8[1,1024] {1} 127"},
     {"i16[1,1] {1048576} 4064"}},
    {TN_OP_CONV,
     &plain_conv,
     {"i16[1,1,2] {1} 30000 -20000", "const i16[1,1,2] {1} 30000 1000", "const i64[1] 120000000"},
     {"i16[1,1,1] {65536} 15259"}},
    {TN_OP_CONV,
     &plain_conv,
     {"i8[1,1,3] {1@1} 2 3 4", "const i4[2,1,3] {axis=0 1 2} -8 7 1 1 -1 2"},
     {"i8[1,1,2] {1} 9 10"}},
    {TN_OP_CONV,
     &(tn_conv_attrs){.pads = TEST_INTS(1, 0), .groups = 1},
     {"u8[1,2,1] {1@10} 12 13", "const u8[1,2,1] {1@1} 3 5"},
     {"i32[1,2,1] 8 16"}},

    /* Halves: 0.5, 1.5, 2.5 and their negatives. */
    {TN_OP_QUANTIZE, NULL, {"f32[6] 1 3 5 -1 -3 -5"}, {"i8[6] {2@1} 2 3 4 0 -1 -2"}},
    {TN_OP_QUANTIZE, NULL, {"f32[6] 1 3 5 -1 -3 -5"}, {"i8[6] {2@1} 1 3 3 1 -1 -1"}, EVEN},
    {TN_OP_MAT_MUL,
     NULL,
     {"u8[3,1] {1@5} 6 8 0", "const i8[1,1] {1@2} 3"},
     {"u8[3,1] {2@11} 11 13 9"},
     EVEN},
    {TN_OP_ADD, NULL, {"i8[3] {1} 0 2 -6", "i8[3] {0.5} 2"}, {"i8[3] {2} 1 2 -3"}},
    {TN_OP_ADD, NULL, {"i8[3] {1} 0 2 -6", "i8[3] {0.5} 2"}, {"i8[3] {2} 0 2 -2"}, EVEN},
    {TN_OP_MUL, NULL, {"u8[3] {1@5} 6 8 0", "u8[3] {1} 1"}, {"u8[3] {2@10} 10 12 8"}, EVEN},
    {TN_OP_POOL, &pairs, {"i8[1,4,1] {1} 2 3 -2 -3"}, {"i8[1,2,1] {1} 3 -3"}},
    {TN_OP_POOL, &pairs, {"i8[1,4,1] {1} 2 3 -2 -3"}, {"i8[1,2,1] {1} 2 -2"}, EVEN},
    {TN_OP_REDUCE,
     &(tn_reduce_attrs){TN_REDUCE_MEAN},
     {"u8[2,2] {1} 2 3 3 4", "const i32[1] 1"},
     {"u8[2] {1} 2 4"},
     EVEN},
    {TN_OP_CONCAT, NULL, {"u8[2] {1} 1 3", "u8[1] {2} 9"}, {"u8[3] {2} 0 2 9"}, EVEN},

    {TN_OP_QUANTIZE, NULL, {"f32[4] inf -inf 1e30 nan"}, {"u8[4] {1@7} 255 0 255 0"}},
    {TN_OP_QUANTIZE, NULL, {"f32[2,2] 2 4 6 8"}, {"i8[2,2] {axis=1 1@1 2@-1} 3 1 7 3"}},
    {TN_OP_QUANTIZE, NULL, {"f32[3] -9 2 9"}, {"i4[3] {1} -8 2 7"}, EVEN},
    {TN_OP_QUANTIZE, NULL, {"f32[1,3] 2 4 8"}, {"u8[1,3] {axis=1 block=2 2 4} 1 2 2"}, EVEN},
    {TN_OP_DEQUANTIZE, NULL, {"u4[1,3] {axis=1 block=2 2@1 4@8} 0 15 9"}, {"f32[1,3] -2 28 4"}},
    {TN_OP_DYNAMIC_QUANTIZE,
     NULL,
     {"f32[4] -51 0 5 459"},
     {"u8[4] 0 26 28 255", "f32[] 2", "u8[] 26"}},
    {TN_OP_DYNAMIC_QUANTIZE, NULL, {"f32[2] 0 0"}, {"u8[2] 0 0", "f32[] 1", "u8[] 0"}},
    {TN_OP_GATHER,
     NULL,
     {"const i8[2,2] {axis=0 1 0.5} 1 2 3 4", "i32[3] 1 0 -1"},
     {"f32[3,2] 1.5 2 1 2 1.5 2"}},
    {TN_OP_GATHER,
     NULL,
     {"const i8[2,2] {1} 1 2 3 4", "i32[1] 2"},
     {"f32[1,2] 0"},
     .error = "out of range"},

    /* What has no integer formula goes through real numbers. */
    {TN_OP_SQRT, NULL, {"i8[3] {1} 0 16 100"}, {"i8[3] {0.5} 0 8 20"}},
    {TN_OP_ELU, NULL, {"i8[3] {1} -100 -1 1"}, {"i8[3] {0.01} -100 -63 100"}},
    {TN_OP_POW, NULL, {"i16[2] {1} 2 3", "i16[2] {1} 10 2"}, {"i16[2] {1} 1024 9"}},
    {TN_OP_MAX, NULL, {"i8[2] {1} 3 9", "i8[2] {2} 2 2"}, {"i8[2] {1} 4 9"}},
    {TN_OP_ADD_N,
     NULL,
     {"i8[2] {1} 1 2", "i8[2] {2} 3 4", "i8[2] {1@1} 6 127"},
     {"i8[2] {1} 12 127"}},
    {TN_OP_DIV, NULL, {"u8[2] {1@9} 10 8", "u8[2] {1} 0 0"}, {"u8[2] {1@9} 255 0"}},
    {TN_OP_SOFTMAX,
     &(tn_softmax_attrs){0, 1},
     {"u8[2,2] {1} 5 0 5 100"},
     {"u8[2,2] {0.01} 50 0 50 100"},
     EVEN},
    {TN_OP_SOFTMAX, NULL, {"i8[5000] {0.1} 3"}, {"i8[5000] {0.00390625@-128} -128"}},
};

START_TEST(results_follow_the_rules) {
    test_check_case(&rows[_i]);
}
END_TEST

TEST_SUITE(rules) {
    tcase_add_loop_test(tests, results_follow_the_rules, 0, TN_LENGTH(rows));
}
