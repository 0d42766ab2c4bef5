#include "support/models.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void release_runtime(void *runtime) {
    tn_runtime_release(runtime);
}

/* A runtime that also finds the flawed plugins, and a text file posing as the plugin "text". */
static tn_runtime *runtime_with_flawed_plugins(void) {
    FILE *file = fopen(test_temporary_path("libtenon_backend_text" TN_LIBRARY_SUFFIX), "w");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%200s\n", "no library");
    fclose(file);
    const tn_runtime_options options = {
        sizeof options,
        .backend_path = test_format("%s/tests/runtime/plugins" TN_LIST_SEPARATOR "%s",
                                    getenv("TENON_BUILD_DIR"), test_temporary_path(""))};
    tn_runtime *runtime;
    ASSERT_OK(tn_runtime_create(&options, &runtime, &test_error));
    return test_keep(runtime, release_runtime);
}

static const struct {
    const char *spec;
    tn_status code;
    const char *message;
} refusals[] = {
    {"text", TN_ERROR_BACKEND,
     "libtenon_backend_text" TN_LIBRARY_SUFFIX ": cannot be loaded as a shared library"},
    {"nameless", TN_ERROR_BACKEND, "is not a Tenon plugin: it lacks tn_register_nameless_backend"},
    {"future", TN_ERROR_BACKEND, "built for version 2.0 of the plugin interface, and this is 1."},
    {"npu", TN_ERROR_NOT_FOUND, "no backend is called \"npu\"; found "},
    {"npu", TN_ERROR_NOT_FOUND, "interpreter"},
    {"npu", TN_ERROR_NOT_FOUND, "/tests/runtime/plugins, "},
    {"../cpu", TN_ERROR_NOT_FOUND, "no backend is called"},
    {"x\\..\\libtenon_backend_cpu", TN_ERROR_NOT_FOUND, "no backend is called"},
    {"cpu:threads=many", TN_ERROR_ARGUMENT, "cpu: threads is \"many\""},
    {"cpu:threads", TN_ERROR_ARGUMENT, "is not of the form key=value"},
    {"twins:speed=11", TN_ERROR_ARGUMENT, "no setting \"speed\""},
};

START_TEST(a_backend_that_cannot_be_made_says_why_and_harms_nothing) {
    tn_runtime *runtime = runtime_with_flawed_plugins();
    tn_backend *backend;
    ASSERT_FAILS(tn_backend_create(runtime, refusals[_i].spec, &backend, &test_error),
                 refusals[_i].code, refusals[_i].message);
    ck_assert_ptr_null(backend);
    ASSERT_OK(tn_backend_create(runtime, "CPU:threads=1", &backend, &test_error));
    ck_assert_str_eq(tn_backend_name(backend), "cpu");
    tn_backend_release(backend);
}
END_TEST

START_TEST(a_plugin_may_register_a_second_name) {
    tn_backend *backend;
    ASSERT_OK(tn_backend_create(runtime_with_flawed_plugins(), "pollux", &backend, &test_error));
    ck_assert_str_eq(tn_backend_name(backend), "Pollux");
    tn_backend_release(backend);
}
END_TEST

static void add_line(void *context, const tn_backend_info *info) {
    const char **lines = context;
    *lines = test_format("%s%s %s %s\n", *lines, info->name, info->version,
                         info->problem ? "broken" : strrchr(info->file, '/'));
}

START_TEST(listing_shows_the_good_and_the_broken) {
    const char *lines = "";
    ASSERT_OK(tn_runtime_list_backends(runtime_with_flawed_plugins(), add_line, &lines, NULL));
    ck_assert_ptr_nonnull(
        strstr(lines, "cpu " TN_VERSION " /libtenon_backend_cpu" TN_LIBRARY_SUFFIX "\n"));
    ck_assert_ptr_nonnull(
        strstr(lines, "Pollux 1.2 /libtenon_backend_twins" TN_LIBRARY_SUFFIX "\n"));
    ck_assert_ptr_nonnull(strstr(lines, "future  broken\n"));
    ck_assert_ptr_nonnull(strstr(lines, "text  broken\n"));
}
END_TEST

START_TEST(the_current_directory_is_not_searched) {
    tn_runtime *runtime;
    tn_backend *backend;
    ck_assert_int_eq(chdir(test_format("%s/tests/runtime/plugins", getenv("TENON_BUILD_DIR"))), 0);
    ASSERT_OK(tn_runtime_create(
        &(tn_runtime_options){sizeof(tn_runtime_options),
                              .backend_path = TN_LIST_SEPARATOR TN_LIST_SEPARATOR},
        &runtime, &test_error));
    ASSERT_FAILS(tn_backend_create(runtime, "twins", &backend, &test_error), TN_ERROR_NOT_FOUND,
                 "twins");
    tn_runtime_release(runtime);
}
END_TEST

START_TEST(supports_follows_set_config) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[2]");
    const tn_node *add = TEST_NODE(builder, ADD, NULL, x, x)->producer;
    tn_backend *backend = test_backend("interpreter");
    ASSERT_OK(tn_backend_supports(backend, add, &test_error));
    ASSERT_OK(tn_backend_set_config(backend, "unsupported", "Conv+Add", &test_error));
    ASSERT_FAILS(tn_backend_supports(backend, add, &test_error), TN_ERROR_UNSUPPORTED, "");
    ck_assert_int_eq(tn_backend_supports(backend, add, NULL), TN_ERROR_UNSUPPORTED);
}
END_TEST

TEST_SUITE(backends) {
    tcase_add_loop_test(tests, a_backend_that_cannot_be_made_says_why_and_harms_nothing, 0,
                        TN_LENGTH(refusals));
    tcase_add_test(tests, a_plugin_may_register_a_second_name);
    tcase_add_test(tests, listing_shows_the_good_and_the_broken);
    tcase_add_test(tests, the_current_directory_is_not_searched);
    tcase_add_test(tests, supports_follows_set_config);
}
