/* Convolutions, matrix products, pooling, norms and resizing. */
#include "formats/tflite/lowering.h"

enum {
    PADDING_SLOT = 0,
    FILE_PADDING_SAME = 0,
    FILE_PADDING_VALID = 1
};

static tn_padding read_padding(const tfl_operator *op) {
    const int32_t padding = tn_tfl_byte(op, PADDING_SLOT);
    if (padding != FILE_PADDING_SAME && padding != FILE_PADDING_VALID)
        tn_tfl_fail(op, TN_ERROR_MODEL, "padding %d is neither SAME nor VALID", (int)padding);
    return padding == FILE_PADDING_SAME ? TN_PADDING_SAME : TN_PADDING_EXPLICIT;
}

/* Options list the depth, if there is one, the width and the height. Ones are left out. */
static tn_ints read_spatial(const tfl_operator *op, uint32_t slot, uint32_t axes, int32_t fallback,
                            int64_t *items) {
    bool all_ones = true;
    for (uint32_t i = 0; i < axes; i++) {
        const uint32_t place = i + 2 < axes ? i : 2 * axes - 3 - i;
        items[i] = tn_tfl_int(op, slot + place, fallback);
        all_ones &= items[i] == 1;
    }
    return (tn_ints){items, all_ones ? 0 : axes};
}

/* TFLite's hybrid kernels round their input to 8 bits. Circle's use the weights' real values. */
static int64_t input_bits(const tfl_operator *op, const tn_value *x, const tn_value *weights) {
    return TN_BUILD_OS && x->dtype == TN_F32 && weights->quant && !op->scope->reader->circle ? 8
                                                                                             : 0;
}

/* Where each kind of convolution keeps its options. The strides start in slot 1. */
typedef struct conv_form {
    uint8_t axes, activation_slot, dilation_slot, filter_layout;
    uint8_t bias_type_slot; /* which the bias itself tells */
} conv_form;

enum {
    CONV_2D,
    DEPTHWISE_2D,
    CONV_3D,
    TRANSPOSED_2D,
    TRANSPOSED_3D
};

static const conv_form conv_forms[] = {
    [CONV_2D] = {2, 3, 4, TN_FILTER_OHWI, 6},    [DEPTHWISE_2D] = {2, 4, 5, TN_FILTER_HWIO},
    [CONV_3D] = {3, 4, 5, TN_FILTER_HWIO},       [TRANSPOSED_2D] = {2, 3, 0, TN_FILTER_OHWI, 4},
    [TRANSPOSED_3D] = {3, 4, 5, TN_FILTER_HWOI},
};

/* Takes x, the filter, the bias and a transposed convolution's sizes. */
static tn_value *convolve(const tfl_operator *op, int64_t groups, tn_value *x, tn_value *filter,
                          tn_value *bias, tn_value *sizes) {
    const conv_form *form = &conv_forms[op->variant];
    int64_t strides[3], dilations[3];
    tn_conv_attrs attrs = {
        .strides = read_spatial(op, 1, form->axes, 0, strides),
        .groups = groups,
        .padding = read_padding(op),
        .filter_layout = form->filter_layout,
        .activation = tn_tfl_activation(op, form->activation_slot),
        .a_bits = input_bits(op, x, filter),
    };
    if (form->bias_type_slot)
        tn_tfl_dismiss(op, form->bias_type_slot);
    if (form->dilation_slot)
        attrs.dilations = read_spatial(op, form->dilation_slot, form->axes, 1, dilations);
    tn_value *inputs[] = {x, tn_tfl_weights(op, filter, x), tn_tfl_weights(op, bias, x), sizes};
    tn_value *y = sizes ? tn_tfl_result(op, TN_OP_CONV_TRANSPOSE, &attrs, inputs, 4)
                        : tn_tfl_result(op, TN_OP_CONV, &attrs, inputs, bias ? 3 : 2);
    return tn_tfl_finish_activation(op, form->activation_slot, y);
}

/* The length of an input's last axis; TN_UNKNOWN if not even the file tells it. */
static int64_t last_length(const tfl_operator *op, size_t index) {
    const tn_shape shape = tn_tfl_input_shape(op, index);
    return shape.rank > 0 ? shape.dims[shape.rank - 1] : TN_UNKNOWN;
}

static tn_value *lower_conv(const tfl_operator *op) {
    int64_t groups = 1;
    if (op->variant == CONV_2D) {
        const int64_t channels = last_length(op, 0), per_group = last_length(op, 1);
        if (per_group > 0 && channels > per_group && channels % per_group == 0)
            groups = channels / per_group;
    }
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *filter = tn_tfl_input(op, 1);
    return convolve(op, groups, x, filter, tn_tfl_optional(op, 2), NULL);
}

/* The file's [1, H, W, O] has the same bytes as [H, W, 1, O]. */
static tn_value *depthwise_filter(const tfl_operator *op) {
    const int64_t tensor = tn_tfl_input_tensor(op, 1);
    if (tensor != -1 && !tn_tfl_slot(op->scope, tensor)->value) {
        const tn_shape stored = tn_tfl_tensor_shape(
            op->scope->reader, tn_flat_child_at(op->scope->tensors, tensor), false);
        const tn_shape shape = {4, {stored.dims[1], stored.dims[2], 1, stored.dims[3]}};
        tn_value *constant = stored.rank == 4 && stored.dims[0] == 1 &&
                                     !tn_tfl_is_mx(tn_flat_child_at(op->scope->tensors, tensor))
                                 ? tn_tfl_constant(op->scope, tensor, &shape)
                                 : NULL;
        if (constant)
            return constant;
    }
    tn_value *filter = tn_tfl_input(op, 1);
    tn_value *plain = tn_tfl_relabel(op->e, filter, NULL);
    tn_value *squeezed = TN_EMIT(op->e, SQUEEZE, NULL, plain, TFL_INTS(op->e, 0));
    return tn_tfl_relabel(op->e, tn_tfl_unsqueeze(op->e, squeezed, 2), filter->quant);
}

static tn_value *lower_depthwise(const tfl_operator *op) {
    enum {
        MULTIPLIER_SLOT = 3
    };
    int64_t groups = last_length(op, 0);
    tn_value *filter = depthwise_filter(op);
    /* The multiplier is redundant, and not always right: it is the last resort. */
    const int64_t multiplier = tn_tfl_int(op, MULTIPLIER_SLOT, 0);
    if (groups < 0 && filter->shape.rank == 4)
        groups = filter->shape.dims[3] / (multiplier > 0 ? multiplier : 1);
    return convolve(op, groups, tn_tfl_input(op, 0), filter, tn_tfl_optional(op, 2), NULL);
}

/* (output shape, filter, x, bias?) */
static tn_value *lower_conv_transpose(const tfl_operator *op) {
    const size_t axes = conv_forms[op->variant].axes;
    tn_value *shape = tn_tfl_input(op, 0), *sizes;
    if (tn_is_constant(shape) && tn_tfl_list_length(op, 0, TN_MAX_RANK) == axes + 2) {
        int64_t items[3];
        for (size_t i = 0; i < axes; i++)
            items[i] = tn_value_integer(shape, 1 + i);
        sizes = tn_tfl_ints(op->e, items, axes);
    } else {
        sizes = tn_tfl_slice(op->e, shape, 0, 1, -1);
    }
    tn_value *x = tn_tfl_input(op, 2);
    tn_value *filter = tn_tfl_input(op, 1);
    return convolve(op, 1, x, filter, tn_tfl_optional(op, 3), sizes);
}

/* Shuffled weights are stored in tiles of 4 rows by 16 columns, with their top bits flipped. */
static tn_value *unshuffle(tn_emitter *e, tn_value *weights, int64_t depth) {
    tn_value *y = tn_tfl_relabel(e, weights, NULL);
    y = TN_EMIT(e, XOR, NULL, y, tn_emit_scalar(e, TN_U8, 128));
    y = TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, -1, depth / 16, 4, 16));
    y = TN_EMIT(e, TRANSPOSE, NULL, y, TFL_INTS(e, 0, 2, 1, 3));
    return tn_tfl_relabel(e, TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, -1, depth)), weights->quant);
}

static tn_value *lower_fully_connected(const tfl_operator *op) {
    enum {
        ACTIVATION,
        WEIGHTS_FORMAT,
        KEEP_DIMS,
        HYBRID_MODE,
        BIAS_TYPE,
        QUANT_SPEC
    };
    enum {
        PLAIN,
        SHUFFLED
    };
    tn_tfl_dismiss_hybrid_mode(op, HYBRID_MODE);
    tn_tfl_dismiss(op, BIAS_TYPE); /* the bias itself tells it */
    if (tn_tfl_list(op, QUANT_SPEC, TN_U8).count)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "quant_spec is not supported");
    const int32_t format = tn_tfl_byte(op, WEIGHTS_FORMAT);
    if (format != PLAIN && format != SHUFFLED)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "weights format %d is not supported",
                           (int)format);
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *weights = tn_tfl_weights(op, tn_tfl_input(op, 1), x);
    tn_value *bias = tn_tfl_weights(op, tn_tfl_optional(op, 2), x);
    const int64_t depth = last_length(op, 1);
    if (format == SHUFFLED)
        weights = unshuffle(op->e, weights, depth);
    if (!tn_tfl_byte(op, KEEP_DIMS) &&
        (x->shape.rank != 2 || (depth >= 0 && last_length(op, 0) != depth))) {
        tn_value *rows = TFL_INTS(op->e, -1, depth);
        if (depth < 0) {
            tn_value *width =
                tn_tfl_slice(op->e, TN_EMIT(op->e, SHAPE, NULL, weights), 0, -1, INT64_MAX);
            rows = TN_EMIT(op->e, CONCAT, NULL, TFL_INTS(op->e, -1), width);
        }
        x = TN_EMIT(op->e, RESHAPE, NULL, x, rows);
    }
    const tn_mat_mul_attrs attrs = {tn_tfl_activation(op, ACTIVATION), .transpose_b = true,
                                    .a_bits = input_bits(op, x, weights)};
    tn_value *inputs[] = {x, weights, bias};
    return tn_tfl_finish_activation(op, ACTIVATION,
                                    tn_tfl_result(op, TN_OP_MAT_MUL, &attrs, inputs, bias ? 3 : 2));
}

static tn_value *lower_batch_matmul(const tfl_operator *op) {
    tn_tfl_dismiss_hybrid_mode(op, 2);
    tn_value *a = tn_tfl_input(op, 0);
    tn_value *b = tn_tfl_weights(op, tn_tfl_input(op, 1), a);
    const tn_mat_mul_attrs attrs = {.transpose_a = tn_tfl_byte(op, 0),
                                    .transpose_b = tn_tfl_byte(op, 1),
                                    .a_bits = input_bits(op, a, b)};
    return TFL_RESULT(op, MAT_MUL, &attrs, a, b);
}

enum {
    POOL_STRIDES = 1,
    POOL_KERNEL = 3,
    POOL_ACTIVATION = 5
};

static tn_value *pool(const tfl_operator *op, tn_value *x, tn_activation activation) {
    int64_t kernel[2], strides[2];
    read_spatial(op, POOL_KERNEL, 2, 0, kernel);
    const tn_pool_attrs attrs = {
        .kernel = {kernel, 2},
        .strides = read_spatial(op, POOL_STRIDES, 2, 0, strides),
        .kind = op->variant,
        .padding = read_padding(op),
        .activation = activation,
    };
    return TFL_RESULT(op, POOL, &attrs, x);
}

static tn_value *lower_pool(const tfl_operator *op) {
    tn_value *y = pool(op, tn_tfl_input(op, 0), tn_tfl_activation(op, POOL_ACTIVATION));
    return tn_tfl_finish_activation(op, POOL_ACTIVATION, y);
}

static tn_value *lower_l2_pool(const tfl_operator *op) {
    tn_value *squares = TN_EMIT(op->e, SQUARE, NULL, tn_tfl_input(op, 0));
    tn_value *means = pool(op, squares, TN_ACTIVATION_NONE);
    return tn_tfl_activate(op, POOL_ACTIVATION, TN_EMIT(op->e, SQRT, NULL, means));
}

static tn_value *lower_softmax(const tfl_operator *op) {
    const tn_softmax_attrs attrs = {-1, op->options.start ? tn_tfl_float(op, 0) : 1};
    return TFL_RESULT(op, SOFTMAX, &attrs, tn_tfl_input(op, 0));
}

static tn_value *lower_log_softmax(const tfl_operator *op) {
    return TFL_RESULT(op, LOG_SOFTMAX, NULL, tn_tfl_input(op, 0));
}

static tn_value *lower_l2_norm(const tfl_operator *op) {
    const tn_norm_attrs attrs = {-1, 1e-6F};
    return tn_tfl_activate(op, 0, TFL_RESULT(op, L2_NORM, &attrs, tn_tfl_input(op, 0)));
}

static tn_value *lower_lrn(const tfl_operator *op) {
    enum {
        RADIUS,
        BIAS,
        ALPHA,
        BETA
    };
    const tn_lrn_attrs attrs = {2 * tn_tfl_int(op, RADIUS, 0) + 1, tn_tfl_float(op, BIAS),
                                tn_tfl_float(op, ALPHA), tn_tfl_float(op, BETA)};
    return TFL_RESULT(op, LRN, &attrs, tn_tfl_input(op, 0));
}

static tn_value *lower_resize(const tfl_operator *op) {
    static const int64_t axes[] = {1, 2};
    const bool linear = op->variant == TN_RESIZE_LINEAR;
    const bool align_corners = tn_tfl_byte(op, linear ? 2 : 0);
    const bool half_pixel = tn_tfl_byte(op, linear ? 3 : 1);
    if (linear) { /* the first schema's sizes, which the second input repeats */
        tn_tfl_dismiss(op, 0);
        tn_tfl_dismiss(op, 1);
    }
    if (align_corners && half_pixel)
        return tn_tfl_fail(op, TN_ERROR_MODEL,
                           "align_corners and half_pixel_centers exclude each other");
    tn_resize_attrs attrs;
    tn_op_default_attrs(TN_OP_RESIZE, &attrs, sizeof attrs);
    attrs.axes = (tn_ints){axes, 2};
    attrs.mode = op->variant;
    attrs.coordinates = align_corners ? TN_COORDINATES_ALIGN_CORNERS
                        : !half_pixel ? TN_COORDINATES_ASYMMETRIC
                        : linear      ? TN_COORDINATES_HALF_PIXEL
                                      : TN_COORDINATES_HALF_PIXEL_FOR_NN;
    if (!linear)
        attrs.nearest = align_corners ? TN_NEAREST_HALF_UP : TN_NEAREST_FLOOR;
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, RESIZE, &attrs, x, tn_tfl_input(op, 1));
}

const tfl_builtin tn_tfl_network[] = {
    TFL_BUILTIN(3, CONV_2D, lower_conv, CONV_2D),
    TFL_BUILTIN(4, DEPTHWISE_CONV_2D, lower_depthwise, DEPTHWISE_2D),
    TFL_BUILTIN(132, CONV_3D, lower_conv, CONV_3D),
    TFL_BUILTIN(67, TRANSPOSE_CONV, lower_conv_transpose, TRANSPOSED_2D),
    TFL_BUILTIN(141, CONV_3D_TRANSPOSE, lower_conv_transpose, TRANSPOSED_3D),
    TFL_BUILTIN(9, FULLY_CONNECTED, lower_fully_connected, 0),
    TFL_BUILTIN(126, BATCH_MATMUL, lower_batch_matmul, 0),
    TFL_BUILTIN(1, AVERAGE_POOL_2D, lower_pool, TN_POOL_AVERAGE),
    TFL_BUILTIN(17, MAX_POOL_2D, lower_pool, TN_POOL_MAX),
    TFL_BUILTIN(12, L2_POOL_2D, lower_l2_pool, TN_POOL_AVERAGE),
    TFL_BUILTIN(25, SOFTMAX, lower_softmax, 0),
    TFL_BUILTIN(50, LOG_SOFTMAX, lower_log_softmax, 0),
    TFL_BUILTIN(11, L2_NORMALIZATION, lower_l2_norm, 0),
    TFL_BUILTIN(13, LOCAL_RESPONSE_NORMALIZATION, lower_lrn, 0),
    TFL_BUILTIN(23, RESIZE_BILINEAR, lower_resize, TN_RESIZE_LINEAR),
    TFL_BUILTIN(97, RESIZE_NEAREST_NEIGHBOR, lower_resize, TN_RESIZE_NEAREST),
    {0},
};
