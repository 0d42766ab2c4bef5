/* Operators that make tensors, or change their shape. */
#include "base/number.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/classic.h"
#include "formats/onnx/node.h"

static void lower_identity(tn_onnx_node *n) {
    n->out[0] = n->in[0];
}

static tn_value *constant_of_attribute(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_proto dense = tn_proto_child(tn_onnx_attribute(n, "value"), ATTRIBUTE_TENSOR);
    n->narrow_out[0] = tn_onnx_narrow_of_tensor(dense);
    if (dense.data)
        return tn_onnx_constant(n->reader, dense, "");
    const tn_proto sparse =
        tn_proto_child(tn_onnx_attribute(n, "sparse_value"), ATTRIBUTE_SPARSE_TENSOR);
    if (sparse.data)
        return tn_onnx_sparse_constant(n->reader, sparse, "");
    if (tn_onnx_has(n, "value_float"))
        return tn_emit_scalar(e, TN_F32, tn_onnx_float(n, "value_float", 0));
    if (tn_onnx_has(n, "value_floats"))
        return tn_onnx_float_vector(n, "value_floats");
    if (tn_onnx_has(n, "value_int"))
        return as_scalar(e, TN_EMIT_INTS(e, tn_onnx_int(n, "value_int", 0)));
    if (tn_onnx_has(n, "value_ints"))
        return tn_onnx_int_vector(n, "value_ints");
    if (TN_BUILD_OS && tn_onnx_has(n, "value_string"))
        return tn_onnx_string_scalar(n, "value_string", "");
    if (TN_BUILD_OS && tn_onnx_has(n, "value_strings"))
        return tn_onnx_string_vector(n, "value_strings");
    return tn_onnx_invalid(n, "it has no value");
}

static void lower_constant(tn_onnx_node *n) {
    n->out[0] = constant_of_attribute(n);
}

static void lower_constant_of_shape(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *fill = tn_onnx_has(n, "value") ? as_scalar(e, constant_of_attribute(n))
                                             : tn_emit_scalar(e, TN_F32, 0);
    n->out[0] = BINARY(e, EXPAND, fill, as_vector(e, n->in[0]));
    /* Exporters size the operand of an Expand this way, and its length decides a rank. */
    const tn_node *measure = tn_made_by(n->in[0], TN_OP_SHAPE);
    if (measure && measure->inputs[0]->shape.rank == 1 && tn_onnx_ok(n->reader))
        n->out[0]->shape = measure->inputs[0]->shape;
}

static void lower_eye_like(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *one = tn_emit_scalar(e, tn_onnx_dtype_attribute(n, "dtype", n->in[0]->dtype), 1);
    tn_value *diagonal = integer(e, tn_onnx_int(n, "k", 0));
    tn_value *lower = BINARY(e, TRIANGLE, BINARY(e, EXPAND, one, shape_of(e, n->in[0])), diagonal);
    n->out[0] = TN_EMIT(e, TRIANGLE, &(tn_triangle_attrs){.upper = true}, lower, diagonal);
}

static void lower_range(tn_onnx_node *n) {
    const tn_dtype dtype = n->in[0]->dtype;
    const tn_dtype stash = tn_onnx_dtype_attribute(n, "stash_type", TN_F32);
    const tn_dtype counted = dtype == TN_F16 || dtype == TN_BF16 ? stash : dtype;
    tn_value *bounds[3];
    for (size_t i = 0; i < TN_LENGTH(bounds); i++)
        bounds[i] = cast(n->e, as_scalar(n->e, n->in[i]), counted);
    n->out[0] = cast(n->e, tn_emit(n->e, TN_OP_RANGE, NULL, NULL, bounds, 3), dtype);
}

static void lower_shape(tn_onnx_node *n) {
    const int64_t start = tn_onnx_int(n, "start", 0);
    const int64_t end = tn_onnx_int(n, "end", INT64_MAX);
    n->out[0] = start == 0 && end == INT64_MAX ? shape_of(n->e, n->in[0])
                                               : dims_of(n->e, n->in[0], start, end);
}

static void lower_size(tn_onnx_node *n) {
    n->out[0] = reduce(n->e, TN_REDUCE_PRODUCT, shape_of(n->e, n->in[0]), NULL, false);
}

static void lower_reshape(tn_onnx_node *n) {
    const tn_reshape_attrs attrs = {.copy_zeros = !tn_onnx_flag(n, "allowzero", false)};
    n->out[0] = TN_EMIT(n->e, RESHAPE, &attrs, n->in[0], tn_onnx_list(n, 1, "shape"));
}

static void lower_flatten(tn_onnx_node *n) {
    const int64_t axis = tn_onnx_axis(n, "axis", 1);
    const int32_t rank = n->in[0]->shape.rank;
    n->out[0] = rank >= 0 && (axis < -rank || axis > rank)
                    ? tn_onnx_invalid(n, "axis %lld is out of range", (long long)axis)
                    : tn_onnx_to_matrix(n->e, n->in[0], axis);
}

static void lower_squeeze(tn_onnx_node *n) {
    tn_value *axes = tn_onnx_list(n, 1, "axes");
    if (tn_is_constant(axes) && tn_value_count(axes) == 0)
        axes = NULL;
    n->out[0] = BINARY(n->e, SQUEEZE, n->in[0], axes);
}

static void lower_unsqueeze(tn_onnx_node *n) {
    n->out[0] = TN_EMIT(n->e, UNSQUEEZE, NULL, n->in[0], tn_onnx_list(n, 1, "axes"));
}

static void lower_transpose(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, TRANSPOSE, n->in[0], tn_onnx_int_vector(n, "perm"));
}

static void lower_concat(tn_onnx_node *n) {
    const tn_axis_attrs attrs = {tn_onnx_axis(n, "axis", 1)};
    tn_value **parts = tn_onnx_inputs(n, n->input_count);
    size_t count = 0;
    /* PyTorch starts a list with an empty vector, whatever the rank of the rest. */
    for (size_t i = 0; i < n->input_count; i++)
        if (!tn_is_constant(parts[i]) || parts[i]->shape.rank != 1 ||
            tn_value_count(parts[i]) > 0 || (count == 0 && i + 1 == n->input_count))
            parts[count++] = parts[i];
    n->out[0] = tn_emit(n->e, TN_OP_CONCAT, &attrs, NULL, parts, count);
}

static void lower_split(tn_onnx_node *n) {
    const tn_axis_attrs attrs = {tn_onnx_axis(n, "axis", 0)};
    tn_value *sizes = tn_onnx_list(n, 1, "split");
    if (sizes && tn_shape_count(&sizes->shape) == 0)
        sizes = NULL;
    if (tn_onnx_int(n, "num_outputs", (int64_t)n->output_count) != (int64_t)n->output_count)
        tn_onnx_invalid(n, "num_outputs is not the number of its outputs");
    tn_emit_node(n->e, TN_OP_SPLIT, &attrs, TN_LIST(tn_value *, n->in[0], sizes), n->out,
                 n->output_count, NULL);
}

static bool may_be_below(const tn_value *list, int64_t limit) {
    bool below = !tn_is_constant(list) || !tn_dtype_is_integer(list->dtype);
    for (size_t i = 0; !below && i < tn_value_count(list); i++)
        below = tn_value_integer(list, i) < limit;
    return below;
}

static void lower_slice(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *starts = tn_onnx_list(n, 1, "starts");
    tn_value *ends = tn_onnx_list(n, 2, "ends");
    tn_value *axes = tn_onnx_list(n, 3, "axes");
    tn_value *steps = as_vector(e, tn_onnx_optional(n, 4));
    /* Going backwards from before the axis, ONNX takes the first element, and NumPy none. */
    if (starts && steps && may_be_below(steps, 0) && may_be_below(starts, -1)) {
        tn_value *lengths =
            gather(e, shape_of(e, n->in[0]), axes ? axes : count_to(e, length_of(e, starts, 0)), 0);
        starts = BINARY(e, MAX, cast(e, starts, TN_I64), UNARY(e, NEG, lengths));
    }
    n->out[0] = TN_EMIT(e, SLICE, NULL, n->in[0], starts, ends, axes, steps);
}

/* The border is left, top, right, bottom. A `scale` is the height and width to keep. */
static void lower_crop(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *border = tn_onnx_int_vector(n, "border");
    tn_value *size = tn_onnx_int_vector(n, "scale");
    if (!border)
        border = TN_EMIT_INTS(e, 0, 0, 0, 0);
    tn_value *starts = gather(e, border, TN_EMIT_INTS(e, 1, 0), 0);
    tn_value *ends = size && tn_shape_count(&size->shape)
                         ? BINARY(e, ADD, starts, size)
                         : BINARY(e, SUB, dims_of(e, n->in[0], 2, 4),
                                  gather(e, border, TN_EMIT_INTS(e, 3, 2), 0));
    n->out[0] = TN_EMIT(e, SLICE, NULL, n->in[0], starts, ends, TN_EMIT_INTS(e, 2, 3));
}

static void lower_expand(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, EXPAND, n->in[0], as_vector(n->e, n->in[1]));
}

/* An entry for each axis of x: those of `entries` at `axes`, and `fill` elsewhere. */
static tn_value *spread_over_axes(tn_emitter *e, tn_value *x, tn_value *axes, tn_value *entries,
                                  int64_t fill) {
    tn_value *shape = CONCAT(e, 0, as_vector(e, rank_of(e, x)), dims_of(e, entries, 1, INT64_MAX));
    return TN_EMIT(e, SCATTER_ND, NULL, BINARY(e, EXPAND, integer(e, fill), shape),
                   unsqueeze(e, cast(e, axes, TN_I64), 1), cast(e, entries, TN_I64));
}

static void lower_tile(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *repeats = as_vector(e, n->in[1]);
    if (tn_onnx_optional(n, 2)) /* the first opset repeats one axis */
        repeats = spread_over_axes(e, n->in[0], as_vector(e, n->in[2]), repeats, 1);
    n->out[0] = BINARY(e, TILE, n->in[0], repeats);
}

/* From all the pads before and then all those after, to a pair for each axis. */
static tn_value *pad_pairs(tn_emitter *e, tn_value *pads) {
    if (!tn_is_constant(pads) || !tn_dtype_is_integer(pads->dtype) || tn_value_count(pads) % 2)
        return UNARY(e, TRANSPOSE, reshape(e, pads, TN_EMIT_INTS(e, 2, -1)));
    const size_t axes = tn_value_count(pads) / 2;
    tn_value *pairs = tn_emit_new_constant(e, &(tn_type){TN_I64, .shape = {2, {(int64_t)axes, 2}}});
    for (size_t i = 0; e->status == TN_OK && i < 2 * axes; i++)
        tn_store_integer(TN_I64, pairs->data, i, tn_value_integer(pads, i / 2 + i % 2 * axes));
    return pairs;
}

static void lower_pad(tn_onnx_node *n) {
    static const tn_pad_mode modes[] = {TN_PAD_CONSTANT, TN_PAD_REFLECT, TN_PAD_EDGE, TN_PAD_WRAP};
    tn_emitter *e = n->e;
    const tn_pad_attrs attrs = {modes[tn_onnx_choice(n, "mode", "constant,reflect,edge,wrap")]};
    tn_value *pads = tn_onnx_list(n, 1, tn_onnx_has(n, "paddings") ? "paddings" : "pads");
    pads = pad_pairs(e, pads ? pads : tn_onnx_required(n, 1));
    if (tn_onnx_optional(n, 3))
        pads = spread_over_axes(e, n->in[0], n->in[3], pads, 0);
    tn_value *fill = tn_onnx_optional(n, 2);
    if (fill && tn_shape_count(&fill->shape) == 0)
        fill = NULL;
    if (tn_onnx_float(n, "value", 0) != 0)
        fill = number_like(e, n->in[0], tn_onnx_float(n, "value", 0));
    n->out[0] = TN_EMIT(e, PAD, &attrs, n->in[0], pads, as_scalar(e, fill));
}

static void lower_center_crop_pad(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *axes =
        tn_onnx_has(n, "axes") ? tn_onnx_int_vector(n, "axes") : tn_onnx_axes_from(e, x, 0);
    tn_value *growth =
        BINARY(e, SUB, cast(e, n->in[1], TN_I64), gather(e, shape_of(e, x), axes, 0));
    tn_value *before = BY_NUMBER(e, DIV, growth, 2);
    tn_value *pads = pad_pairs(e, CONCAT(e, 0, before, BINARY(e, SUB, growth, before)));
    n->out[0] = BINARY(e, PAD, x, spread_over_axes(e, x, axes, pads, 0));
}

static void lower_depth(tn_onnx_node *n) {
    const tn_depth_attrs attrs = {tn_onnx_size(n, "blocksize"),
                                  tn_onnx_choice(n, "mode", "DCR,CRD")};
    tn_value *x = tn_onnx_channels_last(n->e, n->in[0], 4);
    n->out[0] =
        tn_onnx_channels_first(n->e, tn_emit(n->e, (tn_op)n->variant, &attrs, NULL, &x, 1), 4);
}

const tn_onnx_operator tn_onnx_shape_operators[] = {
    {"CenterCropPad", lower_center_crop_pad, 2},
    {"Concat", lower_concat, 1},
    {"Constant", lower_constant},
    {"ConstantOfShape", lower_constant_of_shape, 1},
    {"Crop", lower_crop, 1},
    {"DepthToSpace", lower_depth, 1, TN_OP_DEPTH_TO_SPACE, TN_ONNX_MOVES},
    {"DynamicSlice", lower_slice, 3, 0, TN_ONNX_MOVES},
    {"Expand", lower_expand, 2},
    {"EyeLike", lower_eye_like, 1},
    {"Flatten", lower_flatten, 1, 0, TN_ONNX_MOVES | TN_ONNX_KEEPS_CODES},
    {"Identity", lower_identity, 1, 0, TN_ONNX_SEES_QUANTIZATION | TN_ONNX_KEEPS_CODES},
    {"Pad", lower_pad, 1, 0, TN_ONNX_KEEPS_CODES},
    {"Range", lower_range, 3},
    {"Reshape", lower_reshape, 1, 0, TN_ONNX_MOVES | TN_ONNX_KEEPS_CODES},
    {"Shape", lower_shape, 1, 0, TN_ONNX_SEES_QUANTIZATION | TN_ONNX_DECODES},
    {"Size", lower_size, 1, 0, TN_ONNX_SEES_QUANTIZATION | TN_ONNX_DECODES},
    {"Slice", lower_slice, 1, 0, TN_ONNX_MOVES},
    {"SpaceToDepth", lower_depth, 1, TN_OP_SPACE_TO_DEPTH, TN_ONNX_MOVES},
    {"Split", lower_split, 1, 0, TN_ONNX_MOVES},
    {"Squeeze", lower_squeeze, 1, 0, TN_ONNX_MOVES | TN_ONNX_KEEPS_CODES},
    {"Tile", lower_tile, 2},
    {"Transpose", lower_transpose, 1, 0, TN_ONNX_MOVES | TN_ONNX_KEEPS_CODES},
    {"Unsqueeze", lower_unsqueeze, 1, 0, TN_ONNX_MOVES | TN_ONNX_KEEPS_CODES},
    {0},
};
