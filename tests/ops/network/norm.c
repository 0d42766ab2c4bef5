/* The softmaxes and the norms. The longer results are ONNX Runtime's or NumPy's. */
#include "support/models.h"

#define SOFTMAX(...) (&(const tn_softmax_attrs){__VA_ARGS__})
#define NORM(...) (&(const tn_norm_attrs){__VA_ARGS__})
#define GROUP_NORM(...) (&(const tn_group_norm_attrs){__VA_ARGS__})
#define LRN(...) (&(const tn_lrn_attrs){__VA_ARGS__})

static const test_case softmaxes[] = {
    {TN_OP_SOFTMAX,
     NULL,
     {"f32[2,3,2] 2 3 -1 4 -4 -4 -3 -2 2 -2 -4 4"},
     {"f32[2,3,2] 0.268941 0.731059 0.00669285 0.993307 0.5 0.5 0.268941 0.731059 0.982014 "
      "0.0179862 0.00033535 0.999665"}},
    {TN_OP_SOFTMAX,
     SOFTMAX(.axis = 1, .beta = -0.5F),
     {"f32[2,3,2] 2 3 -1 4 -4 -4 -3 -2 2 -2 -4 4"},
     {"f32[2,3,2] 0.0391126 0.0288002 0.17529 0.0174682 0.785597 0.953732 0.366192 0.487856 "
      "0.0300589 0.487856 0.603749 0.0242889"}},
    {TN_OP_LOG_SOFTMAX,
     SOFTMAX(.axis = 0, .beta = 1),
     {"f32[2,3,2] 2 3 -1 4 -4 -4 -3 -2 2 -2 -4 4"},
     {"f32[2,3,2] -0.00671535 -0.00671535 -3.04859 -0.00247565 -0.693147 -8.00034 -5.00672 "
      "-5.00672 -0.0485873 -6.00248 -0.693147 -0.000335399"}},
    /* Large numbers do not overflow, and NaN stays in its row. */
    {TN_OP_SOFTMAX, NULL, {"f32[3,2] 10000 10000 -inf 0 nan 1"}, {"f32[3,2] 0.5 0.5 0 1 nan nan"}},
    {TN_OP_LOG_SOFTMAX, NULL, {"f64[3] 0 -1000 -inf"}, {"f64[3] 0 -1000 -inf"}},
    {TN_OP_SOFTMAX, NULL, {"bf16[4] 3"}, {"bf16[4] 0.25"}},
    {TN_OP_SOFTMAX, NULL, {"f32[2,0]"}, {"f32[2,0]"}},
};

START_TEST(check_softmaxes) {
    test_check_case(&softmaxes[_i]);
}
END_TEST

static const test_case norms[] = {
    {TN_OP_LAYER_NORM,
     NULL,
     {"f32[2,2,3] -2 4 -2 2 2 1 -1 1 -4 -1 -1 3", "const f32[3] -0.3 -0.6 0.4",
      "const f32[3] 0 -0.3 0.7"},
     {"f32[2,2,3] 0.212132 -1.14853 0.417157 -0.212127 -0.724255 0.134327 -0.0486664 "
      "-0.981329 0.180892 0.212132 0.124263 1.26568"}},
    /* Two axes, and a scale and a bias that broadcast. */
    {TN_OP_LAYER_NORM,
     NORM(.axis = 1, .epsilon = 0.5F),
     {"f32[2,2,3] -2 4 -2 2 2 1 -1 1 -4 -1 -1 3", "f32[2,1] 0.4 -0.4", "f32[2,1,1] 0.1 0.9"},
     {"f32[2,2,3] -0.392031 0.649917 -0.392031 -0.102601 -0.102601 0.071057 0.811293 1.16612 "
      "0.279054 0.988707 0.988707 0.279054"}},
    /* A large mean costs no digits. */
    {TN_OP_LAYER_NORM,
     NORM(.axis = -1, .epsilon = 0),
     {"f32[2] 100001 100003", "", "f32[] 1"},
     {"f32[2] 0 2"}},
    {TN_OP_RMS_NORM,
     NULL,
     {"f32[2,2,3] -2 4 -2 2 2 1 -1 1 -4 -1 -1 3", "const f32[3] 0.7 0.6 0.4"},
     {"f32[2,2,3] -0.494974 0.848528 -0.282843 0.808289 0.692819 0.23094 -0.285774 0.244949 "
      "-0.653197 -0.365563 -0.313339 0.626679"}},
    {TN_OP_L2_NORM,
     NORM(.axis = 0, .epsilon = 1e-6F),
     {"f32[2,3] 3 0 nan -4 0 1"},
     {"f32[2,3] 0.6 0 nan -0.8 0 nan"}},
    {TN_OP_GROUP_NORM,
     GROUP_NORM(.groups = 2, .epsilon = 0.25F),
     {"f32[2,2,4] 1 -1 -3 0 -1 0 -3 3 -3 -3 -1 -1 -3 0 -2 -1", "const f32[4] -0.7 0.2 0.3 0",
      "const f32[4] -0.5 -0.2 0.7 0.4"},
     {"f32[2,2,4] -1.4037 -0.354919 0.433961 0.4 0.0422176 -0.14836 0.433961 0.4 -0.122829 "
      "-0.307763 0.813389 0.4 -0.122829 0.12329 0.359832 0.4"}},
    /* Instance norm. */
    {TN_OP_GROUP_NORM,
     NULL,
     {"f32[1,2,2,2] -4 -2 1 1 -4 2 -4 -3", "const f32[1] 2", "const f32[2,1] 1 -1"},
     {"f32[1,2,2,2] -0.154699 -2.45521 4.4641 0.455212 -0.154699 1.42535 -0.154699 -3.42535"}},
    {TN_OP_LRN,
     LRN(.size = 3, .bias = 2, .alpha = 0.5F, .beta = 0.75F),
     {"f32[1,1,2,4] 2 -2 2 4 -2 4 1 4"},
     {"f32[1,1,2,4] 0.521695 -0.420448 0.276334 0.620403 -0.310202 0.601696 0.112104 0.685753"}},
    /* An even size reaches further after. */
    {TN_OP_LRN, LRN(.size = 2, .alpha = 1, .beta = 1), {"f32[3] 1 2 4"}, {"f32[3] 0.2 0.1 0.25"}},
    {TN_OP_LRN,
     LRN(.size = INT64_MAX, .alpha = 1, .beta = 0.5F),
     {"f32[2] 3 4"},
     {"f32[2] 0.6 0.8"}},
};

START_TEST(check_norms) {
    test_check_case(&norms[_i]);
}
END_TEST

static const test_case refusals[] = {
    {TN_OP_SOFTMAX, SOFTMAX(.axis = 2, .beta = 1), {"f32[2,2] 1"}, .error = "axis"},
    {TN_OP_SOFTMAX, NULL, {"i32[2] 1"}, .error = "must be of a float type"},
    {TN_OP_SOFTMAX, NULL, {"i8[2] {1} 1"}, .error = "must be declared quantized"},
    {TN_OP_LAYER_NORM,
     NULL,
     {"f32[1,3] 1", "f32[2,3] 1"},
     .error = "scale [2,3] does not broadcast to [1,3]"},
    {TN_OP_GROUP_NORM,
     GROUP_NORM(.groups = 2),
     {"f32[1,2,3] 1"},
     .error = "2 groups do not divide"},
    {TN_OP_GROUP_NORM, NULL, {"f32[1,2,3] 1", "f32[2] 1"}, .error = "needs 1 or 3"},
    {TN_OP_LRN, LRN(.size = 0), {"f32[2] 1"}, .error = "size must be positive"},
};

START_TEST(check_refusals) {
    test_check_case(&refusals[_i]);
}
END_TEST

TEST_SUITE(norm) {
    tcase_add_loop_test(tests, check_softmaxes, 0, TN_LENGTH(softmaxes));
    tcase_add_loop_test(tests, check_norms, 0, TN_LENGTH(norms));
    tcase_add_loop_test(tests, check_refusals, 0, TN_LENGTH(refusals));
}
