#include "ops/operands.h"

tn_status tn_check_list(const tn_configure *c, const char *what, const tn_value *list,
                        int64_t length) {
    TN_TRY(tn_check_integer(c, what, list));
    return length == TN_UNKNOWN ? TN_OK : tn_check_count(c, what, list, length);
}

tn_status tn_check_sizes(const tn_configure *c, const char *what, const tn_value *list) {
    for (size_t i = 0; tn_has_contents(list) && i < tn_value_count(list); i++)
        if (tn_value_integer(list, i) < 0)
            return tn_invalid(c, "%s holds the negative number %lld", what,
                              (long long)tn_value_integer(list, i));
    return TN_OK;
}

tn_status tn_check_axes(const tn_configure *c, const tn_value *axes, int32_t rank, bool may_repeat,
                        unsigned *mask) {
    *mask = 0;
    for (size_t i = 0; i < tn_value_count(axes); i++) {
        int32_t axis;
        TN_TRY(tn_check_axis(c, tn_value_integer(axes, i), rank, &axis));
        if (!may_repeat && (*mask >> axis & 1))
            return tn_invalid(c, "axis %d is listed twice", (int)axis);
        *mask |= 1U << axis;
    }
    return TN_OK;
}

tn_status tn_check_index_type(const tn_configure *c, int32_t to, int64_t largest) {
    const tn_dtype_info *type = tn_dtype_describe(to);
    if (!tn_dtype_is_integer(to) || type->bits < 8)
        return tn_invalid(c, "the result must be of an integer type, not %s", type->name);
    const int digits = type->bits - (type->family == 'i');
    if (largest > 0 && digits < 63 && largest >> digits != 0)
        return tn_invalid(c, "%lld does not fit in %s", (long long)largest, type->name);
    return TN_OK;
}

tn_status tn_shape_of_rank(const tn_configure *c, int64_t rank, tn_shape *shape) {
    if (rank > TN_MAX_RANK)
        return tn_invalid(c, "the result would have rank %lld, and the most is %d", (long long)rank,
                          TN_MAX_RANK);
    *shape = tn_shape_unknown((int32_t)rank);
    return TN_OK;
}

tn_shape tn_shape_without(const tn_shape *shape, unsigned mask) {
    tn_shape rest = {0};
    for (int32_t axis = 0; axis < shape->rank; axis++)
        if (!(mask >> axis & 1))
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

bool tn_shape_merge(tn_shape *shape, const tn_shape *other) {
    if (!tn_shape_has_rank(shape))
        *shape = *other;
    if (!tn_dims_agree(shape->rank, other->rank))
        return false;
    for (int32_t axis = 0; axis < other->rank; axis++)
        if (!tn_dims_agree(shape->dims[axis], other->dims[axis]))
            return false;
    for (int32_t axis = 0; axis < other->rank; axis++)
        if (other->dims[axis] != TN_UNKNOWN)
            shape->dims[axis] = other->dims[axis];
    return true;
}

tn_status tn_dims_add(const tn_configure *c, int64_t a, int64_t b, int64_t *sum) {
    if (a == TN_UNKNOWN || b == TN_UNKNOWN)
        *sum = TN_UNKNOWN;
    else if (!tn_checked_add(a, b, sum))
        return tn_invalid(c, "a dimension of %lld + %lld is too large", (long long)a, (long long)b);
    return TN_OK;
}

tn_status tn_dims_multiply(const tn_configure *c, int64_t a, int64_t b, int64_t *product) {
    if (a == TN_UNKNOWN || b == TN_UNKNOWN)
        *product = TN_UNKNOWN;
    else if (!tn_checked_mul(a, b, product))
        return tn_invalid(c, "a size of %lld * %lld is too large", (long long)a, (long long)b);
    return TN_OK;
}

tn_status tn_set_output_shape(const tn_configure *c, const tn_shape *shape) {
    return tn_set_output(c, 0, tn_in(c, 0)->dtype, shape);
}

tn_status tn_check_alike(const tn_configure *c, size_t first) {
    for (size_t i = first; i < c->node->input_count; i++) {
        if (!tn_in(c, i))
            return tn_invalid(c, "input %zu is missing", i);
        if (tn_in(c, i)->dtype != tn_in(c, first)->dtype)
            return tn_invalid(c, "inputs %pV and %pV differ in element type",
                              (const void *)tn_in(c, first), (const void *)tn_in(c, i));
    }
    return TN_OK;
}
