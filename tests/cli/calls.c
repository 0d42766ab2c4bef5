/* Help, wrong calls, and failures that are not about an input. */
#include "cli/tool.h"

static const char *const commands[] = {"run",     "bench",    "check",   "info", "diff",
                                       "convert", "backends", "conform", "train"};

START_TEST(every_command_has_help) {
    assert_contains(assert_succeeds(TOOL("--help")), test_format("\n  %s ", commands[_i]));
    const char *help = assert_succeeds(TOOL(commands[_i], "--help"));
    assert_contains(help, test_format("Usage: tenon %s", commands[_i]));
    assert_contains(help, "--json");
}

START_TEST(every_option_is_in_the_manual) {
    const char *manual = test_format(
        "%s%s", read_text(source_path("docs/cli.md")),
        strcmp(commands[_i], "train") == 0 ? read_text(source_path("docs/training.md")) : "");
    const char *option = assert_succeeds(TOOL(commands[_i], "--help"));
    while ((option = strstr(option + 1, " --")))
        assert_contains(manual, test_format("%.*s", (int)strcspn(option + 1, " ,\n"), option + 1));
}

START_TEST(the_version_is_the_librarys) {
    ck_assert_str_eq(assert_succeeds(TOOL("--version")), "tenon " TN_VERSION "\n");
}

static const struct {
    const char *words[6];
    const char *error;
} wrong_calls[] = {
    {{"fly"}, "no command 'fly'"},
    {{"run"}, "run needs MODEL"},
    {{"run", "a", "b"}, "did not expect 'b'; each input file needs -i"},
    {{"backends", "a"}, "did not expect 'a'"},
    {{"run", "a", "--frob"}, "no option --frob"},
    {{"run", "a", "--seconds", "1"}, "no option --seconds"},
    {{"run", "a", "-i"}, "-i needs a value"},
    {{"run", "a", "--json=yes"}, "takes no value"},
    {{"run", "a", "--threads", "0"}, "a whole number above 0"},
    {{"run", "a", "--top", "-1"}, "a whole number above 0"},
    {{"run", "a", "--timeout", "soon"}, "a number, 0 or more"},
    {{"run", "a", "--max-memory", "12Q"}, "a size such as"},
    {{"run", "a", "--shape", "x=1xx2"}, "a shape such as"},
    {{"run", "a", "--range", "1"}, "LO,HI"},
    {{"run", "a", "--std", "1,0,1"}, "other than 0"},
    {{"bench", "a", "--json", "--csv"}, "one of --json and --csv"},
    {{"diff", "a", "-b", "cpu"}, "two backends"},
    {{"convert", "a"}, "-o OUT.json"},
};

START_TEST(a_wrong_call_exits_with_2) {
    assert_refuses(tool_run(wrong_calls[_i].words), 2, wrong_calls[_i].error);
}

START_TEST(a_model_that_cannot_be_read_exits_with_1) {
    assert_refuses(TOOL("run", test_temporary_path("absent.tflite")), 1, "No such file");
    assert_refuses(TOOL("info", source_path("tools/demo/three.png"), "--json"), 1, "three.png: ");
    assert_refuses(TOOL("bench", write_bytes("empty.tflite", "", 0)), 1, "empty");
}

START_TEST(a_missing_backend_or_signature_lists_those_there_are) {
    const char *model = source_path("tests/json/data/version_1.json");
    assert_refuses(TOOL("info", model, "-b", "abacus"), 1, "interpreter");
    assert_refuses(TOOL("info", model, "--signature", "nope"), 1, "it has main, count");
}

START_TEST(an_endless_loop_times_out) {
    const char *model = write_json(
        "endless.json",
        "{'tenon': 1, 'inputs': [{'name': 'go', 'type': 'bool', 'shape': []}],"
        " 'nodes': [{'op': 'While', 'inputs': ['go'], 'outputs': ['end'],"
        "            'attributes': {'condition': 'same', 'body': 'same'}}], 'outputs': ['end'],"
        " 'graphs': [{'name': 'same', 'inputs': [{'name': 'go', 'type': 'bool'}], 'outputs': "
        "['go']}]}");
    assert_refuses(
        TOOL("run", model, "-i", write_tensor("go.npy", "bool[] 1"), "--timeout", "0.05"), 1,
        "time");
}

START_TEST(memory_can_be_capped) {
    const char *model = write_identity("'type': 'f32', 'shape': [1024, 1024]");
    assert_refuses(TOOL("bench", model, "--seconds=0", "--max-memory", "1M"), 1, "memory");
    assert_succeeds(TOOL("bench", model, "--seconds=0", "--max-memory", "64MiB"));
}

/* Runs the command on a model that all of them can take, with one more option. */
static tool_result run_limited(const char *command, const char *limit) {
    const char *model = write_json(
        "case/model.json",
        "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [1, 1]}], 'nodes': ["
        "{'op': 'MatMul', 'inputs': ['x', {'type': 'f32', 'data': [[2]]}], 'outputs': ['y']}],"
        " 'outputs': ['y']}");
    const char *x = write_tensor("case/test_data_set_0/input_0.npy", "f32[1,1] 3");
    const char *y = write_tensor("case/test_data_set_0/output_0.npy", "f32[1,1] 6");
    const char *folder = test_temporary_path("case"), *output = test_temporary_path("out.json");
    if (strcmp(command, "train") == 0)
        return TOOL(command, model, limit, "--x", x, "--y", y, "-o", output);
    if (strcmp(command, "diff") == 0)
        return TOOL(command, folder, limit, "-b", "interpreter", "-b", "cpu");
    if (strcmp(command, "convert") == 0)
        return TOOL(command, folder, limit, "-o", output);
    return TOOL(command, folder, limit, strcmp(command, "bench") == 0 ? "--seconds=0" : NULL);
}

static void assert_limits(const char *command, const char *ample, const char *tight,
                          const char *error) {
    assert_succeeds(run_limited(command, ample));
    const tool_result result = run_limited(command, tight);
    ck_assert_int_eq(result.status, 1);
    assert_contains(strcmp(command, "check") == 0 ? result.out : result.err, error);
}

static const char *const limited[] = {"run", "bench", "check", "info", "diff", "train", "convert"};

START_TEST(every_command_keeps_to_the_limits) {
    assert_limits(limited[_i], "--max-memory=64M", "--max-memory=4K", "memory");
    if (strcmp(limited[_i], "convert") != 0)
        assert_limits(limited[_i], "--timeout=600", "--timeout=1e-9", "time limit");
}

TEST_SUITE(calls) {
    tcase_add_loop_test(tests, every_command_keeps_to_the_limits, 0, TN_LENGTH(limited));
    tcase_add_loop_test(tests, every_command_has_help, 0, TN_LENGTH(commands));
    tcase_add_loop_test(tests, every_option_is_in_the_manual, 0, TN_LENGTH(commands));
    tcase_add_test(tests, the_version_is_the_librarys);
    tcase_add_loop_test(tests, a_wrong_call_exits_with_2, 0, TN_LENGTH(wrong_calls));
    tcase_add_test(tests, a_model_that_cannot_be_read_exits_with_1);
    tcase_add_test(tests, a_missing_backend_or_signature_lists_those_there_are);
    tcase_add_test(tests, an_endless_loop_times_out);
    tcase_add_test(tests, memory_can_be_capped);
}
