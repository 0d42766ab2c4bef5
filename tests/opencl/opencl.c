/* The opencl backend, on the machine's default device. */
#define _POSIX_C_SOURCE 200809L
#include "cache_folder.h"
#include "cli/tool.h"

#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *path, *option, *verdict;
} cases[] = {
    {"tflite-ops", NULL, "406 passed, 0 failed\n"},
    {"models", NULL, "30 passed, 0 failed\n"},
    {"models/vision/vww_int8", "--no-fallback", "1 passed, 0 failed\n"},
    {"models/vision/resnet8_f32", "--no-fallback", "1 passed, 0 failed\n"},
    {"models/vision/hand_landmark_f16", "--no-fallback", "1 passed, 0 failed\n"},
};

START_TEST(the_shared_cases_pass) {
    const char *path = test_data_path(cases[_i].path);
    if (path)
        ck_assert_str_eq(assert_succeeds(TOOL("check", path, "-b", "opencl", cases[_i].option)),
                         cases[_i].verdict);
}

START_TEST(it_conforms) {
    assert_contains(last_line(assert_succeeds(TOOL("conform", "-b", "opencl"))),
                    " passed, 0 failed");
}

/* x + x, which the device must run. */
static tn_executable *compile_doubling(tn_backend *device) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[?]");
    const tn_model *model = test_finish(builder, TEST_NODE(builder, ADD, NULL, x, x));
    const tn_compile_options options = {sizeof options, &device, 1, .no_fallback = true};
    tn_executable *executable;
    ASSERT_OK(tn_compile(model, &options, &executable, &test_error));
    return TEST_KEEP(executable, executable);
}

static void assert_doubles(void) {
    tn_executable *executable = compile_doubling(test_backend("opencl"));
    test_set_input(executable, 0, "f32[3] 1.5 nan -inf");
    test_assert_tensor(test_run(executable), "f32[3] 3 nan -inf");
}

START_TEST(tensors_can_stay_on_the_device) {
    tn_backend *device = test_backend("opencl");
    tn_executable *executable = compile_doubling(device);
    const tn_type type = test_type("f32[2]");
    tn_tensor *x, *y, *fetched = test_tensor("f32[*]");
    ASSERT_OK(tn_backend_create_tensor(device, &type, &x, &test_error));
    ASSERT_OK(tn_backend_create_tensor(device, &type, &y, &test_error));
    ASSERT_OK(tn_executable_bind_input(executable, 0, TEST_KEEP(tensor, x), &test_error));
    ASSERT_OK(tn_executable_bind_output(executable, 0, TEST_KEEP(tensor, y), &test_error));
    ASSERT_OK(tn_tensor_copy(x, test_tensor("f32[2] 1 -2"), &test_error));
    ck_assert(test_run(executable) == y && !tn_tensor_data(y));
    ASSERT_OK(tn_tensor_copy(x, y, &test_error));
    test_run(executable);
    ASSERT_OK(tn_tensor_copy(fetched, y, &test_error));
    test_assert_tensor(fetched, "f32[2] 4 -8");
}

/* Returns NULL if a run fails. */
static void *run_often(void *executable) {
    for (int i = 0; i < 100; i++)
        if (tn_executable_run(executable, NULL) != TN_OK)
            return NULL;
    return executable;
}

START_TEST(clones_run_on_two_threads) {
    tn_executable *first = compile_doubling(test_backend("opencl")), *second;
    ASSERT_OK(tn_executable_clone(first, &second, &test_error));
    test_set_input(first, 0, "f32[1000] 1");
    test_set_input(TEST_KEEP(executable, second), 0, "f32[300] -4");
    pthread_t thread;
    void *result;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_often, second), 0);
    ck_assert_ptr_nonnull(run_often(first));
    ck_assert(pthread_join(thread, &result) == 0 && result);
    test_assert_tensor(tn_executable_output(first, 0), "f32[1000] 2");
    test_assert_tensor(tn_executable_output(second, 0), "f32[300] -8");
}

static struct stat only_entry(const char **path) {
    glob_t entries;
    struct stat status;
    ck_assert_int_eq(glob(test_temporary_path("cache/tenon/opencl/*"), 0, NULL, &entries), 0);
    ck_assert(entries.gl_pathc == 1 && stat(entries.gl_pathv[0], &status) == 0);
    *path = test_format("%s", entries.gl_pathv[0]);
    globfree(&entries);
    return status;
}

START_TEST(the_cache_is_reused_and_mended) {
    const char *path;
    setenv("XDG_CACHE_HOME", test_temporary_path("cache"), 1);
    assert_doubles();
    const struct stat written = only_entry(&path);
    assert_doubles();
    ck_assert_uint_eq(only_entry(&path).st_ino, written.st_ino);
    ck_assert_int_eq(truncate(path, written.st_size / 2), 0);
    assert_doubles();
    ck_assert_uint_ne(only_entry(&path).st_ino, written.st_ino);
}

START_TEST(an_unwritable_cache_does_no_harm) {
    setenv("XDG_CACHE_HOME", write_bytes("a_file", "x", 1), 1);
    assert_doubles();
}

START_TEST(a_device_is_picked_by_number) {
    tn_backend *backend;
    ck_assert_str_eq(tn_backend_name(test_backend("opencl:device=0")), "opencl");
    ASSERT_FAILS(tn_backend_create(test_runtime, "opencl:device=99", &backend, &test_error),
                 TN_ERROR_ARGUMENT, "there is no device 99; the devices are 0 (");
    ASSERT_FAILS(tn_backend_create(test_runtime, "opencl:device=gpu", &backend, &test_error),
                 TN_ERROR_ARGUMENT, "must be a number");
}

START_TEST(a_missing_driver_is_reported) {
    const char *empty = test_temporary_path("vendors");
    ck_assert_int_eq(mkdir(empty, 0700), 0);
    setenv("OCL_ICD_VENDORS", empty, 1);
    assert_contains(assert_succeeds(TOOL("backends")), "no OpenCL driver is installed");
    assert_succeeds(TOOL("run", write_identity("'type': 'f32', 'shape': [1]"), "-i",
                         write_tensor("x.npy", "f32[1] 2")));
}

TEST_SUITE(opencl) {
    tcase_add_checked_fixture(tests, use_the_build_folder_as_cache, NULL);
    tcase_add_test(tests, tensors_can_stay_on_the_device);
    tcase_add_test(tests, clones_run_on_two_threads);
    tcase_add_test(tests, the_cache_is_reused_and_mended);
    tcase_add_test(tests, an_unwritable_cache_does_no_harm);
    tcase_add_test(tests, a_device_is_picked_by_number);
    tcase_add_test(tests, a_missing_driver_is_reported);
    tcase_add_loop_test(tests, the_shared_cases_pass, 0, TN_LENGTH(cases));
    tcase_add_test(tests, it_conforms);
}
