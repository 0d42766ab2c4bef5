/* Damaged files and failed allocations end in a message of one line. TENON_TFLITE_MUTATIONS sets
 * how many changed copies of each model are tried. */
#include "tflite/cases.h"

#include <stdlib.h>

enum {
    GROUPS = 8
};

static void assert_one_line(void) {
    ck_assert(test_error.message[0] != '\0' && !strchr(test_error.message, '\n'));
}

/* The copy has no slack, so that a sanitizer sees any read beyond it. */
static uint8_t *copy_of(tn_bytes bytes, size_t size) {
    uint8_t *copy = malloc(size);
    ck_assert_ptr_nonnull(copy);
    return memcpy(copy, bytes.data, size);
}

static const char *const samples[] = {
    "CONV_2D qi8",
    "variables",
    "signatures",
    "WHILE swaps",
    "FULLY_CONNECTED blockwise",
    "DENSIFY f16",
    "TFLite_Detection",
    "ATTENTION",
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM qi8",
    "STRIDED_SLICE",
    "STABLEHLO_COMPOSITE",
    "STABLEHLO_SCATTER",
    "STABLEHLO_REDUCE_WINDOW",
    "FlexTensorList",
    "STABLEHLO_CASE of 5",
    "STABLEHLO_SORT rising",
    "STABLEHLO_RNG",
    "CAST of Huffman",
    "MX type",
    "FlexMfcc",
};

/* The last bytes of a file may be padding. */
START_TEST(a_truncated_file_is_called_so) {
    const tn_bytes bytes = stored_case_named(samples[_i]).model;
    for (size_t size = 8; size + 8 < bytes.size; size += 3) {
        uint8_t *copy = copy_of(bytes, size);
        tn_model *model;
        ASSERT_FAILS(tn_model_load_memory(test_runtime, copy, size, TN_BORROW, &model, &test_error),
                     TN_ERROR_FORMAT, "truncated or damaged");
        free(copy);
    }
}
END_TEST

START_TEST(each_allocation_may_fail) {
    const tn_bytes bytes = stored_case_named(samples[_i]).model;
    tn_model *model = NULL;
    tn_status status = TN_ERROR_MEMORY;
    for (size_t index = 0; status == TN_ERROR_MEMORY; index++) {
        test_fail_allocation(index);
        status = tn_model_load_memory(test_runtime, bytes.data, bytes.size, TN_BORROW, &model,
                                      &test_error);
    }
    test_fail_allocation(SIZE_MAX);
    ASSERT_OK(status);
    tn_model_release(model);
}
END_TEST

static tn_status load_and_run(tn_runtime *runtime, tn_backend *backend, tn_bytes bytes) {
    const tn_compile_options options = {sizeof options, &backend, 1};
    tn_model *model = NULL;
    tn_executable *executable = NULL;
    tn_status status =
        tn_model_load_memory(runtime, bytes.data, bytes.size, TN_BORROW, &model, &test_error);
    if (status == TN_OK)
        status = tn_compile(model, &options, &executable, &test_error);
    if (status == TN_OK) {
        tn_executable_set_timeout(executable, 0.02);
        status = tn_executable_run(executable, &test_error);
    }
    tn_executable_release(executable);
    tn_model_release(model);
    return status;
}

static void mutate(uint8_t *bytes, size_t size) {
    static const uint8_t telling[] = {0, 1, 2, 3, 4, 9, 0x7f, 0x80, 0xff};
    for (int64_t left = test_random_in(1, 3); left > 0; left--) {
        const size_t at = test_random() % size;
        const uint8_t byte = telling[test_random() % sizeof telling];
        if (test_random() % 4 == 0 && at / 4 * 4 + 4 <= size)
            memset(bytes + at / 4 * 4, byte, 4);
        else
            bytes[at] = test_random() % 2 ? byte : (uint8_t)test_random();
    }
}

START_TEST(a_changed_file_runs_or_is_refused) {
    const tn_runtime_options options = {sizeof options, .max_memory = 4 << 20};
    const char *asked = getenv("TENON_TFLITE_MUTATIONS");
    const long mutations = asked ? strtol(asked, NULL, 10) : 10;
    tn_runtime *runtime;
    tn_backend *backend;
    ASSERT_OK(tn_runtime_create(&options, &runtime, &test_error));
    ASSERT_OK(tn_backend_create(runtime, "interpreter:threads=1", &backend, &test_error));
    for (size_t index = (size_t)_i; index < stored_case_count(); index += GROUPS) {
        const tn_bytes bytes = stored_case_at(index).model;
        for (long i = 0; i < mutations; i++) {
            uint8_t *copy = copy_of(bytes, bytes.size);
            mutate(copy, bytes.size);
            test_error.message[0] = '\0';
            if (load_and_run(runtime, backend, (tn_bytes){copy, bytes.size}) != TN_OK)
                assert_one_line();
            free(copy);
        }
    }
    tn_backend_release(backend);
    tn_runtime_release(runtime);
}
END_TEST

TEST_SUITE(damage) {
    tcase_add_loop_test(tests, a_truncated_file_is_called_so, 0, TN_LENGTH(samples));
    tcase_add_loop_test(tests, each_allocation_may_fail, 0, TN_LENGTH(samples));
    tcase_add_loop_test(tests, a_changed_file_runs_or_is_refused, 0, GROUPS);
}
