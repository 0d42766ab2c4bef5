/* What trains, and what stays frozen. */
#include "train/trainer.h"
#include "train/training.h"

#define NAMES(...)                                                                                 \
    .weights = (const char *const[]){__VA_ARGS__},                                                 \
    .weight_count = TN_LENGTH(((const char *[]){__VA_ARGS__}))

static const tn_value *by(tn_builder *b, tn_op op, const tn_value *x, const char *name,
                          const char *tensor) {
    const tn_value *inputs[] = {x, named_constant(b, name, tensor)};
    return test_add_node(b, op, NULL, NULL, inputs, 2);
}

/* Layers as exporters spell them, among constants that are no weights. */
static tn_model *spelled_out_model(void) {
    tn_builder *b = test_builder();
    const tn_value *x = by(b, TN_OP_SUB, test_input(b, "f32[?,3]"), "mean", "f32[3] 1");
    x = by(b, TN_OP_MUL, x, "range", "f32[3] 2");
    x = TEST_NODE(b, MAT_MUL, NULL, x,
                  TEST_NODE(b, TRANSPOSE, NULL, named_constant(b, "dense/w", "f32[4,3] random")));
    x = by(b, TN_OP_ADD, x, "dense/b", "f32[4] 0");
    const tn_value *variance =
        TEST_NODE(b, REDUCE, (&(tn_reduce_attrs){TN_REDUCE_MEAN, true}),
                  TEST_NODE(b, SQUARE, NULL, x), test_constant(b, "i32[1] 1"));
    x = TEST_NODE(b, DIV, NULL, x,
                  TEST_NODE(b, SQRT, NULL, by(b, TN_OP_ADD, variance, "epsilon", "f32[1] 1e-5")));
    x = by(b, TN_OP_ADD, by(b, TN_OP_MUL, x, "norm/scale", "f32[4] 1"), "norm/b", "f32[4] 0");
    x = TEST_NODE(b, MAT_MUL, NULL, x, named_constant(b, "head/w", "f32[4,2] random"),
                  named_constant(b, "head/b", "f32[2] 0"));
    x = by(b, TN_OP_ADD, x, "mask", "f32[2] 0 -9");
    tn_builder_output(b, "scores", x);
    return test_finish(b, by(b, TN_OP_MAT_MUL, x, "other_head", "f32[2,2] 1"));
}

static const struct {
    tn_train_options options;
    const char *names;
} selections[] = {
    {{0}, "dense/w dense/b norm/scale norm/b head/w head/b"},
    {{.last_layers = 2}, "norm/scale norm/b head/w head/b"},
    {{.last_layers = 1, .output = 1}, "other_head"},
    {{.biases_only = true}, "dense/b norm/b head/b"},
    {{.biases_only = true, .last_layers = 1}, "head/b"},
    {{NAMES("*e*/w", "mask")}, "dense/w head/w mask"},
};

START_TEST(only_what_is_chosen_trains) {
    tn_trainer *trainer = make_trainer(spelled_out_model(), "cpu", selections[_i].options);
    ck_assert_str_eq(weight_names(trainer), selections[_i].names);
    ASSERT_OK(
        tn_trainer_step(trainer, examples_of("f32[3,3] random", "i32[3] 1"), NULL, &test_error));
    for (size_t i = 0; tn_trainer_weight(trainer, i); i++)
        ck_assert_float_ne(tn_trainer_weight(trainer, i)->gradient[0], 0);
}
END_TEST

START_TEST(a_sum_of_products_has_a_bias) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[?,2]"),
                   *first = by(b, TN_OP_MAT_MUL, x, "w", "f32[2,2] 1");
    x = TEST_NODE(b, ADD, NULL, first, by(b, TN_OP_MAT_MUL, x, "r", "f32[2,2] 2"));
    const tn_model *model = test_finish(b, by(b, TN_OP_ADD, x, "bias", "f32[2] 0"));
    ck_assert_str_eq(weight_names(make_trainer(model, "cpu", (tn_train_options){0})), "w r bias");
}
END_TEST

START_TEST(a_frozen_front_keeps_no_activations) {
    uint64_t bytes[2];
    for (int deep = 0; deep < 2; deep++) {
        tn_builder *b = test_builder();
        const tn_value *x = test_input(b, "f32[?,64]");
        for (int i = 0; i < (deep ? 30 : 4); i++)
            x = TEST_NODE(b, TANH, NULL, by(b, TN_OP_MAT_MUL, x, "w", "f32[64,64] random"));
        const tn_trainer *trainer =
            make_trainer(test_finish(b, x), "interpreter",
                         (tn_train_options){.loss = TN_LOSS_MSE, .last_layers = 1});
        bytes[deep] = tn_executable_memory(trainer->with_gradients.executable, TN_MEMORY_ARENA);
    }
    ck_assert_uint_gt(bytes[0], 0);
    ck_assert_uint_eq(bytes[1], bytes[0]);
}
END_TEST

START_TEST(an_unknown_name_is_refused) {
    tn_trainer *trainer;
    ASSERT_FAILS(
        try_trainer(spelled_out_model(), "cpu", (tn_train_options){NAMES("head")}, &trainer),
        TN_ERROR_NOT_FOUND, "the weights are: \"dense/w\"");
}
END_TEST

START_TEST(an_operator_without_a_gradient_is_named) {
    tn_builder *b = test_builder();
    const tn_value *x =
        by(b, TN_OP_MAT_MUL, test_input(b, "f32[1,1,2,2]"), "first", "f32[2,2] random");
    x = tn_builder_node(b, &(tn_node_spec){sizeof(tn_node_spec), TN_OP_DETERMINANT,
                                           .name = "volume", .inputs = &x, .input_count = 1});
    const tn_model *model = test_finish(b, by(b, TN_OP_MAT_MUL, x, "last", "f32[1,2] 1"));
    tn_trainer *trainer;
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){.loss = TN_LOSS_MSE}, &trainer),
                 TN_ERROR_UNSUPPORTED,
                 "node 1 (Determinant \"volume\"): this operator has no gradient");
    ASSERT_OK(try_trainer(model, "cpu", (tn_train_options){.loss = TN_LOSS_MSE, .last_layers = 1},
                          &trainer));
}
END_TEST

static const tn_value *quantized_front(tn_builder *b) {
    const tn_value *x =
        TEST_NODE_AS(b, MAT_MUL, NULL, "i8[?,2] {0.5}", test_input(b, "i8[?,2] {0.25}"),
                     test_constant(b, "i8[2,2] {1} 1 0 0 1"));
    return TEST_NODE(b, DEQUANTIZE, NULL, x);
}

static const tn_value *half_precision_front(tn_builder *b) {
    const tn_value *weights = TEST_NODE(b, CAST, NULL, test_constant(b, "f16[2,2] 1 0 0 1"));
    return TEST_NODE(b, MAT_MUL, NULL, test_input(b, "f32[?,2]"), weights,
                     test_constant(b, "f32[2] 0"));
}

START_TEST(a_front_that_is_not_f32_stays_frozen) {
    tn_builder *b = test_builder();
    const tn_value *x = _i ? half_precision_front(b) : quantized_front(b);
    tn_trainer *trainer =
        make_trainer(test_finish(b, by(b, TN_OP_MAT_MUL, x, "head", "f32[2,1] 1 1")), "cpu",
                     (tn_train_options){0});
    ck_assert_str_eq(weight_names(trainer), "head");
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[1,2] 1 2", "f32[1] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[2] 6 12");
}
END_TEST

START_TEST(no_gradient_is_lost_in_a_quantized_value) {
    tn_builder *b = test_builder();
    const tn_value *x = by(b, TN_OP_MAT_MUL, test_input(b, "f32[1,2]"), "w", "f32[2,2] 1");
    x = TEST_NODE(b, DEQUANTIZE, NULL, TEST_NODE_AS(b, QUANTIZE, NULL, "i8[1,2] {0.1}", x));
    tn_trainer *trainer;
    ASSERT_FAILS(
        try_trainer(test_finish(b, x), "cpu", (tn_train_options){.loss = TN_LOSS_MSE}, &trainer),
        TN_ERROR_UNSUPPORTED, "(Dequantize)");
}
END_TEST

/* As a file does that stores equal constants once. */
static const tn_value *sharing(tn_builder *b, const char *name, const char *tensor,
                               const tn_value *other) {
    tn_value *value = (tn_value *)named_constant(b, name, tensor);
    value->data = other->data;
    return value;
}

START_TEST(shared_bytes_train_tied_or_not_at_all) {
    tn_builder *b = test_builder();
    const tn_value *w = named_constant(b, "w", "f32[1,1] 3"),
                   *bias = named_constant(b, "bias", "f32[1] 0");
    const tn_value *x = TEST_NODE(b, MAT_MUL, NULL, test_input(b, "f32[?,1]"), w, bias);
    x = TEST_NODE(b, MAX, NULL, x, sharing(b, "floor", "f32[] 0", bias));
    x = TEST_NODE(b, MAT_MUL, NULL, x, sharing(b, "twin", "f32[1] 0", w));
    tn_trainer *trainer =
        make_trainer(test_finish(b, x), "cpu", (tn_train_options){.loss = TN_LOSS_MAE});
    ck_assert_str_eq(weight_names(trainer), "w");
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[1,1] 1", "f32[1] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[1] 6");
}
END_TEST

START_TEST(circle_metadata_gives_defaults) {
    /* clang-format off */
    static const uint8_t metadata[] = {
        36, 0, 0, 0, 'C', 'T', 'R', '0',
        26, 0, 24, 0, 0, 0, 0, 0, 0, 0, 4, 0, 20, 0, 0, 0, 0, 0, 8, 0, 12, 0, 21, 0, 16, 0, 0, 0,
        /* The root: SGD's options, 3 epochs, batches of 5, the layers, MSE, and sums. */
        28, 0, 0, 0, 36, 0, 0, 0, 3, 0, 0, 0, 5, 0, 0, 0, 8, 0, 0, 0, 2, 1, 0, 0,
        1, 0, 0, 0, 1, 0, 0, 0,       /* node 1 */
        6, 0, 8, 0, 4, 0, 0, 0,
        8, 0, 0, 0, 0, 0, 0x80, 0x3e, /* a rate of 0.25 */
    };
    /* clang-format on */
    tn_model *model = small_classifier("f32[?,4]");
    model->training_defaults = (tn_bytes){metadata, sizeof metadata};
    tn_trainer *trainer = make_trainer(model, "cpu", (tn_train_options){.epochs = 7});
    const tn_train_options *options = tn_trainer_options(trainer);
    ck_assert_int_eq(options->optimizer, TN_OPTIMIZER_SGD);
    ck_assert_int_eq(options->loss, TN_LOSS_MSE);
    ck_assert_double_eq(options->learning_rate, 0.25);
    ck_assert_uint_eq(options->batch_size, 5);
    ck_assert_uint_eq(options->epochs, 7);
    ck_assert_str_eq(weight_names(trainer), "w2 b2");
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[1,4] 1", "f32[1,3] 0"), NULL,
                                       &test_error));
    const float one_row = tn_trainer_weight(trainer, 1)->gradient[0];
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[2,4] 1", "f32[2,3] 0"), NULL,
                                       &test_error));
    ck_assert_float_eq_tol(tn_trainer_weight(trainer, 1)->gradient[0] / one_row, 2, 1e-5);

    model->training_defaults.size = 62;
    ASSERT_FAILS(try_trainer(model, "cpu", (tn_train_options){0}, &trainer), TN_ERROR_FORMAT,
                 "CIRCLE_TRAINING");
}
END_TEST

TEST_SUITE(selection) {
    tcase_add_loop_test(tests, only_what_is_chosen_trains, 0, TN_LENGTH(selections));
    tcase_add_test(tests, a_sum_of_products_has_a_bias);
    tcase_add_test(tests, a_frozen_front_keeps_no_activations);
    tcase_add_test(tests, an_unknown_name_is_refused);
    tcase_add_test(tests, an_operator_without_a_gradient_is_named);
    tcase_add_loop_test(tests, a_front_that_is_not_f32_stays_frozen, 0, 2);
    tcase_add_test(tests, no_gradient_is_lost_in_a_quantized_value);
    tcase_add_test(tests, shared_bytes_train_tied_or_not_at_all);
    tcase_add_test(tests, circle_metadata_gives_defaults);
}
