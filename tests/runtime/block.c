/* Running in one block of the caller's memory. */
#include "base/block.h"

#include "support/models.h"

#include <stdlib.h>

START_TEST(pieces_never_overlap_and_all_come_back) {
    enum {
        SIZE = 1 << 16,
        SLOTS = 40
    };
    uint8_t *memory = test_keep(malloc(SIZE), free), *pieces[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    tn_allocator block;
    ASSERT_OK(tn_block_allocator(memory, SIZE, &block, &test_error));
    for (size_t round = 0; round < 20000 + SLOTS; round++) {
        const size_t slot = round < 20000 ? test_random() % SLOTS : round - 20000;
        for (size_t i = 0; pieces[slot] && i < sizes[slot]; i++)
            if (pieces[slot][i] != slot)
                ck_abort_msg("piece %zu was overwritten in round %zu", slot, round);
        if (pieces[slot])
            block.release(block.context, pieces[slot]);
        sizes[slot] = test_random() % 3000;
        pieces[slot] = round < 20000 ? block.allocate(block.context, sizes[slot]) : NULL;
        if (pieces[slot])
            memset(pieces[slot], (int)slot, sizes[slot]);
    }
    ck_assert_ptr_nonnull(block.allocate(block.context, SIZE - 128));
}
END_TEST

/* Gives the size that the runtime says it needs, if there was one. */
static tn_status run_in_block(const char *path, size_t size, size_t *needed) {
    const tn_runtime_options options = {sizeof options, .block = malloc(size), .block_size = size};
    tn_runtime *runtime;
    tn_model *model = NULL;
    tn_executable *exe = NULL;
    const tn_compile_options batch_of_one = {
        sizeof batch_of_one, .input_shapes = &(const tn_shape *){&(tn_shape){4, {1, 8, 8, 1}}},
        .input_shape_count = 1};
    const bool failed = tn_runtime_create(&options, &runtime, &test_error) ||
                        tn_model_load(runtime, path, &model, &test_error) ||
                        tn_compile(model, &batch_of_one, &exe, &test_error) ||
                        tn_executable_run(exe, &test_error);
    *needed = runtime ? tn_runtime_block_needed(runtime) : 0;
    tn_executable_release(exe);
    tn_model_release(model);
    tn_runtime_release(runtime);
    free(options.block);
    return failed ? test_error.code : TN_OK;
}

START_TEST(the_size_needed_is_enough_and_any_less_is_an_error) {
    const char *path = test_format("%s/tools/demo/digits.json", getenv("TENON_SOURCE_DIR"));
    size_t needed, again;
    ASSERT_OK(run_in_block(path, 1 << 22, &needed));
    ASSERT_OK(run_in_block(path, needed, &again));
    ck_assert_uint_eq(again, needed);
    for (size_t size = 1; size < needed; size += needed / 100)
        ASSERT_FAILS(run_in_block(path, size, &again), TN_ERROR_MEMORY, "out of memory");
    ASSERT_FAILS(run_in_block(path, needed - 1, &again), TN_ERROR_MEMORY, "out of memory");
    ck_assert_uint_eq(tn_runtime_block_needed(test_runtime), 0);
}
END_TEST

TEST_SUITE(block) {
    tcase_add_test(tests, pieces_never_overlap_and_all_come_back);
    tcase_add_test(tests, the_size_needed_is_enough_and_any_less_is_an_error);
}
