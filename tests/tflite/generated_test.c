/* Every operator and type, against what TensorFlow's reference kernels or NumPy gave. */
#include "tflite/cases.h"

#include <stdlib.h>

static void check_case(size_t index, const char *backend) {
    const stored_case stored = stored_case_at(index);
    if (stored.error[0] == '\0') {
        stored_case_check(&stored, test_compile(stored_case_load(&stored), backend, NULL));
        return;
    }
    tn_model *model;
    ck_assert_int_ne(tn_model_load_memory(test_runtime, stored.model.data, stored.model.size,
                                          TN_BORROW, &model, &test_error),
                     TN_OK);
    const bool is_vast = TEST_IS_32_BIT && strstr(stored.name, "vast");
    ck_assert_msg(strstr(test_error.message, is_vast ? "too large" : stored.error), "%s",
                  test_error.message);
}

START_TEST(cases_pass) {
    check_case((size_t)_i, "interpreter");
    check_case((size_t)_i, "cpu");
}
END_TEST

TEST_SUITE(generated) {
    /* Each case is a test of its own name. */
    static TTest *named;
    named = calloc(stored_case_count(), sizeof *named);
    for (int i = 0; named && i < (int)stored_case_count(); i++) {
        named[i] = *cases_pass;
        named[i].name = stored_case_at((size_t)i).name;
        tcase_add_loop_test(tests, &named[i], i, i + 1);
    }
}
