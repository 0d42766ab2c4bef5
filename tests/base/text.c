#include "base/text.h"

#include "base/error.h"
#include "support/support.h"

#include <math.h>

#define ASSERT_FORMATS(expected, ...)                                                              \
    do {                                                                                           \
        char text[128];                                                                            \
        ck_assert_uint_eq(tn_format(text, sizeof text, __VA_ARGS__), strlen(expected));            \
        ck_assert_str_eq(text, expected);                                                          \
    } while (0)

START_TEST(formats_integers_of_every_width) {
    ASSERT_FORMATS("-7 7 ff 100%", "%d %u %x 100%%", -7, 7U, 255U);
    ASSERT_FORMATS("-9223372036854775808 18446744073709551615 3 x", "%lld %llu %zu %c",
                   (long long)INT64_MIN, (unsigned long long)UINT64_MAX, (size_t)3, 'x');
}
END_TEST

START_TEST(formats_reals) {
    ASSERT_FORMATS("0 1 -2.5 0.001 120000 0.333333", "%g %g %g %g %g %g", 0.0, 1.0, -2.5, 0.001,
                   120000.0, 1.0 / 3);
    ASSERT_FORMATS("1e-5 1.5e10 10 inf nan", "%g %g %g %g %g", 1e-5, 1.5e10, 9.9999999,
                   (double)INFINITY, (double)NAN);
}
END_TEST

START_TEST(formats_shapes_and_values) {
    const tn_value value = {.shape = {3, {1, TN_UNKNOWN, 64}}, .dtype = TN_I8};
    const tn_shape scalar = {0}, unranked = {TN_UNKNOWN};
    ASSERT_FORMATS("i8[1,?,64] [] [...]", "%pV %pS %pS", &value, &scalar, &unranked);
}
END_TEST

START_TEST(names_cannot_break_the_line) {
    ASSERT_FORMATS("a?b?[31m|ab", "%s|%.*s", "a\nb\x1b[31m", 2, "abc");
    ASSERT_FORMATS("?m \xc2\xb5", "%s", "\xc2\x9bm \xc2\xb5");
}
END_TEST

START_TEST(a_short_buffer_is_cut_and_terminated) {
    char text[4];
    ck_assert_uint_eq(tn_format(text, sizeof text, "%s", "abcdef"), 6);
    ck_assert_str_eq(text, "abc");
}
END_TEST

START_TEST(context_goes_in_front) {
    tn_context(&test_error, tn_fail(&test_error, TN_ERROR_IO, "cause"), "node %d", 7);
    tn_context(&test_error, TN_ERROR_IO, "file");
    tn_context(&test_error, TN_OK, "unused");
    ck_assert_str_eq(test_error.message, "file: node 7: cause");
}
END_TEST

START_TEST(context_never_pushes_out_the_cause) {
    tn_fail(&test_error, TN_ERROR_IO, "the cause");
    for (int i = 0; i < 500; i++)
        tn_context(&test_error, TN_ERROR_IO, "level %d", i);
    ck_assert_ptr_nonnull(strstr(test_error.message, "level 0: the cause"));
}
END_TEST

START_TEST(a_long_message_ends_in_dots) {
    tn_fail(&test_error, TN_ERROR_IO, "start");
    for (int i = 0; i < 500; i++)
        tn_error_append(&test_error, ", item");
    ck_assert_str_eq(test_error.message + sizeof test_error.message - 4, "...");
}
END_TEST

TEST_SUITE(text) {
    tcase_add_test(tests, formats_integers_of_every_width);
    tcase_add_test(tests, formats_reals);
    tcase_add_test(tests, formats_shapes_and_values);
    tcase_add_test(tests, names_cannot_break_the_line);
    tcase_add_test(tests, a_short_buffer_is_cut_and_terminated);
    tcase_add_test(tests, context_goes_in_front);
    tcase_add_test(tests, context_never_pushes_out_the_cause);
    tcase_add_test(tests, a_long_message_ends_in_dots);
}
