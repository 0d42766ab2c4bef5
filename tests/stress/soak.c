/* Long use leaves memory flat: the runtime's own count, and what the system sees. */
#include "base/poison.h"
#include "stress/subjects.h"

#include <stdio.h>

/* AddressSanitizer is slow, and holds on to freed memory. */
enum {
    RUNS = TN_POISONS ? 20000 : 1000000,
    CYCLES = TN_POISONS ? 300 : 10000,
    LENGTHS = 9,
    MOST_ADDED_PAGES = 64 /* a leak of 30 bytes in each cycle would pass this */
};

typedef struct usage {
    uint64_t allocated;
    test_pages pages;
} usage;

static usage measure(void) {
    usage now = {.pages = test_count_pages()};
    tn_runtime_memory(test_runtime, &now.allocated, NULL);
    return now;
}

static void assert_flat_since(usage before) {
    const usage after = measure();
    printf("allocated %+lld bytes; mapped %+ld pages, resident %+ld\n",
           (long long)(after.allocated - before.allocated),
           after.pages.mapped - before.pages.mapped, after.pages.resident - before.pages.resident);
    fflush(stdout);
    ck_assert_uint_eq(after.allocated, before.allocated);
    if (!TN_POISONS) {
        ck_assert_int_le(after.pages.mapped, before.pages.mapped + MOST_ADDED_PAGES);
        ck_assert_int_le(after.pages.resident, before.pages.resident + MOST_ADDED_PAGES);
    }
}

/* Check's own assertions each write to a file, so the loops only count. */
static size_t failed_runs(tn_executable *exe, const tn_model *model, size_t first, size_t count) {
    size_t failures = 0;
    uint64_t hash;
    for (size_t i = first; i < first + count; i++)
        failures +=
            subject_run(exe, tn_model_graph(model), 1 + (int64_t)(i % LENGTHS), &hash) != TN_OK;
    return failures;
}

START_TEST(many_runs_at_changing_shapes) {
    tn_model *model;
    ASSERT_OK(tn_model_load(test_runtime, subject_path(0), &model, &test_error));
    tn_executable *exe = test_compile(TEST_KEEP(model, model), test_backends[_i], NULL);
    ck_assert_uint_eq(failed_runs(exe, model, 0, 100), 0);
    const usage before = measure();
    ck_assert_uint_eq(failed_runs(exe, model, 0, RUNS), 0);
    assert_flat_since(before);
}
END_TEST

static size_t failed_cycles(const char *const *paths, size_t path_count, size_t count) {
    const tn_compile_options options = {sizeof options, .threads = 2};
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        tn_model *model;
        tn_executable *exe = NULL;
        failures += tn_model_load(test_runtime, paths[i % path_count], &model, NULL) != TN_OK ||
                    tn_compile(model, &options, &exe, NULL) != TN_OK ||
                    failed_runs(exe, model, i / path_count, 2) > 0;
        tn_executable_release(exe);
        tn_model_release(model);
    }
    return failures;
}

START_TEST(many_cycles_of_load_and_release) {
    const char *paths[SUBJECT_COUNT];
    size_t count = 0;
    while (count < SUBJECT_COUNT && (paths[count] = subject_path(count)))
        count++;
    ck_assert_uint_eq(failed_cycles(paths, count, 4 * count * LENGTHS), 0);
    const usage before = measure();
    ck_assert_uint_eq(failed_cycles(paths, count, CYCLES), 0);
    assert_flat_since(before);
}
END_TEST

TEST_SUITE(soak) {
    test_add_for_each_backend(tests, many_runs_at_changing_shapes);
    tcase_add_test(tests, many_cycles_of_load_and_release);
}
