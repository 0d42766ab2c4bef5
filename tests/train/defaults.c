/* What a trainer takes a model and its targets for, when it is not told. */
#include "onnx/writer.h"
#include "train/training.h"

#define MSE TN_LOSS_MSE
#define DENSE TN_LOSS_CROSS_ENTROPY
#define SPARSE TN_LOSS_SPARSE_CROSS_ENTROPY
#define BINARY TN_LOSS_BINARY_CROSS_ENTROPY

/* Nodes as text, with a semicolon after each. */
static fields nodes(const char *text) {
    fields all = NO_FIELDS;
    for (const char *end; (end = strchr(text, ';')); text = end + 1 + (end[1] == ' '))
        all = JOIN(all, node(test_format("%.*s", (int)(end - text), text)));
    return all;
}

static fields constant(const char *name, const char *tensor) {
    return initializer(name, tensor_proto(tensor));
}

static tn_model *model_of(const char *type, fields rest) {
    tn_model *model;
    ASSERT_OK(try_load(model_file(13, JOIN(input("x", type), rest, outputs("y"))), &model));
    return model;
}

/* A first layer that starts as the identity gives z. For a picture it is a channels-first Conv. */
static tn_model *ending_in(const char *ending, bool picture) {
    return model_of(picture ? "f32[?,2,?,?]" : "f32[?,2]",
                    JOIN(constant("w", picture ? "f32[2,2,1,1] 1 0 0 1" : "f32[2,2] 1 0 0 1"),
                         constant("tiny", "f32[] 1e-7"), constant("least", "f32[] .3"),
                         constant("half", "f32[] .5"), constant("one", "f32[] 1"),
                         constant("ten", "f32[] 10"), constant("second", "i64[1] 1"),
                         constant("flat", "i64[2] 0 -1"), constant("twice", "f32[4] 1 1 1 2"),
                         node(picture ? "z = Conv x w" : "z = MatMul x w"), nodes(ending)));
}

/* The logits are 0 and ln 3: as a softmax 1/4 and 3/4, and as sigmoids 1/2 and 3/4. */
#define ROW "f32[1,2] 0 1.0986123"
/* Two channels and two pixels: the first pixel as above, and the second with equal logits. */
#define PIXELS "f32[1,2,1,2] 0 2 1.0986123 2"
#define LN2 0.6931472
#define LN3 1.0986123

/* clang-format off */
static const struct {
    const char *ending, *x, *y;
    tn_loss chosen;
    double loss, accuracy;
} cases[] = {
    {"y = Sigmoid z;", ROW, "f32[1,2] 0 1", BINARY, (3 * LN2 - LN3) / 2, 1},
    {"y = Sigmoid z;", ROW, "i64[1,2] 1 1", BINARY, (3 * LN2 - LN3) / 2, .5},
    {"y = Sigmoid z;", ROW, "f32[1,2] .5 .25", MSE, .125, 0},
    {"y = Sigmoid z;", ROW, "i32[1] 0", SPARSE, 2 * LN2, 0},
    {"p = Sigmoid z; y = Mul p ten;", ROW, "f32[1,2] 0 1", MSE, 33.625, 1},
    {"p = Sigmoid z; y = Sub one p;", ROW, "bool[1,2] 0 0", BINARY, (3 * LN2 - LN3) / 2, 1},
    {"y = Softmax z;", ROW, "f32[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"y = Softmax z;", ROW, "u8[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"y = Softmax z;", ROW, "f32[1,2] .5 .5", DENSE, 2 * LN2 - LN3 / 2, 0},
    {"y = Softmax z;", ROW, "f32[1] 0", SPARSE, 2 * LN2, 0},
    {"y = Softmax z;", ROW, "f32[1,2] .25 2.75", MSE, 2, 1},
    {"y = LogSoftmax z;", ROW, "f32[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"p = Softmax z; y = Log p;", ROW, "f32[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"p = Softmax z; y = Clip p tiny one;", ROW, "i32[1] 0", SPARSE, 2 * LN2, 0},
    {"p = Softmax z; y = Clip p tiny one;", "f32[1,2] 0 500", "i32[1] 0", SPARSE, 500, 0},
    {"p = Softmax z; y = Clip p least half;", ROW, "i32[1] 1", SPARSE, LN2, 1},
    {"p = Softmax z; y = Add p tiny;", ROW, "f32[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"p = Softmax z; n = Neg z; q = Softmax n; s = Add p q; y = Mul s half;", "f32[1,2] 0 0", "f32[1,2] 1 0", DENSE, LN2, 1},
    {"p = Softmax z; y = Gather p second axis=1;", ROW, "f32[1] 0", BINARY, 2 * LN2, 0},
    {"y = Identity z;", ROW, "f32[1,2] 0 0", MSE, LN3 * LN3 / 2, 0},
    {"y = Identity z;", ROW, "i32[1,2] 1 0", DENSE, 2 * LN2, 0},
    {"y = Identity z;", ROW, "i32[1,2] 0 2", MSE, (2 - LN3) * (2 - LN3) / 2, 1},
    {"y = Gather z second axis=1;", ROW, "i32[1] 0", BINARY, 2 * LN2, 0},

    /* Where the classes are. These pictures are as wide as they have classes. */
    {"y = Softmax z axis=1;", PIXELS, "i32[1,1,2] 1 0", SPARSE, (3 * LN2 - LN3) / 2, 1},
    {"y = Softmax z axis=1;", PIXELS, "f32[1,2,1,2] 0 1 1 0", DENSE, (3 * LN2 - LN3) / 2, 1},
    {"y = Identity z;", PIXELS, "i32[1,1,2] 1 0", SPARSE, (3 * LN2 - LN3) / 2, 1},
    {"p = Softmax z axis=1; y = Clip p tiny one;", PIXELS, "i32[1,1,1,2] 0 0", SPARSE, 1.5 * LN2, .5},
    {"p = Softmax z axis=1; y = Reshape p flat;", PIXELS, "i32[1,2] 0 0", SPARSE, 1.5 * LN2, .5},
    {"p = Softmax z axis=1; y = Transpose p perm=0,3,2,1;", PIXELS, "i32[1,2] 0 0", SPARSE, 1.5 * LN2, .5},
    {"p = Softmax z axis=1; y = Resize p _ twice;", PIXELS, "i32[1,4] 0", SPARSE, 1.5 * LN2, .5},
    {"y = Softmax z axis=3;", "f32[1,2,1,2] 0 1.0986123 2 2", "i32[1,2] 0", SPARSE, 1.5 * LN2, .5},
    {"y = Identity z;", "f32[1,2,1,3] 0", "i32[1,2] 2 0", SPARSE, LN3, .5}, /* only the last fits */
};
/* clang-format on */

START_TEST(the_loss_fits_the_model_and_the_targets) {
    const tn_examples *examples = examples_of(cases[_i].x, cases[_i].y);
    const bool picture = tn_tensor_type(examples->inputs[0])->shape.rank > 2;
    tn_trainer *trainer = make_trainer(ending_in(cases[_i].ending, picture), "cpu",
                                       (tn_train_options){.batch_size = 2});
    tn_metrics got;
    ASSERT_OK(tn_trainer_differentiate(trainer, examples, &got, &test_error));
    ck_assert_int_eq(tn_trainer_options(trainer)->loss, cases[_i].chosen);
    ck_assert_double_eq_tol(got.loss, cases[_i].loss, 1e-4);
    ck_assert_double_eq(got.accuracy, cases[_i].accuracy);
}
END_TEST

/* Each pixel's class is its smaller channel, which is the opposite of what the model starts with.
 */
START_TEST(a_channels_first_segmenter_learns) {
    const tn_examples *examples = examples_of("f32[32,2,2,2] random", "i32[32,2,2] 0");
    const float *pixels = tn_tensor_data(examples->inputs[0]);
    int32_t *labels = tn_tensor_data(examples->targets);
    for (size_t i = 0; i < 128; i++)
        labels[i] = pixels[i / 4 * 8 + i % 4] > pixels[i / 4 * 8 + i % 4 + 4];
    tn_trainer *trainer = make_trainer(ending_in("y = Softmax z axis=1;", true), test_backends[_i],
                                       (tn_train_options){.learning_rate = 0.1});
    ASSERT_OK(tn_trainer_fit(trainer, examples, examples, 100, NULL, NULL, &test_error));
    ck_assert_double_ge(tn_trainer_epoch(trainer, 99)->validation.accuracy, 0.99);
}
END_TEST

/* Two layers after a product. An exporter stores equal tensors once, or as an Identity of one. */
static const struct {
    const char *nodes, *trained;
} norms[] = {
    {"h = BatchNormalization z s b m v; y = BatchNormalization h s2 b2 m v;", "w s b s2 b2"},
    {"h = BatchNormalization z s b m v; y = BatchNormalization h v m s2 b2;", "w s b"},
    {"i = Identity s; j = Identity b; h = BatchNormalization z s b j i;"
     " y = BatchNormalization h s2 b2 j i;",
     "w s2 b2"},
    {"e = Exp s2; h = BatchNormalization z s b m v; y = BatchNormalization h e b2 m v;",
     "w s b b2"},
    {"y = BatchNormalization z s b m v; other = BatchNormalization x s2 b2 b s;", "w"},
    {"c = Sub z m; a = Add v epsilon; d = Sqrt a; n = Div c d; h = Mul n s; y = Add h b;", "w s b"},
};

START_TEST(statistics_stay_fixed) {
    static const char *const names[] = {"s", "b", "m", "v", "s2", "b2"};
    fields rest = JOIN(constant("w", "f32[2,2] 1"), constant("epsilon", "f32[] 1e-5"));
    for (size_t i = 0; i < TN_LENGTH(names); i++)
        rest = JOIN(rest, constant(names[i], "f32[2] 1"));
    const tn_model *model =
        model_of("f32[?,2]", JOIN(rest, node("z = MatMul x w"), nodes(norms[_i].nodes)));
    ck_assert_str_eq(weight_names(make_trainer(model, "cpu", (tn_train_options){0})),
                     norms[_i].trained);
    const tn_train_options all = {.weights = (const char *const[]){"*"}, .weight_count = 1};
    const char *by_pattern = test_format(" %s ", weight_names(make_trainer(model, "cpu", all)));
    ck_assert_msg(_i == 2 || !(strstr(by_pattern, " m ") || strstr(by_pattern, " v ")), "%s",
                  by_pattern);
}
END_TEST

/* With no memory in its moments, Adam moves each weight by the rate, or not at all. */
START_TEST(a_given_zero_is_zero) {
    const tn_train_options options = {.optimizer = TN_OPTIMIZER_ADAMW,
                                      .learning_rate = _i ? 0 : 0.25,
                                      .given = TN_GIVEN_LEARNING_RATE | TN_GIVEN_WEIGHT_DECAY |
                                               TN_GIVEN_BETA1 | TN_GIVEN_BETA2 | TN_GIVEN_EPSILON};
    tn_trainer *trainer = make_trainer(ending_in("y = Identity z;", false), "cpu", options);
    for (int step = 0; step < 2; step++)
        ASSERT_OK(tn_trainer_step(trainer, examples_of("f32[1,2] 1 0", "f32[1,2] -1"), NULL,
                                  &test_error));
    test_assert_tensor(weights_of(trainer), _i ? "f32[4] 1 0 0 1" : "f32[4] .5 -.5 0 1");
}
END_TEST

TEST_SUITE(defaults) {
    tcase_add_loop_test(tests, the_loss_fits_the_model_and_the_targets, 0, TN_LENGTH(cases));
    test_add_for_each_backend(tests, a_channels_first_segmenter_learns);
    tcase_add_loop_test(tests, statistics_stay_fixed, 0, TN_LENGTH(norms));
    tcase_add_loop_test(tests, a_given_zero_is_zero, 0, 2);
}
