/* Custom operators: those that the application registered, and two that vision models use. */
#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/lowering.h"

#include <math.h>

static tn_bytes custom_options(const tfl_operator *op) {
    return tn_tfl_bytes(op->table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OPTIONS_OFFSET);
}

tn_value *tn_tfl_lower_registered(const tfl_operator *op) {
    const tn_custom_attrs attrs = {op->kind, custom_options(op)};
    tn_value **inputs = tn_tfl_scratch(op, op->inputs.count, sizeof *inputs);
    tn_value **outputs = tn_tfl_scratch(op, op->outputs.count, sizeof *outputs);
    tn_type *types = tn_tfl_scratch(op, op->outputs.count, sizeof *types);
    if (!types || !tn_tfl_spend(op->scope->reader, attrs.options.size / 16))
        return NULL;
    for (uint32_t i = 0; i < op->inputs.count; i++)
        inputs[i] = tn_tfl_input_tensor(op, i) == -1 ? NULL : tn_tfl_input(op, i);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        types[i] = tn_tfl_output_type(op, i);
    tn_emit_node(op->e, TN_OP_CUSTOM, &attrs, inputs, op->inputs.count, outputs, op->outputs.count,
                 types);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        tn_tfl_set_output(op, i, outputs[i]);
    return NULL;
}

double tn_tfl_custom_option(const tfl_operator *op, const char *key, double fallback) {
    double number;
    const tn_bytes options = custom_options(op);
    if (!tn_emit_spend(op->e, options.size) ||
        !(tn_flex_number(options, key, &number) ||
          (TN_BUILD_OS && tn_node_def_number(options, key, &number))))
        number = fallback;
    if (fabs(number) <= INT32_MAX)
        return number;
    tn_tfl_fail(op, TN_ERROR_MODEL, "the option \"%s\" is missing or out of range", key);
    return 0;
}

static tn_value *lower_detection(const tfl_operator *op) {
    const tn_detect_attrs attrs = {
        .classes = (int64_t)tn_tfl_custom_option(op, "num_classes", NAN),
        .max_detections = (int64_t)tn_tfl_custom_option(op, "max_detections", NAN),
        .classes_per_detection =
            (int64_t)tn_tfl_custom_option(op, "max_classes_per_detection", NAN),
        .detections_per_class = (int64_t)tn_tfl_custom_option(op, "detections_per_class", 100),
        .score_threshold = (float)tn_tfl_custom_option(op, "nms_score_threshold", 0),
        .overlap_threshold = (float)tn_tfl_custom_option(op, "nms_iou_threshold", NAN),
        .y_scale = (float)tn_tfl_custom_option(op, "y_scale", NAN),
        .x_scale = (float)tn_tfl_custom_option(op, "x_scale", NAN),
        .height_scale = (float)tn_tfl_custom_option(op, "h_scale", NAN),
        .width_scale = (float)tn_tfl_custom_option(op, "w_scale", NAN),
        .per_class = tn_tfl_custom_option(op, "use_regular_nms", 0) != 0,
    };
    tn_value *inputs[3], *outputs[4];
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        inputs[i] = tn_tfl_real(op->e, tn_tfl_input(op, i));
    tn_emit_node(op->e, TN_OP_DETECT, &attrs, inputs, 3, outputs, 4, NULL);
    for (size_t i = 0; i < TN_LENGTH(outputs); i++)
        tn_tfl_set_output(op, i, outputs[i]);
    return NULL;
}

/* MediaPipe's (x, filter, bias). Its options are a C struct of 32-bit integers. */
static tn_value *lower_conv_transpose_bias(const tfl_operator *op) {
    enum {
        PADDING,
        STRIDE_WIDTH,
        STRIDE_HEIGHT,
        FIELD_COUNT,
        PADDING_IS_SAME = 1
    };
    const tn_bytes options = custom_options(op);
    if (options.size < FIELD_COUNT * sizeof(int32_t))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "its options lack the padding and the strides");
    const int64_t strides[] = {tn_load_integer(TN_I32, options.data, STRIDE_HEIGHT),
                               tn_load_integer(TN_I32, options.data, STRIDE_WIDTH)};
    const bool same = tn_load_integer(TN_I32, options.data, PADDING) == PADDING_IS_SAME;
    const tn_conv_attrs attrs = {.strides = {strides, 2},
                                 .groups = 1,
                                 .padding = same ? TN_PADDING_SAME : TN_PADDING_EXPLICIT,
                                 .filter_layout = TN_FILTER_OHWI};
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *filter = tn_tfl_input(op, 1);
    return TFL_RESULT(op, CONV_TRANSPOSE, &attrs, x, filter, tn_tfl_optional(op, 2));
}

const tfl_builtin tn_tfl_custom[] = {
    TFL_BUILTIN(BUILTIN_CUSTOM, TFLite_Detection_PostProcess, lower_detection, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, Convolution2DTransposeBias, lower_conv_transpose_bias, 0),
    {0},
};
