#include "support/models.h"

static void add_line(void *context, const tn_placement *placed) {
    const char **lines = context;
    *lines = test_format("%s%s:%s:%d%s ", *lines, tn_op_describe(placed->node->op)->name,
                         placed->backend, (int)placed->region, placed->reason[0] ? "!" : "");
}

static const char *placements(const tn_executable *exe) {
    const char *lines = "";
    tn_executable_list_placements(exe, add_line, &lines);
    return lines;
}

/* -(x * x + x) * (x * x): the square crosses the Add. */
static tn_model *crossing_model(void) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[3]"), *square = TEST_NODE(b, MUL, NULL, x, x);
    const tn_value *sum = TEST_NODE(b, ADD, NULL, square, x);
    return test_finish(b, TEST_NODE(b, MUL, NULL, TEST_NODE(b, NEG, NULL, sum), square));
}

static void assert_crossing_runs(tn_executable *exe) {
    test_set_input(exe, 0, "f32[3] 1 2 3");
    test_assert_tensor(test_run(exe), "f32[3] -2 -24 -108");
}

START_TEST(what_a_backend_declines_falls_back) {
    tn_executable *exe = test_compile(crossing_model(), "interpreter:unsupported=Conv+Add",
                                      &(tn_compile_options){.disabled_passes = "all"});
    ck_assert_str_eq(placements(exe),
                     "Mul:interpreter:0 Add:interpreter:1! Neg:interpreter:2 Mul:interpreter:2 ");
    assert_crossing_runs(exe);
}
END_TEST

START_TEST(without_fallback_one_error_lists_everything) {
    const tn_compile_options options = {.disabled_passes = "all", .no_fallback = true};
    tn_executable *exe;
    ASSERT_FAILS(
        test_try_compile(crossing_model(), "interpreter:unsupported=Mul+Neg", &options, &exe),
        TN_ERROR_UNSUPPORTED, "no backend can run Mul (interpreter: ");
    ck_assert_ptr_nonnull(strstr(test_error.message, "at node 0, Neg ("));
    ck_assert_ptr_null(strstr(test_error.message, "node 3"));
}
END_TEST

START_TEST(placement_overrides_the_order_of_preference) {
    tn_compile_options options = {.disabled_passes = "all",
                                  .placement = "Mul=interpreter,#3=cpu,Neg=INTERPRETER"};
    tn_executable *exe = test_compile(crossing_model(), "cpu", &options);
    ck_assert_str_eq(placements(exe),
                     "Mul:interpreter:0! Add:cpu:1 Neg:interpreter:2! Mul:cpu:3! ");
    assert_crossing_runs(exe);
    options.placement = "Mul=npu";
    ASSERT_FAILS(test_try_compile(crossing_model(), "cpu", &options, &exe), TN_ERROR_ARGUMENT,
                 "\"npu\", which is not among the backends");
    options.placement = "Mul";
    ASSERT_FAILS(test_try_compile(crossing_model(), "cpu", &options, &exe), TN_ERROR_ARGUMENT,
                 "WHAT=BACKEND");
}
END_TEST

START_TEST(shape_arithmetic_does_not_cut_a_region) {
    tn_builder *b = test_builder();
    const tn_value *x = TEST_NODE(b, NEG, NULL, test_input(b, "f32[?,?]"));
    const tn_value *size = TEST_NODE(b, REDUCE, (&(tn_reduce_attrs){TN_REDUCE_PRODUCT, true}),
                                     TEST_NODE(b, SHAPE, NULL, x));
    const tn_value *y = TEST_NODE(b, ABS, NULL, TEST_NODE(b, RESHAPE, NULL, x, size));
    tn_executable *exe = test_compile(test_finish(b, y), "interpreter",
                                      &(tn_compile_options){.disabled_passes = "all"});
    ck_assert_str_eq(placements(exe), "Shape:host:-1! Reduce:host:-1! Neg:interpreter:0 "
                                      "Reshape:interpreter:0 Abs:interpreter:0 ");
    test_set_input(exe, 0, "f32[2,2] 1 2 3 4");
    test_assert_tensor(test_run(exe), "f32[4] 1 2 3 4");
    test_set_input(exe, 0, "f32[3,1] 5");
    test_assert_tensor(test_run(exe), "f32[3] 5");
}
END_TEST

START_TEST(a_real_model_gives_the_same_bits_when_split) {
    const char *path = test_data_path("models/vision/resnet8_int8/model.tflite");
    tn_model *model;
    if (!path)
        return;
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    TEST_KEEP(model, model);
    tn_backend *const backends[] = {test_backend("interpreter:unsupported=Conv+Add"),
                                    test_backend("cpu")};
    const tn_compile_options options = {sizeof options, backends, TN_LENGTH(backends)};
    tn_executable *split;
    ASSERT_OK(tn_compile(model, &options, &split, &test_error));
    TEST_KEEP(executable, split);
    ck_assert_ptr_nonnull(strstr(placements(split), "Conv:cpu:"));
    ck_assert_ptr_nonnull(strstr(placements(split), "Pool:interpreter:"));
    test_set_input(split, 0, "i8[1,32,32,3]");
    test_assert_agree(split, test_compile(model, "interpreter", NULL), 0);
}
END_TEST

TEST_SUITE(placement) {
    tcase_add_test(tests, what_a_backend_declines_falls_back);
    tcase_add_test(tests, without_fallback_one_error_lists_everything);
    tcase_add_test(tests, placement_overrides_the_order_of_preference);
    tcase_add_test(tests, shape_arithmetic_does_not_cut_a_region);
    tcase_add_test(tests, a_real_model_gives_the_same_bits_when_split);
}
