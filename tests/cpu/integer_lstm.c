/* IntegerLSTM against the interpreter, to the bit. */
#include "cpu/int8.h"

enum {
    GATES = 4,
    INPUT_COUNT = 24
};

static const tn_value *matrix(tn_builder *builder, int rows, int columns) {
    return test_constant(builder, test_format("i8[%d,%d] {%g} random", rows, columns,
                                              test_scale(0.1 / (columns + 5))));
}

static const tn_value *vector(tn_builder *builder, const char *dtype, int count, double scale) {
    const char *quantization = scale > 0 ? test_format("{%g}", test_scale(scale)) : "";
    return test_constant(builder,
                         test_format("%s[%d] %s random -9000 9000", dtype, count, quantization));
}

START_TEST(integer_lstms_agree) {
    test_seed((uint64_t)_i + 1);
    const bool is_wide = _i % 4 == 0, is_coupled = test_random() % 3 == 0;
    const bool peeps = test_random() % 2, normalizes = _i % 3 == 0, projects = _i % 5 < 2;
    const char *dtype = is_wide ? "i16" : "i8", *sum_type = is_wide ? "i64" : "i32";
    const int features = ONE_OF(1, 7, 28, 300), cells = ONE_OF(1, 20, 33, 70);
    const int outputs = projects ? ONE_OF(3, 16, 90) : cells;
    const int batch = ONE_OF(1, 1, 3, 18), times = _i == 1 ? 0 : ONE_OF(1, 2, 5);
    const double step = is_wide ? 0x1p-15 : 0x1p-7;
    const tn_integer_lstm_attrs attrs = {
        .hidden_zero_point = is_wide ? 0 : test_random_in(-20, 20),
        .hidden_scale = (float)test_scale(step),
        .input_gate_scale = 0.0005F,
        .forget_gate_scale = 0.0004F,
        .cell_gate_scale = 0.0003F,
        .output_gate_scale = 0.0006F,
        .cell_clip = test_random() % 2 ? 0.9F : 0,
        .projection_clip = test_random() % 2 ? 0.4F : 0,
        .batch_major = test_random() % 2,
    };
    const char *dims = test_format("%d,%d,%d", attrs.batch_major ? batch : times,
                                   attrs.batch_major ? times : batch, features);
    tn_builder *builder = test_builder();
    const tn_value *inputs[INPUT_COUNT] = {test_input(builder, test_quantized(dtype, dims, step))};
    for (int gate = is_coupled; gate < GATES; gate++) {
        inputs[1 + gate] = matrix(builder, cells, features);
        inputs[5 + gate] = matrix(builder, cells, outputs);
        if (peeps && gate != 2)
            inputs[gate == 3 ? 11 : 9 + gate] = vector(builder, "i16", cells, 0.00003);
        inputs[12 + gate] = vector(builder, sum_type, cells, 0);
        inputs[20 + gate] = normalizes ? vector(builder, "i16", cells, 0.0002) : NULL;
    }
    inputs[16] = projects ? matrix(builder, outputs, cells) : NULL;
    inputs[17] = projects && _i % 2 ? vector(builder, sum_type, outputs, 0) : NULL;
    const char *state = test_quantized(dtype, test_format("%d,%d", batch, outputs), step);
    const char *cell = test_format("i16[%d,%d] {%.9g}", batch, cells, 1.0 / (8 << _i % 13));
    inputs[18] = test_input(builder, state);
    inputs[19] = test_input(builder, cell);
    const tn_type types[] = {test_type(test_format("%s[*] %s", dtype, strchr(state, '{'))),
                             test_type(state), test_type(cell)};
    const tn_node_spec spec = {.size = sizeof spec,
                               .op = TN_OP_INTEGER_LSTM,
                               .attrs = &attrs,
                               .attrs_size = sizeof attrs,
                               .inputs = inputs,
                               .input_count = INPUT_COUNT,
                               .output_count = TN_LENGTH(types),
                               .output_types = types};
    const tn_value *y = tn_builder_node(builder, &spec);
    for (size_t i = 1; y && i < TN_LENGTH(types); i++)
        tn_builder_output(builder, NULL, y->producer->outputs[i]);
    test_cpu_agrees(test_finish(builder, y), 0);
}
END_TEST

TEST_SUITE(integer_lstm) {
    tcase_add_loop_test(tests, integer_lstms_agree, 0, 52);
}
