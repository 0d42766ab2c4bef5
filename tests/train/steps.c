/* Losses, optimizers, batches and refusals, through the C API. */
#include "train/trainer.h"
#include "train/training.h"

#include <math.h>

#define SPARSE .loss = TN_LOSS_SPARSE_CROSS_ENTROPY

/* end(x w), where w starts as the identity. */
static tn_model *identity_then(tn_op end) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[?,2]");
    x = TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "w", "f32[2,2] 1 0 0 1"));
    return test_finish(b, test_add_node(b, end, NULL, NULL, &x, 1));
}

/* clang-format off */
static const struct {
    tn_op end;
    tn_loss loss;
    tn_scores scores;
    const char *x, *y;
    tn_metrics metrics;
    const char *gradient;
} losses[] = {
    {TN_OP_IDENTITY, TN_LOSS_MSE, 0, "f32[1,2] 1 2", "f32[1,2] 0 5", {1, 5, 1, 5, 2}, "f32[4] 1 -3 2 -6"},
    {TN_OP_IDENTITY, TN_LOSS_MAE, 0, "f32[1,2] 1 2", "f64[1,2] 3 1", {1, 1.5, 0, 2.5, 1.5}, "f32[4] -.5 .5 -1 1"},
    {TN_OP_SOFTMAX, TN_LOSS_DEFAULT, 0, "f32[1,2] 0 1.0986123", "u8[1] 0", {1, 1.3862944, 0, .5625, .75}, "f32[4] 0 0 -.8239592 .8239592"},
    {TN_OP_IDENTITY, TN_LOSS_CROSS_ENTROPY, 0, "f32[1,2] 1 1", "f32[1,2] .75 .25", {1, .6931472, 1, .3125, .5}, "f32[4] -.25 .25 -.25 .25"},
    {TN_OP_IDENTITY, TN_LOSS_SPARSE_CROSS_ENTROPY, TN_SCORES_PROBABILITIES, "f32[1,2] .2 .8", "f32[1,1] 1", {1, .2231436, 1, .04, .2}, "f32[4] 0 -.25 0 -1"},
    {TN_OP_IDENTITY, TN_LOSS_BINARY_CROSS_ENTROPY, TN_SCORES_PROBABILITIES, "f32[1,2] .2 .8", "bool[1,2] 1 1", {1, .9162907, .5, .34, .5}, "f32[4] -.5 -.125 -2 -.5"},
    {TN_OP_IDENTITY, TN_LOSS_BINARY_CROSS_ENTROPY, 0, "f32[1,2] 0 1.0986123", "f32[1,2] 0 1", {1, .4904146, 1, .0048622, .0493061}, "f32[4] 0 0 .2746531 -.1373265"},
    /* The probabilities have rounded to 0 and 1, and the gradient lives on. */
    {TN_OP_SOFTMAX, TN_LOSS_SPARSE_CROSS_ENTROPY, 0, "f32[1,2] 500 0", "i64[1] 1", {1, 500, 0, 1, 1}, "f32[4] 500 -500 0 0"},
    {TN_OP_SIGMOID, TN_LOSS_BINARY_CROSS_ENTROPY, 0, "f32[1,2] 200 -200", "f32[1,2] 0 1", {1, 200, 0, 1, 1}, "f32[4] 100 -100 -100 100"},
};

/* Two steps on the loss (w00 + w10)^2 / 2 + (w01 + w11)^2 / 2, whose gradients start at 1. */
static const struct {
    tn_train_options options;
    double moved; /* w01, which starts at 0 */
} optimizers[] = {
    {{.optimizer = TN_OPTIMIZER_SGD}, -0.18},
    {{.optimizer = TN_OPTIMIZER_SGD, .momentum = 0.5}, -0.23},
    {{.optimizer = TN_OPTIMIZER_SGD, .weight_decay = 1}, -0.16},
    {{.optimizer = TN_OPTIMIZER_SGD, .clip_norm = 1}, -0.1},
    {{.optimizer = TN_OPTIMIZER_ADAM}, -0.1988126},
    {{.optimizer = TN_OPTIMIZER_ADAM, .weight_decay = 1}, -0.1975722},
    {{.optimizer = TN_OPTIMIZER_ADAMW, .weight_decay = 1}, -0.1875724},
};

static const struct {
    const char *x, *y, *message;
} bad_examples[] = {
    {"f32[2,4] 1", "i32[2] 0 3", "label 3 in row 1 is out of range"},
    {"f32[2,4] 1", "i32[2] -1 0", "label -1 in row 0"},
    {"f32[2,4] 1", "f32[2] 0.5 0", "a whole number"},
    {"f32[2,4] 1", "f32[2] 0 nan", "in row 1"},
    {"f32[2,5] 1", "i32[2] 0", "do not fit"},
    {"f32[2,2,2] 1", "i32[2] 0", "do not fit"},
    {"f32[2,4] 1", "i32[3] 0", "there are 3 rows"},
    {"f32[2,4] 1", "f32[2,3] 0", "each row must be []"},
    {"f32[0,4]", "i32[0]", "does not hold rows"},
    {"f32[] 1", "i32[1] 0", "does not hold rows"},
};
/* clang-format on */

START_TEST(losses_and_metrics_are_right) {
    const tn_train_options options = {.loss = losses[_i].loss, .scores = losses[_i].scores};
    for (size_t i = 0; i < TN_LENGTH(test_backends); i++) {
        tn_trainer *trainer =
            make_trainer(identity_then(losses[_i].end), test_backends[i], options);
        tn_metrics got;
        ASSERT_OK(tn_trainer_differentiate(trainer, examples_of(losses[_i].x, losses[_i].y), &got,
                                           &test_error));
        ck_assert_uint_eq(got.rows, 1);
        ck_assert_double_eq_tol(got.loss, losses[_i].metrics.loss, 1e-5);
        ck_assert_double_eq_tol(got.accuracy, losses[_i].metrics.accuracy, 1e-9);
        ck_assert_double_eq_tol(got.mse, losses[_i].metrics.mse, 1e-5);
        ck_assert_double_eq_tol(got.mae, losses[_i].metrics.mae, 1e-5);
        test_assert_tensor(gradients_of(trainer), losses[_i].gradient);
        test_assert_tensor(weights_of(trainer), "f32[4] 1 0 0 1");
    }
}
END_TEST

START_TEST(optimizers_follow_their_formulas) {
    tn_trainer *trainer =
        make_trainer(identity_then(TN_OP_IDENTITY), "cpu", optimizers[_i].options);
    ASSERT_OK(tn_trainer_set_learning_rate(trainer, 0.1, &test_error));
    for (int step = 0; step < 2; step++)
        ASSERT_OK(
            tn_trainer_step(trainer, examples_of("f32[1,2] 1", "f32[1,2] 0"), NULL, &test_error));
    ck_assert_double_eq_tol(tn_trainer_weight(trainer, 0)->values[1], optimizers[_i].moved, 1e-5);
    ck_assert_uint_eq(tn_trainer_progress(trainer)->steps, 2);
}
END_TEST

START_TEST(bad_examples_change_nothing) {
    tn_trainer *trainer =
        make_trainer(small_classifier("f32[?,4]"), "cpu", (tn_train_options){SPARSE});
    const tn_tensor *before = weights_of(trainer);
    const tn_examples *bad = examples_of(bad_examples[_i].x, bad_examples[_i].y);
    const tn_examples *good = examples_of("f32[2,4] 1", "i32[2] 0");
    const char *message = bad_examples[_i].message;
    ASSERT_FAILS(tn_trainer_step(trainer, bad, NULL, &test_error), TN_ERROR_ARGUMENT, message);
    ASSERT_FAILS(tn_trainer_fit(trainer, good, bad, 1, NULL, NULL, &test_error), TN_ERROR_ARGUMENT,
                 message);
    test_assert_same(weights_of(trainer), before, 0);
    ASSERT_OK(tn_trainer_step(trainer, good, NULL, NULL));
}
END_TEST

START_TEST(bad_options_are_refused) {
    const tn_model *model = small_classifier("f32[?,4]");
    tn_trainer *trainer;
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){.learning_rate = NAN}, &trainer),
                 TN_ERROR_ARGUMENT, "learning rate");
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){.beta2 = 1}, &trainer),
                 TN_ERROR_ARGUMENT, "beta2");
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){.momentum = 0.9}, &trainer),
                 TN_ERROR_ARGUMENT, "only SGD");
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){.output = 1}, &trainer),
                 TN_ERROR_ARGUMENT, "no output 1");
    ck_assert_ptr_null(trainer);
}
END_TEST

START_TEST(the_gradient_is_the_same_however_the_rows_are_run) {
    static const struct {
        const char *input;
        uint32_t batch_size;
        size_t rows;
    } ways[] = {{"f32[?,4]", 7, 7},
                {"f32[?,4]", 32, 32},
                {"f32[1,4]", 3, 3},
                {"f32[2,4]", 7, 2},
                {"f32[4]", 7, 1}};
    const tn_examples *examples = examples_of("f32[7,4] random", "i32[7] random 0 2");
    const tn_tensor *expected = NULL;
    for (size_t i = 0; i < TN_LENGTH(ways); i++) {
        const tn_train_options options = {SPARSE, .batch_size = ways[i].batch_size};
        tn_trainer *trainer =
            make_trainer(small_classifier(ways[i].input), test_backends[_i], options);
        ASSERT_OK(tn_trainer_differentiate(trainer, examples, NULL, &test_error));
        ck_assert_uint_eq(trainer->sizing.rows, ways[i].rows);
        expected = expected ? expected : gradients_of(trainer);
        test_assert_same(gradients_of(trainer), expected, 1e-6);
    }
}
END_TEST

/* One cannot be resized, and the other can, but would then mix its rows. */
START_TEST(a_model_for_one_row_takes_a_row_at_a_time) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[1,2]");
    x = _i ? TEST_NODE(b, CUMULATE, NULL, x, test_constant(b, "i32[] 0"))
           : TEST_NODE(b, RESHAPE, NULL, x, test_constant(b, "i32[3] 1 1 2"));
    const tn_model *model =
        test_finish(b, TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "w", "f32[2,1] 1 1")));
    tn_trainer *trainer = make_trainer(model, "cpu", (tn_train_options){0});
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[2,2] 1 2 3 4", "f32[2] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[2] 24 34");
}
END_TEST

START_TEST(classes_may_be_followed_by_axes_of_length_1) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[?,2]");
    x = TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "w", "f32[2,2] 1 0 0 1"));
    x = TEST_NODE(b, RESHAPE, NULL, x, test_constant(b, "i32[4] -1 2 1 1"));
    tn_trainer *trainer =
        make_trainer(test_finish(b, TEST_NODE(b, SOFTMAX, (&(tn_softmax_attrs){1, 1}), x)), "cpu",
                     (tn_train_options){0});
    tn_metrics metrics;
    ASSERT_OK(tn_trainer_evaluate(trainer, examples_of("f32[1,2] 500 0", "i32[1] 1"), &metrics,
                                  &test_error));
    ck_assert_double_eq_tol(metrics.loss, 500, 1e-3);
}
END_TEST

START_TEST(rows_may_change_their_length) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "i64[?,?]");
    x = TEST_NODE(b, GATHER, NULL, named_constant(b, "table", "f32[3,1] 1 2 3"), x);
    tn_trainer *trainer =
        make_trainer(test_finish(b, x), "cpu", (tn_train_options){.loss = TN_LOSS_MAE});
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("u8[1,2] 0 2", "f32[1,2] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[3] .5 0 .5");
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("i32[1,4] 1 1 1 0", "f32[1,4] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[3] .25 .75 0");
}
END_TEST

START_TEST(state_starts_afresh_for_each_row) {
    tn_builder *b = test_builder();
    const tn_type type = test_type("f32[1,1]");
    const tn_variable_attrs state = {tn_builder_variable(b, "sum", &type, NULL, 0)};
    const tn_value *x = test_input(b, "f32[1,1]");
    x = TEST_NODE(b, ADD, NULL, x, test_add_node(b, TN_OP_READ_VARIABLE, &state, NULL, NULL, 0));
    TEST_NODE(b, WRITE_VARIABLE, &state, x);
    const tn_model *model =
        test_finish(b, TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "w", "f32[1,1] 1")));
    tn_metrics metrics;
    ASSERT_OK(tn_trainer_step(make_trainer(model, "cpu", (tn_train_options){0}),
                              examples_of("f32[3,1] 2", "f32[3] 0"), &metrics, &test_error));
    ck_assert_double_eq(metrics.loss, 4);
}
END_TEST

START_TEST(an_update_that_ruins_the_loss_is_undone) {
    const tn_train_options options = {
        .loss = TN_LOSS_MSE, .optimizer = TN_OPTIMIZER_SGD, .learning_rate = 1e30};
    tn_trainer *trainer = make_trainer(identity_then(TN_OP_IDENTITY), test_backends[_i], options);
    const tn_examples *examples = examples_of("f32[1,2] 1", "f32[1,2] 0");
    ASSERT_OK(tn_trainer_step(trainer, examples, NULL, &test_error));
    ASSERT_FAILS(tn_trainer_step(trainer, examples, NULL, &test_error), TN_ERROR_DIVERGED,
                 "at step 2");
    test_assert_tensor(weights_of(trainer), "f32[4] 1 0 0 1");
}
END_TEST

START_TEST(a_batch_with_a_nan_changes_nothing) {
    tn_trainer *trainer =
        make_trainer(identity_then(TN_OP_IDENTITY), test_backends[_i], (tn_train_options){0});
    ASSERT_OK(tn_trainer_step(trainer, examples_of("f32[1,2] 1", "f32[1,2] 0"), NULL, &test_error));
    const tn_tensor *before = weights_of(trainer);
    ASSERT_FAILS(
        tn_trainer_step(trainer, examples_of("f32[1,2] 1 nan", "f32[1,2] 0"), NULL, &test_error),
        TN_ERROR_DIVERGED, "the loss is NaN");
    test_assert_same(weights_of(trainer), before, 0);
}
END_TEST

START_TEST(a_step_allocates_nothing) {
    tn_trainer *trainer =
        make_trainer(small_classifier("f32[?,4]"), "cpu", (tn_train_options){SPARSE});
    const tn_examples *examples = examples_of("f32[40,4] random", "i32[40] random 0 2");
    ASSERT_OK(tn_trainer_step(trainer, examples, NULL, &test_error));
    const size_t before = test_allocations();
    ASSERT_OK(tn_trainer_step(trainer, examples, NULL, &test_error));
    ck_assert_uint_eq(test_allocations(), before);
}
END_TEST

static float train_with_retries(const tn_model *model, const tn_train_options *options,
                                const tn_examples *examples) {
    const char *path = test_temporary_path("state");
    tn_trainer *trainer;
    RETRIED(tn_trainer_create(model, options, &trainer, &test_error));
    RETRIED(tn_trainer_step(trainer, examples, NULL, &test_error));
    RETRIED(tn_trainer_fit(trainer, examples, examples, 1, NULL, NULL, &test_error));
    RETRIED(tn_trainer_checkpoint(trainer, path, &test_error));
    RETRIED(tn_trainer_restore(trainer, path, &test_error));
    const float weight = tn_trainer_weight(trainer, 0)->values[0];
    ck_assert_uint_eq(tn_trainer_progress(trainer)->steps, 2);
    tn_trainer_release(trainer);
    return weight;
}

START_TEST(any_allocation_may_fail) {
    const tn_model *model = small_classifier("f32[?,4]");
    const tn_examples *examples = examples_of("f32[5,4] random", "i32[5] random 0 2");
    tn_backend *backend = test_backend(test_backends[_i]);
    const tn_train_options options = {
        sizeof options, &(tn_compile_options){sizeof(tn_compile_options), &backend, 1}};
    const size_t before = test_allocations();
    const float expected = train_with_retries(model, &options, examples);
    for (size_t i = 0, count = test_allocations() - before; i < count; i++) {
        test_fail_allocation(i);
        ck_assert_float_eq(train_with_retries(model, &options, examples), expected);
    }
    test_fail_allocation(SIZE_MAX);
}
END_TEST

TEST_SUITE(steps) {
    tcase_add_loop_test(tests, losses_and_metrics_are_right, 0, TN_LENGTH(losses));
    tcase_add_loop_test(tests, optimizers_follow_their_formulas, 0, TN_LENGTH(optimizers));
    tcase_add_loop_test(tests, bad_examples_change_nothing, 0, TN_LENGTH(bad_examples));
    tcase_add_test(tests, bad_options_are_refused);
    test_add_for_each_backend(tests, the_gradient_is_the_same_however_the_rows_are_run);
    tcase_add_loop_test(tests, a_model_for_one_row_takes_a_row_at_a_time, 0, 2);
    tcase_add_test(tests, classes_may_be_followed_by_axes_of_length_1);
    tcase_add_test(tests, rows_may_change_their_length);
    tcase_add_test(tests, state_starts_afresh_for_each_row);
    test_add_for_each_backend(tests, an_update_that_ruins_the_loss_is_undone);
    test_add_for_each_backend(tests, a_batch_with_a_nan_changes_nothing);
    tcase_add_test(tests, a_step_allocates_nothing);
    test_add_for_each_backend(tests, any_allocation_may_fail);
}
