/* Saving a file, and a model together with its weights. */
#define _XOPEN_SOURCE 700
#include "files/folders.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static mode_t mode_of(const char *path) {
    struct stat about;
    ck_assert_int_eq(lstat(path, &about), 0);
    return about.st_mode;
}

/* Each kind of file that the library or the tool writes. */
static const char *const kinds[] = {"m.json", "t.npy", "m.onnx", "state", "m.dot", "trace"};

static void save_kind(int kind, const char *name) {
    const char *source = write_product("sources/source.onnx", NULL, 8, 2), *path = AT(name);
    if (kind == 0)
        assert_succeeds(TOOL("convert", source, "-o", path));
    else if (kind == 1)
        write_tensor(name, "f32[2] 1 2");
    else if (kind == 2)
        ASSERT_OK(tn_trainer_save(trainer_at(source), path, &test_error));
    else if (kind == 3)
        ASSERT_OK(tn_trainer_checkpoint(trainer_at(source), path, &test_error));
    else if (kind == 4)
        assert_succeeds(TOOL("info", source, "--graph", path));
    else
        assert_succeeds(TOOL("bench", source, "--seconds=0", "--trace", path));
}

START_TEST(a_file_keeps_its_mode_and_its_links) {
    const char *name = kinds[_i], *real = write_bytes(test_format("real/%s", name), "old", 3);
    ck_assert(chmod(real, 0600) == 0 && symlink(test_format("real/%s", name), AT(name)) == 0);
    FILE *reader = fopen(real, "r");
    save_kind(_i, name);
    ck_assert(S_ISLNK(mode_of(AT(name))));
    ck_assert_uint_eq(mode_of(real), S_IFREG | 0600);
    ck_assert_uint_gt(read_bytes(real).size, 3);
    ck_assert_str_eq(listing("real"), _i ? name : "m.json m.safetensors");
    ck_assert_int_eq(getc(reader), 'o'); /* it was replaced, not written over */
    fclose(reader);
}
END_TEST

START_TEST(weights_follow_a_link_and_are_as_private_as_their_model) {
    ck_assert_int_eq(chmod(write_bytes("real/v1.json", "", 0), 0600), 0);
    ck_assert_int_eq(symlink("real/v1.json", AT("latest.json")), 0);
    for (int weight = 2; weight < 4; weight++) {
        ck_assert_float_eq(answer_at(save_product("latest.json", (float)weight)), 8 * weight);
        ck_assert_float_eq(answer_at(AT("real/v1.json")), 8 * weight);
        ck_assert_str_eq(listing("real"), "v1.json v1.safetensors");
        ck_assert_uint_eq(mode_of(AT("real/v1.safetensors")), S_IFREG | 0600);
    }
}
END_TEST

START_TEST(weights_that_are_a_link_stay_one) {
    save_product("m.json", 2);
    ck_assert_int_eq(rename(AT("m.safetensors"), AT("sources/big")), 0);
    ck_assert_int_eq(symlink("sources/big", AT("m.safetensors")), 0);
    ck_assert_float_eq(answer_at(save_product("m.json", 3)), 24);
    ck_assert(S_ISLNK(mode_of(AT("m.safetensors"))));
    ck_assert_str_eq(listing("."), "m.json m.safetensors sources");
}
END_TEST

/* The long name makes the model's own file too large, and its weights still fit. */
START_TEST(a_failed_save_leaves_the_old_pair) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[1,8]");
    tn_builder_output(b, test_format("%03000d", 0),
                      TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "w", "f32[8,8] 3")));
    const tn_model *model = test_finish(b, NULL);
    const char *path = save_product("m.json", 2);

    /* Check reports to a file too, so nothing is asserted while the limit holds. */
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){_i ? 2000 : 100, usual.rlim_max});
    const tn_status status = tn_model_save(model, path, &test_error);
    setrlimit(RLIMIT_FSIZE, &usual);
    ASSERT_FAILS(status, TN_ERROR_IO, "m.json");
    ck_assert_float_eq(answer_at(path), 16);
    ck_assert_str_eq(listing("."), "m.json m.safetensors sources");
}
END_TEST

/* The two differ in their shapes, so a mixed pair would not load. */
START_TEST(saves_at_the_same_time_leave_one_of_them) {
    const char *path = save_product("m.json", 2);
    const tn_model *models[] = {load_model(write_product("sources/a.onnx", NULL, 8, 1)),
                                load_model(write_product("sources/b.onnx", NULL, 9, 1))};
    for (int round = 0; round < 10; round++) {
        const pid_t child = fork();
        const tn_status status = tn_model_save(models[child == 0], path, &test_error);
        int ending;
        if (child == 0)
            _exit((int)status);
        ASSERT_OK(status);
        ck_assert(waitpid(child, &ending, 0) == child && ending == 0);
        ck_assert_float_eq_tol(answer_at(path), 8.5F, 0.6F);
    }
}
END_TEST

TEST_SUITE(saving) {
    tcase_add_loop_test(tests, a_file_keeps_its_mode_and_its_links, 0, TN_LENGTH(kinds));
    tcase_add_test(tests, weights_follow_a_link_and_are_as_private_as_their_model);
    tcase_add_test(tests, weights_that_are_a_link_stay_one);
    tcase_add_loop_test(tests, a_failed_save_leaves_the_old_pair, 0, 2);
    tcase_add_test(tests, saves_at_the_same_time_leave_one_of_them);
}
