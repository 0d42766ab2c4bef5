/* Operators that read or change a shape, and leave the elements where they are. */
#include "ops/operands.h"

static tn_status shape_of(const tn_configure *c) {
    const tn_shape_attrs *attrs = c->node->attrs;
    const tn_shape *shape = &tn_in(c, 0)->shape;
    int64_t largest = 0;
    for (int32_t axis = 0; axis < shape->rank; axis++)
        largest = shape->dims[axis] > largest ? shape->dims[axis] : largest;
    TN_TRY(tn_check_index_type(c, attrs->to, largest));
    return tn_set_output(c, 0, attrs->to, &(tn_shape){1, {shape->rank}});
}

static tn_status identity(const tn_configure *c) {
    return tn_set_output_shape(c, &tn_in(c, 0)->shape);
}

static tn_status bitcast(const tn_configure *c) {
    const tn_dtype to = ((const tn_cast_attrs *)c->node->attrs)->to;
    const tn_value *x = tn_in(c, 0);
    const int from_bits = tn_dtype_describe(x->dtype)->bits, to_bits = tn_dtype_describe(to)->bits;
    tn_shape shape = x->shape;
    if (to == TN_BOOL && x->dtype != TN_BOOL)
        return tn_invalid(c, "bytes cannot be read as %s", tn_dtype_name(to));
    if (TN_BUILD_OS && tn_dtype_is_block(to)) {
        const tn_dtype_info *block = tn_dtype_describe(to);
        if (x->dtype != TN_U8 || shape.rank == 0 ||
            !tn_dims_agree(tn_dim(x, -1), block->block_bytes))
            return tn_invalid(c, "input %pV needs a last dimension of %d bytes to be read as %s",
                              (const void *)x, (int)block->block_bytes, block->name);
        if (tn_has_rank(x))
            shape.dims[shape.rank - 1] = block->block_elements;
    } else if (tn_has_rank(x) && to_bits < from_bits) {
        TN_TRY(tn_check_rank(c, "input", x, 0, TN_MAX_RANK - 1));
        shape.dims[shape.rank++] = from_bits / to_bits;
    } else if (tn_has_rank(x) && to_bits > from_bits) {
        if (shape.rank == 0 || !tn_dims_agree(tn_dim(x, -1), to_bits / from_bits))
            return tn_invalid(c, "input %pV needs a last dimension of %d to be read as %s",
                              (const void *)x, to_bits / from_bits, tn_dtype_name(to));
        shape.rank--;
    }
    return tn_set_output(c, 0, to, &shape);
}

/* The product of the dimensions outside `skipped`, leaving out zeros if asked. */
static tn_status partial_product(const tn_configure *c, const tn_shape *shape, unsigned skipped,
                                 bool skip_zeros, int64_t *product) {
    *product = tn_shape_has_rank(shape) ? 1 : TN_UNKNOWN;
    for (int32_t axis = 0; axis < shape->rank; axis++)
        if (!(skipped >> axis & 1) && !(skip_zeros && shape->dims[axis] == 0))
            TN_TRY(tn_dims_multiply(c, *product, shape->dims[axis], product));
    return TN_OK;
}

/* Fills in the dimension that was -1, if it follows. The `copied` dimensions cancel, known or not.
 * Beside a 0 any length would do, and it is the one that fits the other dimensions. */
static tn_status fill_free_axis(const tn_configure *c, tn_shape *shape, int32_t free_axis,
                                unsigned copied) {
    const tn_value *x = tn_in(c, 0);
    int64_t total, taken;
    TN_TRY(partial_product(c, shape, copied | 1U << free_axis, false, &taken));
    TN_TRY(partial_product(c, &x->shape, copied, taken == 0, &total));
    TN_TRY(partial_product(c, shape, copied | 1U << free_axis, true, &taken));
    if (total == TN_UNKNOWN)
        return TN_OK;
    if (total % taken != 0)
        return tn_invalid(c, "input %pV cannot be reshaped to %pS", (const void *)x,
                          (const void *)shape);
    shape->dims[free_axis] = total / taken;
    return TN_OK;
}

/* Fills in the lengths of a computed target that are plain to see: those of another value's Shape,
 * or the constant parts of a Concat. 0 and -1 may stand for something else. */
static void foresee_target(const tn_value *target, tn_shape *shape) {
    const tn_node *measure = tn_made_by(target, TN_OP_SHAPE);
    const tn_node *concat = target->shape.rank == 1 ? tn_made_by(target, TN_OP_CONCAT) : NULL;
    if (measure && measure->inputs[0]->shape.rank == shape->rank)
        *shape = measure->inputs[0]->shape;
    int32_t axis = 0;
    for (size_t i = 0; concat && !target->quant && i < concat->input_count; i++) {
        const tn_value *part = concat->inputs[i];
        for (size_t at = 0; at < tn_value_count(part) && axis < shape->rank; at++)
            shape->dims[axis++] = tn_is_constant(part) ? tn_value_integer(part, at) : TN_UNKNOWN;
    }
    for (axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = shape->dims[axis] > 0 ? shape->dims[axis] : TN_UNKNOWN;
}

static tn_status reshape(const tn_configure *c) {
    const tn_reshape_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *dims = tn_in(c, 1);
    tn_shape shape;
    TN_TRY(tn_check_list(c, "shape", dims, TN_UNKNOWN));
    TN_TRY(tn_shape_of_rank(c, tn_list_length(dims), &shape));
    if (!tn_has_contents(dims)) {
        foresee_target(dims, &shape);
        return tn_set_output_shape(c, &shape);
    }

    int32_t free_axis = -1;
    unsigned copied = 0;
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        const int64_t dim = tn_value_integer(dims, (size_t)axis);
        if (dim < -1)
            return tn_invalid(c, "shape holds the negative number %lld", (long long)dim);
        if (dim == -1 && free_axis >= 0)
            return tn_invalid(c, "shape holds -1 more than once");
        free_axis = dim == -1 ? axis : free_axis;
        shape.dims[axis] = dim;
        if (dim == 0 && attrs->copy_zeros) {
            TN_TRY(tn_check_rank(c, "input", x, axis + 1, TN_MAX_RANK));
            shape.dims[axis] = tn_dim(x, axis);
            copied |= 1U << axis;
        }
    }
    if (free_axis >= 0)
        TN_TRY(fill_free_axis(c, &shape, free_axis, copied));
    if (!tn_dims_agree(tn_shape_count(&x->shape), tn_shape_count(&shape)))
        return tn_invalid(c, "input %pV cannot be reshaped to %pS", (const void *)x,
                          (const void *)&shape);
    return tn_set_output_shape(c, &shape);
}

static tn_status squeeze(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *axes = tn_in(c, 1);
    unsigned dropped = 0;
    TN_TRY(tn_check_list(c, "axes", axes, TN_UNKNOWN));
    if (!tn_has_rank(x) || (!axes && tn_shape_count(&x->shape) == TN_UNKNOWN))
        return tn_set_output_shape(c, NULL);
    if (axes && !tn_has_contents(axes)) {
        const bool one = tn_list_length(axes) == 1; /* more might repeat */
        const tn_shape shape = tn_shape_unknown(one ? x->shape.rank - 1 : TN_UNKNOWN);
        return tn_set_output_shape(c, &shape);
    }
    if (axes)
        TN_TRY(tn_check_axes(c, axes, x->shape.rank, true, &dropped));
    for (int32_t axis = 0; axis < x->shape.rank; axis++) {
        if (!axes && tn_dim(x, axis) == 1)
            dropped |= 1U << axis;
        if ((dropped >> axis & 1) && !tn_dims_agree(tn_dim(x, axis), 1))
            return tn_invalid(c, "axis %d of %pV does not have length 1", (int)axis,
                              (const void *)x);
    }
    const tn_shape shape = tn_shape_without(&x->shape, dropped);
    return tn_set_output_shape(c, &shape);
}

static tn_status unsqueeze(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *axes = tn_in(c, 1);
    tn_shape shape;
    TN_TRY(tn_check_list(c, "axes", axes, TN_UNKNOWN));
    if (!tn_has_rank(x) || tn_list_length(axes) == TN_UNKNOWN)
        return tn_set_output_shape(c, NULL);
    TN_TRY(tn_shape_of_rank(c, x->shape.rank + tn_list_length(axes), &shape));
    if (tn_has_contents(axes)) {
        unsigned added;
        TN_TRY(tn_check_axes(c, axes, shape.rank, false, &added));
        for (int32_t axis = 0, source = 0; axis < shape.rank; axis++)
            shape.dims[axis] = added >> axis & 1 ? 1 : x->shape.dims[source++];
    }
    return tn_set_output_shape(c, &shape);
}

const tn_configure_row tn_reshape_rows[] = {
    TN_CONFIGURE(SHAPE, shape_of),
    TN_CONFIGURE(IDENTITY, identity),
    TN_CONFIGURE(BITCAST, bitcast),
    TN_CONFIGURE(RESHAPE, reshape),
    TN_CONFIGURE(SQUEEZE, squeeze),
    TN_CONFIGURE(UNSQUEEZE, unsqueeze),
    {0},
};
