/* The converter's models and the trained networks in the shared data, through `tenon check`. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *folder;
    const char *summary;
} collections[] = {
    {"tflite-ops", "406 passed, 0 failed\n"},
    {"exporters/litert-torch", "8 passed, 0 failed\n"},
    {"exporters/keras/label_lookup", "1 passed, 0 failed\n"},
    {"exporters/keras/string_lookup", "1 passed, 0 failed\n"},
    {"models/advanced", "11 passed, 0 failed\n"},
};

static const char *const backends[] = {"interpreter", "cpu"};

START_TEST(every_case_passes) {
    const size_t row = (size_t)_i / TN_LENGTH(backends);
    const char *path = test_data_path(collections[row].folder);
    if (!path)
        return;
    const char *program = test_format("%s/tenon" TEST_PROGRAM_SUFFIX, getenv("TENON_BUILD_DIR"));
    const char *out = test_temporary_path("out"),
               *backend = backends[(size_t)_i % TN_LENGTH(backends)];
    const int status =
        test_run_program((const char *[]){program, "check", path, "-b", backend, NULL}, out,
                         test_temporary_path("err"));
    FILE *output = fopen(out, "rb");
    ck_assert_ptr_nonnull(output);
    char line[2048] = "";
    while (fgets(line, sizeof line, output))
        ck_assert_msg(strncmp(line, "FAIL", 4) != 0, "%s", line);
    fclose(output);
    ck_assert_int_eq(status, 0);
    ck_assert_str_eq(line, collections[row].summary);
}
END_TEST

TEST_SUITE(shared) {
    tcase_add_loop_test(tests, every_case_passes, 0, TN_LENGTH(collections) * TN_LENGTH(backends));
}
