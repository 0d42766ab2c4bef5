/* Integer convolutions and matrix products against the interpreter, to the bit, over seeded sizes
 * around each kernel's edges. */
#include "cpu/int8.h"

#include <math.h>

typedef struct layer {
    tn_op op;
    bool has_one_axis;
    int batch, groups, inputs, outputs; /* channels of one group */
    int64_t lengths[2], kernel[2], strides[2], dilations[2], pads[4];
} layer;

typedef struct operand_types {
    const char *input, *weights, *output;
    double input_scale, weight_scale;
} operand_types;

/* The scales keep most results within the output's range, which is taken to have steps of 1. */
static operand_types draw_types(int depth, bool is_ordinary) {
    static const char *const weights[] = {"i8", "i8", "i8", "i8", "u8", "i4", "u4"};
    const bool is_wide = !is_ordinary && test_random() % 8 == 0;
    const char *wide = test_random() % 2 ? "i16" : "u16";
    operand_types types = {is_wide ? wide : test_8_bits(),
                           weights[is_ordinary ? 0 : test_random() % TN_LENGTH(weights)],
                           is_wide ? wide : test_8_bits(), 0.25};
    types.weight_scale = (types.weights[1] == '4' ? 0.2 : 0.015) / sqrt(depth + 1);
    if (test_random() % 10 == 0)
        types.weight_scale *= test_random() % 2 ? 1e-5 : 1000;
    return types;
}

static const char *weight_type(const operand_types *types, const char *dims, int axis, int count,
                               bool is_symmetric) {
    const bool per_axis = test_random() % 3 != 0;
    const bool has_zero_points =
        !is_symmetric && (types->weights[0] == 'u' || test_random() % 4 == 0);
    const char *text = test_format("%s[%s] {%s", types->weights, dims,
                                   per_axis ? test_format("axis=%d", axis) : "");
    for (int i = 0; i < (per_axis ? count : 1); i++)
        text = test_format("%s %.9g@%d", text, test_scale(types->weight_scale),
                           has_zero_points ? test_zero_point(types->weights) : 0);
    return test_format("%s}", text);
}

static void check_product(tn_builder *builder, tn_op op, const void *attrs,
                          const operand_types *types, const char *input_dims,
                          const tn_value *weights, int channels, const char *kernel) {
    const bool is_wide = types->input[1] == '1';
    const int reach = ONE_OF(3000, 3000, 3000, INT32_MAX);
    const tn_value *inputs[] = {
        test_input(builder, test_quantized(types->input, input_dims, types->input_scale)),
        weights,
        test_constant(builder, test_format("%s[%d] random %d %d",
                                           is_wide && test_random() % 3 ? "i64" : "i32", channels,
                                           -reach, reach)),
    };
    const char *output = test_quantized(types->output, "*", 1);
    const tn_model *model =
        test_finish(builder, test_add_rounded(builder, op, test_rounding(), attrs, output, inputs,
                                              (size_t)ONE_OF(2, 3, 3)));
    test_cpu_agrees(model, 0);
    if (kernel)
        ck_assert_str_eq(test_cpu_kernels(model), kernel);
}

static const char *spatial(const layer *l, const int64_t lengths[2]) {
    return l->has_one_axis ? test_format("%d", (int)lengths[0])
                           : test_format("%d,%d", (int)lengths[0], (int)lengths[1]);
}

static void check_layer(const layer *l, const char *kernel) {
    const size_t axes = l->has_one_axis ? 1 : 2;
    const bool is_ordinary = kernel != NULL;
    const tn_conv_attrs attrs = {
        {l->strides, axes},  {l->dilations, axes},
        {l->pads, 2 * axes}, l->groups,
        TN_PADDING_EXPLICIT, ONE_OF(TN_FILTER_OHWI, TN_FILTER_HWIO, TN_FILTER_OIHW, TN_FILTER_IOHW),
        ONE_OF(0, 0, 1),
    };
    const operand_types types =
        draw_types(l->inputs * (int)(l->kernel[0] * l->kernel[1]), is_ordinary);
    const char *taps = spatial(l, l->kernel);
    const int all = l->groups * l->outputs;
    const char *dims[] = {
        test_format("%d,%s,%d", all, taps, l->inputs),
        test_format("%s,%d,%d", taps, l->inputs, all),
        test_format("%d,%d,%s", all, l->inputs, taps),
        test_format("%d,%d,%s", l->groups * l->inputs, l->outputs, taps),
    };
    const int output_axes[] = {0, (int)axes + 1, 0, 1};
    const char *filter =
        weight_type(&types, dims[attrs.filter_layout], output_axes[attrs.filter_layout],
                    attrs.filter_layout == TN_FILTER_IOHW ? l->outputs : all, is_ordinary);
    tn_builder *builder = test_builder();
    check_product(builder, l->op, &attrs, &types,
                  test_format("%d,%s,%d", l->batch, spatial(l, l->lengths), l->groups * l->inputs),
                  test_constant(builder, test_format("%s random", filter)), all, kernel);
}

static layer draw_window(tn_op op) {
    layer l = {op, test_random() % 6 == 0, ONE_OF(1, 1, 2), 1};
    for (size_t i = 0; i < 2; i++) {
        l.kernel[i] = ONE_OF(1, 1, 2, 3, 3, 3, 5);
        l.strides[i] = ONE_OF(1, 1, 1, 2, 2, 3);
        l.dilations[i] = ONE_OF(1, 1, 1, 2);
        l.pads[2 * i] = ONE_OF(0, 0, 1, 2);
        l.pads[2 * i + 1] = ONE_OF(0, 0, 1, 3);
        l.lengths[i] = (l.kernel[i] - 1) * l.dilations[i] + ONE_OF(1, 2, 4, 7, 13, 22);
    }
    return l;
}

START_TEST(convolutions_agree) {
    test_seed((uint64_t)_i + 1);
    layer l = draw_window(TN_OP_CONV);
    l.groups = ONE_OF(1, 1, 1, 2, 3);
    l.inputs = ONE_OF(1, 2, 3, 8, 8, 15, 16, 17);
    l.outputs = ONE_OF(1, 4, 8, 9, 16, 23, 40);
    check_layer(&l, NULL);
}
END_TEST

START_TEST(widely_dilated_convolutions_agree) {
    test_seed((uint64_t)_i + 1);
    layer l = draw_window(TN_OP_CONV);
    l.inputs = ONE_OF(3, 16, 150);
    l.outputs = ONE_OF(5, 24, 70);
    for (size_t i = 0; i < 2; i++) {
        l.dilations[i] = ONE_OF(4, 9);
        l.pads[2 * i] = l.pads[2 * i + 1] = l.kernel[i] / 2 * l.dilations[i];
    }
    check_layer(&l, NULL);
}
END_TEST

START_TEST(depthwise_convolutions_agree) {
    test_seed((uint64_t)_i + 1);
    layer l = draw_window(TN_OP_CONV);
    l.groups = ONE_OF(2, 3, 8, 12, 16, 24, 33, 80);
    l.inputs = 1;
    l.outputs = ONE_OF(1, 1, 1, 1, 3);
    if (_i % 10 == 0)
        l.lengths[1] += 300;
    for (size_t i = 0; _i % 2 && i < 2; i++) {
        l.kernel[i] = 3;
        l.lengths[i] += 4;
    }
    check_layer(&l, NULL);
}
END_TEST

/* A depthwise layer and the pointwise ones around it may be one step or several. */
START_TEST(separable_convolutions_agree) {
    test_seed((uint64_t)_i + 1);
    const int channels = ONE_OF(4, 24, 64, 130), outputs = ONE_OF(8, 40, 600),
              stride = ONE_OF(1, 2);
    const tn_conv_attrs attrs = {TEST_INTS(stride, stride), .groups = channels,
                                 .padding = TN_PADDING_SAME};
    tn_builder *builder = test_builder();
    const char *dims =
        test_format("%d,%d,%d,%d", ONE_OF(1, 2), ONE_OF(1, 3, 7, 12), ONE_OF(1, 5, 33), channels);
    const tn_value *x = test_input(builder, test_quantized(test_8_bits(), dims, 1));
    if (_i % 2)
        x = TEST_NODE_AS(builder, CONV, NULL, test_quantized(test_8_bits(), "*", 1), x,
                         test_constant(builder, test_format("i8[%d,1,1,%d] {0.001} random",
                                                            channels, channels)));
    x = TEST_NODE_AS(builder, CONV, &attrs, test_quantized(test_8_bits(), "*", 1), x,
                     test_constant(builder, test_format("i8[%d,3,3,1] {0.002} random", channels)));
    x = TEST_NODE_AS(
        builder, CONV, NULL, test_quantized(test_8_bits(), "*", 1), x,
        test_constant(builder, test_format("i8[%d,1,1,%d] {0.001} random", outputs, channels)));
    test_cpu_agrees(test_finish(builder, x), 0);
}
END_TEST

START_TEST(transposed_convolutions_agree) {
    test_seed((uint64_t)_i + 1);
    layer l = draw_window(TN_OP_CONV_TRANSPOSE);
    l.groups = ONE_OF(1, 1, 2);
    l.inputs = ONE_OF(1, 3, 8);
    l.outputs = ONE_OF(1, 8, 19);
    for (size_t i = 0; i < 2; i++) {
        l.lengths[i] = test_random_in(6, 9);
        l.pads[2 * i + 1] = ONE_OF(0, 1, -1);
    }
    check_layer(&l, NULL);
}
END_TEST

START_TEST(winograd_agrees) {
    test_seed((uint64_t)_i + 1);
    layer l = {TN_OP_CONV,
               false,
               ONE_OF(1, 1, 2),
               1,
               ONE_OF(16, 30, 40, 100, 210),
               ONE_OF(16, 24, 27, 50),
               .kernel = {3, 3},
               .strides = {1, 1},
               .dilations = {1, 1}};
    for (size_t i = 0; i < 2; i++) {
        l.pads[2 * i] = ONE_OF(0, 1, 1, 2);
        l.pads[2 * i + 1] = ONE_OF(0, 1, 1);
        l.lengths[i] = (l.inputs < 100 ? ONE_OF(8, 11, 20, 30) : ONE_OF(7, 8, 12)) + 2 -
                       l.pads[2 * i] - l.pads[2 * i + 1];
    }
    check_layer(&l, "winograd_4x4");
}
END_TEST

/* With every input and weight at its limit, 114 channels are the most that Winograd can sum. */
START_TEST(winograd_gives_way_before_it_overflows) {
    const int channels = _i ? 116 : 114;
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("u8[1,10,10,%d] {1}", channels));
    const tn_value *filter =
        test_constant(builder, test_format("i8[16,3,3,%d] {1} -128", channels));
    const tn_model *model =
        test_finish(builder, TEST_NODE_AS(builder, CONV, NULL, "i32[*]", x, filter));
    ck_assert_str_eq(test_cpu_kernels(model), _i ? "direct" : "winograd_4x4");
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *executable = test_cpu_compile(model, test_cpu_isas[i], 1);
        if (!executable)
            continue;
        test_set_input(executable, 0, test_format("u8[1,10,10,%d] 255", channels));
        test_assert_tensor(test_run(executable),
                           test_format("i32[1,8,8,16] %d", -128 * 255 * 9 * channels));
    }
}
END_TEST

START_TEST(matrix_products_agree) {
    test_seed((uint64_t)_i + 1);
    const int rows = ONE_OF(1, 1, 1, 2, 5, 7, 8, 9, 11, 100),
              depth = ONE_OF(0, 1, 2, 7, 16, 33, 64, 300);
    const int columns = ONE_OF(1, 7, 8, 16, 17, 40, 130);
    const tn_mat_mul_attrs attrs = {ONE_OF(0, 0, 1), test_random() % 5 == 0,
                                    test_random() % 2 == 0};
    const operand_types types = draw_types(depth, false);
    static const char *const batches[][2] = {{"", ""}, {"", ""}, {"3,", ""}, {"2,1,", "3,"}};
    const char *const *batch = batches[test_random() % TN_LENGTH(batches)];
    const char *a = test_format("%s%d,%d", batch[0], attrs.transpose_a ? depth : rows,
                                attrs.transpose_a ? rows : depth);
    const char *b_dims = test_format("%s%d,%d", batch[1], attrs.transpose_b ? columns : depth,
                                     attrs.transpose_b ? depth : columns);
    const char *b =
        weight_type(&types, b_dims, (*batch[1] != 0) + !attrs.transpose_b, columns, false);
    tn_builder *builder = test_builder();
    const tn_value *weights = test_random() % 4
                                  ? test_constant(builder, test_format("%s random", b))
                                  : test_input(builder, b);
    check_product(builder, TN_OP_MAT_MUL, &attrs, &types, a, weights, columns, NULL);
}
END_TEST

/* As in a trained network, most inputs are near the zero point, so that few need correcting. */
START_TEST(clustered_inputs_agree) {
    test_seed((uint64_t)_i + 1);
    const int rows = ONE_OF(1, 2, 4, 7, 11, 120), depth = ONE_OF(8, 12, 40, 256),
              columns = ONE_OF(8, 20, 100);
    const int zero_point = ONE_OF(0, 0, 30, 128, 250), spread = ONE_OF(20, 45, 70),
              rarity = ONE_OF(30, 300, 3000);
    static const char *const weights[] = {"random", "127", "-128", "random -64 64",
                                          "random -32 32"};
    tn_builder *builder = test_builder();
    const tn_value *a =
        test_input(builder, test_format("u8[%d,%d] {1@%d}", rows, depth, zero_point));
    const tn_value *b = test_constant(
        builder, test_format("i8[%d,%d] {1} %s", depth, columns, weights[_i % TN_LENGTH(weights)]));
    const tn_model *model =
        test_finish(builder, TEST_NODE_AS(builder, MAT_MUL, NULL, "i32[*]", a, b));
    ck_assert_str_eq(test_cpu_kernels(model), "gemm");
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    uint8_t *inputs = tn_tensor_data(tn_executable_input(reference, 0));
    for (int i = 0; i < rows * depth; i++) {
        const int64_t near = zero_point + test_random_in(-spread, spread);
        inputs[i] = (uint8_t)(test_random() % rarity == 0 ? ONE_OF(0, 255)
                              : near < 0                  ? 0
                              : near > 255                ? 255
                                                          : near);
    }
    const tn_tensor *expected = test_run(reference);
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i], 2);
        if (!tuned)
            continue;
        ASSERT_OK(tn_tensor_write(tn_executable_input(tuned, 0), inputs, (size_t)(rows * depth),
                                  &test_error));
        test_assert_same(test_run(tuned), expected, 0);
    }
}
END_TEST

START_TEST(single_rows_agree) {
    test_seed((uint64_t)_i + 1);
    const int depth = ONE_OF(1, 4, 30, 64, 131), columns = ONE_OF(5, 16, 40, 70, 1050);
    const operand_types types = draw_types(depth, true);
    tn_builder *builder = test_builder();
    const char *b = weight_type(&types, test_format("%d,%d", depth, columns), 1, columns, true);
    check_product(builder, TN_OP_MAT_MUL, NULL, &types, test_format("1,%d", depth),
                  test_constant(builder, test_format("%s %s", b, _i % 5 ? "random" : "-128")),
                  columns, "gemm");
}
END_TEST

START_TEST(dynamic_quantization_agrees) {
    test_seed((uint64_t)_i + 1);
    const int rows = ONE_OF(1, 6, 37), depth = ONE_OF(3, 32, 75), columns = ONE_OF(5, 16, 41);
    const int scales = ONE_OF(1, columns);
    const char *dtype = test_8_bits(), *b_type = test_format("%s[%d,%d]", dtype, depth, columns);
    const bool is_constant = _i % 4 != 0;
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("f32[2,%d,%d]", rows, depth));
    tn_value *const *parts = TEST_NODE(builder, DYNAMIC_QUANTIZE, NULL, x)->producer->outputs;
    const tn_value *b = is_constant ? test_constant(builder, test_format("%s random", b_type))
                                    : test_input(builder, b_type);
    const tn_value *zero_points =
        test_constant(builder, test_format("%s[%d] %s", dtype, scales, _i % 3 ? "random" : "0"));
    const tn_value *y =
        TEST_NODE(builder, MAT_MUL_INTEGER, NULL, parts[0], b, parts[2], zero_points);
    y = TEST_NODE(builder, CAST, NULL, y);
    const tn_value *scale =
        TEST_NODE(builder, MUL, NULL, parts[1],
                  test_constant(builder, test_format("f32[%d] random", scales)));
    y = TEST_NODE(builder, MUL, NULL, y, scale);
    y = TEST_NODE(builder, ADD, NULL,
                  test_constant(builder, test_format("f32[%d] random", columns)), y);
    test_cpu_agrees(test_finish(builder, y), 0);
}
END_TEST

/* Weights that come with the run are packed in chunks of columns. At these sizes the last chunk
 * needs more scratch than the first, with the VNNI tiles of 512 and of 256 bits. */
START_TEST(a_narrow_last_chunk_keeps_within_its_scratch) {
    const int depth = _i ? 199 : 91, columns = _i ? 416 : 1104;
    const operand_types types = {"i8", "i8", "i8", 0.25};
    tn_builder *builder = test_builder();
    const char *weights = test_quantized("i8", test_format("%d,%d", depth, columns), 0.002);
    check_product(builder, TN_OP_MAT_MUL, NULL, &types, test_format("100,%d", depth),
                  test_input(builder, weights), columns, "batched_gemm");
}
END_TEST

TEST_SUITE(int8_layers) {
    tcase_add_loop_test(tests, a_narrow_last_chunk_keeps_within_its_scratch, 0, 2);
    tcase_add_loop_test(tests, convolutions_agree, 0, 120);
    tcase_add_loop_test(tests, widely_dilated_convolutions_agree, 0, 30);
    tcase_add_loop_test(tests, depthwise_convolutions_agree, 0, 80);
    tcase_add_loop_test(tests, separable_convolutions_agree, 0, 30);
    tcase_add_loop_test(tests, transposed_convolutions_agree, 0, 40);
    tcase_add_loop_test(tests, winograd_agrees, 0, 24);
    tcase_add_loop_test(tests, winograd_gives_way_before_it_overflows, 0, 2);
    tcase_add_loop_test(tests, matrix_products_agree, 0, 120);
    tcase_add_loop_test(tests, clustered_inputs_agree, 0, 100);
    tcase_add_loop_test(tests, single_rows_agree, 0, 30);
    tcase_add_loop_test(tests, dynamic_quantization_agrees, 0, 16);
}
