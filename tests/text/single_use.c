/* A model that is loaded for one compile gives its weights up to it. */
#include "cli/tool.h"
#include "tenon/language.h"

static tn_model *load(bool single_use) {
    const tn_language_options options = {sizeof options, .quantize = TN_Q8_0,
                                         .single_use = single_use};
    tn_model *model;
    ASSERT_OK(tn_model_load_language(test_runtime, source_path("tests/text/data/folder"), &options,
                                     &model, &test_error));
    return TEST_KEEP(model, model);
}

START_TEST(rounded_weights_are_not_kept_beside_their_packed_form) {
    uint64_t memory[4];
    const tn_tensor *logits[2];
    for (size_t i = 0; i < 2; i++) {
        const tn_model *model = load(i);
        tn_runtime_memory(test_runtime, &memory[2 * i], NULL);
        tn_executable *executable = test_compile(model, "cpu:threads=1", NULL);
        tn_runtime_memory(test_runtime, &memory[2 * i + 1], NULL);
        test_set_input(executable, 0, "i32[2] 1 5");
        test_set_input(executable, 1, "i64[2] 0 1");
        test_set_input(executable, 2, "i64[1] 1");
        logits[i] = test_run(executable);
    }
    test_assert_same(logits[1], logits[0], 0);
    const uint64_t one_matrix = (uint64_t)32 * 34;
    ck_assert_uint_lt(memory[3] - memory[2] + 4 * one_matrix, memory[1] - memory[0]);
}

START_TEST(a_second_use_is_refused) {
    const tn_model *model = load(true);
    tn_executable *second;
    test_compile(model, "interpreter", NULL);
    ck_assert_ptr_nonnull(tn_model_find_metadata(model, "language.context"));
    ASSERT_FAILS(tn_compile(model, NULL, &second, &test_error), TN_ERROR_ARGUMENT, "single use");
    ASSERT_FAILS(tn_model_save(model, test_temporary_path("model.json"), &test_error),
                 TN_ERROR_ARGUMENT, "single use");
}

TEST_SUITE(single_use) {
    tcase_add_test(tests, rounded_weights_are_not_kept_beside_their_packed_form);
    tcase_add_test(tests, a_second_use_is_refused);
}
