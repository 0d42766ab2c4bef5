/* Operators that make, reshape, join and pad tensors. */
#include "formats/tflite/lowering.h"

/* An operator that is ours with its inputs in the same order. It keeps its input's quantization. */
static tn_value *lower_alike(const tfl_operator *op) {
    tn_value **inputs = tn_tfl_inputs(op);
    return inputs ? tn_emit(op->e, (tn_op)op->variant, NULL, NULL, inputs, op->inputs.count) : NULL;
}

static tn_value *option_list(const tfl_operator *op, tn_flat_vector list) {
    int64_t items[TN_MAX_RANK];
    if (list.count > TN_MAX_RANK)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "it lists %u axes, and the most is %d",
                           (unsigned)list.count, TN_MAX_RANK);
    for (uint32_t i = 0; i < list.count; i++)
        items[i] = tn_flat_integer_at(list, i);
    return tn_tfl_ints(op->e, items, list.count);
}

/* Old files keep the shape in the options, where [0] means a scalar. */
static tn_value *lower_reshape(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    tn_flat_vector listed = tn_tfl_list(op, 0, TN_I32);
    if (tn_tfl_input_tensor(op, 1) != -1 && (!listed.items || tn_tfl_input_shape(op, 1).rank == 1))
        return TN_EMIT(op->e, RESHAPE, NULL, x, tn_tfl_input(op, 1));
    if (listed.count == 1 && tn_flat_integer_at(listed, 0) == 0 && tn_shape_count(&x->shape) != 0)
        listed.count = 0;
    return TN_EMIT(op->e, RESHAPE, NULL, x, option_list(op, listed));
}

static tn_value *lower_squeeze(const tfl_operator *op) {
    const tn_flat_vector axes = tn_tfl_list(op, 0, TN_I32);
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, SQUEEZE, NULL, x, axes.count ? option_list(op, axes) : NULL);
}

static tn_value *lower_shape(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the output has the type */
    const tn_shape_attrs attrs = {tn_tfl_output_dtype(op, 0)};
    return TN_EMIT(op->e, SHAPE, &attrs, tn_tfl_input(op, 0));
}

static tn_value *lower_rank(const tfl_operator *op) {
    tn_value *shape = TN_EMIT(op->e, SHAPE, NULL, tn_tfl_input(op, 0));
    return tn_tfl_cast(op->e, tn_tfl_length(op->e, shape, 0), TN_I32);
}

static tn_value *lower_fill(const tfl_operator *op) {
    tn_value *shape = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, EXPAND, NULL, tn_tfl_input(op, 1), shape);
}

static tn_value *lower_zeros_like(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    return tn_tfl_fill(op->e, x->dtype, 0, TN_EMIT(op->e, SHAPE, NULL, x));
}

/* The shape that two shapes broadcast to. */
static tn_value *lower_broadcast_args(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const int64_t difference = (int64_t)tn_tfl_list_length(op, 0, INT16_MAX) -
                               (int64_t)tn_tfl_list_length(op, 1, INT16_MAX);
    tn_value *longer = tn_tfl_input(op, difference >= 0 ? 0 : 1);
    tn_value *shorter = tn_tfl_input(op, difference >= 0 ? 1 : 0);
    tn_value *one = tn_emit_scalar(e, longer->dtype, 1);
    if (difference != 0) {
        const int64_t pads[] = {difference < 0 ? -difference : difference, 0};
        tn_value *amounts = tn_tfl_unsqueeze(e, tn_tfl_ints(e, pads, 2), 0);
        shorter = TN_EMIT(e, PAD, NULL, shorter, amounts, one);
    }
    return TN_EMIT(e, SELECT, NULL, TN_EMIT(e, EQUAL, NULL, longer, one), shorter, longer);
}

static tn_value *lower_concatenation(const tfl_operator *op) {
    enum {
        AXIS,
        ACTIVATION
    };
    const tn_axis_attrs attrs = {tn_tfl_int(op, AXIS, 0)};
    tn_value **inputs = tn_tfl_inputs(op);
    if (!inputs)
        return NULL;
    return tn_tfl_activate(op, ACTIVATION,
                           tn_tfl_result(op, TN_OP_CONCAT, &attrs, inputs, op->inputs.count));
}

static tn_value *lower_pack(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the number of inputs */
    const tn_axis_attrs attrs = {tn_tfl_int(op, 1, 0)};
    tn_value **parts = tn_tfl_inputs(op);
    if (!parts)
        return NULL;
    tn_value *axis = TFL_INTS(op->e, attrs.axis);
    for (uint32_t i = 0; i < op->inputs.count; i++)
        parts[i] = TN_EMIT(op->e, UNSQUEEZE, NULL, parts[i], axis);
    if (op->inputs.count == 1)
        return parts[0];
    return tn_tfl_result(op, TN_OP_CONCAT, &attrs, parts, op->inputs.count);
}

static tn_value *lower_pad(const tfl_operator *op) {
    tn_pad_attrs attrs = {op->variant};
    if (attrs.mode == TN_PAD_REFLECT && tn_tfl_byte(op, 0))
        attrs.mode = TN_PAD_SYMMETRIC;
    tn_value *inputs[3] = {tn_tfl_input(op, 0)};
    inputs[1] = tn_tfl_input(op, 1);
    inputs[2] = tn_tfl_optional(op, 2);
    return tn_emit(op->e, TN_OP_PAD, &attrs, NULL, inputs, inputs[2] ? 3 : 2);
}

static tn_value *lower_depth(const tfl_operator *op) {
    const tn_depth_attrs attrs = {tn_tfl_int(op, 0, 0)};
    tn_value *x = tn_tfl_input(op, 0);
    return tn_emit(op->e, (tn_op)op->variant, &attrs, NULL, &x, 1);
}

static tn_value *lower_reverse_sequence(const tfl_operator *op) {
    const tn_reverse_sequence_attrs attrs = {.time_axis = tn_tfl_int(op, 0, 0),
                                             .batch_axis = tn_tfl_int(op, 1, 0)};
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, REVERSE_SEQUENCE, &attrs, x, tn_tfl_input(op, 1));
}

/* (x, dilations, value): spreads the elements out along each axis, with the value between. */
static tn_value *lower_dilate(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const int32_t rank = (int32_t)tn_tfl_list_length(op, 1, TN_MAX_RANK);
    tn_value *x = tn_tfl_relabel(e, tn_tfl_input(op, 0), NULL);
    tn_value *gap = tn_tfl_relabel(e, tn_tfl_input(op, 2), NULL);
    gap = TN_EMIT(e, SQUEEZE, NULL, gap);
    for (int32_t axis = 0; axis < rank; axis++)
        x = tn_tfl_dilate(e, x, axis - rank, tn_tfl_element(e, tn_tfl_input(op, 1), axis), gap);
    return x;
}

const tfl_builtin tn_tfl_movement[] = {
    TFL_BUILTIN(22, RESHAPE, lower_reshape, 0),
    TFL_BUILTIN(43, SQUEEZE, lower_squeeze, 0),
    TFL_BUILTIN(70, EXPAND_DIMS, lower_alike, TN_OP_UNSQUEEZE),
    TFL_BUILTIN(39, TRANSPOSE, lower_alike, TN_OP_TRANSPOSE),
    TFL_BUILTIN(77, SHAPE, lower_shape, 0),
    TFL_BUILTIN(110, RANK, lower_rank, 0),
    TFL_BUILTIN(94, FILL, lower_fill, 0),
    TFL_BUILTIN(93, ZEROS_LIKE, lower_zeros_like, 0),
    TFL_BUILTIN(96, RANGE, lower_alike, TN_OP_RANGE),
    TFL_BUILTIN(69, TILE, lower_alike, TN_OP_TILE),
    TFL_BUILTIN(130, BROADCAST_TO, lower_alike, TN_OP_EXPAND),
    TFL_BUILTIN(145, BROADCAST_ARGS, lower_broadcast_args, 0),
    TFL_BUILTIN(2, CONCATENATION, lower_concatenation, 0),
    TFL_BUILTIN(83, PACK, lower_pack, 0),
    TFL_BUILTIN(34, PAD, lower_pad, TN_PAD_CONSTANT),
    TFL_BUILTIN(60, PADV2, lower_pad, TN_PAD_CONSTANT),
    TFL_BUILTIN(100, MIRROR_PAD, lower_pad, TN_PAD_REFLECT),
    TFL_BUILTIN(203, DILATE, lower_dilate, 0),
    TFL_BUILTIN(151, DYNAMIC_UPDATE_SLICE, lower_alike, TN_OP_UPDATE_SLICE),
    TFL_BUILTIN(112, REVERSE_SEQUENCE, lower_reverse_sequence, 0),
    TFL_BUILTIN(5, DEPTH_TO_SPACE, lower_depth, TN_OP_DEPTH_TO_SPACE),
    TFL_BUILTIN(26, SPACE_TO_DEPTH, lower_depth, TN_OP_SPACE_TO_DEPTH),
    TFL_BUILTIN(38, SPACE_TO_BATCH_ND, lower_alike, TN_OP_SPACE_TO_BATCH),
    TFL_BUILTIN(37, BATCH_TO_SPACE_ND, lower_alike, TN_OP_BATCH_TO_SPACE),
    {0},
};
