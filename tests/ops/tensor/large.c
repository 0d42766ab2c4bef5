/* Sizes beyond the runs, strips and heaps that the kernels work in. */
#include "support/models.h"

#include <stdlib.h>

/* Runs a model of one input, and returns the contents of its outputs through `results`. */
static const void *run_on(tn_builder *builder, const char *input, const void **results,
                          size_t result_count) {
    tn_executable *executable = test_compile(test_finish(builder, NULL), "interpreter", NULL);
    test_set_input(executable, 0, input);
    test_run(executable);
    for (size_t i = 0; i < result_count; i++)
        results[i] = tn_tensor_data(tn_executable_output(executable, i));
    return tn_tensor_data(tn_executable_input(executable, 0));
}

static void output_all(tn_builder *builder, const tn_value *first) {
    for (size_t i = 0; i < first->producer->output_count; i++)
        tn_builder_output(builder, NULL, first->producer->outputs[i]);
}

START_TEST(transposes_in_strips) {
    tn_builder *builder = test_builder();
    const tn_value *order = test_constant(builder, "i32[3] 0 2 1");
    const void *result;
    output_all(builder,
               TEST_NODE(builder, TRANSPOSE, NULL, test_input(builder, "i32[2,70,45]"), order));
    const int32_t *x = run_on(builder, "i32[2,70,45] random", &result, 1), *y = result;
    for (int batch = 0; batch < 2; batch++)
        for (int row = 0; row < 70; row++)
            for (int column = 0; column < 45; column++)
                ck_assert_int_eq(y[(batch * 45 + column) * 70 + row],
                                 x[(batch * 70 + row) * 45 + column]);
}
END_TEST

START_TEST(reduces_across_a_kept_axis) {
    tn_builder *builder = test_builder();
    const tn_value *axes = test_constant(builder, "i32[2] 0 2");
    const void *result;
    int32_t sums[3] = {0};
    output_all(builder, TEST_NODE(builder, REDUCE, NULL, test_input(builder, "i32[5,3,37]"), axes));
    const int32_t *x = run_on(builder, "i32[5,3,37] random -99 99", &result, 1);
    for (int i = 0; i < 5 * 3 * 37; i++)
        sums[i / 37 % 3] += x[i];
    ck_assert_mem_eq(result, sums, sizeof sums);
}
END_TEST

START_TEST(top_k_gives_each_element_its_rank) {
    tn_builder *builder = test_builder();
    const tn_value *k = test_constant(builder, "i32[] 77");
    const void *results[2];
    output_all(builder, TEST_NODE(builder, TOP_K, NULL, test_input(builder, "i32[500]"), k));
    const int32_t *x = run_on(builder, "i32[500] random 0 99", results, 2), *values = results[0];
    const int64_t *indices = results[1];
    for (int rank = 0; rank < 77; rank++) {
        int better = 0;
        for (int i = 0; i < 500; i++)
            better += x[i] > values[rank] || (x[i] == values[rank] && i < indices[rank]);
        ck_assert_int_eq(better, rank);
        ck_assert_int_eq(x[indices[rank]], values[rank]);
    }
}
END_TEST

START_TEST(unique_numbers_groups_as_they_appear) {
    tn_builder *builder = test_builder();
    const void *results[4];
    int64_t group_of[256], counts[256] = {0}, found = 0;
    output_all(builder, TEST_NODE(builder, UNIQUE, NULL, test_input(builder, "u8[600]")));
    const uint8_t *x = run_on(builder, "u8[600] random", results, 4), *values = results[0];
    const int64_t *firsts = results[1], *groups = results[2];
    memset(group_of, -1, sizeof group_of);
    for (int i = 0; i < 600; i++) {
        if (group_of[x[i]] < 0) {
            ck_assert_int_eq(values[found], x[i]);
            ck_assert_int_eq(firsts[found], i);
            group_of[x[i]] = found++;
        }
        ck_assert_int_eq(groups[i], group_of[x[i]]);
        counts[groups[i]]++;
    }
    ck_assert_mem_eq(results[3], counts, found * sizeof counts[0]);
}
END_TEST

/* The table is never written, but for its last row, so the system gives it almost no memory. */
START_TEST(gathers_from_beyond_2_to_the_31) {
    const size_t size = ((size_t)1 << 31) + 4;
    uint8_t *table = sizeof size > 4 ? calloc(size, 1) : NULL;
    if (!table)
        return;
    table[size - 1] = 7;
    tn_builder *builder = test_builder();
    const tn_value *last = test_constant(builder, "i32[] 536870912");
    const tn_value *y = TEST_NODE(builder, GATHER, NULL, test_input(builder, "u8[?,4]"), last);
    tn_executable *executable = test_compile(test_finish(builder, y), "interpreter", NULL);
    const tn_type type = test_type("u8[536870913,4]");
    tn_tensor *input;
    ASSERT_OK(tn_tensor_wrap(test_runtime, &type, table, size, &input, &test_error));
    ASSERT_OK(tn_executable_bind_input(executable, 0, TEST_KEEP(tensor, input), &test_error));
    test_assert_tensor(test_run(executable), "u8[4] 0 0 0 7");
    free(table);
}
END_TEST

TEST_SUITE(large) {
    tcase_add_test(tests, transposes_in_strips);
    tcase_add_test(tests, reduces_across_a_kept_axis);
    tcase_add_test(tests, top_k_gives_each_element_its_rank);
    tcase_add_test(tests, unique_numbers_groups_as_they_appear);
    tcase_add_test(tests, gathers_from_beyond_2_to_the_31);
}
