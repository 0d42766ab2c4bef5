/* f16 models on a backend that has only f32 kernels. */
#include "script.h"

#define LAYER "x = input f16[3,8]; w = const f16[8,8] random; y = MatMul(x, w);"

static const script_row rows[] = {
    {LAYER "z = Tanh(y); t = Transpose(z); u = Softmax(t);",
     "Cast MatMul Tanh Transpose Softmax Cast"},
    /* A value that is also an output is narrowed only for that. */
    {LAYER "z = Tanh(y); return y z;", "Cast MatMul Cast Tanh Cast"},
    /* The model's own rounding stays. */
    {"a = input f32[3,8]; x = Cast(a) to=f16; w = const f16[8,8] random; y = MatMul(x, w);"
     "z = Cast(y) to=f32;",
     "Cast Cast MatMul"},
    /* Rows are taken from a table before they are widened. */
    {"a = input f16[9,8]; x = Gather(a, [1,2]); w = const f16[8,8] random; y = MatMul(x, w);",
     "Gather Cast MatMul Cast"},
    {"x = input f16[3,8]; y = Tanh(x);", "Tanh"},
    {"x = input f16[3,8]; t = Tanh(x); y = Reduce(t, [1]);", "Cast Tanh Reduce Cast"},
};

START_TEST(layers_in_f16_are_computed_in_f32) {
    const tn_model *model = script_model(rows[_i].script);
    tn_executable *reference = script_compile(model, NULL),
                  *tuned = test_compile(model, "cpu", NULL);
    ck_assert_str_eq(script_operators(tuned), rows[_i].operators);
    test_assert_agree(reference, tuned, 2e-3);
}
END_TEST

START_TEST(a_backend_that_takes_f16_gets_it) {
    const tn_model *model = script_model(LAYER);
    const tn_compile_options without = {.disabled_passes = "halves"};
    ck_assert_str_eq(script_operators(script_compile(model, NULL)), "MatMul");
    ck_assert_str_eq(script_operators(test_compile(model, "cpu", &without)), "MatMul");
}
END_TEST

TEST_SUITE(halves) {
    tcase_add_loop_test(tests, layers_in_f16_are_computed_in_f32, 0, TN_LENGTH(rows));
    tcase_add_test(tests, a_backend_that_takes_f16_gets_it);
}
