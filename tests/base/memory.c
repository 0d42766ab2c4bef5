#include "base/blob.h"
#include "base/name_map.h"
#include "base/runtime.h"
#include "support/support.h"
#include "tenon/plugin.h"

START_TEST(the_heap_counts_and_enforces_its_limit) {
    const tn_runtime_options options = {sizeof options, .max_memory = 100000};
    tn_runtime *runtime;
    uint64_t before, now, peak;
    ASSERT_OK(tn_runtime_create(&options, &runtime, &test_error));
    tn_runtime_memory(runtime, &before, NULL);
    void *memory = tn_alloc_aligned(&runtime->heap, 60000, &test_error);
    ck_assert_uint_eq((uintptr_t)memory % TN_ALIGNMENT, 0);
    ck_assert_ptr_null(tn_alloc(&runtime->heap, 60000, 1, &test_error));
    ASSERT_FAILS(test_error.code, TN_ERROR_MEMORY, "memory limit of 100000");
    tn_free(&runtime->heap, memory);
    tn_runtime_memory(runtime, &now, &peak);
    ck_assert_uint_eq(now, before);
    ck_assert_uint_eq(peak, before + 60000);
    tn_runtime_release(runtime);
}
END_TEST

START_TEST(sizes_that_overflow_are_refused) {
    ck_assert_ptr_null(tn_alloc(&test_runtime->heap, SIZE_MAX / 2, 4, &test_error));
    ck_assert_ptr_null(tn_alloc_aligned(&test_runtime->heap, UINT64_MAX, &test_error));
    ASSERT_FAILS(test_error.code, TN_ERROR_MEMORY, "out of memory");
}
END_TEST

START_TEST(a_pool_reuses_its_blobs) {
    tn_blob_pool pool = {&test_runtime->heap, .recycles = true};
    tn_blob *first = tn_blob_create(&pool, 1000, &test_error);
    tn_blob_release(first);
    const size_t allocations = test_allocations();
    ck_assert_ptr_eq(tn_blob_create(&pool, 100, &test_error), first);
    ck_assert_uint_eq(test_allocations(), allocations);
    tn_blob_release(first);
    tn_blob_pool_clear(&pool);
    ck_assert_uint_eq(pool.bytes, 0);
}
END_TEST

START_TEST(a_name_map_finds_what_it_was_given) {
    tn_name_map map = {&test_runtime->heap};
    const char *names[300];
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        names[i] = i ? test_format("name %zu", i) : "";
        ASSERT_OK(tn_name_map_put(&map, names[i], strlen(names[i]), &names[i], &test_error));
    }
    for (size_t i = 0; i < TN_LENGTH(names); i++)
        ck_assert_ptr_eq(tn_name_map_get(&map, names[i], strlen(names[i])), &names[i]);
    ck_assert_ptr_null(tn_name_map_get(&map, "name 1", 5));
    tn_name_map_clear(&map);
}
END_TEST

START_TEST(option_structs_may_be_older_or_newer) {
    struct {
        tn_runtime_options known;
        size_t later_field;
    } options = {{sizeof options}, 0};
    tn_runtime *runtime;
    ASSERT_OK(tn_runtime_create(&options.known, &runtime, &test_error));
    tn_runtime_release(runtime);
    options.later_field = 1;
    ASSERT_FAILS(tn_runtime_create(&options.known, &runtime, &test_error), TN_ERROR_UNSUPPORTED,
                 "does not have");
    options.known = (tn_runtime_options){offsetof(tn_runtime_options, max_memory), .max_memory = 1};
    ASSERT_OK(tn_runtime_create(&options.known, &runtime, &test_error));
    tn_runtime_release(runtime);
    options.known.size = 0;
    ASSERT_FAILS(tn_runtime_create(&options.known, &runtime, &test_error), TN_ERROR_ARGUMENT,
                 "sizeof");
}
END_TEST

TEST_SUITE(memory) {
    tcase_add_test(tests, the_heap_counts_and_enforces_its_limit);
    tcase_add_test(tests, sizes_that_overflow_are_refused);
    tcase_add_test(tests, a_pool_reuses_its_blobs);
    tcase_add_test(tests, a_name_map_finds_what_it_was_given);
    tcase_add_test(tests, option_structs_may_be_older_or_newer);
}
