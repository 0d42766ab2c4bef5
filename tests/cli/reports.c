/* What run, bench, info, diff and backends print and write. */
#include "cli/tool.h"

/* 2 x 3 x 2 multiply-adds, in a node whose name is a formula, a path and a terminal command. */
static const char *write_model(void) {
    return write_json(
        "case/model.json",
        "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [null, 3]}], 'nodes': ["
        "{'op': 'MatMul', 'name': '=1,\\'\\u001b[2J\\n', 'outputs': ['../../y'],"
        " 'inputs': ['x', {'type': 'f32', 'data': [[1, 2], [3, 4], [5, 6]]}]},"
        "{'op': 'Neg', 'inputs': ['../../y'], 'outputs': ['z\\u009b']}], 'outputs': ['z\\u009b']}");
}

static const char *write_input(void) {
    return write_tensor("case/test_data_set_0/input_0.npy", "f32[2,3] 1 0 0 0 0 -1");
}

START_TEST(run_summarizes_its_outputs) {
    const char *model = write_model(), *input = write_input();
    ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", input)),
                     "z?: f32[2,2]\n  -1 -2 5 6\n");
    const cJSON *output =
        json_at(parse_json(assert_succeeds(TOOL("run", model, "-i", input, "--top=1", "--json"))),
                "outputs/0");
    ck_assert_str_eq(json_at(output, "name")->valuestring, "z\xc2\x9b");
    ck_assert_double_eq(json_at(output, "mean")->valuedouble, 2);
    ck_assert_double_eq(json_at(output, "values/3")->valuedouble, 6);
    ck_assert_int_eq(json_at(output, "top/0/class")->valueint, 0);
    ck_assert_int_eq(json_at(output, "top/1/class")->valueint, 1);
}

START_TEST(run_dumps_each_node_inside_the_folder) {
    assert_succeeds(TOOL("run", write_model(), "-i", write_input(), "--dump",
                         test_temporary_path("a/b"), "--disable-passes", "all"));
    tn_tensor *dumped;
    ASSERT_OK(tn_tensor_load(test_runtime, test_temporary_path("a/b/0000_MatMul_0_______y.npy"),
                             TN_KIND_TENSOR, &dumped, &test_error));
    test_assert_tensor(TEST_KEEP(tensor, dumped), "f32[2,2] 1 2 -5 -6");
}

START_TEST(bench_reports_times_and_steps) {
    static const char *const keys[] = {"median_ms", "p99_ms", "load_ms", "compile_ms",
                                       "first_run_ms"};
    const char *trace = test_temporary_path("trace.json");
    const cJSON *report =
        parse_json(assert_succeeds(TOOL("bench", write_model(), "--shape=2x3", "--seconds=0",
                                        "--profile", "--trace", trace, "--json")));
    for (size_t i = 0; i < TN_LENGTH(keys); i++)
        ck_assert(cJSON_IsNumber(json_at(report, keys[i])));
    ck_assert(cJSON_IsNumber(json_at(report, "arena_bytes")));
    ck_assert_int_eq(json_at(report, "runs")->valueint, 3);
    ck_assert_str_eq(json_at(report, "steps/0/op")->valuestring, "MatMul");
    ck_assert_int_eq(json_at(report, "steps/0/calls")->valueint, 1);
    ck_assert_int_eq(json_at(report, "steps/0/multiply_adds")->valueint, 12);
    ck_assert_str_eq(json_at(parse_json(read_text(trace)), "traceEvents/1/name")->valuestring,
                     "MatMul");
}

START_TEST(a_trace_does_not_replace_a_model) {
    const char *model = write_model();
    assert_refuses(TOOL("bench", "--trace", model, model, "--seconds=0"), 1, "is a model");
    assert_succeeds(TOOL("info", model));
}
END_TEST

START_TEST(bench_takes_a_folder_and_a_cases_inputs) {
    write_model();
    write_input();
    const char *folder = test_temporary_path("");
    const char *table = assert_succeeds(TOOL("bench", folder, "--seconds=0", "--profile", "--csv"));
    ck_assert_ptr_eq(strstr(table, "model,node,name,op,"), table);
    assert_contains(table, ",0,\"'=1,\"\"?[2J?\",MatMul,");
    assert_contains(table, "f32[2,3]");
    const cJSON *results =
        parse_json(assert_succeeds(TOOL("bench", folder, "--seconds=0", "--json")));
    ck_assert_str_eq(json_at(results, "0/model")->valuestring, test_temporary_path("case"));
}

START_TEST(generated_indices_are_valid) {
    assert_succeeds(TOOL(
        "bench", "--seconds=0",
        write_json(
            "gather.json",
            "{'tenon': 1, 'inputs': [{'name': 'i', 'type': 'i64', 'shape': [64]},"
            "                        {'name': 'n', 'type': 'i32', 'shape': [64]}], 'nodes': ["
            "{'op': 'Gather', 'inputs': [{'type': 'i32', 'data': [7]}, 'i'], 'outputs': ['a']},"
            "{'op': 'Div', 'inputs': ['a', 'n'], 'outputs': ['y']}], 'outputs': ['y']}")));
}

START_TEST(info_says_where_nodes_run_and_why) {
    const char *model = write_model(), *picky = "interpreter:unsupported=MatMul";
    const cJSON *report =
        parse_json(assert_succeeds(TOOL("info", model, "-b", picky, "-b", "interpreter",
                                        "--shape=5x3", "--disable-passes=all", "--json")));
    ck_assert_str_eq(json_at(report, "outputs/0/text")->valuestring, "f32[5,2]");
    ck_assert_int_eq(json_at(report, "memory/constant_bytes")->valueint, 24);
    ck_assert_str_eq(json_at(report, "nodes/0/inputs")->valuestring, "f32[5,3] f32[3,2]");
    ck_assert_str_ne(json_at(report, "nodes/0/reason")->valuestring, "");
    ck_assert_int_eq(json_at(report, "backends/0/regions")->valueint, 2);

    const char *text = assert_succeeds(TOOL("info", model, "--nodes"));
    assert_contains(text, "f32[?,3]");
    assert_contains(text, "=1,\"?[2J?\n");
}

START_TEST(info_lists_all_that_is_unsupported) {
    const tool_result result =
        TOOL("info", write_model(), "-b", "interpreter:unsupported=MatMul+Neg", "--no-fallback",
             "--disable-passes=all");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, "Inputs");
    assert_contains(result.err, "MatMul");
    assert_contains(result.err, "Neg");
}

START_TEST(diff_finds_the_first_node_that_differs) {
    /* With no tolerance, the rounding of sums that are taken in another way shows. */
    const char *model = write_json(
        "model.json",
        "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [64, 64]}], 'nodes': ["
        "{'op': 'Neg', 'inputs': ['x'], 'outputs': ['a']},"
        "{'op': 'MatMul', 'inputs': ['a', 'x'], 'outputs': ['b']},"
        "{'op': 'Neg', 'inputs': ['b'], 'outputs': ['c']}], 'outputs': ['c']}");
    assert_contains(assert_succeeds(TOOL("diff", model, "-b", "interpreter", "-b", "cpu")),
                    "agree on all 4 values");
    const tool_result result =
        TOOL("diff", model, "-b", "interpreter", "-b", "cpu", "--tolerance=0", "--json");
    ck_assert_int_eq(result.status, 1);
    ck_assert_int_eq(json_at(parse_json(result.out), "node")->valueint, 1);
    assert_contains(json_at(parse_json(result.out), "difference")->valuestring,
                    "of 4096 elements differ");
}

START_TEST(backends_lists_the_plugins) {
    assert_contains(assert_succeeds(TOOL("backends")),
                    "libtenon_backend_interpreter" TN_LIBRARY_SUFFIX);
    ck_assert_str_eq(
        json_at(parse_json(assert_succeeds(TOOL("backends", "--json"))), "0/name")->valuestring,
        "cpu");
}

START_TEST(a_converted_model_gives_the_same_answer) {
    const char *copy = test_temporary_path("new folder/copy.json"),
               *demo = source_path("tools/demo/digits.json");
    const char *input = write_tensor("x.npy", "f32[1,8,8,1] random");
    ck_assert_str_eq(assert_succeeds(TOOL("convert", demo, "-o", copy)), "");
    assert_contains(read_text(copy), "\"weights\": \"copy.safetensors\"");
    ck_assert_str_eq(assert_succeeds(TOOL("run", copy, "-i", input)),
                     TOOL("run", demo, "-i", input).out);
}

TEST_SUITE(reports) {
    tcase_add_test(tests, run_summarizes_its_outputs);
    tcase_add_test(tests, run_dumps_each_node_inside_the_folder);
    tcase_add_test(tests, bench_reports_times_and_steps);
    tcase_add_test(tests, a_trace_does_not_replace_a_model);
    tcase_add_test(tests, bench_takes_a_folder_and_a_cases_inputs);
    tcase_add_test(tests, generated_indices_are_valid);
    tcase_add_test(tests, info_says_where_nodes_run_and_why);
    tcase_add_test(tests, info_lists_all_that_is_unsupported);
    tcase_add_test(tests, diff_finds_the_first_node_that_differs);
    tcase_add_test(tests, backends_lists_the_plugins);
    tcase_add_test(tests, a_converted_model_gives_the_same_answer);
}
