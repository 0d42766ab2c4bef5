/* Plugins that go wrong, and the conformance suite that is there to catch them. */
#define _GNU_SOURCE

#include "cli/tool.h"

#include <stdio.h>
#include <stdlib.h>

static void find_test_plugins(void) {
    const char *folder = test_format("%s/tests/plugin/plugins", getenv("TENON_BUILD_DIR"));
    setenv("TENON_BACKEND_PATH",
           test_format("%s" TN_LIST_SEPARATOR "%s", folder, getenv("TENON_BUILD_DIR")), 1);
    tn_runtime_release(test_runtime);
    test_set_up();
}

static const char *const failures[][2] = {
    {"unmakeable", "unmakeable: broke in create"},
    {"faulty:fault=open", "faulty: broke in open"},
    {"faulty:colour=red", "faulty: no such setting"},
    {"faulty:fault=compile", "faulty: broke in compile"},
    {"faulty:fault=instantiate", "faulty: broke in instantiate"},
    {"faulty:fault=reshape", "faulty: broke in reshape"},
    {"faulty:fault=run", "faulty: broke in run"},
    {"faulty:fault=silent", "faulty: failed, and gave no reason"},
};

START_TEST(a_failure_names_the_plugin_and_leaks_nothing) {
    find_test_plugins();
    tn_builder *b = test_builder();
    const tn_value *x = TEST_NODE(b, NEG, NULL, test_input(b, "f32[3]"));
    const tn_model *model = test_finish(b, TEST_NODE(b, NEG, NULL, TEST_NODE(b, ABS, NULL, x)));
    tn_backend *backend;
    tn_executable *exe = NULL;
    const tn_compile_options options = {sizeof options, &backend, 1};
    const bool failed = tn_backend_create(test_runtime, failures[_i][0], &backend, &test_error) ||
                        tn_compile(model, &options, &exe, &test_error) ||
                        tn_executable_run(exe, &test_error);
    ck_assert(failed);
    ck_assert_str_eq(test_error.message, failures[_i][1]);
    tn_backend_release(backend);
    tn_executable_release(exe);
}

static const char *const sound_backends[] = {"interpreter", "cpu:threads=2", "cpu:isa=baseline",
                                             "example", "faulty"};

START_TEST(a_sound_backend_conforms) {
    find_test_plugins();
    const tool_result result = TOOL("conform", "-b", sound_backends[_i], "--cases", _i ? "4" : "1",
                                    "-o", test_temporary_path("failures"));
    ck_assert_msg(result.status == 0, "%.2000s%.500s", result.out, result.err);
    assert_contains(last_line(result.out), " passed, 0 failed");
}

static const struct {
    const char *fault, *message;
    bool shows_in_results;
} planted[] = {
    {"value", "run 0: output 0: ", true},
    {"stale", "run 1: output 0: ", true},
    {"overrun", "output 0: something was written outside its buffer"},
    {"input", "the run changed input 0"},
    {"workspace", "outside a workspace"},
};

START_TEST(a_planted_fault_is_caught_and_saved) {
    /* Or AddressSanitizer would see a write past the workspace before the tool does. */
    setenv("ASAN_OPTIONS", "allow_user_poisoning=0:exitcode=99", 1);
    find_test_plugins();
    const char *backend = test_format("faulty:fault=%s", planted[_i].fault);
    const char *folder = test_temporary_path("failures");
    const tool_result result = TOOL("conform", "-b", backend, "--only", "Neg", "-o", folder);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, test_format("FAIL %s/Neg_f32_", folder));
    assert_contains(result.out, planted[_i].message);
    assert_contains(assert_succeeds(TOOL("check", folder, "-b", "faulty")), " passed, 0 failed");
    if (planted[_i].shows_in_results)
        ck_assert_int_eq(TOOL("check", folder, "-b", backend).status, 1);
}

START_TEST(a_split_model_is_drawn) {
    find_test_plugins();
    const char *path = test_temporary_path("model.dot");
    const char *model = write_json(
        "model.json", "{'tenon': 1, 'inputs': [{'name': 'a\\'&<b', 'type': 'f32', 'shape': [2]}],"
                      " 'nodes': [{'op': 'Neg', 'inputs': ['a\\'&<b'], 'outputs': ['n']},"
                      "           {'op': 'Exp', 'inputs': ['n'], 'outputs': ['y']}],"
                      " 'outputs': ['y']}");
    assert_contains(
        assert_succeeds(TOOL("info", model, "-b", "faulty", "-b", "cpu", "--graph", path)),
        "Exp on cpu: faulty: has no Exp");
    const char *drawing = read_text(path);
    assert_contains(drawing, "label=\"a\\\"&amp;<b\"");
    assert_contains(drawing, "fillcolor=\"#a6cee3\", label=\"Neg #0\\nfaulty\"");
    assert_contains(drawing, "fillcolor=\"#fdbf6f\", label=\"Exp #1\\ncpu\"");
    assert_contains(drawing, "node0 -> node1 [label=\" f32[2]\"]");
    path = test_temporary_path("model.svg");
    const tool_result result = TOOL("info", model, "--graph", path);
    if (TEST_IS_WINDOWS && strstr(result.err, "SVG needs Graphviz")) {
        puts("skipped the SVG drawing: there is no dot.exe");
        return;
    }
    assert_succeeds(result);
    assert_contains(read_text(path), ">a&quot;&amp;&lt;b</text>");
}

TEST_SUITE(faults) {
    tcase_add_loop_test(tests, a_failure_names_the_plugin_and_leaks_nothing, 0,
                        TN_LENGTH(failures));
    tcase_add_loop_test(tests, a_sound_backend_conforms, 0, TN_LENGTH(sound_backends));
    tcase_add_loop_test(tests, a_planted_fault_is_caught_and_saved, 0, TN_LENGTH(planted));
    tcase_add_test(tests, a_split_model_is_drawn);
}
