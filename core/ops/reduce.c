/* Reductions and searches. */
#include "ops/operands.h"

/* What is left of x once the listed axes are reduced; all of them if `axes` is NULL. */
static tn_status reduced_shape(const tn_configure *c, const tn_value *axes, bool keep_dims,
                               tn_shape *shape) {
    const tn_value *x = tn_in(c, 0);
    unsigned reduced = ~0U;
    *shape = x->shape;
    if (axes && !tn_has_rank(x))
        return TN_OK;
    if (axes && !tn_has_contents(axes)) {
        const bool one = tn_list_length(axes) == 1; /* more might repeat */
        *shape = tn_shape_unknown(keep_dims ? shape->rank : one ? shape->rank - 1 : TN_UNKNOWN);
        return TN_OK;
    }
    if (axes)
        TN_TRY(tn_check_axes(c, axes, shape->rank, true, &reduced));
    for (int32_t axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = reduced >> axis & 1 ? 1 : shape->dims[axis];
    if (!keep_dims)
        *shape = tn_shape_without(shape, reduced);
    return TN_OK;
}

static tn_status reduce(const tn_configure *c) {
    const tn_reduce_attrs *attrs = c->node->attrs;
    tn_shape shape;
    TN_TRY(tn_check_list(c, "axes", tn_in(c, 1), TN_UNKNOWN));
    TN_TRY(reduced_shape(c, tn_in(c, 1), attrs->keep_dims, &shape));
    return tn_set_output_shape(c, &shape);
}

static tn_status arg_reduce(const tn_configure *c) {
    const tn_arg_reduce_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *axis = tn_in(c, 1);
    tn_shape shape;
    TN_TRY(tn_check_list(c, "axis", axis, 1));
    TN_TRY(reduced_shape(c, axis, attrs->keep_dims, &shape));
    const int64_t length = tn_has_contents(axis) && tn_has_rank(x)
                               ? tn_dim(x, (int32_t)tn_value_integer(axis, 0))
                               : TN_UNKNOWN;
    if (length == 0 && tn_shape_count(&shape) > 0)
        return tn_invalid(c, "input %pV is empty along the axis", (const void *)x);
    TN_TRY(tn_check_index_type(c, attrs->to, length - 1));
    return tn_set_output(c, 0, attrs->to, &shape);
}

static tn_status cumulate(const tn_configure *c) {
    const tn_cumulate_attrs *attrs = c->node->attrs;
    if (attrs->kind == TN_REDUCE_MEAN)
        return tn_invalid(c, "there is no running mean");
    TN_TRY(tn_check_rank(c, "input", tn_in(c, 0), 1, TN_MAX_RANK));
    TN_TRY(tn_check_list(c, "axis", tn_in(c, 1), 1));
    return tn_set_output_shape(c, &tn_in(c, 0)->shape);
}

static tn_status top_k(const tn_configure *c) {
    const tn_top_k_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *k = tn_in(c, 1);
    tn_shape shape = x->shape;
    int32_t axis = 0;
    TN_TRY(tn_check_list(c, "k", k, 1));
    TN_TRY(tn_check_sizes(c, "k", k));
    if (tn_has_rank(x))
        TN_TRY(tn_check_axis(c, attrs->axis, shape.rank, &axis));
    const int64_t length = tn_dim(x, axis);
    shape.dims[axis] = tn_list_item(k, 0);
    if (length != TN_UNKNOWN && shape.dims[axis] > length)
        return tn_invalid(c, "k is %lld, and the axis has length %lld", (long long)shape.dims[axis],
                          (long long)length);
    TN_TRY(tn_check_index_type(c, attrs->to, length - 1));
    TN_TRY(tn_set_output_shape(c, &shape));
    return tn_set_output(c, 1, attrs->to, &shape);
}

static tn_status non_zero(const tn_configure *c) {
    return tn_set_output(c, 0, TN_I64, &(tn_shape){2, {TN_UNKNOWN, tn_in(c, 0)->shape.rank}});
}

static tn_status unique(const tn_configure *c) {
    const tn_unique_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    const tn_shape per_group = tn_shape_unknown(1);
    tn_shape shape = x->shape;
    int32_t axis = 0;
    if (tn_has_rank(x))
        TN_TRY(tn_check_axis(c, attrs->axis, shape.rank, &axis));
    shape.dims[axis] = TN_UNKNOWN;
    TN_TRY(tn_set_output_shape(c, &shape));
    TN_TRY(tn_set_output(c, 1, TN_I64, &per_group));
    TN_TRY(tn_set_output(c, 2, TN_I64, &(tn_shape){1, {tn_dim(x, axis)}}));
    return tn_set_output(c, 3, TN_I64, &per_group);
}

const tn_configure_row tn_reduce_rows[] = {
    TN_CONFIGURE(REDUCE, reduce),
    TN_CONFIGURE(ARG_REDUCE, arg_reduce),
    TN_CONFIGURE(CUMULATE, cumulate),
    TN_CONFIGURE(TOP_K, top_k),
    TN_CONFIGURE(NON_ZERO, non_zero),
    TN_CONFIGURE(UNIQUE, unique),
    {0},
};
