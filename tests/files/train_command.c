/* What `tenon train` may and may not replace. */
#include "files/folders.h"

#include <sys/stat.h>

/* One row, so each step is an epoch and is followed by a checkpoint. */
#define TRAIN(model, output, ...)                                                                  \
    TOOL("train", model, "-o", output, "--x", write_tensor("x.npy", "f32[1,8] 1"), "--y",          \
         write_tensor("y.npy", "f32[1,8] 0"), "--optimizer=sgd", __VA_ARGS__)

static const struct {
    const char *rate, *epochs;
} ruins[] = {
    {"--lr=1e30", "--epochs=5"},
    {"--lr=1e30", "--epochs=1"}, /* no later step notices */
    {"--lr=50", "--epochs=40"},  /* the last weights with a finite loss are no good either */
    {"--lr=50", "--epochs=2"},   /* the loss stays finite */
};

START_TEST(a_run_that_diverges_leaves_its_input_and_can_resume) {
    const char *model = write_product("m.onnx", NULL, 8, 2);
    const tool_result result = TRAIN(model, model, ruins[_i].rate, ruins[_i].epochs);
    ck_assert_float_eq(answer_at(model), 16);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "m.onnx was not written: training diverged");
    assert_succeeds(TRAIN(model, model, "--lr=0.125", "--resume"));
    ck_assert_float_eq(answer_at(model), 12);
}
END_TEST

START_TEST(a_run_that_diverges_leaves_an_earlier_output) {
    const char *earlier = write_product("out.onnx", NULL, 8, 3);
    const char *model = write_product("m.onnx", NULL, 8, 2);
    ck_assert_int_eq(TRAIN(model, earlier, ruins[_i].rate, ruins[_i].epochs).status, 1);
    ck_assert_float_eq(answer_at(earlier), 24);
}
END_TEST

START_TEST(a_run_over_its_input_can_be_extended) {
    const char *model =
        _i == 2 ? save_product("m.json", 2) : write_product("m.onnx", _i ? "w.bin" : NULL, 8, 2);
    assert_succeeds(TRAIN(model, model, "--lr=0.125"));
    assert_succeeds(TRAIN(model, model, "--lr=0.125", "--epochs=2", "--resume"));
    assert_succeeds(TRAIN(model, model, "--lr=0.125", "--epochs=3", "--resume"));
    ck_assert_float_eq(answer_at(model), 6.75F);
    assert_refuses(TRAIN(write_product("other.onnx", NULL, 8, 2), model, "--resume"), 1,
                   "another model's");
}
END_TEST

START_TEST(a_run_does_not_write_over_its_other_files) {
    const char *model = write_product("m.onnx", NULL, 8, 2), *output = AT("out.onnx");
    const char *message = "one of its own files";
    assert_refuses(TRAIN(model, output, "--checkpoint", model), 1, message);
    assert_refuses(TRAIN(model, output, "--checkpoint", output), 1, message);
    assert_refuses(TRAIN(model, output, "--plot", AT("./y.npy")), 1, message);
    assert_refuses(TRAIN(model, AT("x.npy"), "--epochs=1"), 1, message);
    ck_assert_float_eq(answer_at(model), 16);
}
END_TEST

START_TEST(a_run_does_not_write_over_its_models_weights) {
    const char *model = write_product("m.onnx", "w.bin", 8, 2), *weights = AT("w.bin");
    const tool_result result = _i ? TRAIN(model, weights, "--epochs=1")
                                  : TRAIN(model, AT("out.onnx"), "--checkpoint", weights);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, _i ? "holds the model's weights" : "the model's own files");
    ck_assert_float_eq(answer_at(model), 16);
}
END_TEST

START_TEST(a_checkpoint_is_as_private_as_its_output) {
    const char *model = write_product("m.onnx", NULL, 8, 2);
    struct stat about;
    ck_assert_int_eq(chmod(model, 0600), 0);
    assert_succeeds(TRAIN(model, model, "--lr=0.125"));
    ck_assert_int_eq(stat(AT("m.onnx.checkpoint"), &about), 0);
    ck_assert_uint_eq(about.st_mode & 0777, 0600);
}
END_TEST

/* With no memory in its moments, Adam moves each weight by the rate. */
START_TEST(an_explicit_zero_is_zero) {
    const char *model = write_product("m.onnx", NULL, 8, 2), *output = AT("out.onnx");
    assert_succeeds(TRAIN(model, output, "--lr=0"));
    ck_assert_float_eq(answer_at(output), 16);
    assert_succeeds(TRAIN(model, output, "--optimizer=adamw", "--lr=0.5", "--weight-decay=0",
                          "--beta1=0", "--beta2=0", "--epsilon=0", "--epochs=2"));
    ck_assert_float_eq(answer_at(output), 8);
}
END_TEST

TEST_SUITE(train_command) {
    tcase_add_loop_test(tests, a_run_that_diverges_leaves_its_input_and_can_resume, 0,
                        TN_LENGTH(ruins));
    tcase_add_loop_test(tests, a_run_that_diverges_leaves_an_earlier_output, 0, 3);
    tcase_add_loop_test(tests, a_run_over_its_input_can_be_extended, 0, 3);
    tcase_add_test(tests, a_run_does_not_write_over_its_other_files);
    tcase_add_loop_test(tests, a_run_does_not_write_over_its_models_weights, 0, 2);
    tcase_add_test(tests, a_checkpoint_is_as_private_as_its_output);
    tcase_add_test(tests, an_explicit_zero_is_zero);
}
