/* Language models on the opencl backend. */
#define _POSIX_C_SOURCE 200809L
#include "cache_folder.h"
#include "support/models.h"

static void assert_in_the_first_region(void *context, const tn_placement *placed) {
    (void)context;
    ck_assert_int_le(placed->region, 0);
}

static const tn_tensor *feed(tn_executable *exe, const char *tokens, const char *positions) {
    test_set_input(exe, 0, tokens);
    test_set_input(exe, 1, positions);
    test_set_input(exe, 2, "i64[1] -1");
    return test_run(exe);
}

START_TEST(a_decoder_is_one_region_whose_cache_lasts) {
    static const tn_dtype caches[] = {TN_F32, TN_F16, TN_BF16};
    const char *path = test_data_path("language/gemma2_q8_0");
    const tn_language_options settings = {sizeof settings, 80, caches[_i]};
    tn_model *model;
    if (!path)
        return;
    ASSERT_OK(tn_model_load_language(test_runtime, path, &settings, &model, &test_error));
    tn_executable *reference = test_compile(TEST_KEEP(model, model), "interpreter", NULL);
    tn_executable *exe = test_compile(model, "opencl", &(tn_compile_options){.no_fallback = true});
    tn_executable_list_placements(exe, assert_in_the_first_region, NULL);
    const double tolerance = caches[_i] == TN_F32 ? 1e-4 : 2e-2; /* a rounding may go either way */
    test_assert_same(feed(exe, "i32[3] 5 9 2", "i64[3] 0 1 2"),
                     feed(reference, "i32[3] 5 9 2", "i64[3] 0 1 2"), tolerance);
    for (int i = 3; i < 6; i++) {
        const char *token = test_format("i32[1] %d", i), *position = test_format("i64[1] %d", i);
        test_assert_same(feed(exe, token, position), feed(reference, token, position), tolerance);
    }
    const size_t allocations = test_allocations();
    test_run(exe);
    ck_assert_uint_eq(test_allocations(), allocations);

    /* Neither mistake may spoil the cache. */
    test_set_input(exe, 0, "i32[1] 1000000");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT, "index 1000000 is out of");
    test_set_input(exe, 0, "i32[1] 1");
    test_set_input(exe, 1, "i64[1] 80");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT,
                 "from step 80 on do not fit");
    test_assert_same(feed(exe, "i32[1] 7", "i64[1] 6"), feed(reference, "i32[1] 7", "i64[1] 6"),
                     tolerance);
}
END_TEST

/* Each type of cache grows, and is read by more keys than a work-group has items. */
START_TEST(a_narrow_cache_agrees) {
    static const tn_dtype types[] = {TN_F16, TN_BF16, TN_I8, TN_Q8_0};
    const tn_attention_attrs attrs = {.masking = _i % 2 ? TN_MASKING_SELECTED : TN_MASKING_GUARDED,
                                      .clears_nan = _i == 1};
    tn_builder *b = test_builder();
    tn_type type = test_type("f32[2,100,96]");
    type.dtype = types[_i];
    const tn_variable_attrs variable = {tn_builder_variable(b, "cache", &type, NULL, 0)};
    const tn_value *cache = TEST_NODE(
        b, UPDATE_CACHE, NULL, test_add_node(b, TN_OP_READ_VARIABLE, &variable, NULL, NULL, 0),
        test_input(b, "f32[2,90,96]"), test_constant(b, "i64[2] 3 40"),
        test_constant(b, "i64[] 140"));
    const tn_value *y =
        TEST_NODE(b, BANDED_ATTENTION, &attrs, test_input(b, "f32[4,3,96]"), cache, cache,
                  test_constant(b, _i % 2 ? "f32[] -inf" : "f32[] 1"), test_constant(b, "i64[] 2"),
                  test_constant(b, "i64[3,1] 1 70 200"), NULL, NULL,
                  test_constant(b, "f32[4,1,1] 0 nan -inf 2"));
    const tn_model *model = test_finish(b, y);
    test_assert_agree(test_compile(model, "interpreter", NULL),
                      test_compile(model, "opencl", &(tn_compile_options){.no_fallback = true}),
                      1e-5);
}
END_TEST

TEST_SUITE(decoding) {
    tcase_add_checked_fixture(tests, use_the_build_folder_as_cache, NULL);
    tcase_add_loop_test(tests, a_decoder_is_one_region_whose_cache_lasts, 0, 3);
    tcase_add_loop_test(tests, a_narrow_cache_agrees, 0, 4);
}
