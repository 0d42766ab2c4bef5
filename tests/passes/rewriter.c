/* What holds for all passes. */
#include "script.h"

START_TEST(an_unknown_pass_is_refused_with_the_names) {
    const tn_compile_options options = {.size = sizeof options, .disabled_passes = "layout,lay"};
    tn_executable *executable = NULL;
    ASSERT_FAILS(tn_compile(script_model("x = input f32[2]; y = Exp(x);"), &options, &executable,
                            &test_error),
                 TN_ERROR_NOT_FOUND, "\"lay\"; there are: all, dead_code, constants");
}
END_TEST

START_TEST(outputs_keep_their_names) {
    static const char *const names[] = {"a", "b", "c", "d"};
    const tn_model *model = script_model("x = input f32[2]; a = Mul(x, 1); b = Exp(x); c = Exp(x);"
                                         "d = Neg(2); return a b c d;");
    tn_executable *executable = script_compile(model, NULL);
    for (size_t i = 0; i < TN_LENGTH(names); i++)
        ck_assert_str_eq(tn_tensor_name(tn_executable_output(executable, i)), names[i]);
    test_assert_agree(script_compile(model, "all"), executable, 0);
}
END_TEST

static const char *const special_number_scripts[] = {
    "y = Max(x, 0);",
    "y = Max(x, -1); y = Min(y, 2);",
    "y = Add(x, x); y = Max(0, y); y = Min(6, y);",
    "y = Add(x, 0); y = Div(1, y);",
    "y = Pow(x, 3); y = Div(y, 4);",
    "y = Sub(-2, x); y = Max(y, -0.0); y = Div(1, y);",
    "y = Pow(x, -0.5);",
    "y = Pow(x, 0.5); y = Div(1, y);",
    "y = Add(x, 1); y = Pow(y, -0.5);",
    "g = Mul(x, 0.1); y = Max(x, g);",
    "g = Sigmoid(x); y = Mul(x, g);",
    "g = Add(x, 3) activation=relu6; y = Mul(x, g); y = Div(y, 6);",
    "g = Add(x, 3) activation=relu6; y = Div(g, 6);",
    "g = Mul(x, 0.70710678); g = Erf(g); g = Add(g, 1); y = Mul(x, g); y = Mul(y, 0.5);",
    "w = const f32[1,2] 1 -2; k = const f32[2] 0 3; y = MatMul(x, w); y = Mul(y, k); y = Relu(y);",
    ("m = Reduce(x, [1]) kind=max keep_dims=1; e = Sub(x, m); e = Exp(e);"
     "s = Reduce(e, [1]) keep_dims=1; y = Div(e, s);"),
};

START_TEST(nan_and_infinity_are_kept) {
    const tn_model *model =
        script_model(test_format("x = input f32[5,1]; %s", special_number_scripts[_i]));
    tn_executable *original = script_compile(model, "all"),
                  *rewritten = script_compile(model, NULL);
    test_set_input(original, 0, "f32[5,1] nan inf -inf -0.0 1");
    test_set_input(rewritten, 0, "f32[5,1] nan inf -inf -0.0 1");
    test_assert_same(test_run(rewritten), test_run(original), 1e-5);
}
END_TEST

START_TEST(a_computed_target_is_kept_to) {
    const tn_model *model =
        script_model("x = input f32[?,?]; z = input f32[?]; s = Shape(x); b = Gather(s, [0]);"
                     "n = Shape(z); t = Concat(b, n, [2]); y = Reshape(x, t);");
    tn_executable *executable = test_compile(model, test_backends[_i], NULL);
    test_set_input(executable, 0, "f32[1,4] 1 2 3 4");
    test_set_input(executable, 1, "f32[2]");
    test_assert_tensor(test_run(executable), "f32[1,2,2] 1 2 3 4");
    test_set_input(executable, 1, "f32[3]");
    ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_MODEL, "cannot be reshaped");
    test_set_input(executable, 0, "f32[0,4]");
    test_assert_tensor(test_run(executable), "f32[0,3,2]");
}
END_TEST

/* The sums of 40,000 such products do not fit in 32 bits. */
START_TEST(a_deep_quantized_group_does_not_wrap) {
    const tn_model *model = script_model(
        "q = input u8[1,40000] {1@0}; x = Dequantize(q); w = const u8[40000,1] {1@0} 255;"
        "w = Dequantize(w); y = MatMul(x, w); y = Quantize(y) -> u8[] {2e7@0};");
    tn_executable *executable = test_compile(model, test_backends[_i], NULL);
    test_set_input(executable, 0, "u8[1,40000] {1@0} 255");
    test_assert_tensor(test_run(executable), "u8[1,1] 130");
}
END_TEST

/* The Pad that widens the shortcut is fused too, and there is nothing to read beyond its rows. */
START_TEST(a_narrow_residual_is_padded_with_zeros) {
    static const char *const weights[] = {"const f32[16,40] random",
                                          "const i8[16,40] {0.01@0} random"};
    for (int rows = 1; rows <= 9; rows += 4) {
        const tn_model *model = script_model(test_format(
            "x = input f32[%d,16]; z = input f32[%d,5]; w = %s; y = MatMul(x, w); z = Exp(z);"
            "p = const i32[2,2] 0 0 0 35; z = Pad(z, p); y = Add(y, z);",
            rows, rows, weights[_i]));
        test_assert_agree(script_compile(model, "all"), test_compile(model, "cpu", NULL), 1e-5);
    }
}
END_TEST

START_TEST(a_node_that_cannot_fold_fails_when_it_runs) {
    tn_executable *executable = script_compile(script_model("y = Gather([1,2], #7);"), NULL);
    ck_assert_str_eq(script_operators(executable), "Gather");
    ck_assert_int_ne(tn_executable_run(executable, &test_error), TN_OK);
}
END_TEST

START_TEST(a_small_constant_does_not_become_gigabytes) {
    const tn_model *model = script_model(
        test_format("x = input f32[?]; w = Expand(0.5, [40000,%d]); m = Reduce(w); y = Add(x, m);",
                    TEST_IS_32_BIT ? 6000 : 40000));
    ck_assert_str_eq(script_operators(test_compile(model, "interpreter", NULL)),
                     "Expand Reduce Add");
}
END_TEST

START_TEST(a_small_file_does_not_fold_into_half_a_gigabyte) {
    const char *path = test_temporary_path("small.json");
    tn_model *model = script_model("w = Expand(0.5, [1024,131072]); x = input f32[?,1024];"
                                   "y = MatMul(x, w);");
    ASSERT_OK(tn_model_save(model, path, &test_error));
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    tn_executable *executable = test_compile(TEST_KEEP(model, model), "cpu", NULL);
    ck_assert_str_eq(script_operators(executable), "Expand MatMul");
}
END_TEST

START_TEST(a_branch_that_cannot_run_is_left_alone) {
    const tn_model *model = script_model(
        "x = input f32[6]; c = input bool[];"
        "good = graph; a = input f32[?]; r = Neg(a); return r; end;"
        "bad = graph; a = input f32[?]; r = Reshape(a, [4]); r = Reshape(r, [2,2]); return r; end;"
        "y = If(c, x) then_branch=good else_branch=bad;");
    tn_executable *executable = script_compile(model, NULL);
    test_set_input(executable, 0, "f32[6] 2");
    test_set_input(executable, 1, "bool[] 1");
    test_assert_tensor(test_run(executable), "f32[6] -2");
    test_set_input(executable, 1, "bool[] 0");
    ck_assert_int_ne(tn_executable_run(executable, &test_error), TN_OK);
}
END_TEST

/* Both the sinking of the transpose and the death of the unread half go the whole length. */
START_TEST(long_chains_need_no_deep_stack) {
    enum {
        LENGTH = 50000
    };
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[2,3]");
    const tn_value *read = TEST_NODE(builder, TRANSPOSE, NULL, x), *unread = x;
    for (int i = 0; i < LENGTH; i++) {
        read = TEST_NODE(builder, NEG, NULL, read);
        unread = TEST_NODE(builder, EXP, NULL, unread);
    }
    tn_executable *executable =
        script_compile(test_finish(builder, TEST_NODE(builder, TRANSPOSE, NULL, read)), NULL);
    test_set_input(executable, 0, "f32[2,3] 1 2 3 4 5 6");
    test_assert_tensor(test_run(executable), "f32[2,3] 1 2 3 4 5 6");
}
END_TEST

START_TEST(any_allocation_may_fail) {
    const tn_model *model =
        script_model("x = input f32[1,4,6,6]; w = const f16[8,3,3,4] random; w = Cast(w) to=f32;"
                     "k = const f32[8,1,1] random; t = Transpose(x, [0,2,3,1]); y = Conv(t, w);"
                     "y = Transpose(y, [0,3,1,2]); y = Mul(y, k); g = Sigmoid(y); y = Mul(y, g);");
    ck_assert_str_eq(script_operators(test_compile(model, "cpu", NULL)),
                     "Transpose Conv Silu Transpose");
    tn_status status = TN_ERROR_MEMORY;
    for (size_t index = 0; status != TN_OK; index++) {
        tn_executable *executable = NULL;
        test_fail_allocation(index);
        status = tn_compile(model, NULL, &executable, &test_error);
        test_fail_allocation(SIZE_MAX);
        ck_assert_msg(status == TN_OK || status == TN_ERROR_MEMORY, "%s", test_error.message);
        tn_executable_release(executable);
    }
}
END_TEST

TEST_SUITE(rewriter) {
    tcase_add_test(tests, an_unknown_pass_is_refused_with_the_names);
    tcase_add_test(tests, outputs_keep_their_names);
    tcase_add_loop_test(tests, nan_and_infinity_are_kept, 0, TN_LENGTH(special_number_scripts));
    test_add_for_each_backend(tests, a_computed_target_is_kept_to);
    test_add_for_each_backend(tests, a_deep_quantized_group_does_not_wrap);
    tcase_add_loop_test(tests, a_narrow_residual_is_padded_with_zeros, 0, 2);
    tcase_add_test(tests, a_node_that_cannot_fold_fails_when_it_runs);
    tcase_add_test(tests, a_small_constant_does_not_become_gigabytes);
    tcase_add_test(tests, a_small_file_does_not_fold_into_half_a_gigabyte);
    tcase_add_test(tests, a_branch_that_cannot_run_is_left_alone);
    tcase_add_test(tests, long_chains_need_no_deep_stack);
    tcase_add_test(tests, any_allocation_may_fail);
}
