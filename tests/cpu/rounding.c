/* Hybrid layers that may round their input to 8 bits. */
#include "cpu/agree.h"

#include <math.h>

typedef struct layer {
    const char *input;
    tn_shape weights;
    tn_conv_attrs attrs; /* of a Conv, if the weights are no matrix */
    tn_dtype dtype;
} layer;

#define SAME .padding = TN_PADDING_SAME, .a_bits = 8

static const layer layers[] = {
    {"f32[1,131]", {2, {300, 131}}, .dtype = TN_I8},
    {"f32[3,29,200]", {2, {67, 200}}, .dtype = TN_I8},
    {"f32[9,150]", {2, {130, 150}}, .dtype = TN_I4},
    {"f32[5,1,1,256]", {4, {100, 1, 1, 256}}, {.groups = 1, SAME}, TN_I8},
    {"f32[3,5,7,90]", {4, {70, 1, 1, 90}}, {.groups = 1, SAME}, TN_I8},
    {"f32[3,9,8,35]", {4, {50, 3, 3, 35}}, {TEST_INTS(2, 2), .groups = 1, SAME}, TN_I8},
    {"f32[2,8,8,64]", {4, {80, 2, 2, 32}}, {TEST_INTS(2, 2), .groups = 2, SAME}, TN_I4},
    {"f32[3,7,9,48]",
     {4, {40, 3, 3, 48}},
     {.dilations = TEST_INTS(5, 6), .groups = 1, SAME},
     TN_I8},
    {"f32[1,17,16,64]", {4, {48, 1, 1, 64}}, {.groups = 1, SAME}, TN_I8},
};

static const tn_model *model_of(const layer *l, int64_t bits) {
    static uint8_t codes[1 << 16];
    static float scales[300];
    for (size_t i = 0; i < sizeof codes; i++)
        codes[i] =
            (uint8_t)(l->dtype == TN_I8 ? test_random_in(-127, 127) : test_random_in(0, 255));
    for (size_t i = 0; i < TN_LENGTH(scales); i++)
        scales[i] = (float)test_random_in(50, 100) / 1e5F;
    const tn_quantization quant = {scales, .count = (size_t)l->weights.dims[0]};
    const tn_type type = {l->dtype, .shape = l->weights, &quant};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, l->input);
    const tn_value *w = tn_builder_constant(builder, "w", &type, codes,
                                            (size_t)tn_shape_bytes(&type.shape, type.dtype));
    const tn_value *bias =
        test_constant(builder, test_format("f32[%d] random", (int)l->weights.dims[0]));
    const tn_mat_mul_attrs product = {.transpose_b = true, .a_bits = bits};
    tn_conv_attrs conv = l->attrs;
    conv.a_bits = bits;
    x = l->weights.rank == 2 ? TEST_NODE(builder, MAT_MUL, &product, x, w, bias)
                             : TEST_NODE(builder, CONV, &conv, x, w, bias);
    return test_finish(builder, TEST_NODE(builder, LEAKY_RELU, NULL, x));
}

static size_t sample_length(const layer *l, const tn_tensor *x) {
    const tn_shape *shape = &tn_tensor_type(x)->shape;
    return (size_t)(l->weights.rank == 2 ? shape->dims[shape->rank - 1]
                                         : tn_shape_count(shape) / shape->dims[0]);
}

/* Each sample has a scale and a zero point of its own, and spans 255 steps. `offset` steps are
 * added to its other elements, and rounding takes them off again. */
static float *set_input(tn_executable *executable, const layer *l, float offset) {
    tn_tensor *x = tn_executable_input(executable, 0);
    const size_t length = sample_length(l, x), count = tn_tensor_bytes(x) / sizeof(float);
    float *reals = tn_tensor_data(x);
    for (size_t i = 0; i < count; i++) {
        const size_t sample = i / length, place = i % length;
        const float step = place == 0            ? 0
                           : place == length - 1 ? 255
                                                 : (float)(1 + i * i % 251) + offset;
        reals[i] = (step - (float)(sample * 77 % 256)) * (float)(1 + sample % 5) / 64;
    }
    return reals;
}

START_TEST(samples_are_rounded_over_their_own_ranges) {
    const layer *l = &layers[_i];
    const tn_model *model = model_of(l, 8);
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    set_input(reference, l, 0);
    const tn_tensor *expected = test_run(reference);
    for (size_t i = 0; i < 2 * (size_t)TEST_CPU_ISA_COUNT; i++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i / 2], 1 + (int)(i % 2));
        if (!tuned)
            continue;
        /* With VNNI all of these layers gain by rounding. Other sets may choose f32. */
        set_input(tuned, l, strstr(test_cpu_isas[i / 2], "vnni") ? 0.3F : 0);
        test_assert_same(test_run(tuned), expected, 2e-5);
    }
}
END_TEST

START_TEST(an_input_stays_as_it_is_unless_the_node_allows_rounding) {
    test_cpu_agrees(model_of(&layers[_i], 0), 2e-5);
}
END_TEST

START_TEST(what_is_not_finite_spoils_only_its_own_sample) {
    const layer *l = &layers[_i];
    const tn_model *model = model_of(l, 8);
    tn_executable *tuned = test_compile(model, "cpu:threads=2", NULL);
    tn_tensor *x = tn_executable_input(tuned, 0);
    const size_t length = sample_length(l, x),
                 samples = tn_tensor_bytes(x) / sizeof(float) / length;
    set_input(tuned, l, 0)[_i % 2 ? 3 : length - 2] = _i % 3 ? NAN : -INFINITY;
    const tn_tensor *y = test_run(tuned);
    const size_t count = tn_tensor_bytes(y) / sizeof(float);
    size_t spoilt = 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_finite = isfinite(((const float *)tn_tensor_data(y))[i]);
        ck_assert(is_finite || i < count / samples);
        spoilt += !is_finite;
    }
    ck_assert_uint_gt(spoilt, 0);
}
END_TEST

TEST_SUITE(rounding) {
    tcase_add_loop_test(tests, samples_are_rounded_over_their_own_ranges, 0, TN_LENGTH(layers));
    tcase_add_loop_test(tests, an_input_stays_as_it_is_unless_the_node_allows_rounding, 1, 5);
    tcase_add_loop_test(tests, what_is_not_finite_spoils_only_its_own_sample, 0, TN_LENGTH(layers));
}
