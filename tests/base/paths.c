#include "support/support.h"

static const struct {
    const char *path;
    bool stays_on_posix, stays_on_windows;
} paths[] = {
    {"w.bin", true, true},
    {"./a//../b/.../..w", true, true},
    {"", false, false},
    {"/w.bin", false, false},
    {"a/../../w.bin", false, false},
    {"./..", false, false},
    {"a\\b\\..\\w.bin", true, true},
    {"a\\..\\..\\w.bin", true, false},
    {"\\\\host\\share\\w.bin", true, false},
    {"C:\\w.bin", true, false},
    {"C:w.bin", true, false},
    {"w.bin:stream", true, false},
};

START_TEST(a_path_from_a_file_is_judged_by_the_systems_spelling) {
    ck_assert_int_eq(tn_path_stays_inside(paths[_i].path, strlen(paths[_i].path)),
                     TEST_IS_WINDOWS ? paths[_i].stays_on_windows : paths[_i].stays_on_posix);
}
END_TEST

START_TEST(a_zero_byte_is_no_part_of_a_path) {
    ck_assert(!tn_path_stays_inside("a\0b", 3));
}
END_TEST

START_TEST(the_folder_ends_where_the_name_begins) {
    ck_assert_uint_eq(tn_folder_length("m.onnx"), 0);
    ck_assert_uint_eq(tn_folder_length("/a/m.onnx"), 3);
    ck_assert_uint_eq(tn_folder_length("a/b\\m.onnx"), TEST_IS_WINDOWS ? 4 : 2);
    ck_assert_uint_eq(tn_folder_length("C:m.onnx"), TEST_IS_WINDOWS ? 2 : 0);
}
END_TEST

TEST_SUITE(paths) {
    tcase_add_loop_test(tests, a_path_from_a_file_is_judged_by_the_systems_spelling, 0,
                        TN_LENGTH(paths));
    tcase_add_test(tests, a_zero_byte_is_no_part_of_a_path);
    tcase_add_test(tests, the_folder_ends_where_the_name_begins);
}
