/* The trained models and the converter's cases in the shared data, through the real tool. */
#define _XOPEN_SOURCE 700
#include "base/platform/platform.h"
#include "base/runtime.h"
#include "cli/tool.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

static const struct {
    const char *backend, *threads;
} settings[] = {
    {"interpreter", "1"},      {"cpu", "1"}, {"cpu", "2"}, {"cpu:isa=baseline", "1"},
    {"cpu:isa=baseline", "2"},
};

START_TEST(the_vision_and_audio_models_pass) {
    const char *vision = test_data_path("models/vision");
    if (vision)
        ck_assert_str_eq(
            assert_succeeds(TOOL("check", vision, test_data_path("models/audio"), "-b",
                                 settings[_i].backend, "--threads", settings[_i].threads)),
            "15 passed, 0 failed\n");
}

START_TEST(every_operator_case_and_advanced_model_passes) {
    const char *operators = test_data_path("tflite-ops");
    if (operators)
        ck_assert_str_eq(assert_succeeds(TOOL("check", operators, test_data_path("models/advanced"),
                                              "-b", settings[_i].backend)),
                         "417 passed, 0 failed\n");
}

/* The shared data's path may be relative, and a link's must not be. */
static void link_or_copy(const char *from, const char *to) {
    char *target;
    ASSERT_OK(tn_resolve_path(&test_runtime->heap, from, &target, &test_error));
    const bool is_linked = test_make_link(target, to);
    tn_free(&test_runtime->heap, target);
    if (!is_linked && !tn_is_folder(from)) {
        const file_bytes bytes = read_bytes(from);
        ASSERT_OK(tn_save_bytes(to, bytes.data, bytes.size, &test_error));
    } else if (!is_linked) {
        glob_t files;
        ck_assert(mkdir(to, 0700) == 0 && glob(test_format("%s/*", from), 0, NULL, &files) == 0);
        for (size_t i = 0; i < files.gl_pathc; i++)
            link_or_copy(files.gl_pathv[i],
                         test_format("%s%s", to, files.gl_pathv[i] + strlen(from)));
        globfree(&files);
    }
}

/* Makes a case of the converted model, with links to the original's data. */
static void convert_case(const char *model, const char *folder) {
    assert_succeeds(TOOL("convert", model, "-o", test_format("%s/model.json", folder)));
    glob_t data;
    ck_assert_int_eq(
        glob(test_format("%.*s/*data*", (int)(strrchr(model, '/') - model), model), 0, NULL, &data),
        0);
    for (size_t i = 0; i < data.gl_pathc; i++)
        link_or_copy(data.gl_pathv[i], test_format("%s%s", folder, strrchr(data.gl_pathv[i], '/')));
    globfree(&data);
}

static const struct {
    const char *folder, *verdict;
} collections[] = {{"tflite-ops", "406 passed, 0 failed\n"}, {"models", "30 passed, 0 failed\n"}};

START_TEST(every_case_passes_after_conversion_to_json) {
    const char *folder = test_data_path(collections[_i].folder);
    if (!folder)
        return;
    glob_t models;
    ck_assert_int_eq(glob(test_format("%s/*/*/model.*", folder), 0, NULL, &models), 0);
    for (size_t i = 0; i < models.gl_pathc; i++) {
        const char *model = models.gl_pathv[i], *name = model + strlen(folder);
        convert_case(model, test_temporary_path(
                                test_format("json%.*s", (int)(strrchr(name, '/') - name), name)));
    }
    globfree(&models);
    ck_assert_str_eq(assert_succeeds(TOOL("check", test_temporary_path("json"))),
                     collections[_i].verdict);
}

START_TEST(a_truncated_model_and_a_wrong_input_are_named) {
    const char *model = test_data_path("models/audio/kws_int8/model.tflite");
    if (!model)
        return;
    assert_refuses(TOOL("run", write_bytes("cut.tflite", read_text(model), 20000)), 1, "truncated");
    assert_refuses(TOOL("run", model, "-i", write_tensor("x.npy", "i8[1,49,11,1] 0")), 1,
                   "wrong shape");
    assert_refuses(TOOL("run", model, "-i", write_tensor("x.npy", "bool[1,49,10,1] 0")), 1,
                   "wrong type");
}

TEST_SUITE(models) {
    tcase_set_timeout(tests, 600);
    tcase_add_loop_test(tests, the_vision_and_audio_models_pass, 0, TN_LENGTH(settings));
    tcase_add_loop_test(tests, every_operator_case_and_advanced_model_passes, 0, 2);
    tcase_add_loop_test(tests, every_case_passes_after_conversion_to_json, 0,
                        TN_LENGTH(collections));
    tcase_add_test(tests, a_truncated_model_and_a_wrong_input_are_named);
}
