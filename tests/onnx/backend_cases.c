/* The shared ONNX data, through the `tenon` command. */
#include "base/text.h"
#include "cli/tool.h"

/* The rest of the line in which `tenon check` reports this case; NULL if it does not. */
static const char *failure_of(const char *report, const char *name) {
    const char *start = strstr(report, test_format("/%s: ", name));
    return start ? test_format("%.*s", (int)strcspn(start, "\n"), start) : NULL;
}

START_TEST(only_the_listed_cases_fail) {
    const char *folder = test_data_path("onnx-backend");
    if (!folder)
        return;
    const char *report = TOOL("check", "-b", test_backends[_i], folder).out;
    const char *listed = read_text(source_path("tests/onnx/failing_cases.txt"));
    const char *rest = read_text(test_format("%s/groups.tsv", folder));
    const char *wrong = "";
    size_t passed = 0, failed = 0, listed_count = 0;
    const char *line = NULL;
    for (size_t length = 0; tn_next_item(&rest, '\n', &line, &length);) {
        const size_t group_length = strcspn(line, "\t");
        const char *name =
            test_format("%.*s", (int)(length - group_length - 1), line + group_length + 1);
        const bool required = !tn_item_is(line, group_length, "random-or-image");
        const char *failure = failure_of(report, name);
        const bool refused = failure && !required && strstr(failure, "model.onnx: unsupported ");
        const bool is_listed = strstr(listed, test_format("\n%s\n", name));
        if (is_listed != (failure && !refused))
            wrong =
                test_format("%s\n%s", wrong, failure ? failure : test_format("%s passes", name));
        passed += !failure;
        failed += failure != NULL;
        listed_count += is_listed;
    }
    ck_assert_msg(!wrong[0], "the list is wrong about:%.3000s", wrong);
    ck_assert_str_eq(last_line(report), test_format("%zu passed, %zu failed\n", passed, failed));
    for (rest = listed; tn_next_item(&rest, '\n', &line, &(size_t){0});)
        listed_count -= line[0] != '#';
    ck_assert_msg(listed_count == 0, "the list names a case that does not exist");
}
END_TEST

START_TEST(trained_models_pass) {
    const char *folder = test_data_path("models/onnx");
    if (folder)
        ck_assert_str_eq(assert_succeeds(TOOL("check", "-b", test_backends[_i], folder)),
                         "4 passed, 0 failed\n");
}
END_TEST

static const char *const light_networks[] = {"bvlc_alexnet", "densenet121", "inception_v1",
                                             "inception_v2", "resnet50",    "shufflenet",
                                             "squeezenet",   "vgg19",       "zfnet512"};

/* ONNX's runner feeds them a ramp from 0 to 1. */
START_TEST(light_networks_give_their_outputs) {
    const char *stem = test_data_path("onnx-backend/light");
    if (!stem)
        return;
    stem = test_format("%s/light_%s", stem, light_networks[_i]);
    tn_model *model = NULL;
    tn_tensor *expected = NULL;
    ASSERT_OK(tn_model_load(test_runtime, test_format("%s.onnx", stem), &model, &test_error));
    tn_executable *executable = test_compile(TEST_KEEP(model, model), "cpu", NULL);
    tn_tensor *image = tn_executable_input(executable, 0);
    const size_t count = tn_tensor_bytes(image) / sizeof(float);
    for (size_t i = 0; i < count; i++)
        ((float *)tn_tensor_data(image))[i] = (float)i / (float)count;
    ASSERT_OK(tn_tensor_load(test_runtime, test_format("%s_output_0.pb", stem), TN_KIND_TENSOR,
                             &expected, &test_error));
    test_assert_same(test_run(executable), TEST_KEEP(tensor, expected), 1e-4);
}
END_TEST

TEST_SUITE(backend_cases) {
    test_add_for_each_backend(tests, only_the_listed_cases_fail);
    test_add_for_each_backend(tests, trained_models_pass);
    tcase_add_loop_test(tests, light_networks_give_their_outputs, 0, TN_LENGTH(light_networks));
}
