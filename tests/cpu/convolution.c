/* Convolutions against the interpreter, over seeded sizes around each kernel's edges. */
#include "cpu/agree.h"

#include <math.h>

#define PICK(...)                                                                                  \
    ((const int64_t[]){__VA_ARGS__})[test_random() % TN_LENGTH(((const int64_t[]){__VA_ARGS__}))]

typedef struct layer {
    tn_op op;
    int spatial;
    int64_t batch, groups, inputs, outputs; /* channels of one group */
    int64_t lengths[3], kernel[3], strides[3], dilations[3], pads[6];
    bool has_constant_filter; /* or else it may be an input */
} layer;

static const char *dimensions(const int64_t *lengths, int count) {
    const char *text = test_format("%d", (int)lengths[0]);
    for (int i = 1; i < count; i++)
        text = test_format("%s,%d", text, (int)lengths[i]);
    return text;
}

static const char *filter_type(const layer *l, int layout) {
    const char *taps = dimensions(l->kernel, l->spatial);
    const int all = (int)(l->groups * l->outputs), inputs = (int)l->inputs;
    switch (layout) {
    case TN_FILTER_OHWI:
        return test_format("f32[%d,%s,%d]", all, taps, inputs);
    case TN_FILTER_HWIO:
        return test_format("f32[%s,%d,%d]", taps, inputs, all);
    case TN_FILTER_OIHW:
        return test_format("f32[%d,%d,%s]", all, inputs, taps);
    case TN_FILTER_IOHW:
        return test_format("f32[%d,%d,%s]", (int)l->groups * inputs, (int)l->outputs, taps);
    default:
        return test_format("f32[%s,%d,%d]", taps, all, inputs);
    }
}

static const tn_value *constant_or_input(tn_builder *builder, const char *type) {
    return test_random() % 4 ? test_constant(builder, test_format("%s random", type))
                             : test_input(builder, type);
}

/* The layout, the bias, the activation and what is constant are left to chance. */
static const tn_value *add_layer(tn_builder *builder, const tn_value *input, const layer *l) {
    const size_t count = (size_t)l->spatial;
    const tn_conv_attrs attrs = {
        {l->strides, count}, {l->dilations, count},         {l->pads, 2 * count},      l->groups,
        TN_PADDING_EXPLICIT, (int32_t)test_random_in(0, 4), (int32_t)PICK(0, 0, 1, 2),
    };
    const char *filter = filter_type(l, attrs.filter_layout);
    const tn_value *inputs[] = {
        input,
        l->has_constant_filter ? test_constant(builder, test_format("%s random", filter))
                               : constant_or_input(builder, filter),
        constant_or_input(builder, test_format("f32[%d]", (int)(l->groups * l->outputs))),
    };
    return test_add_node(builder, l->op, &attrs, NULL, inputs, (size_t)PICK(2, 3, 3));
}

static const tn_value *add_input(tn_builder *builder, const layer *l) {
    return test_input(builder, test_format("f32[%d,%s,%d]", (int)l->batch,
                                           dimensions(l->lengths, l->spatial),
                                           (int)(l->groups * l->inputs)));
}

static const tn_value *maybe_add_residual(tn_builder *builder, const tn_value *value) {
    if (test_random() % 2)
        return value;
    tn_shape shape = value->shape;
    int64_t pads[2 * TN_MAX_RANK] = {0}, *last = &shape.dims[shape.rank - 1];
    const int64_t padding = pads[2 * shape.rank - 1] = PICK(0, 0, test_random_in(0, *last - 1));
    *last -= padding;
    const char *type = test_format("f32[%s]", dimensions(shape.dims, shape.rank));
    /* A residual made within the region can be added to in place. */
    const tn_value *residual = TEST_NODE(builder, TANH, NULL, test_input(builder, type));
    const tn_type pads_type = {TN_I64, .shape = {2, {shape.rank, 2}}};
    if (padding > 0)
        residual = TEST_NODE(builder, PAD, NULL, residual,
                             tn_builder_constant(builder, NULL, &pads_type, pads,
                                                 2 * (size_t)shape.rank * sizeof *pads));
    value = TEST_NODE(builder, ADD, NULL, value, residual);
    return test_random() % 2 ? TEST_NODE(builder, HARD_SWISH, NULL, value) : value;
}

static void check_layer(const layer *l) {
    tn_builder *builder = test_builder();
    const tn_value *value = add_layer(builder, add_input(builder, l), l);
    value = TEST_NODE(builder, LEAKY_RELU, NULL, maybe_add_residual(builder, value));
    test_cpu_agrees(test_finish(builder, value), 1e-4);
}

static void choose_axis(layer *l, int axis, int64_t kernel, int64_t stride, int64_t dilation,
                        int64_t slack) {
    const int64_t span = (kernel - 1) * dilation + 1;
    l->kernel[axis] = kernel;
    l->strides[axis] = stride;
    l->dilations[axis] = dilation;
    const int64_t before = l->pads[2 * axis] = PICK(0, span / 2, span / 2, test_random_in(0, span));
    const int64_t after = l->pads[2 * axis + 1] = PICK(0, span / 2, span / 2, 1);
    const int64_t least =
        l->op == TN_OP_CONV ? span - before - after : (before + after - span + 2 * stride) / stride;
    l->lengths[axis] = (least > 1 ? least : 1) + test_random_in(0, slack);
}

static layer any_layer(tn_op op) {
    layer l = {op, (int)PICK(1, 2, 2, 3), PICK(1, 1, 2), PICK(1, 1, 1, 2, 3)};
    l.inputs = PICK(1, 2, 3, 8, 9, 17);
    l.outputs = PICK(1, 2, 5, 8, 12, 24, 28, 36, 50);
    for (int axis = 0; axis < l.spatial; axis++)
        choose_axis(&l, axis, PICK(1, 2, 3, 3, 4), PICK(1, 1, 2, 3), PICK(1, 1, 1, 2),
                    l.spatial == 1 ? 250 : 20 / (l.spatial * l.spatial));
    return l;
}

START_TEST(any_convolution_agrees) {
    test_seed((uint64_t)_i);
    const layer l = any_layer(TN_OP_CONV);
    check_layer(&l);
}
END_TEST

START_TEST(transposed_convolution_agrees) {
    test_seed((uint64_t)_i);
    layer l = any_layer(TN_OP_CONV_TRANSPOSE);
    if (_i % 4 == 0) {
        l.groups = l.outputs;
        l.inputs = l.outputs = 1;
    }
    if (_i % 4 == 1) {
        const int x = l.spatial - 1;
        l.groups = l.dilations[x] = 1;
        l.kernel[x] = l.strides[x];
        l.pads[2 * x] = l.pads[2 * x + 1] = 0;
    }
    check_layer(&l);
}
END_TEST

START_TEST(depthwise_agrees) {
    test_seed((uint64_t)_i);
    layer l = {TN_OP_CONV, (int)PICK(1, 2, 2, 2, 2, 3), PICK(1, 1, 2), PICK(2, 7, 8, 9, 28, 42), 1};
    l.outputs = PICK(1, 1, 1, 1, 2, 3, 9);
    const int64_t kernel = PICK(2, 3, 3, 3, 5, 5, 7), stride = PICK(1, 1, 2);
    for (int axis = 0; axis < l.spatial; axis++)
        choose_axis(&l, axis, kernel, stride, PICK(1, 1, 1, 1, 1, 2),
                    axis + 1 < l.spatial ? 4
                    : l.spatial == 1     ? 300
                                         : 24);
    check_layer(&l);
}
END_TEST

START_TEST(winograd_agrees) {
    test_seed((uint64_t)_i);
    layer l = {TN_OP_CONV, (int)PICK(1, 2, 2), PICK(1, 1, 2), 1, PICK(8, 13, 16, 40)};
    l.outputs = PICK(8, 20, 33, 150);
    l.has_constant_filter = true;
    const int64_t kernel = l.spatial == 1 ? PICK(3, 5, 7, 11) : PICK(3, 3, 5, 6);
    for (int axis = 0; axis < l.spatial; axis++)
        choose_axis(&l, axis, kernel, kernel > 5 ? PICK(1, 2) : 1, PICK(1, 1, 2, 3),
                    l.spatial == 1 ? 200 : 14);
    check_layer(&l);
}
END_TEST

START_TEST(chains_agree) {
    test_seed((uint64_t)_i);
    const int64_t wide = PICK(8, 20, 48), kernel = PICK(3, 3, 5), stride = PICK(1, 1, 2);
    layer expand = {TN_OP_CONV, 2, PICK(1, 1, 2), 1, PICK(3, 8), wide};
    layer depthwise = {TN_OP_CONV, 2, expand.batch, wide, 1, 1};
    const layer project = {TN_OP_CONV, 2, 0, 1, wide, PICK(1, 12), {0}, {1, 1}, {1, 1}, {1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        choose_axis(&expand, axis, _i % 3 ? 1 : 3, 1, 1, 30);
        choose_axis(&depthwise, axis, kernel, stride, PICK(1, 1, 1, 2), 0);
        expand.lengths[axis] += 12;
    }
    tn_builder *builder = test_builder();
    const tn_value *value = add_layer(builder, add_input(builder, &expand), &expand);
    value = add_layer(builder, maybe_add_residual(builder, value), &depthwise);
    value = add_layer(builder, maybe_add_residual(builder, value), &project);
    test_cpu_agrees(test_finish(builder, maybe_add_residual(builder, value)), 1e-4);
}
END_TEST

START_TEST(widely_dilated_windows_agree) {
    test_seed((uint64_t)_i);
    layer l = {TN_OP_CONV,    (int)PICK(1, 2, 2), PICK(1, 2),
               PICK(1, 1, 2), PICK(3, 16, 150),   PICK(2, 24, 70)};
    for (int axis = 0; axis < l.spatial; axis++)
        choose_axis(&l, axis, PICK(2, 3, 3), PICK(1, 1, 2), PICK(4, 7, 18), 20);
    check_layer(&l);
}
END_TEST

/* The tile is chosen for a volume of any depth. Only in a single plane are taps left out, and some
 * of these windows have none. */
START_TEST(a_dilated_volume_may_turn_out_to_be_one_plane) {
    tn_builder *builder = test_builder();
    const tn_conv_attrs attrs = {
        .dilations = TEST_INTS(1, 6, 6), .pads = TEST_INTS(0, 0, 12, 14, 12, 14), .groups = 1};
    const tn_value *x = test_input(builder, "i8[1,?,4,4,64] {0.1@-3}");
    const tn_value *filter = test_constant(builder, "i8[48,1,3,3,64] {0.01} random");
    const tn_model *model =
        test_finish(builder, TEST_NODE_AS(builder, CONV, &attrs, "i8[*] {2@1}", x, filter));
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[_i], 1);
    for (int planes = 2; tuned && planes > 0; planes--) {
        test_set_input(reference, 0, test_format("i8[1,%d,4,4,64] {0.1@-3} 0", planes));
        test_assert_agree(reference, tuned, 0);
    }
}
END_TEST

static const struct {
    layer layer;
    const char *kernel;
} choices[] = {
    {{TN_OP_CONV, 2, 1, 1, 16, 16, {16, 16}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}}, "winograd_4x4"},
    {{TN_OP_CONV, 2, 4, 1, 32, 32, {4, 4}, {3, 3}, {1, 1}, {1, 1}}, "winograd_2x2"},
    {{TN_OP_CONV, 2, 4, 1, 40, 40, {6, 6}, {5, 5}, {1, 1}, {1, 1}}, "winograd_2x2"},
    {{TN_OP_CONV, 2, 1, 1, 32, 32, {60, 1}, {5, 1}, {1, 1}, {1, 1}}, "winograd_1x4"},
    {{TN_OP_CONV, 1, 1, 1, 32, 32, {200}, {9}, {1}, {3}, {12, 12}}, "winograd_1x4"},
    {{TN_OP_CONV, 2, 1, 1, 16, 48, {31, 31}, {5, 5}, {2, 2}, {1, 1}, {2, 2, 2, 2}}, "winograd_4x4"},
    {{TN_OP_CONV, 2, 1, 1, 50, 200, {7, 7}, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}}, "direct"},
    {{TN_OP_CONV, 2, 1, 1, 450, 9, {3, 5}, {2, 2}, {1, 1}, {1, 1}}, "direct"},
    {{TN_OP_CONV, 2, 1, 1, 2, 9, {3, 700}, {2, 3}, {1, 1}, {1, 1}, {1, 0, 1, 1}}, "direct"},
    {{TN_OP_CONV, 2, 2, 1, 3, 20, {9, 300}, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 2}}, "direct"},
    {{TN_OP_CONV, 2, 1, 1, 20, 30, {17, 17}, {3, 3}, {1, 1}, {12, 12}, {12, 12, 12, 12}},
     "dilated"},
    {{TN_OP_CONV, 2, 1, 1, 8, 1, {7, 200}, {3, 5}, {1, 1}, {1, 1}, {1, 1, 2, 2}}, "narrow"},
    {{TN_OP_CONV, 1, 1, 1, 1, 1, {3000}, {64}, {2}, {1}}, "narrow"},
    {{TN_OP_CONV, 2, 1, 1, 24, 28, {32, 32}, {1, 1}, {1, 1}, {1, 1}}, "gemm"},
    {{TN_OP_CONV, 2, 1, 32, 1, 1, {32, 32}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}}, "depthwise"},
};

static const tn_model *model_of_choice(int index) {
    tn_builder *builder = test_builder();
    layer l = choices[index].layer;
    l.has_constant_filter = true;
    return test_finish(builder, add_layer(builder, add_input(builder, &l), &l));
}

START_TEST(each_method_is_chosen_and_agrees) {
    const tn_model *model = model_of_choice(_i);
    const char *kernels = test_cpu_kernels(model);
    ck_assert_msg(strstr(kernels, choices[_i].kernel), "ran %s", kernels);
    test_cpu_agrees(model, 1e-4);
}
END_TEST

START_TEST(infinity_and_nan_reach_only_their_own_windows) {
    const tn_model *model = model_of_choice(_i);
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[isa], 2);
        if (!tuned)
            continue;
        test_assert_agree(reference, tuned, 1e-4);
        tn_tensor *input = tn_executable_input(reference, 0);
        float *numbers = tn_tensor_data(input);
        numbers[tn_tensor_bytes(input) / sizeof *numbers / 3] = __builtin_inff();
        numbers[tn_tensor_bytes(input) / sizeof *numbers - 1] = __builtin_nanf("");
        ASSERT_OK(tn_tensor_copy(tn_executable_input(tuned, 0), input, &test_error));
        test_assert_same(test_run(tuned), test_run(reference), 1e-4);
    }
}
END_TEST

/* Sets runs of an input's pixels to a hole, an outlier, a NaN or an infinity. */
static void disturb(tn_tensor *input, size_t channels, int kind) {
    float *numbers = tn_tensor_data(input);
    const size_t pixels = tn_tensor_bytes(input) / sizeof *numbers / channels;
    static const float values[] = {0, 1e6F, __builtin_nanf(""), __builtin_inff(), 1e-9F, 1e37F};
    for (size_t i = 0; i < pixels * channels; i++)
        numbers[i] = (float)test_random_in(1, 1000) / 1000;
    const bool are_holes = values[kind] < 1;
    for (size_t pixel = 0, length; pixel < pixels;
         pixel += length + (size_t)test_random_in(1, are_holes ? 4 : 60)) {
        length = are_holes ? (size_t)test_random_in(1, 200) : 1;
        for (size_t i = pixel * channels; i < (pixel + length) * channels && i < pixels * channels;
             i++)
            numbers[i] = are_holes || i % channels == 0 ? numbers[i] * values[kind] : numbers[i];
    }
}

/* All is positive, so each output's error can be judged against that output alone. */
START_TEST(winograd_keeps_each_input_within_its_windows) {
    tn_builder *builder = test_builder();
    const layer *l = &choices[_i / 6].layer;
    const size_t count = (size_t)l->spatial;
    const tn_conv_attrs attrs = {
        {l->strides, count}, {l->dilations, count}, {l->pads, 2 * count}, 1};
    const tn_value *filter =
        test_constant(builder, test_format("%s random 0.5 1", filter_type(l, TN_FILTER_OHWI)));
    const tn_model *model =
        test_finish(builder, TEST_NODE(builder, CONV, &attrs, add_input(builder, l), filter));
    ck_assert_str_eq(test_cpu_kernels(model), choices[_i / 6].kernel);
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    disturb(tn_executable_input(reference, 0), (size_t)l->inputs, _i % 6);
    const tn_tensor *expected = test_run(reference);
    for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[isa], 1 + (int)isa % 2);
        if (!tuned)
            continue;
        ASSERT_OK(tn_tensor_copy(tn_executable_input(tuned, 0), tn_executable_input(reference, 0),
                                 &test_error));
        const float *want = tn_tensor_data(expected), *got = tn_tensor_data(test_run(tuned));
        for (size_t i = 0; i < tn_tensor_bytes(expected) / sizeof *want; i++)
            if (isnan(want[i]) ? !isnan(got[i])
                               : got[i] != want[i] && !(fabsf(got[i] - want[i]) < 1e-4F * want[i]))
                ck_abort_msg("%s: element %zu is %g, not %g", test_cpu_isas[isa], i, got[i],
                             want[i]);
    }
}
END_TEST

/* Zeros in the filter hide pixels that lie in the window, and sums are compared for equality. */
START_TEST(a_filter_of_round_numbers_counts_exactly) {
    tn_builder *builder = test_builder();
    const layer *l = &choices[_i / 2].layer;
    const size_t count = (size_t)l->spatial;
    const tn_conv_attrs attrs = {
        {l->strides, count}, {l->dilations, count}, {l->pads, 2 * count}, 1};
    tn_tensor *weights = test_tensor(test_format("%s 0", filter_type(l, TN_FILTER_OHWI)));
    float *numbers = tn_tensor_data(weights);
    for (size_t i = 0; i < tn_tensor_bytes(weights) / sizeof *numbers; i++)
        numbers[i] = _i % 2 ? (float)test_random_in(-8, 8) / 16 : (float)test_random_in(0, 1);
    const tn_value *mask = TEST_NODE(builder, CEIL, NULL, add_input(builder, l));
    const tn_value *filter = tn_builder_constant(builder, NULL, tn_tensor_type(weights), numbers,
                                                 tn_tensor_bytes(weights));
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, CONV, &attrs, mask, filter)), 0);
}
END_TEST

/* The filter has zeros, and weighs the rest by `low` to 1. Only the pixels that it hides change. */
static const struct {
    int64_t low;
    bool hides_in_all_channels, is_constant;
} hiding_filters[] = {{1, false, true}, {-1000, true, true}, {-1000, true, false}};

START_TEST(pixels_under_zeros_leave_no_trace) {
    enum {
        SIDE = 16,
        CHANNELS = 16,
        MIDDLE = SIDE / 2 * SIDE + SIDE / 2
    };
    tn_tensor *weights = test_tensor("f32[16,3,3,16] 0");
    float *numbers = tn_tensor_data(weights);
    for (size_t i = 0; i < (size_t)CHANNELS * 9 * CHANNELS; i++) {
        const bool hidden = i / CHANNELS % 9 == 8 &&
                            (hiding_filters[_i].hides_in_all_channels || i < (size_t)9 * CHANNELS);
        numbers[i] = hidden ? 0 : (float)test_random_in(hiding_filters[_i].low, 1000) / 1000;
    }
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[1,16,16,16]");
    const tn_value *filter = hiding_filters[_i].is_constant
                                 ? tn_builder_constant(builder, NULL, tn_tensor_type(weights),
                                                       numbers, tn_tensor_bytes(weights))
                                 : test_input(builder, "f32[16,3,3,16]");
    const tn_conv_attrs attrs = {.pads = TEST_INTS(1, 1, 1, 1), .groups = 1};
    tn_executable *exe = test_compile(
        test_finish(builder, TEST_NODE(builder, CONV, &attrs, x, filter)), "cpu", NULL);
    if (!hiding_filters[_i].is_constant)
        ASSERT_OK(tn_tensor_copy(tn_executable_input(exe, 1), weights, &test_error));
    float *pixels = tn_tensor_data(tn_executable_input(exe, 0));
    test_fill_random(tn_executable_input(exe, 0), NULL);
    for (size_t pixel = MIDDLE; pixel < MIDDLE + 4; pixel++) {
        const float before = ((const float *)tn_tensor_data(test_run(exe)))[pixel * CHANNELS];
        for (size_t i = 0; i < CHANNELS; i++)
            pixels[(pixel + SIDE + 1) * CHANNELS + i] += 3;
        ck_assert_float_eq(((const float *)tn_tensor_data(test_run(exe)))[pixel * CHANNELS],
                           before);
    }
}
END_TEST

TEST_SUITE(convolution) {
    tcase_add_loop_test(tests, pixels_under_zeros_leave_no_trace, 0, TN_LENGTH(hiding_filters));
    tcase_add_loop_test(tests, a_filter_of_round_numbers_counts_exactly, 0, 2 * 6);
    tcase_add_loop_test(tests, winograd_keeps_each_input_within_its_windows, 0, 6 * 6);
    tcase_add_loop_test(tests, widely_dilated_windows_agree, 0, 30);
    tcase_add_loop_test(tests, a_dilated_volume_may_turn_out_to_be_one_plane, 0,
                        TEST_CPU_ISA_COUNT);
    tcase_add_loop_test(tests, any_convolution_agrees, 0, 120);
    tcase_add_loop_test(tests, transposed_convolution_agrees, 0, 60);
    tcase_add_loop_test(tests, depthwise_agrees, 0, 120);
    tcase_add_loop_test(tests, winograd_agrees, 0, 60);
    tcase_add_loop_test(tests, chains_agree, 0, 60);
    tcase_add_loop_test(tests, each_method_is_chosen_and_agrees, 0, TN_LENGTH(choices));
    tcase_add_loop_test(tests, infinity_and_nan_reach_only_their_own_windows, 0,
                        TN_LENGTH(choices));
}
