/* Whole runs on the handwritten digits, mostly through `tenon train`. */
#define _POSIX_C_SOURCE 200809L
#include "cli/tool.h"
#include "train/training.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef _WIN32
#include <sys/wait.h>
#endif

static const char *digits(const char *name) {
    return test_data_path(test_format("digits/%s", name));
}

#define TRAIN(model, ...)                                                                          \
    "train", model, "--x", digits("x_train.npy"), "--y", digits("y_train.npy"), __VA_ARGS__

static double accuracy_of(const char *model) {
    const tn_tensor *x = load_tensor(digits("x_test.npy")), *y = load_tensor(digits("y_test.npy"));
    tn_metrics metrics;
    ASSERT_OK(tn_trainer_evaluate(make_trainer(load_model(model), "cpu", (tn_train_options){0}),
                                  examples_from(x, y), &metrics, &test_error));
    return metrics.accuracy;
}

START_TEST(tensorflows_runs_are_reproduced) {
    if (!digits("expected.json"))
        return;
    const cJSON *run = cJSON_GetArrayItem(parse_json(read_text(digits("expected.json"))), _i / 2);
    const char *output = test_temporary_path("out.tflite");
    const cJSON *report = parse_json(assert_succeeds(TOOL(
        TRAIN(digits(json_at(run, "model")->valuestring), "--loss=sparse_cross_entropy",
              "--optimizer", json_at(run, "optimizer")->valuestring,
              test_format("--lr=%g", json_at(run, "lr")->valuedouble), "--batch=32", "--epochs=5",
              "--no-shuffle", "-o", output, "--json", "-b", test_backends[_i % 2]))));
    for (int epoch = 0; epoch < 5; epoch++) {
        const char *path = test_format("loss/%d", epoch);
        ck_assert_double_eq_tol(
            json_at(report, path)->valuedouble / json_at(run, path)->valuedouble, 1, 0.01);
    }
    ck_assert_double_eq_tol(accuracy_of(output), json_at(run, "test_accuracy")->valuedouble, 0.006);
}
END_TEST

/* Bilinear, to 32x32x3, and times 255. */
static const tn_examples *enlarged(const char *x, const char *y) {
    const tn_resize_attrs bilinear = {TEST_INTS(1, 2), .mode = TN_RESIZE_LINEAR};
    tn_builder *b = test_builder();
    const tn_value *image = TEST_NODE(b, RESIZE, &bilinear, test_input(b, "f32[?,8,8,1]"),
                                      test_constant(b, "i32[2] 32 32"));
    tn_executable *exe =
        test_compile(test_finish(b, TEST_NODE(b, MUL, NULL, image, test_constant(b, "f32[3] 255"))),
                     "cpu", NULL);
    ASSERT_OK(tn_tensor_copy(tn_executable_input(exe, 0), load_tensor(digits(x)), &test_error));
    return examples_from(test_run(exe), load_tensor(digits(y)));
}

START_TEST(resnet8_is_fine_tuned) {
#ifdef __SANITIZE_ADDRESS__
    puts("skipped resnet8_is_fine_tuned: it takes minutes under the sanitizers");
    return;
#endif
    const char *path = test_data_path("models/vision/resnet8_f32/model.tflite");
    if (!path)
        return;
    tn_trainer *trainer =
        make_trainer(load_model(path), "cpu", (tn_train_options){.last_layers = 4});
    ck_assert_ptr_nonnull(tn_trainer_weight(trainer, 7));
    ck_assert_ptr_null(tn_trainer_weight(trainer, 8));
    ASSERT_OK(tn_trainer_fit(trainer, enlarged("x_train.npy", "y_train.npy"), NULL, 5, NULL, NULL,
                             &test_error));
    tn_metrics metrics;
    ASSERT_OK(
        tn_trainer_evaluate(trainer, enlarged("x_test.npy", "y_test.npy"), &metrics, &test_error));
    ck_assert_double_gt(metrics.accuracy, 0.9);
}
END_TEST

#ifndef _WIN32
/* Sends the signal some time after the tool has replaced its checkpoint. */
static void start_and_signal(const char *const *words, const char *checkpoint, int signal_number) {
    struct stat before = {0}, now = {0};
    stat(checkpoint, &before);
    const pid_t child = fork();
    if (child == 0) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execv(words[0], (char **)words);
        _exit(127);
    }
    while (stat(checkpoint, &now) != 0 ||
           memcmp(&now.st_mtim, &before.st_mtim, sizeof now.st_mtim) == 0) {
        if (waitpid(child, NULL, WNOHANG) == child)
            return;
        nanosleep(&(struct timespec){0, 200000}, NULL);
    }
    nanosleep(&(struct timespec){0, (long)test_random_in(0, 5000000)}, NULL);
    kill(child, signal_number);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

START_TEST(a_run_that_is_killed_and_resumed_gives_the_same_bits) {
    const char *model = digits("cnn.tflite"), *whole = test_temporary_path("whole"),
               *killed = test_temporary_path("killed");
    if (!model)
        return;
    assert_succeeds(TOOL(TRAIN(model, "--epochs=3", "--seed=9", "-o", whole)));
    const char *const words[] = {test_format("%s/tenon", getenv("TENON_BUILD_DIR")),
                                 TRAIN(model, "--epochs=3", "--seed=9", "-o", killed, "--resume",
                                       "--checkpoint-every=3", NULL)};
    const char *checkpoint = test_format("%s.checkpoint", killed);
    for (int i = 0; i < 8; i++)
        start_and_signal(words, checkpoint, i == 3 ? SIGTERM : SIGKILL);
    ck_assert_str_eq(tool_run(words + 1).err, "");
    assert_same_bytes(read_bytes(killed), read_bytes(whole));
    assert_same_bytes(read_bytes(checkpoint), read_bytes(test_format("%s.checkpoint", whole)));
}
END_TEST
#endif

START_TEST(validation_is_reported_and_plotted) {
    const char *model = digits("mlp.tflite"), *output = test_temporary_path("new/out.tflite"),
               *plot = test_temporary_path("curves.svg");
    if (!model)
        return;
    const char *text = assert_succeeds(
        TOOL(TRAIN(model, "--val-x", test_format("image=%s", digits("x_test.npy")), "--val-y",
                   digits("y_test.npy"), "--epochs=2", "--last=1", "-o", output, "--plot", plot)));
    assert_contains(text, test_format("val_accuracy %.4f\nwrote", accuracy_of(output)));
    assert_contains(text, "490 parameters in 2 tensors");
    assert_contains(read_text(plot), ">validation</text>");
    ck_assert_ptr_null(strstr(read_text(plot), "nan"));

    const file_bytes before = read_bytes(model), after = read_bytes(output);
    size_t changed = 0;
    ck_assert_uint_eq(after.size, before.size);
    for (size_t i = 0; i < after.size; i++)
        changed += before.data[i] != after.data[i];
    ck_assert_uint_le(changed, 490 * sizeof(float));
}
END_TEST

START_TEST(the_tool_stops_or_refuses_with_one_line) {
    const char *mlp = digits("mlp.tflite"), *output = test_temporary_path("out.tflite");
    if (!mlp)
        return;
    assert_refuses(TOOL("train", mlp), 2, "train needs --x");
    assert_refuses(TOOL(TRAIN(mlp, "-o", output, "--optimizer=lion")), 2, "sgd, adam or adamw");
    assert_refuses(TOOL(TRAIN(mlp, "-o", output, "--y", write_tensor("y.npy", "i32[1400] 10"))), 1,
                   "label 10");
    assert_refuses(TOOL(TRAIN(test_data_path("models/audio/kws_int8"), "-o", output)), 1,
                   "nothing to train");
    ck_assert_int_ne(access(output, F_OK), 0);

    assert_refuses(TOOL(TRAIN(mlp, "-o", output, "--optimizer=sgd", "--lr=1e30")), 1,
                   "diverged at step 2");
    assert_same_bytes(read_bytes(output), read_bytes(mlp));
    assert_succeeds(TOOL(TRAIN(mlp, "-o", output)));
    assert_refuses(TOOL(TRAIN(digits("cnn.tflite"), "-o", output, "--resume")), 1,
                   "another model's");
}
END_TEST

TEST_SUITE(digits) {
    tcase_add_loop_test(tests, tensorflows_runs_are_reproduced, 0, 8);
    tcase_add_test(tests, resnet8_is_fine_tuned);
#ifndef _WIN32
    tcase_add_test(tests, a_run_that_is_killed_and_resumed_gives_the_same_bits);
#endif
    tcase_add_test(tests, validation_is_reported_and_plotted);
    tcase_add_test(tests, the_tool_stops_or_refuses_with_one_line);
}
