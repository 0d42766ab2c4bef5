/* Operators that make indices, or pick and place elements by them. */
#include "base/number.h"
#include "ops/operands.h"

#include <math.h>

/* Appends the dimensions of `from` from axis `first` up to `end`. */
static tn_status append_dims(const tn_configure *c, tn_shape *shape, const tn_shape *from,
                             int32_t first, int32_t end) {
    if (shape->rank + end - first > TN_MAX_RANK)
        return tn_shape_of_rank(c, shape->rank + end - first, shape);
    for (int32_t axis = first; axis < end; axis++)
        shape->dims[shape->rank++] = from->dims[axis];
    return TN_OK;
}

/* That the first `batch_dims` axes of x and of the indices match. */
static tn_status check_batch(const tn_configure *c, int32_t batch_dims) {
    const tn_value *x = tn_in(c, 0), *indices = tn_in(c, 1);
    for (int32_t axis = 0; axis < batch_dims; axis++)
        if (!tn_dims_agree(tn_dim(x, axis), tn_dim(indices, axis)))
            return tn_invalid(c, "input %pV and indices %pV differ in batch axis %d",
                              (const void *)x, (const void *)indices, (int)axis);
    return TN_OK;
}

static tn_status gather(const tn_configure *c) {
    const tn_gather_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *indices = tn_in(c, 1);
    const tn_dtype declared = tn_out(c, 0)->dtype;
    const tn_dtype dtype = tn_dtype_is_block(x->dtype)               ? TN_F32
                           : x->quant && tn_dtype_is_float(declared) ? declared
                                                                     : x->dtype;
    int32_t axis = 0;
    TN_TRY(tn_check_integer(c, "indices", indices));
    if (tn_has_rank(x))
        TN_TRY(tn_check_axis(c, attrs->axis, x->shape.rank, &axis));
    if (!tn_has_rank(x) || !tn_has_rank(indices))
        return tn_set_output(c, 0, dtype, NULL);

    const int32_t index_rank = indices->shape.rank;
    if (attrs->batch_dims < -index_rank || attrs->batch_dims > index_rank ||
        tn_axis_resolve(attrs->batch_dims, index_rank) > axis)
        return tn_invalid(c, "batch_dims %lld does not suit axis %d and indices %pV",
                          (long long)attrs->batch_dims, (int)axis, (const void *)indices);
    const int32_t batch_dims = tn_axis_resolve(attrs->batch_dims, index_rank);
    tn_shape shape = {0};
    TN_TRY(check_batch(c, batch_dims));
    TN_TRY(append_dims(c, &shape, &x->shape, 0, axis));
    TN_TRY(append_dims(c, &shape, &indices->shape, batch_dims, index_rank));
    TN_TRY(append_dims(c, &shape, &x->shape, axis + 1, x->shape.rank));
    return tn_set_output(c, 0, dtype, &shape);
}

/* The shape of what GatherElements gives, and ScatterElements takes. */
static tn_status elements_shape(const tn_configure *c, int64_t declared_axis, tn_shape *shape) {
    const tn_value *x = tn_in(c, 0), *indices = tn_in(c, 1);
    const int32_t rank = tn_has_rank(x) ? x->shape.rank : indices->shape.rank;
    int32_t axis;
    *shape = tn_has_rank(indices) ? indices->shape : tn_shape_unknown(rank);
    TN_TRY(tn_check_integer(c, "indices", indices));
    if (rank == TN_UNKNOWN)
        return TN_OK;
    TN_TRY(tn_check_rank(c, "indices", indices, rank, rank));
    TN_TRY(tn_check_axis(c, declared_axis, rank, &axis));
    for (int32_t i = 0; i < rank; i++)
        if (i != axis && tn_dim(x, i) != TN_UNKNOWN && shape->dims[i] > tn_dim(x, i))
            return tn_invalid(c, "indices %pV are longer than input %pV on axis %d",
                              (const void *)indices, (const void *)x, (int)i);
    return TN_OK;
}

/* The shape of what GatherND gives, and ScatterND takes. */
static tn_status slices_shape(const tn_configure *c, int64_t batch_dims, tn_shape *shape) {
    const tn_value *x = tn_in(c, 0), *indices = tn_in(c, 1);
    *shape = tn_shape_unknown(TN_UNKNOWN);
    TN_TRY(tn_check_integer(c, "indices", indices));
    if (batch_dims < 0 || batch_dims >= TN_MAX_RANK)
        return tn_invalid(c, "batch_dims is %lld", (long long)batch_dims);
    TN_TRY(tn_check_rank(c, "indices", indices, (int32_t)batch_dims + 1, TN_MAX_RANK));
    const int64_t depth = tn_dim(indices, -1);
    if (!tn_has_rank(x) || depth == TN_UNKNOWN)
        return TN_OK;
    if (depth > x->shape.rank - batch_dims)
        return tn_invalid(c, "indices %pV name more axes than input %pV has", (const void *)indices,
                          (const void *)x);
    TN_TRY(check_batch(c, (int32_t)batch_dims));
    *shape = indices->shape;
    shape->rank--;
    return append_dims(c, shape, &x->shape, (int32_t)(batch_dims + depth), x->shape.rank);
}

static tn_status gather_elements(const tn_configure *c) {
    tn_shape shape;
    TN_TRY(elements_shape(c, ((const tn_axis_attrs *)c->node->attrs)->axis, &shape));
    return tn_set_output_shape(c, &shape);
}

static tn_status gather_nd(const tn_configure *c) {
    tn_shape shape;
    TN_TRY(slices_shape(c, ((const tn_gather_nd_attrs *)c->node->attrs)->batch_dims, &shape));
    return tn_set_output_shape(c, &shape);
}

static tn_status scatter(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *updates = tn_in(c, 2);
    tn_shape shape;
    if (c->node->op == TN_OP_SCATTER_ND)
        TN_TRY(slices_shape(c, 0, &shape));
    else
        TN_TRY(
            elements_shape(c, ((const tn_scatter_elements_attrs *)c->node->attrs)->axis, &shape));
    TN_TRY(tn_check_dtype(c, "updates", updates, x->dtype));
    if (!tn_shape_merge(&shape, &updates->shape))
        return tn_invalid(c, "updates are %pV, and the indices call for %pS", (const void *)updates,
                          (const void *)&shape);
    return tn_set_output_shape(c, &x->shape);
}

static tn_status one_hot(const tn_configure *c) {
    const tn_one_hot_attrs *attrs = c->node->attrs;
    const tn_value *indices = tn_in(c, 0), *depth = tn_in(c, 1), *on = tn_in(c, 2);
    TN_TRY(tn_check_integer(c, "indices", indices));
    TN_TRY(tn_check_list(c, "depth", depth, 1));
    TN_TRY(tn_check_sizes(c, "depth", depth));
    TN_TRY(tn_check_count(c, "on", on, 1));
    TN_TRY(tn_check_count(c, "off", tn_in(c, 3), 1));
    TN_TRY(tn_check_alike(c, 2));
    if (!tn_has_rank(indices))
        return tn_set_output(c, 0, on->dtype, NULL);

    tn_shape shape;
    int32_t axis;
    TN_TRY(tn_shape_of_rank(c, indices->shape.rank + 1, &shape));
    TN_TRY(tn_check_axis(c, attrs->axis, shape.rank, &axis));
    for (int32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = i == axis ? tn_list_item(depth, 0) : indices->shape.dims[i - (i > axis)];
    return tn_set_output(c, 0, on->dtype, &shape);
}

static tn_status reverse_sequence(const tn_configure *c) {
    const tn_reverse_sequence_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    int32_t batch_axis = 0, time_axis = 1;
    if (tn_has_rank(x)) {
        TN_TRY(tn_check_axis(c, attrs->batch_axis, x->shape.rank, &batch_axis));
        TN_TRY(tn_check_axis(c, attrs->time_axis, x->shape.rank, &time_axis));
    }
    if (batch_axis == time_axis)
        return tn_invalid(c, "axis %d is both the batch and the time", (int)batch_axis);
    TN_TRY(tn_check_list(c, "lengths", tn_in(c, 1), tn_dim(x, batch_axis)));
    return tn_set_output_shape(c, &x->shape);
}

static tn_status triangle(const tn_configure *c) {
    TN_TRY(tn_check_rank(c, "input", tn_in(c, 0), 2, TN_MAX_RANK));
    TN_TRY(tn_check_list(c, "diagonal", tn_in(c, 1), 1));
    return tn_set_output_shape(c, &tn_in(c, 0)->shape);
}

static uint64_t integer_range_length(const tn_configure *c) {
    const bool is_signed = tn_dtype_describe(tn_in(c, 0)->dtype)->family == 'i';
    const uint64_t bias = is_signed ? (uint64_t)1 << 63 : 0; /* makes signed order unsigned */
    const uint64_t start = (uint64_t)tn_value_integer(tn_in(c, 0), 0) + bias;
    const uint64_t limit = (uint64_t)tn_value_integer(tn_in(c, 1), 0) + bias;
    const int64_t step = tn_value_integer(tn_in(c, 2), 0);
    if (is_signed && step < 0)
        return start > limit ? (start - limit - 1) / (0 - (uint64_t)step) + 1 : 0;
    return limit > start ? (limit - start - 1) / (uint64_t)step + 1 : 0;
}

static double first_number(const tn_value *value) {
    return tn_load_number(value->dtype, value->data, 0);
}

/* Narrow types divide in f32, so that 0 to 0.3 by 0.1 has three elements. */
static double float_range_length(const tn_configure *c) {
    const double start = first_number(tn_in(c, 0)), limit = first_number(tn_in(c, 1));
    const double step = first_number(tn_in(c, 2));
    if (tn_in(c, 0)->dtype == TN_F64)
        return ceil((limit - start) / step);
    return ceilf(((float)limit - (float)start) / (float)step);
}

static tn_status range(const tn_configure *c) {
    static const char *const names[] = {"start", "limit", "step"};
    const tn_dtype dtype = tn_in(c, 0)->dtype;
    const int64_t longest = (int64_t)1 << 56;
    bool known = true;
    TN_TRY(tn_check_alike(c, 0));
    if (!tn_dtype_is_float(dtype) && !tn_dtype_is_integer(dtype))
        return tn_invalid(c, "there is no range of %s", tn_dtype_name(dtype));
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        TN_TRY(tn_check_count(c, names[i], tn_in(c, i), 1));
        known &= tn_has_contents(tn_in(c, i));
    }
    if (!known)
        return tn_set_output_shape(c, &(tn_shape){1, {TN_UNKNOWN}});
    if (first_number(tn_in(c, 2)) == 0)
        return tn_invalid(c, "the step is 0");
    const double length =
        tn_dtype_is_float(dtype) ? float_range_length(c) : (double)integer_range_length(c);
    if (!(length < (double)longest))
        return tn_invalid(c, "the range would have %g elements", length);
    return tn_set_output_shape(c, &(tn_shape){1, {length > 0 ? (int64_t)length : 0}});
}

const tn_configure_row tn_index_rows[] = {
    TN_CONFIGURE(GATHER, gather),
    TN_CONFIGURE(GATHER_ELEMENTS, gather_elements),
    TN_CONFIGURE(GATHER_ND, gather_nd),
    TN_CONFIGURE(SCATTER_ELEMENTS, scatter),
    TN_CONFIGURE(SCATTER_ND, scatter),
    TN_CONFIGURE(ONE_HOT, one_hot),
    TN_CONFIGURE(REVERSE_SEQUENCE, reverse_sequence),
    TN_CONFIGURE(TRIANGLE, triangle),
    TN_CONFIGURE(RANGE, range),
    {0},
};
