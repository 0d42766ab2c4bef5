/* MatMul and Attention. The longer results are NumPy's. */
#include "support/models.h"

#define MAT_MUL(...) (&(const tn_mat_mul_attrs){__VA_ARGS__})
#define ATTENTION(...) (&(const tn_attention_attrs){__VA_ARGS__})

static const test_case products[] = {
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[2,3] -3 1 0 -2 0 4", "f32[3,2] 4 -2 4 -3 3 -1", "const f32[2] 2 1"},
     {"f32[2,2] -6 4 6 1"}},
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_a = true),
     {"f32[2,3,2] 3 -1 4 3 -4 -4 -3 1 -1 -3 -4 4", "f32[3,2] 1 -4 -2 1 -2 2"},
     {"f32[2,2,2] 3 -16 1 -1 7 3 -1 1"}},
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_b = true),
     {"f32[2,2,3] -2 1 -4 3 2 0 1 -4 1 0 -4 -4", "f32[2,3] -1 2 2 -3 -3 -2"},
     {"f32[2,2,2] -4 11 1 -15 -7 7 -16 20"}},
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_a = true, .transpose_b = true),
     {"f32[3,1] -1 -3 -4", "f32[2,3] -1 -4 -3 -3 -1 -1"},
     {"f32[1,2] 25 10"}},
    /* Both sides broadcast. */
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[2,1,1,2] -4 0 4 3", "f32[3,2,2] -3 -2 1 -4 1 3 3 -4 -2 -4 0 4"},
     {"f32[2,3,1,2] 12 8 -4 -12 8 16 -9 -20 13 0 -8 -4"}},
    /* A vector loses its axis. */
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[3] 3 2 2", "f32[2,3,2] -1 4 -3 -3 -1 0 -1 0 3 0 -1 1"},
     {"f32[2,2] -11 6 1 2"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[2,2,3] -4 4 4 -4 1 4 -3 -3 -3 4 0 4", "f32[3] -4 2 1"},
     {"f32[2,2] 28 22 3 -12"}},
    {TN_OP_MAT_MUL, NULL, {"f32[3] 0 1 -3", "f32[3] -4 1 3"}, {"f32[] -8"}},
    /* More columns than one panel holds. */
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[2,2] 4 3 0 4", "f32[2,11] -4 2 0 2 3 -3 3 -4 0 -4 -2 4 -1 1 4 4 -4 -1 4 2 -1 -4",
      "const f32[11] 1 -3 4 -2 0 0 0 1 3 0 -1"},
     {"f32[2,11] -3 2 7 18 24 -24 9 -3 9 -19 -21 17 -7 8 14 16 -16 -4 17 11 -4 -17"}},
    /* Other types. */
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_b = true),
     {"f64[2,1,2] -1 3 1 0", "f64[2,2,2] 4 -2 0 4 3 1 -4 1", "const f64[2] -1 4"},
     {"f64[2,1,2] -11 16 2 0"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"i64[2,2] 1 1 1 -1", "i64[2,2] -2 0 -1 3", "const i64[2] 4 0"},
     {"i64[2,2] 1 3 3 -3"}},
    {TN_OP_MAT_MUL, NULL, {"f16[2,2] 1 -3 1 -3", "f16[2,1] -4 -3"}, {"f16[2,1] 5 5"}},
    /* Integers wrap. */
    {TN_OP_MAT_MUL, NULL, {"i32[1,2] 2147483647 1", "i32[2,1] 1 1"}, {"i32[1,1] -2147483648"}},
    /* Nothing to sum. */
    {TN_OP_MAT_MUL, NULL, {"f32[2,0]", "f32[0,2]", "const f32[2] 1 2"}, {"f32[2,2] 1 2 1 2"}},
    {TN_OP_MAT_MUL,
     MAT_MUL(.activation = TN_ACTIVATION_RELU1),
     {"f32[4,1] 0 -1 nan 1", "f32[1,2] inf 0.5"},
     {"f32[4,2] nan 0 -1 -0.5 nan nan 1 0.5"}},
};

START_TEST(check_products) {
    test_check_case(&products[_i]);
}
END_TEST

static const test_case hybrid_products[] = {
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[1,2] 4 1", "const u8[2,2] {0.25@5} 13 221 54 233"},
     {"f32[1,2] 20.25 273"}},
    /* Scales along each axis. */
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_b = true),
     {"f32[1,2] 1 2", "const i8[3,2] {axis=0 2 0.25 0.25} -128 -56 -35 -4 -114 -111"},
     {"f32[1,3] -480 -10.75 -84"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[1,2] 1 2",
      "const i8[2,9] {axis=1 4@2 4@4 0.25@3 0.25@4 2@3 1@4 0.25@4 4@4 0.5@7} -59 84 19 -43 78 "
      "-77 -60 -93 -56 -24 83 -36 62 88 -96 58 78 -38"},
     {"f32[1,9] -452 952 -15.5 17.25 490 -281 11 204 -76.5"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[1,3] 2 3 2", "const i16[3,2] {axis=0 1 2 0.5} 556 815 -444 897 824 -444"},
     {"f32[1,2] -728 6568"}},
    /* Rows that start within a byte. */
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_b = true),
     {"f32[1,3] 4 1 3", "const i4[3,3] {axis=0 0.25 0.25 4} -1 1 3 -1 -6 -8 0 5 1"},
     {"f32[1,3] 1.5 -8.5 32"}},
    /* Blocks, the last one short. */
    {TN_OP_MAT_MUL,
     MAT_MUL(.transpose_b = true),
     {"f32[1,5] 1 4 1 3 3",
      "const u4[2,5] {axis=1 block=2 1@7 2@4 4@1 0.5@3 0.25@7 0.5@1} 7 2 5 7 3 7 1 10 15 6"},
     {"f32[1,2] 24 12.25"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[1,5] 2 1 3 3 2",
      "const i4[5,2] {axis=0 block=2 0.25 2 1 2 0.5 0.5} 5 6 -3 -4 7 1 4 -8 7 -2"},
     {"f32[1,2] 41.75 -28"}},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[1,3] 2 2 2",
      "const i8[3,8] {axis=0 block=2 2 0.5 4 0.5 4 1 0.25 1 0.25 0.5 1 4 4 0.25 2 2} 64 124 "
      "108 -25 26 -52 -106 80 -25 -9 -23 -59 51 -55 -123 114 53 118 85 37 125 -57 -88 54"},
     {"f32[1,8] 182.5 233 850 212 1616 -242.5 -466.5 604"}},
};

START_TEST(check_hybrid_products) {
    test_check_case(&hybrid_products[_i]);
}
END_TEST

static const test_case attention[] = {
    {TN_OP_ATTENTION,
     NULL,
     {"f32[2,2,3] -0.2 0.1 0.4 -0.4 -0.4 0 0 0 -0.5 0.4 -0.2 0.2",
      "f32[2,3,3] 0.1 0.6 -0.7 -0.6 -0.4 0.9 -0.2 -0.9 -0.1 -0.4 0.6 -0.9 0.3 -0.9 0.1 0.6 "
      "0.7 -0.7",
      "f32[2,3,1] -0.6 -0.6 -0.8 -0.9 -0.2 -0.1"},
     {"f32[2,2,1] -0.661068 -0.675842 -0.42487 -0.348978"}},
    /* Causal, with more queries than keys. */
    {TN_OP_ATTENTION,
     ATTENTION(.scale = 1.5F, .causal = true),
     {"f32[1,3,2] -0.7 0.6 0.1 0.6 0.1 0.1", "f32[1,2,2] -0.7 -0.2 0.4 -0.5",
      "f32[1,2,2] 0.1 0.3 -0.1 0.9"},
     {"f32[1,3,2] 0.1 0.3 0.00524518 0.584264 -0.00599281 0.617978"}},
    /* Heads that share keys, in both orders of the axes. */
    {TN_OP_ATTENTION,
     NULL,
     {"f32[1,4,1,2] 0.8 0.2 0.7 0.6 -0.5 -0.5 -0.6 -0.7",
      "f32[1,2,2,2] 0.8 -0.2 -0.7 -0.4 0.5 -0.3 -0.4 0.2", "f32[1,2,2,1] -0.3 -0.2 0.1 -0.3"},
     {"f32[1,4,1,1] -0.270616 -0.269579 -0.114119 -0.113415"}},
    {TN_OP_ATTENTION,
     ATTENTION(.heads_inside = true),
     {"f32[2,2,4,1] 0.8 -0.9 -0.6 0.4 0.4 0.6 0.1 -0.5 -0.2 -0.4 0.9 -0.4 0.8 -0.7 -0.2 0.8",
      "f32[2,2,2,1] 0.4 0.9 0.4 -0.8 0.5 0.4 0.2 0.2",
      "f32[2,2,2,1] 0.4 0.6 0.4 -0.3 -0.4 0.2 0 -0.3",
      "f32[4,1,2] 0.6 0.4 0.7 0.2 0.8 -0.1 0.8 0.4"},
     {"f32[2,2,4,1] 0.4 0.4 0.123032 0.371845 0.4 0.4 0.370137 0.0504247 -0.213977 -0.237549 "
      "0.073247 -0.0103379 -0.243304 -0.228798 0.0513303 0.0182263"}},
    /* A mask for each batch. */
    {TN_OP_ATTENTION,
     NULL,
     {"f32[2,2,1,2] -0.8 -0.4 -0.2 0.5 -0.1 -0.3 0.7 0.9",
      "f32[2,2,3,2] -0.2 -0.5 -0.4 -0.5 -0.9 0.1 -0.4 0.2 0.5 -0.4 -0.9 0.1 -0.6 0.2 -0.4 0.7 "
      "0.1 0.3 -0.3 -0.2 0.7 0.1 -0.6 -0.7",
      "f32[2,2,3,1] 0.1 0.6 0.5 -0.9 0.8 0.4 0.7 0.9 -0.7 -0.9 0.6 0.9",
      "f32[2,1,1,3] 0 0 -inf -inf 1 0"},
     {"f32[2,2,1,1] 0.364127 -0.192881 0.453946 0.631227"}},
    /* A query that may see no key, under each kind of masking. */
    {TN_OP_ATTENTION,
     NULL,
     {"f32[1,2,1] 1", "f32[1,2,1] 1 2", "f32[1,2,1] 3 5", "f32[2,2] -inf -inf 0 -inf"},
     {"f32[1,2,1] 0 3"}},
    {TN_OP_ATTENTION,
     ATTENTION(.masking = TN_MASKING_ADDED),
     {"f32[1,2,1] 1", "f32[1,2,1] 1 2", "f32[1,2,1] 3 5", "f32[2,2] -inf -inf -1e9 -1e9"},
     {"f32[1,2,1] nan 4"}},
    {TN_OP_ATTENTION,
     ATTENTION(.masking = TN_MASKING_SELECTED),
     {"f32[1,3,1] 1", "f32[1,2,1] 1 nan", "f32[1,2,1] 3 5",
      "f32[3,2] -inf -inf 0 -inf -3e38 -3e38"},
     {"f32[1,3,1] nan 3 4"}},
    /* Equal scores, so a result is the mean of its band: none, one, two, and all that there are. */
    {TN_OP_BANDED_ATTENTION,
     NULL,
     {"f32[1,4,1] 0", "f32[1,3,1] 1", "f32[1,3,1] 2 4 12", "", "i64[4,1] 2 0 1 -5",
      "i64[4,1] 1 1 3 9"},
     {"f32[1,4,1] 0 2 8 6"}},
    /* The mask keeps its place, and causal narrows the band further. */
    {TN_OP_BANDED_ATTENTION,
     ATTENTION(.causal = true),
     {"f32[1,3,1] 0", "f32[1,3,1] 1", "f32[1,3,1] 2 4 12", "f32[3] 0 0 -inf", "i64[] 1"},
     {"f32[1,3,1] 0 4 4"}},
    /* A sink takes its share, even of an empty band. The cache may be narrower. */
    {TN_OP_BANDED_ATTENTION,
     NULL,
     {"f32[1,3,1] 0", "f16[1,2,1] 1", "bf16[1,2,1] 4 8", "", "", "i64[3,1] 0 1 2", "f32[] 0"},
     {"f32[1,3,1] 0 2 4"}},
    /* The scores of 1000 and 0 are capped to ln 3 and 0, before the mask doubles the second. */
    {TN_OP_BANDED_ATTENTION,
     NULL,
     {"f32[1,1,1] 1", "f32[1,2,1] 1000 0", "f32[1,2,1] 5 10", "f32[2] 0 0.693147", "", "", "",
      "f32[] 1.098612"},
     {"f32[1,1,1] 7"}},
    /* With other masking, only the keys outside the band meet the mask. The bias comes after. */
    {TN_OP_BANDED_ATTENTION,
     ATTENTION(.masking = TN_MASKING_ADDED),
     {"f32[1,2,1] 0", "f32[1,2,1] 1", "f32[1,2,1] 2 8", "f32[2] 5 -0.693147", "", "i64[2,1] 1 2"},
     {"f32[1,2,1] 4 5"}},
    {TN_OP_BANDED_ATTENTION,
     ATTENTION(.masking = TN_MASKING_SELECTED),
     {"f32[1,2,1] 1", "f32[1,2,1] 0 nan", "f32[1,2,1] 2 8", "f32[] -2e30", "", "i64[] 1", "", "",
      "f32[2,2] 0 0 0 2e30"},
     {"f32[1,2,1] 2 5"}},
    {TN_OP_BANDED_ATTENTION,
     ATTENTION(.masking = TN_MASKING_ADDED, .clears_nan = true),
     {"f32[1,3,1] 0", "f32[1,1,1] 1", "f32[1,1,2] 2 inf", "f32[3,1] 0 -inf nan"},
     {"f32[1,3,2] 2 inf 0 nan 0 nan"}},
    {TN_OP_ROTARY,
     &(tn_rotary_attrs){.per_feature = true},
     {"f32[3] 1 2 3", "f32[2] 10 20", "f32[2] 1 3"},
     {"f32[3] 8 43 3"}},
    /* A quarter turn of the first pair, and none of the second. */
    {TN_OP_ROTARY, NULL, {"f32[5] 1 2 3 4 5", "f32[2] 0 1", "f32[2] 1 0"}, {"f32[5] -3 2 1 4 5"}},
    {TN_OP_ROTARY,
     &(tn_rotary_attrs){true},
     {"f32[2,2,2] 1 2 3 4 5 6 7 8", "f32[2,1,1] 0 -1", "f32[2,1,1] 1 0"},
     {"f32[2,2,2] -2 1 -4 3 -5 -6 -7 -8"}},
    {TN_OP_UPDATE_CACHE,
     NULL,
     {"f16[2,3,1] 1", "f32[2,2,1] 2049 3 4 5", "i64[2] 0 1"},
     {"f16[2,3,1] 2048 3 1 1 4 5"}},
    {TN_OP_UPDATE_CACHE,
     &(tn_update_cache_attrs){1},
     {"i32[2,1] 1 2", "i32[2,1] 3 4", "i64[] 2", "i32[] 4"},
     {"i32[2,4] 1 0 3 0 2 0 4 0"}},
    /* No keys. */
    {TN_OP_ATTENTION, NULL, {"f32[1,1,2] 1", "f32[1,0,2]", "f32[1,0,2]"}, {"f32[1,1,2] 0"}},
};

START_TEST(check_attention) {
    test_check_case(&attention[_i]);
}
END_TEST

static const test_case refusals[] = {
    {TN_OP_MAT_MUL, NULL, {"f32[2,3] 1", "f32[2,3] 1"}, .error = "inner dimensions 3 and 2 differ"},
    {TN_OP_MAT_MUL, NULL, {"f32[2,1,1] 1", "f32[3,1,1] 1"}, .error = "broadcast"},
    {TN_OP_MAT_MUL, NULL, {"f32[] 1", "f32[1] 1"}, .error = "rank"},
    {TN_OP_MAT_MUL,
     NULL,
     {"f32[2,3] 1", "f32[3,2] 1", "f32[1] 1"},
     .error = "bias has 1 elements, but needs 2"},
    {TN_OP_MAT_MUL, NULL, {"i32[1,1] 1", "i8[1,1] {1} 1"}, .error = "float type"},
    {TN_OP_MAT_MUL,
     NULL,
     {"i8[1,2] {1} 1", "const i8[2,2] {axis=0 1 2} 1"},
     {"i8[1,2] {1} 0"},
     .error = "one for each output channel"},
    {TN_OP_MAT_MUL_INTEGER, NULL, {"i16[1,1] 1", "i8[1,1] 1"}, .error = "a must be plain i8 or u8"},
    {TN_OP_MAT_MUL_INTEGER,
     NULL,
     {"u8[1,3] 1", "i8[3,2] 1", "", "i8[3] 0"},
     .error = "b's zero point has 3 elements"},
    {TN_OP_ATTENTION,
     NULL,
     {"f32[1,2,3] 1", "f32[1,2,4] 1", "f32[1,2,4] 1"},
     .error = "do not fit together"},
    {TN_OP_ATTENTION,
     NULL,
     {"f32[3,1,1] 1", "f32[2,1,1] 1", "f32[2,1,1] 1"},
     .error = "2 heads do not divide"},
    {TN_OP_ATTENTION,
     NULL,
     {"f32[1,2,1] 1", "f32[1,3,1] 1", "f32[1,3,1] 1", "f32[3,2] 0"},
     .error = "does not broadcast to [1,2,3]"},
    {TN_OP_BANDED_ATTENTION,
     NULL,
     {"f32[1,2,1] 1", "f32[1,2,1] 1", "f32[1,2,1] 1", "", "", "i64[2] 1"},
     .error = "ends [2] does not broadcast to [1,2,1]"},
    {TN_OP_BANDED_ATTENTION,
     ATTENTION(.masking = TN_MASKING_ADDED),
     {"f32[1,2,1] 1", "f32[1,2,1] 1", "f32[1,2,1] 1", "f32[2,2] 0", "", "i64[] 1"},
     .error = "needs a mask of one row"},
    {TN_OP_ROTARY, NULL, {"f32[3] 1", "f32[2] 1", "f32[2] 1"}, .error = "2 angles are too many"},
    {TN_OP_ROTARY, NULL, {"f32[2,2] 1", "f32[2,1] 1", "f32[1,1] 1"}, .error = "differ"},
    {TN_OP_UPDATE_CACHE, NULL, {"f32[3,2] 1", "f32[1,1] 1", "i64[] 0"}, .error = "does not suit"},
    {TN_OP_UPDATE_CACHE,
     NULL,
     {"f32[3,1] 1", "f32[2,1] 1", "i64[] 2"},
     .error = "2 steps from step 2 on do not fit in a cache of 3"},
    {TN_OP_UPDATE_CACHE, NULL, {"f32[3,1] 1", "f32[1,1] 1", "i64[] -1"}, .error = "do not fit"},
};

START_TEST(check_refusals) {
    test_check_case(&refusals[_i]);
}
END_TEST

TEST_SUITE(matrix) {
    tcase_add_loop_test(tests, check_products, 0, TN_LENGTH(products));
    tcase_add_loop_test(tests, check_hybrid_products, 0, TN_LENGTH(hybrid_products));
    tcase_add_loop_test(tests, check_attention, 0, TN_LENGTH(attention));
    tcase_add_loop_test(tests, check_refusals, 0, TN_LENGTH(refusals));
}
