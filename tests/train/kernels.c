/* The gradient operators: known results, refusals, and the cpu backend against the interpreter at
 * sizes that reach each way of cutting up the work. */
#include "cpu/agree.h"

#define HWIO .groups = 1, .filter_layout = TN_FILTER_HWIO

/* clang-format off */
static const test_case cases[] = {
    {TN_OP_CLIP_GRADIENT, &(tn_clip_attrs){0, 6}, {"f32[5] 0 1 6 nan 5", "f32[5] 1 2 3 4 5"}, {"f32[5] 0 2 0 0 5"}},
    {TN_OP_CLIP_GRADIENT, NULL, {"f32[5] 1", "f32[4] 1"}, {"f32[5] 0"}, .error = "not shaped as"},
    {TN_OP_POOL_GRADIENT, &(tn_pool_attrs){TEST_INTS(2)}, {"f32[1,4,1] 3 3 1 2", "f32[1,3,1] 1 2 4"}, {"f32[1,4,1] 1 2 0 4"}},
    {TN_OP_POOL_GRADIENT, &(tn_pool_attrs){TEST_INTS(2), .kind = TN_POOL_AVERAGE}, {"f32[1,3,1] 0", "f32[1,2,1] 2 4"}, {"f32[1,3,1] 1 3 2"}},
    {TN_OP_POOL_GRADIENT, &(tn_pool_attrs){TEST_INTS(2)}, {"f32[1,4,1] 0", "f32[1,4,1] 0"}, {"f32[1,4,1] 0"}, .error = "not shaped as"},
    {TN_OP_FILTER_GRADIENT, &(tn_conv_attrs){HWIO}, {"f32[1,3,1] 1 2 3", "f32[1,2,1] 1 10", "const i64[1] 2"}, {"f32[2,1,1] 21 32"}},
    {TN_OP_FILTER_GRADIENT, &(tn_conv_attrs){HWIO}, {"f32[0,3,1]", "f32[0,2,1]", "const i64[1] 2"}, {"f32[2,1,1] 0"}},
    {TN_OP_FILTER_GRADIENT, &(tn_conv_attrs){HWIO}, {"f32[2,3,1] 1", "f32[1,2,1] 1", "const i64[1] 2"}, {"f32[2,1,1] 0"}, .error = "do not fit"},
    {TN_OP_FILTER_GRADIENT, NULL, {"f32[1,3,1] 1", "f32[1,2,1] 1", "const i64[1] 2"}, {"f32[2,1,1] 0"}, .error = "must be hwio"},
};

static const struct {
    const char *x, *dy, *kernel;
    int64_t groups, stride, dilation, pad;
} filters[] = {
    {"f32[3,20,20,3]", "f32[3,20,20,16]", "i64[2] 3 3", 1, 1, 1, 1},   /* several slabs */
    {"f32[2,9,9,64]", "f32[2,5,5,40]", "i64[2] 3 3", 1, 2, 1, 1},      /* blocks of rows */
    {"f32[1,2,700,5]", "f32[1,2,700,7]", "i64[2] 1 4", 1, 1, 3, 0},    /* pieces of lines */
    {"f32[4,12,12,19]", "f32[4,6,6,19]", "i64[2] 5 5", 19, 2, 1, 2},   /* depthwise */
    {"f32[5,17,17,12]", "f32[5,15,15,24]", "i64[2] 2 2", 3, 1, 1, -1}, /* groups, and cropping */
};
/* clang-format on */

START_TEST(results_are_right) {
    test_check_case(&cases[_i]);
}
END_TEST

START_TEST(filter_gradients_agree) {
    const int64_t stride = filters[_i].stride, dilation = filters[_i].dilation,
                  pad = filters[_i].pad;
    const tn_conv_attrs attrs = {TEST_INTS(stride, stride), TEST_INTS(dilation, dilation),
                                 TEST_INTS(pad, 0, pad, 0), filters[_i].groups,
                                 .filter_layout = TN_FILTER_HWIO};
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, filters[_i].x), *dy = test_input(b, filters[_i].dy);
    test_cpu_agrees(test_finish(b, TEST_NODE(b, FILTER_GRADIENT, &attrs, x, dy,
                                             test_constant(b, filters[_i].kernel))),
                    1e-4);
}
END_TEST

TEST_SUITE(kernels) {
    tcase_add_loop_test(tests, results_are_right, 0, TN_LENGTH(cases));
    tcase_add_loop_test(tests, filter_gradients_agree, 0, TN_LENGTH(filters));
}
