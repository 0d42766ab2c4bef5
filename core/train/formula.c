#include "train/formula.h"

tn_value *tn_reshape_to(tn_emitter *e, tn_value *x, const tn_shape *shape) {
    return tn_shape_equal(&x->shape, shape) ? x : APPLY(e, RESHAPE, x, dims_of(e, shape));
}

tn_value *tn_zeros(tn_emitter *e, tn_dtype dtype, const tn_shape *shape) {
    return tn_emit_new_constant(e, &(tn_type){dtype, .shape = *shape});
}

tn_value *tn_slice_along(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end) {
    tn_value *starts = TN_EMIT_INTS(e, start), *ends = TN_EMIT_INTS(e, end);
    return APPLY(e, SLICE, x, starts, ends, TN_EMIT_INTS(e, axis));
}

tn_value *tn_swap_axes(tn_emitter *e, tn_value *x, int32_t first, int32_t second) {
    tn_shape order = {x->shape.rank};
    for (int32_t axis = 0; axis < order.rank; axis++)
        order.dims[axis] = axis == first ? second : axis == second ? first : axis;
    return APPLY(e, TRANSPOSE, x, dims_of(e, &order));
}

tn_value *tn_reduce_over(tn_emitter *e, tn_reduction kind, tn_value *x, unsigned axes) {
    tn_shape list = {0};
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1 && x->shape.dims[axis] != 1)
            list.dims[list.rank++] = axis;
    const tn_reduce_attrs attrs = {kind, .keep_dims = true};
    return list.rank ? TN_EMIT(e, REDUCE, &attrs, x, dims_of(e, &list)) : x;
}

tn_value *tn_sum_to_shape(tn_emitter *e, tn_value *x, const tn_shape *shape) {
    if (tn_shape_count(&x->shape) == tn_shape_count(shape))
        return tn_reshape_to(e, x, shape);
    const int32_t added = x->shape.rank - shape->rank;
    unsigned axes = 0;
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        if (axis < added || shape->dims[axis - added] == 1)
            axes |= 1U << axis;
    return tn_reshape_to(e, tn_reduce_over(e, TN_REDUCE_SUM, x, axes), shape);
}

tn_value *tn_real_weights(tn_emitter *e, tn_value *weights) {
    if (!weights)
        return NULL;
    return weights->quant ? APPLY(e, DEQUANTIZE, weights) : as_f32(e, weights);
}
