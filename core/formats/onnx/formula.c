#include "formats/onnx/formula.h"

#include "formats/onnx/reader.h"

tn_value *tn_onnx_apply(tn_emitter *e, tn_op op, tn_value *a, tn_value *b) {
    return tn_emit(e, op, NULL, NULL, (tn_value *[]){a, b}, b ? 2 : 1);
}

tn_value *tn_onnx_apply_number(tn_emitter *e, tn_op op, tn_value *x, double number) {
    const bool changes_nothing = (op == TN_OP_MUL || op == TN_OP_DIV) && number == 1;
    return changes_nothing ? x : tn_onnx_apply(e, op, x, number_like(e, x, number));
}

tn_value *tn_onnx_cast(tn_emitter *e, tn_value *x, tn_dtype dtype) {
    if (!tn_is_string(x->dtype) && !tn_is_string(dtype))
        return TN_EMIT(e, CAST, &(tn_cast_attrs){dtype}, x);
    const tn_dtype wide = tn_dtype_is_float(x->dtype) || tn_dtype_is_float(dtype) ? TN_F64
                          : x->dtype == TN_U64 || dtype == TN_U64                 ? TN_U64
                                                                                  : TN_I64;
    if (dtype == TN_STRING)
        return TN_EMIT(e, STRING_CAST, &(tn_cast_attrs){dtype}, cast(e, x, wide));
    return cast(e, TN_EMIT(e, STRING_CAST, &(tn_cast_attrs){wide}, x), dtype);
}

tn_value *tn_onnx_plain(tn_emitter *e, tn_value *x) {
    if (!x || !x->quant)
        return x;
    return TN_EMIT_AS(e, BITCAST, &(tn_cast_attrs){x->dtype}, &(tn_type){x->dtype}, x);
}

tn_value *tn_onnx_reshape_to(tn_emitter *e, tn_value *x, int32_t rank, const int64_t *dims) {
    tn_type type = {x->dtype, .shape.rank = rank};
    for (int32_t i = 0; i < rank; i++)
        type.shape.dims[i] = dims[i];
    if (tn_is_constant(x) && !x->quant && tn_shape_count(&type.shape) == tn_shape_count(&x->shape))
        return tn_onnx_view_constant(e, x, &type, 0);
    return reshape(e, x, tn_emit_ints(e, dims, (size_t)rank));
}

tn_value *tn_onnx_slice(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end) {
    return TN_EMIT(e, SLICE, NULL, x, TN_EMIT_INTS(e, start), TN_EMIT_INTS(e, end),
                   TN_EMIT_INTS(e, axis));
}

tn_value *tn_onnx_axes_from(tn_emitter *e, tn_value *x, int64_t first) {
    if (first >= 0 && x->shape.rank < 0)
        return TN_EMIT(e, RANGE, NULL, integer(e, first), rank_of(e, x), integer(e, 1));
    int64_t axes[TN_MAX_RANK];
    size_t count = 0;
    for (int64_t axis = first; axis < (first < 0 ? 0 : x->shape.rank) && count < TN_MAX_RANK;
         axis++)
        axes[count++] = axis;
    return tn_emit_ints(e, axes, count);
}

tn_value *tn_onnx_along_axis(tn_emitter *e, tn_value *vector, tn_value *x, int64_t axis) {
    if (axis >= 0 && (x->shape.rank < 0 || vector->shape.rank < 0)) {
        tn_value *later = shape_of(e, dims_of(e, x, axis + 1, INT64_MAX));
        tn_value *ones =
            BINARY(e, EXPAND, integer(e, 1), BINARY(e, MUL, later, rank_of(e, vector)));
        return reshape(e, vector, CONCAT(e, 0, shape_of(e, vector), ones));
    }
    const int64_t rank = axis < 0 ? -axis : x->shape.rank - axis;
    if (rank <= 1 || rank > TN_MAX_RANK)
        return vector;
    int64_t dims[TN_MAX_RANK] = {tn_is_constant(vector) ? tn_shape_count(&vector->shape) : -1};
    for (int64_t i = 1; i < rank; i++)
        dims[i] = 1;
    return tn_onnx_reshape_to(e, vector, (int32_t)rank, dims);
}

tn_value *tn_onnx_to_matrix(tn_emitter *e, tn_value *x, int64_t axis) {
    /* The plain spelling cannot tell the columns of an empty batch. */
    if (axis == 1 && x->shape.rank > 0 && x->shape.dims[0] > 0)
        return regroup(e, x, TN_EMIT_INTS(e, 0, -1));
    tn_value *rows = product_of(e, dims_of(e, x, 0, axis));
    return reshape(e, x, CONCAT(e, 0, rows, product_of(e, dims_of(e, x, axis, INT64_MAX))));
}

static tn_value *dims_after(tn_emitter *e, tn_value *x, int64_t axis) {
    return dims_of(e, x, axis == -1 ? INT64_MAX : axis + 1, INT64_MAX);
}

tn_value *tn_onnx_isolate_axis(tn_emitter *e, tn_value *x, int64_t axis) {
    return reshape(e, x,
                   CONCAT(e, 0, product_of(e, dims_of(e, x, 0, axis)),
                          as_vector(e, length_of(e, x, axis)),
                          product_of(e, dims_after(e, x, axis))));
}

tn_value *tn_onnx_restore_axes(tn_emitter *e, tn_value *result, tn_value *x, int64_t axis) {
    return reshape(
        e, result,
        CONCAT(e, 0, dims_of(e, x, 0, axis), dims_of(e, result, 1, 2), dims_after(e, x, axis)));
}

tn_value *tn_onnx_entry(tn_emitter *e, tn_value *x, int64_t index) {
    if (!x)
        return NULL;
    if (!tn_is_constant(x) || x->shape.rank < 1 || index >= x->shape.dims[0] || x->quant ||
        tn_dtype_size(x->dtype) == 0)
        return item_of(e, x, index);
    tn_type type = {x->dtype, .shape.rank = x->shape.rank - 1};
    memcpy(type.shape.dims, x->shape.dims + 1, (size_t)type.shape.rank * sizeof(int64_t));
    return tn_onnx_view_constant(e, x, &type,
                                 (size_t)(index * tn_shape_bytes(&type.shape, x->dtype)));
}

/* Keeps the batch first, and turns the other axes left or right by one place. */
static tn_value *rotate_axes(tn_emitter *e, tn_value *x, int32_t rank, bool left) {
    if (rank < 0 || rank > TN_MAX_RANK) {
        tn_value *axes = count_to(e, rank_of(e, x));
        const int64_t cut = left ? 2 : -1;
        return BINARY(e, TRANSPOSE, x,
                      CONCAT(e, 0, TN_EMIT_INTS(e, 0), tn_onnx_slice(e, axes, 0, cut, INT64_MAX),
                             tn_onnx_slice(e, axes, 0, 1, cut)));
    }
    if (rank <= 2)
        return x;
    int64_t order[TN_MAX_RANK] = {0};
    for (int32_t i = 1; i < rank; i++)
        order[i] = 1 + (left ? i : i + rank - 3) % (rank - 1);
    return BINARY(e, TRANSPOSE, x, tn_emit_ints(e, order, (size_t)rank));
}

tn_value *tn_onnx_channels_last(tn_emitter *e, tn_value *x, int32_t rank) {
    return rotate_axes(e, x, rank, true);
}

tn_value *tn_onnx_channels_first(tn_emitter *e, tn_value *x, int32_t rank) {
    return rotate_axes(e, x, rank, false);
}
