/* The layout of a case, and the rules by which `tenon check` compares. */
#include "cli/tool.h"

static const struct {
    const char *type, *got, *expected, *settings;
    const char *failure;
} comparisons[] = {
    {"f32", "f32[2] 1 1000.9", "f32[2] 1 1000"},
    {"f32", "f32[2] 1 1001.1", "f32[2] 1 1000", NULL,
     "1 of 2 elements differ, by up to 1.1: at [1]"},
    {"f32", "f32[1] 2e-7", "f32[1] 0", NULL, "1 of 1 elements differ"},
    {"f32", "f32[1] 1.4", "f32[1] 1", "{'rtol': 0, 'atol': 0.5}"},
    {"f32", "f32[1] 1.4", "f32[1] 1", "{'atol': [0.5]}"},
    {"f32", "f32[1] 1.4", "f32[1] 1", "{'atol': [0.3]}", "differ"},
    {"f32", "f32[1] 1", "f32[1] 2", "{'rtol': 0.5}"}, /* of what is expected, not of what came */
    {"f32", "f32[1] 2", "f32[1] 1", "{'rtol': 0.5}", "differ"},
    {"f32", "f32[3] nan inf -inf", "f32[3] nan inf -inf"},
    {"f32", "f32[1] nan", "f32[1] 1", NULL, "got nan, expected 1"},
    {"f32", "f32[1] 1", "f32[1] nan", NULL, "differ"},
    {"f32", "f32[1] 1", "f32[1] inf", NULL, "differ"},
    {"f16", "f16[1] 1", "f16[1] 1.01", NULL, "differ"},
    {"i8", "i8[2,2] 1 2 3 4", "i8[2,2] 1 2 4 4", "{'atol': 5}", "at [1,0] got 3, expected 4"},
    {"i64", "i64[1] 9007199254740993", "i64[1] 9007199254740992", NULL, "got 9007199254740993"},
    {"bool", "bool[1] 1", "bool[1] 0", NULL, "differ"},
    {"f32", "f32[2] 1 2", "f32[1,2] 1 2", NULL, "got f32[2], expected f32[1,2]"},
    {"f32", "f32[1] 1", "f64[1] 1", NULL, "got f32[1], expected f64[1]"},
    {"f32", "f32[0,3]", "f32[0,3]"},
    {"f32", "f64[1] 1", "f32[1] 1"},
    {"i32", "i64[1] -7", "i32[1] -7"},
    {"i32", "i64[1] 2147483648", "i32[1] 0", NULL, "input 0: element 0 is 2147483648"},
    {"f32", "i64[1] 1", "f32[1] 1", NULL, "input 0"},
    {"f32", "f16[1] 1", "f32[1] 1", NULL, "input 0"},
    {"f32", "f32[1] 1.4", "f32[1] 1", "\xef\xbb\xbf{\r\n'atol': 0.5\r\n}\r\n"},
    {"f32", "f32[1] 1", "f32[1] 1", "{\r\n'atol': NaN\r\n}", "line 2: invalid JSON near 'NaN'"},
    {"f32", "f32[1] 1", "f32[1] 1", "{'atol': [1, 2]}", "2 numbers for 1 outputs"},
    {"f32", "f32[1] 1", "f32[1] 1", "{'rtol': ", "data.json"},
};

static const char *write_case(const char *name, const char *type, const char *input,
                              const char *output) {
    write_json(test_format("%s/model.json", name),
               read_text(write_identity(test_format("'type': '%s'", type))));
    write_tensor(test_format("%s/test_data_set_0/input_0.npy", name), input);
    if (output)
        write_tensor(test_format("%s/test_data_set_0/output_0.npy", name), output);
    return test_temporary_path(name);
}

static void assert_one_failure(tool_result result, const char *path, const char *reason) {
    ck_assert_int_eq(result.status, 1);
    ck_assert_ptr_eq(strstr(result.out, test_format("FAIL %s: ", path)), result.out);
    assert_contains(result.out, reason);
    ck_assert_str_eq(strchr(result.out, '\n'), "\n0 passed, 1 failed\n");
}

START_TEST(results_are_compared_by_the_rules) {
    const char *folder =
        write_case("case", comparisons[_i].type, comparisons[_i].got, comparisons[_i].expected);
    if (comparisons[_i].settings)
        write_json("case/data.json", comparisons[_i].settings);
    if (comparisons[_i].failure)
        assert_one_failure(TOOL("check", folder), folder, comparisons[_i].failure);
    else
        ck_assert_str_eq(assert_succeeds(TOOL("check", folder)), "1 passed, 0 failed\n");
}

START_TEST(data_sets_run_in_numeric_order_on_one_executable) {
    write_json(
        "case/model.json",
        "{'tenon': 1, 'variables': [{'name': 'runs', 'type': 'i32', 'shape': []}], 'nodes': ["
        "{'op': 'ReadVariable', 'outputs': ['before'], 'attributes': {'variable': 'runs'}},"
        "{'op': 'Add', 'inputs': ['before', 1], 'outputs': ['after']},"
        "{'op': 'WriteVariable', 'inputs': ['after'], 'attributes': {'variable': 'runs'}}],"
        "'outputs': ['before']}");
    for (int set = 0; set < 12; set++)
        write_tensor(test_format("case/test_data_set_%d/output_0.npy", set),
                     test_format("i32[] %d", set));
    ck_assert_str_eq(assert_succeeds(TOOL("check", test_temporary_path("case"))),
                     "1 passed, 0 failed\n");
}

START_TEST(a_case_that_checks_nothing_fails) {
    const char *folder = write_case("no output", "f32", "f32[] 1", NULL);
    assert_one_failure(TOOL("check", folder), folder, "no output_0");

    write_json("no sets/model.json", read_text(write_identity("'type': 'f32'")));
    folder = test_temporary_path("no sets");
    assert_one_failure(TOOL("check", folder), folder, "no test_data_set");

    folder = write_case("extra", "f32", "f32[] 1", "f32[] 1");
    write_tensor("extra/test_data_set_0/output_1.npy", "f32[] 1");
    assert_one_failure(TOOL("check", folder), folder, "no output for output_1.npy");

    write_tensor("no model/test_data_set_0/input_0.npy", "f32[] 1");
    folder = test_temporary_path("no model");
    assert_one_failure(TOOL("check", folder), folder, "it has data sets, but no model.tflite");

    write_bytes("empty/notes.txt", "", 0);
    folder = test_temporary_path("empty");
    assert_one_failure(TOOL("check", folder), folder, "no case found");
    folder = test_temporary_path("absent");
    assert_one_failure(TOOL("check", folder), folder, "No such file");
}

START_TEST(cases_are_found_at_any_depth_and_counted) {
    const char *option = _i ? "--isolate" : NULL;
    write_case("all/good", "f32", "f32[] 1", "f32[] 1");
    write_case("all/très/deep/good", "f32", "f32[] 1", "f32[] 1");
    const char *wrong = write_case("all/wrong", "f32", "f32[] 1", "f32[] 2");
    write_bytes("all/broken/model.tflite", "junk", 4);
    const tool_result result = TOOL("check", test_temporary_path("all"), option);
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(last_line(result.out), "2 passed, 2 failed\n");

    const cJSON *report =
        parse_json(TOOL("check", test_temporary_path("all"), "--json", option).out);
    ck_assert_int_eq(json_at(report, "passed")->valueint, 2);
    ck_assert_str_eq(json_at(report, "failures/1/path")->valuestring, wrong);
}

START_TEST(an_input_may_lack_its_batch_dimension) {
    const char *folder = write_case("mon modèle", "f32", "f32[2] 1 2", "f32[1,2] 1 2");
    write_json("mon modèle/model.json",
               read_text(write_identity("'type': 'f32', 'shape': [1, 2]")));
    ck_assert_str_eq(assert_succeeds(TOOL("check", folder)), "1 passed, 0 failed\n");
    ck_assert_str_eq(assert_succeeds(TOOL("run", folder)), "x: f32[1,2]\n  1 2\n");
}

TEST_SUITE(check) {
    tcase_add_test(tests, an_input_may_lack_its_batch_dimension);
    tcase_add_loop_test(tests, results_are_compared_by_the_rules, 0, TN_LENGTH(comparisons));
    tcase_add_test(tests, data_sets_run_in_numeric_order_on_one_executable);
    tcase_add_test(tests, a_case_that_checks_nothing_fails);
    tcase_add_loop_test(tests, cases_are_found_at_any_depth_and_counted, 0, 2);
}
