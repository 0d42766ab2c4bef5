/* What every test program shares. A test file ends with its suite:
 *
 *     TEST_SUITE(pooling) {
 *         tcase_add_test(tests, max_keeps_nan);
 *         tcase_add_loop_test(tests, windows_are_right, 0, TN_LENGTH(rows));
 *     }
 *
 * Each test runs in its own process, but on Windows. Run one file's with CK_RUN_SUITE=pooling. */
#ifndef TENON_TESTS_SUPPORT_H
#define TENON_TESTS_SUPPORT_H

#include "base/checked.h"
#include "support/system.h"
#include "tenon/tenon.h"

#include <check.h>

/* There, shapes of gigabytes are refused as too large before anything else is asked of them. */
#define TEST_IS_32_BIT (SIZE_MAX == UINT32_MAX)

void test_register_suite(const char *name, void (*add_tests)(TCase *tests));

#define TEST_SUITE(name)                                                                           \
    static void add_tests(TCase *tests);                                                           \
    __attribute__((constructor)) static void register_suite(void) {                                \
        test_register_suite(#name, add_tests);                                                     \
    }                                                                                              \
    static void add_tests(TCase *tests)

void test_begin(void);
void test_set_up(void);
void test_tear_down(void);

/* Made before each test. A test fails if anything is still allocated from it at the end. */
extern tn_runtime *test_runtime;

/* Pass &test_error to calls within the two assertions below. */
extern tn_error test_error;

#define ASSERT_OK(call) ck_assert_msg((call) == TN_OK, "%s: %s", #call, test_error.message)
#define ASSERT_FAILS(call, code, text) test_assert_fails(call, code, text, __FILE__, __LINE__)
void test_assert_fails(tn_status got, tn_status code, const char *text, const char *file, int line);

/* Releases an object when the test ends, and returns it: TEST_KEEP(model, loaded). */
#define TEST_KEEP(kind, object) test_keep(object, test_release_##kind)
void *test_keep(void *object, void (*release)(void *));
void test_release_model(void *model);
void test_release_executable(void *executable);
void test_release_tensor(void *tensor);
void test_release_backend(void *backend);
void test_release_builder(void *builder);

/* How many allocations test_runtime has made. */
size_t test_allocations(void);

/* Makes its allocation number `index`, counted from now, fail. SIZE_MAX makes none fail. */
void test_fail_allocation(size_t index);

/* Tries a call again if it runs out of memory, since a failure must leave its objects usable. */
#define RETRIED(call)                                                                              \
    do {                                                                                           \
        const tn_status first_try = (call);                                                        \
        if (first_try != TN_OK) {                                                                  \
            ASSERT_FAILS(first_try, TN_ERROR_MEMORY, "memory");                                    \
            ASSERT_OK(call);                                                                       \
        }                                                                                          \
    } while (0)

/* These strings last until the test ends. */
const char *test_format(const char *format, ...) TN_PRINTF(1);
/* A path in the shared data: TENON_TEST_DATA or ../shared. If that is absent, says that the test
 * is skipped and returns NULL. */
const char *test_data_path(const char *relative);
/* A path in a folder that is removed when the test ends. */
const char *test_temporary_path(const char *name);

/* Loads a model whose file has vast holes. On Windows it is mapped, since a snapshot fills them. */
tn_model *test_load_sparse(const char *path);

/* Writes a file for the fuzz targets to start from, if TENON_TEST_SEEDS names a folder. Finished
 * models and temporary files go there by themselves. */
void test_leave_seed(const char *extension, tn_bytes contents);

/* Seeded afresh for each test. */
void test_seed(uint64_t seed);
uint32_t test_random(void);
int64_t test_random_in(int64_t low, int64_t high); /* both included */

#endif
