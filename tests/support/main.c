/* The main function of every test program. */
#define _GNU_SOURCE

#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SUITES = 64,
    TIMEOUT_SECONDS = 600
};

static struct {
    const char *name;
    void (*add_tests)(TCase *tests);
} suites[MOST_SUITES];
static size_t suite_count;

void test_register_suite(const char *name, void (*add_tests)(TCase *tests)) {
    if (suite_count == MOST_SUITES)
        abort();
    suites[suite_count].name = name;
    suites[suite_count++].add_tests = add_tests;
}

int main(void) {
    setenv("TENON_BUILD_DIR", TEST_BUILD_DIR, 0);
    setenv("TENON_SOURCE_DIR", TEST_SOURCE_DIR, 0);
    setenv("TENON_BACKEND_PATH", TEST_BUILD_DIR TN_LIST_SEPARATOR TEST_BUILD_DIR "/tests/cpu", 0);
    SRunner *runner = srunner_create(NULL);
    for (size_t i = 0; i < suite_count; i++) {
        Suite *suite = suite_create(suites[i].name);
        TCase *tests = tcase_create(suites[i].name);
        tcase_add_checked_fixture(tests, test_begin, test_tear_down);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        suites[i].add_tests(tests);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    printf("%d passed, %d failed\n", srunner_ntests_run(runner) - failed, failed);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
