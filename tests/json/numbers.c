/* Numbers as text: short, and exact on the way back. */
#include "support/models.h"

#include "base/number.h"
#include "base/runtime.h"
#include "formats/json/reader.h"
#include "formats/json/writer.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>

static const char *spell(tn_dtype dtype, const void *data) {
    tn_json_writer w = {&test_runtime->heap, &test_error};
    tn_json_put_element(&w, dtype, data, 0);
    ASSERT_OK(w.status);
    const char *text = test_format("%.*s", (int)w.length, w.text);
    tn_free(w.heap, w.text);
    return text;
}

static const struct {
    const char *number, *text;
} spellings[] = {
    {"f32[] 0.1", "0.1"},
    {"f32[] -1500", "-1500"},
    {"f32[] 12.625", "12.625"},
    {"f32[] 0.00001", "0.00001"},
    {"f32[] 1.5e-7", "1.5e-7"},
    {"f32[] 1e9", "1e9"},
    {"f32[] -0", "-0.0"},
    {"f32[] -inf", "\"-inf\""},
    {"f16[] 0.1", "0.1"},
    {"f64[] 0.30000000000000004", "0.30000000000000004"},
    {"bool[] 1", "true"},
    {"i64[] 9007199254740991", "9007199254740991"},
    {"i64[] -9007199254740992", "\"-9007199254740992\""},
};

START_TEST(numbers_are_short) {
    const tn_tensor *number = test_tensor(spellings[_i].number);
    ck_assert_str_eq(spell(tn_tensor_type(number)->dtype, tn_tensor_data(number)),
                     spellings[_i].text);
}

static const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_BF16, TN_I64, TN_U64, TN_I8};

START_TEST(any_bits_come_back) {
    /* The least and the greatest of each kind, and then random ones. */
    static const uint64_t edges[] = {
        1,         0x7bff, 0x7f7f, 0x7f7fffff, 0x7fefffffffffffff, INT64_MAX, (uint64_t)1 << 63,
        UINT64_MAX};
    const tn_dtype dtype = types[_i];
    for (size_t i = 0; i < 2000; i++) {
        const uint64_t high = test_random();
        const uint64_t bits = i < TN_LENGTH(edges) ? edges[i] : high << 32 | test_random();
        const char *text = spell(dtype, &bits);
        cJSON *tree;
        uint64_t back = 0;
        ASSERT_OK(
            tn_json_parse((tn_mapping){(const uint8_t *)text, strlen(text)}, &tree, &test_error));
        ASSERT_OK(tn_json_element(&(tn_json){tree, .err = &test_error}, dtype, &back, 0));
        cJSON_Delete(tree);
        if (isnan(tn_load_number(dtype, &bits, 0)))
            ck_assert(isnan(tn_load_number(dtype, &back, 0)));
        else
            ck_assert_msg(memcmp(&bits, &back, tn_dtype_size(dtype)) == 0, "%s changed", text);
    }
}

static void restore_locale(void *unused) {
    (void)unused;
    setlocale(LC_NUMERIC, "C");
}

static tn_executable *compile_cast(tn_dtype from, tn_dtype to) {
    tn_builder *b = test_builder();
    const tn_value *x = tn_builder_input(b, "x", &(tn_type){from, .shape = {1, {1}}});
    return test_compile(test_finish(b, TEST_NODE(b, STRING_CAST, &(tn_cast_attrs){to}, x)),
                        "interpreter", NULL);
}

START_TEST(the_decimal_mark_is_a_point_in_every_locale) {
    test_keep(NULL, restore_locale);
    if (_i && !setlocale(LC_NUMERIC, TEST_IS_WINDOWS ? "German_Germany" : "de_DE.UTF-8")) {
        puts("skipped the decimal comma: there is no German locale");
        return;
    }
    cJSON *tree;
    ASSERT_OK(tn_json_parse((tn_mapping){(const uint8_t *)"1.5", 3}, &tree, &test_error));
    ck_assert_str_eq(spell(TN_F64, &tree->valuedouble), "1.5");
    cJSON_Delete(tree);

    tn_executable *printer = compile_cast(TN_F64, TN_STRING);
    *(double *)tn_tensor_data(tn_executable_input(printer, 0)) = -2.25;
    const tn_string *printed = tn_tensor_data(test_run(printer));
    ck_assert(printed->size == 5 && memcmp(printed->data, "-2.25", 5) == 0);

    tn_executable *parser = compile_cast(TN_STRING, TN_F64);
    tn_string *text = tn_tensor_data(tn_executable_input(parser, 0));
    *text = *printed;
    ck_assert_double_eq(*(const double *)tn_tensor_data(test_run(parser)), -2.25);
    *text = (tn_string){"2,25", 4};
    ASSERT_FAILS(tn_executable_run(parser, &test_error), TN_ERROR_ARGUMENT, "\"2,25\" is not a");
}

TEST_SUITE(numbers) {
    tcase_add_loop_test(tests, the_decimal_mark_is_a_point_in_every_locale, 0, 2);
    tcase_add_loop_test(tests, numbers_are_short, 0, TN_LENGTH(spellings));
    tcase_add_loop_test(tests, any_bits_come_back, 0, TN_LENGTH(types));
}
