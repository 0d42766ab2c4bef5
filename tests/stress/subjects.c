#include "stress/subjects.h"

#include "base/error.h"
#include "base/hash.h"

#include <stdlib.h>

/* Large enough for its layers to be split among threads. */
static const char *save_network(void) {
    const tn_conv_attrs plain = {.groups = 1, .padding = TN_PADDING_SAME};
    const tn_conv_attrs depthwise = {.groups = 16, .padding = TN_PADDING_SAME};
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[1,?,24,16]");
    const tn_value *y = TEST_NODE(b, CONV, &plain, x, test_constant(b, "f32[16,3,3,16] random"));
    y = TEST_NODE(b, CONV, &depthwise, y, test_constant(b, "f32[16,3,3,1] random"));
    y = TEST_NODE(b, SOFTMAX, NULL, TEST_NODE(b, ADD, NULL, x, y));
    const char *path = test_temporary_path("network.json");
    ASSERT_OK(tn_model_save(test_finish(b, y), path, &test_error));
    return path;
}

const char *subject_path(size_t index) {
    static const char *const shared[SUBJECT_COUNT - 2] = {
        "models/audio/kws_int8/model.tflite",
        "models/advanced/wake_word_stream_int8/model.tflite",
        "tflite-ops/flow/while_rnn/model.tflite",
        "onnx-backend/node/test_loop13_seq/model.onnx",
    };
    if (index == 0) /* it has a loop, a sequence and an open dimension */
        return test_format("%s/tests/json/data/version_1.json", getenv("TENON_SOURCE_DIR"));
    return index == 1 ? save_network() : test_data_path(shared[index - 2]);
}

static tn_status set_input(tn_tensor *input, tn_shape shape, int64_t length) {
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] == TN_UNKNOWN ? length : shape.dims[axis];
    TN_TRY(tn_tensor_resize(input, &shape, NULL));
    const tn_dtype dtype = tn_tensor_type(input)->dtype;
    uint8_t *data = tn_tensor_data(input);
    memset(data, 0, tn_tensor_bytes(input));
    for (size_t i = 0, count = (size_t)tn_shape_count(&shape); i < count; i++) {
        if (dtype == TN_F32)
            ((float *)data)[i] = (float)((i + (size_t)length) % 7) / 4;
        else
            data[i * tn_dtype_size(dtype)] = dtype == TN_BOOL ? 1 : 1 + (i + (size_t)length) % 4;
    }
    return TN_OK;
}

tn_status subject_run(tn_executable *exe, const tn_graph *graph, int64_t length, uint64_t *hash) {
    for (size_t i = 0; i < graph->input_count; i++)
        if (graph->inputs[i]->kind == TN_KIND_TENSOR)
            TN_TRY(set_input(tn_executable_input(exe, i), graph->inputs[i]->shape, length));
    TN_TRY(tn_executable_reset_state(exe, NULL));
    TN_TRY(tn_executable_run(exe, NULL));
    const tn_tensor *output = tn_executable_output(exe, 0);
    if (tn_tensor_item_count(output) > 0)
        output = tn_tensor_item(output, tn_tensor_item_count(output) - 1);
    *hash = tn_hash(TN_HASH_START, tn_tensor_data(output), tn_tensor_bytes(output));
    return TN_OK;
}
