#include "support/models.h"

static const tn_value *typed_input(tn_builder *b, const char *text, tn_kind kind) {
    tn_type type = test_type(text);
    type.kind = kind;
    return tn_builder_input(b, NULL, &type);
}

START_TEST(items_are_inserted_and_erased) {
    tn_builder *b = test_builder();
    const tn_value *list = typed_input(b, "f32[?]", TN_KIND_SEQUENCE), *at = test_input(b, "i32[]");
    list = TEST_NODE(b, SEQUENCE_INSERT, NULL, list, test_constant(b, "f32[1] 9"), at);
    tn_builder_output(b, "rest", TEST_NODE(b, SEQUENCE_ERASE, NULL, list));
    tn_builder_output(b, NULL, TEST_NODE(b, SEQUENCE_CONCAT, NULL, list));
    tn_builder_output(b, NULL, TEST_NODE(b, SEQUENCE_LENGTH, NULL, list));
    tn_executable *exe = test_compile(test_finish(b, NULL), "cpu", NULL);
    ck_assert_uint_eq(tn_tensor_item_count(test_run(exe)), 0);

    tn_tensor *input = tn_executable_input(exe, 0);
    ASSERT_OK(tn_tensor_append(input, test_tensor("f32[2] 1 2"), &test_error));
    ASSERT_OK(tn_tensor_append(input, test_tensor("f32[1] 3"), &test_error));
    ASSERT_FAILS(tn_tensor_append(input, test_tensor("f32[] 3"), &test_error), TN_ERROR_ARGUMENT,
                 "does not fit [?]");
    test_set_input(exe, 1, "i32[] -1");
    ck_assert_uint_eq(tn_tensor_item_count(test_run(exe)), 2);
    test_assert_tensor(tn_tensor_item(tn_executable_output(exe, 0), 1), "f32[1] 9");
    test_assert_tensor(tn_executable_output(exe, 1), "f32[4] 1 2 9 3");
    test_assert_tensor(tn_executable_output(exe, 2), "i64[] 3");
    test_set_input(exe, 1, "i32[] 3");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT,
                 "position 3 is outside a sequence of 2");
}
END_TEST

/* At some of these lengths the array has room, and the first append takes that place. */
START_TEST(appending_leaves_other_sequences_as_they_were) {
    tn_builder *b = test_builder();
    const tn_value *list = typed_input(b, "i32[1]", TN_KIND_SEQUENCE);
    const tn_value *first = TEST_NODE(b, SEQUENCE_INSERT, NULL, list, test_constant(b, "i32[1] 1"));
    const tn_value *rival = TEST_NODE(b, SEQUENCE_INSERT, NULL, list, test_constant(b, "i32[1] 2"));
    const tn_value *third =
        TEST_NODE(b, SEQUENCE_INSERT, NULL, first, test_constant(b, "i32[1] 3"));
    const tn_value *lists[] = {list, first, rival, third}, *last = test_constant(b, "i32[] -1");
    for (size_t i = 0; i < TN_LENGTH(lists); i++) {
        tn_builder_output(b, NULL, TEST_NODE(b, SEQUENCE_AT, NULL, lists[i], last));
        tn_builder_output(b, NULL, lists[i]);
    }
    tn_executable *exe = test_compile(test_finish(b, NULL), "cpu", NULL);
    for (size_t length = 1; length < 20; length++) {
        const size_t added[] = {0, 1, 1, 2};
        ASSERT_OK(
            tn_tensor_append(tn_executable_input(exe, 0), test_tensor("i32[1] 0"), &test_error));
        test_run(exe);
        for (size_t i = 0; i < TN_LENGTH(lists); i++) {
            test_assert_tensor(tn_executable_output(exe, 2 * i), test_format("i32[1] %zu", i));
            ck_assert_uint_eq(tn_tensor_item_count(tn_executable_output(exe, 2 * i + 1)),
                              length + added[i]);
        }
    }
}
END_TEST

START_TEST(splitting_and_stacking_transposes) {
    tn_builder *b = test_builder();
    const tn_value *columns = TEST_NODE(b, SEQUENCE_SPLIT, (&(tn_sequence_axis_attrs){-1, true}),
                                        test_input(b, "i16[2,3]"));
    const tn_value *y =
        TEST_NODE(b, SEQUENCE_CONCAT, (&(tn_sequence_axis_attrs){0, true}), columns);
    tn_executable *exe = test_compile(test_finish(b, y), "cpu", NULL);
    test_set_input(exe, 0, "i16[2,3] 1 2 3 4 5 6");
    test_assert_tensor(test_run(exe), "i16[3,2] 1 4 2 5 3 6");
}
END_TEST

START_TEST(split_sizes_are_checked) {
    tn_builder *b = test_builder();
    const tn_value *parts = TEST_NODE(b, SEQUENCE_SPLIT, NULL, test_constant(b, "u8[5] 1 2 3 4 5"),
                                      test_input(b, "i64[*]"));
    const tn_value *last = TEST_NODE(b, SEQUENCE_AT, NULL, parts, test_constant(b, "i32[] -1"));
    tn_executable *exe = test_compile(test_finish(b, last), "cpu", NULL);
    test_set_input(exe, 0, "i64[] 2");
    test_assert_tensor(test_run(exe), "u8[1] 5");
    test_set_input(exe, 0, "i64[2] 2 3");
    test_assert_tensor(test_run(exe), "u8[3] 3 4 5");
    test_set_input(exe, 0, "i64[2] 9 -4");
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT, "do not cut");
}
END_TEST

START_TEST(an_optional_may_be_absent) {
    tn_builder *b = test_builder();
    const tn_value *maybe = typed_input(b, "f32[1]", TN_KIND_OPTIONAL);
    tn_builder_output(b, NULL, TEST_NODE(b, OPTIONAL_HAS, NULL, maybe));
    tn_builder_output(b, "same", maybe);
    tn_executable *exe = test_compile(test_finish(b, NULL), "cpu", NULL);
    test_set_input(exe, 0, "f32[1] 4");
    test_assert_tensor(test_run(exe), "bool[] 1");
    test_assert_tensor(tn_executable_output(exe, 1), "f32[1] 4");
    tn_tensor_clear(tn_executable_input(exe, 0));
    test_assert_tensor(test_run(exe), "bool[] 0");
    ck_assert(!tn_tensor_is_present(tn_executable_output(exe, 1)));

    b = test_builder();
    maybe = typed_input(b, "f32[1]", TN_KIND_OPTIONAL);
    exe = test_compile(test_finish(b, TEST_NODE(b, OPTIONAL_GET, NULL, maybe)), "cpu", NULL);
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_ARGUMENT, "absent");
}
END_TEST

TEST_SUITE(sequences) {
    tcase_add_test(tests, items_are_inserted_and_erased);
    tcase_add_test(tests, appending_leaves_other_sequences_as_they_were);
    tcase_add_test(tests, splitting_and_stacking_transposes);
    tcase_add_test(tests, split_sizes_are_checked);
    tcase_add_test(tests, an_optional_may_be_absent);
}
