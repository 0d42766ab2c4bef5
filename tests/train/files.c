/* Checkpoints, and writing models back. */
#define _POSIX_C_SOURCE 200809L
#include "cli/tool.h"
#include "onnx/writer.h"
#include "tenon/onnx.h"
#include "train/training.h"

#include <glob.h>
#include <signal.h>

#ifndef _WIN32
#include <sys/resource.h>
#endif

static const tn_train_options settings = {
    .batch_size = 4, .epochs = 3, .seed = 5, .learning_rate = 0.05};

static const tn_examples *some_rows(void) {
    test_seed(1);
    return examples_of("f32[10,4] random", "i32[10] random 0 2");
}

static tn_status stop_at(void *step, tn_trainer *trainer, tn_error *err) {
    (void)err;
    return tn_trainer_progress(trainer)->steps == *(uint64_t *)step ? TN_ERROR_CANCELLED : TN_OK;
}

static const char *checkpoint_of(const tn_trainer *trainer, const char *name) {
    ASSERT_OK(tn_trainer_checkpoint(trainer, test_temporary_path(name), &test_error));
    return test_temporary_path(name);
}

static tn_trainer *trained(tn_train_options options, uint64_t steps) {
    tn_trainer *trainer = make_trainer(small_classifier("f32[?,4]"), "cpu", options);
    tn_trainer_fit(trainer, some_rows(), some_rows(), 0, stop_at, &steps, &test_error);
    ck_assert_uint_eq(tn_trainer_progress(trainer)->steps, steps);
    return trainer;
}

START_TEST(resuming_after_any_step_gives_the_same_bits) {
    tn_train_options other_seed = settings;
    other_seed.seed = 6;
    tn_trainer *resumed = make_trainer(small_classifier("f32[?,4]"), "cpu", other_seed);
    ASSERT_OK(tn_trainer_restore(resumed, checkpoint_of(trained(settings, (uint64_t)_i), "early"),
                                 &test_error));
    ASSERT_OK(tn_trainer_fit(resumed, some_rows(), some_rows(), 0, NULL, NULL, &test_error));
    assert_same_bytes(read_bytes(checkpoint_of(resumed, "resumed")),
                      read_bytes(checkpoint_of(trained(settings, 9), "whole")));
    ck_assert_float_ne(tn_trainer_weight(resumed, 0)->values[0],
                       tn_trainer_weight(trained(other_seed, 9), 0)->values[0]);
}
END_TEST

START_TEST(a_shuffle_takes_every_row_once) {
    tn_trainer *trainer = make_trainer(small_classifier("f32[?,4]"), "cpu", settings);
    ASSERT_OK(tn_trainer_set_learning_rate(trainer, 0, &test_error));
    ASSERT_OK(tn_trainer_fit(trainer, some_rows(), some_rows(), 0, NULL, NULL, &test_error));
    for (size_t i = 0; i < settings.epochs; i++)
        ck_assert_double_eq_tol(tn_trainer_epoch(trainer, i)->training.loss,
                                tn_trainer_epoch(trainer, i)->validation.loss, 1e-6);
}
END_TEST

START_TEST(a_checkpoint_that_does_not_fit_changes_nothing) {
    const char *path = checkpoint_of(trained(settings, 2), "state");
    tn_builder *b = test_builder();
    const tn_model *other = test_finish(b, TEST_NODE(b, MAT_MUL, NULL, test_input(b, "f32[?,4]"),
                                                     named_constant(b, "w1", "f32[4,2] 1")));
    const tn_model *same = small_classifier("f32[?,4]");
    ASSERT_FAILS(tn_trainer_restore(make_trainer(other, "cpu", settings), path, &test_error),
                 TN_ERROR_ARGUMENT, "another model's");
    ASSERT_FAILS(tn_trainer_restore(
                     make_trainer(same, "cpu", (tn_train_options){.optimizer = TN_OPTIMIZER_SGD}),
                     path, &test_error),
                 TN_ERROR_ARGUMENT, "another optimizer");
    ASSERT_FAILS(tn_trainer_restore(make_trainer(same, "cpu", (tn_train_options){.last_layers = 1}),
                                    path, &test_error),
                 TN_ERROR_ARGUMENT, "other settings");

    tn_trainer *trainer = trained(settings, 1);
    const file_bytes before = read_bytes(checkpoint_of(trainer, "before")), good = read_bytes(path);
    ASSERT_FAILS(
        tn_trainer_restore(trainer, write_bytes("short", good.data, good.size - 1), &test_error),
        TN_ERROR_FORMAT, "short");
    good.data[good.size - 9] ^= 1;
    ASSERT_FAILS(
        tn_trainer_restore(trainer, write_bytes("flipped", good.data, good.size), &test_error),
        TN_ERROR_FORMAT, "damaged");
    *strchr(strstr(good.data + 8, "\"version\""), '1') = '2';
    ASSERT_FAILS(
        tn_trainer_restore(trainer, write_bytes("later", good.data, good.size), &test_error),
        TN_ERROR_UNSUPPORTED, "later Tenon");
    ASSERT_FAILS(tn_trainer_fit(trainer, examples_of("f32[9,4] 1", "i32[9] 0"), NULL, 0, NULL, NULL,
                                &test_error),
                 TN_ERROR_ARGUMENT, "over 10 rows");
    assert_same_bytes(read_bytes(checkpoint_of(trainer, "after")), before);
}
END_TEST

/* Neither file may ever change. */
START_TEST(a_checkpoint_of_version_1_loads) {
    tn_trainer *trainer = make_trainer(load_model(source_path("tests/train/data/line.json")), "cpu",
                                       (tn_train_options){0});
    ASSERT_OK(tn_trainer_restore(trainer, source_path("tests/train/data/line-v1.checkpoint"),
                                 &test_error));
    ck_assert_uint_eq(tn_trainer_progress(trainer)->steps, 2);
    ck_assert_uint_eq(tn_trainer_progress(trainer)->epochs, 2);
    ck_assert_double_eq(tn_trainer_epoch(trainer, 0)->training.loss, 9);
    test_assert_tensor(weights_of(trainer), "f32[2] 1.800239 0.800239");
}
END_TEST

#ifndef _WIN32
START_TEST(a_full_disk_leaves_the_earlier_files_whole) {
    const tn_trainer *earlier = trained(settings, 1), *later = trained(settings, 2);
    const char *checkpoint = checkpoint_of(earlier, "state"),
               *model = test_temporary_path("m.json");
    ASSERT_OK(tn_trainer_save(earlier, model, &test_error));
    const file_bytes checkpoint_before = read_bytes(checkpoint), model_before = read_bytes(model);

    /* Check reports to a file too, so nothing is asserted while the limit holds. */
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, usual.rlim_max});
    const tn_status saved = tn_trainer_save(later, model, &test_error);
    const tn_status written = tn_trainer_checkpoint(later, checkpoint, &test_error);
    setrlimit(RLIMIT_FSIZE, &usual);

    ck_assert_int_eq(saved, TN_ERROR_IO);
    ASSERT_FAILS(written, TN_ERROR_IO, checkpoint);
    assert_same_bytes(read_bytes(checkpoint), checkpoint_before);
    assert_same_bytes(read_bytes(model), model_before);
    glob_t leftovers;
    ck_assert_int_eq(glob(test_temporary_path(".[!.]*"), 0, NULL, &leftovers), GLOB_NOMATCH);
}
END_TEST
#endif

static void assert_saves(const tn_trainer *trainer, const char *name, const char *format) {
    ASSERT_OK(tn_trainer_save(trainer, test_temporary_path(name), &test_error));
    const tn_model *saved = load_model(test_temporary_path(name));
    ck_assert_str_eq(tn_model_format(saved), format);
    test_assert_same(weights_of(make_trainer(saved, "cpu", settings)), weights_of(trainer), 0);
}

START_TEST(a_built_model_is_saved_as_json) {
    assert_saves(trained(settings, 3), "m.json", "json");
}
END_TEST

/* y = MatMul(x, w), where w is the f32[2,1] in the file "w.bin". */
START_TEST(an_onnx_model_gets_its_own_external_data) {
    static const char model[] =
        "\x08\x08\x42\x02\x10\x11\x3a\x52"
        "\x0a\x11\x0a\x01x\x0a\x01w\x12\x01y\x22\x06MatMul"
        "\x2a\x1e\x08\x02\x08\x01\x10\x01\x42\x01w\x6a\x11\x0a\x08location\x12\x05w.bin\x70\x01"
        "\x5a\x13\x0a\x01x\x12\x0e\x0a\x0c\x08\x01\x12\x08\x0a\x02\x08\x01\x0a\x02\x08\x02"
        "\x62\x08\x0a\x01y\x52\x03out";
    const float weights[] = {1, 2};
    const char *data = write_bytes("w.bin", weights, sizeof weights);
    tn_trainer *trainer =
        make_trainer(load_model(write_bytes("m.onnx", model, sizeof model - 1)), "cpu", settings);
    ASSERT_OK(tn_trainer_step(trainer, examples_of("f32[1,2] 1", "f32[1] 0"), NULL, &test_error));
    test_assert_tensor(weights_of(trainer), "f32[2] 0.95 1.95");
    assert_saves(trainer, test_format("%0150d.onnx", 0), "onnx");
    assert_same_bytes(read_bytes(data), (file_bytes){(char *)weights, sizeof weights});
}
END_TEST

/* y = MatMul(x, w) + b, where the file's w is replaced by these two numbers. */
static tn_trainer *trainer_with_given(const float *weights) {
    const fields graph = JOIN(input("x", "f32[1,2]"), initializer("w", tensor_proto("f32[2,1] 7")),
                              initializer("b", tensor_proto("f32[1] 0")), node("p = MatMul x w"),
                              node("y = Add p b"), outputs("y"));
    const tn_onnx_weights given = {"w", TN_F32, {2, {2, 1}}, {weights, 2 * sizeof *weights}};
    const tn_onnx_options options = {sizeof options, .contents = model_file(13, graph),
                                     .ownership = TN_COPY, .weights = &given, .weight_count = 1};
    tn_model *model = NULL;
    ASSERT_OK(tn_model_load_onnx(test_runtime, &options, &model, &test_error));
    return make_trainer(TEST_KEEP(model, model), "cpu", settings);
}

START_TEST(weights_from_the_application_are_trained_and_saved) {
    tn_trainer *trainer = trainer_with_given((const float[]){1, 2});
    ASSERT_OK(tn_trainer_step(trainer, examples_of("f32[1,2] 1", "f32[1] 0"), NULL, &test_error));
    test_assert_tensor(weights_of(trainer), "f32[3] 0.95 1.95 -0.05");
    assert_saves(trainer, "m.json", "json");
    const char *path = checkpoint_of(trainer, "state");
    ASSERT_OK(tn_trainer_restore(trainer_with_given((const float[]){1, 2}), path, &test_error));
    ck_assert_int_eq(
        tn_trainer_restore(trainer_with_given((const float[]){1, 3}), path, &test_error),
        TN_ERROR_ARGUMENT);
}
END_TEST

TEST_SUITE(files) {
    tcase_add_test(tests, weights_from_the_application_are_trained_and_saved);
    tcase_add_loop_test(tests, resuming_after_any_step_gives_the_same_bits, 1, 10);
    tcase_add_test(tests, a_shuffle_takes_every_row_once);
    tcase_add_test(tests, a_checkpoint_that_does_not_fit_changes_nothing);
    tcase_add_test(tests, a_checkpoint_of_version_1_loads);
#ifndef _WIN32
    tcase_add_test(tests, a_full_disk_leaves_the_earlier_files_whole);
#endif
    tcase_add_test(tests, a_built_model_is_saved_as_json);
    tcase_add_test(tests, an_onnx_model_gets_its_own_external_data);
}
