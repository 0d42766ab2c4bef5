/* Operators that move elements in a pattern that follows from the shapes. */
#include "ops/operands.h"

/* The shape of x, with the rank that a list of `per_axis` items for each axis implies. */
static tn_status shape_with_list(const tn_configure *c, const char *what, const tn_value *list,
                                 int64_t per_axis, tn_shape *shape) {
    *shape = tn_in(c, 0)->shape;
    if (!tn_shape_has_rank(shape) && list && tn_list_length(list) != TN_UNKNOWN)
        TN_TRY(tn_shape_of_rank(c, tn_list_length(list) / per_axis, shape));
    return tn_check_list(c, what, list,
                         tn_shape_has_rank(shape) ? shape->rank * per_axis : TN_UNKNOWN);
}

static tn_status transpose(const tn_configure *c) {
    const tn_value *permutation = tn_in(c, 1);
    tn_shape input;
    unsigned seen;
    TN_TRY(shape_with_list(c, "permutation", permutation, 1, &input));
    tn_shape shape = tn_shape_unknown(input.rank);
    if (permutation && !tn_has_contents(permutation))
        return tn_set_output_shape(c, &shape);
    if (permutation)
        TN_TRY(tn_check_axes(c, permutation, input.rank, false, &seen));
    for (int32_t axis = 0; axis < input.rank; axis++) {
        const int64_t source = permutation ? tn_value_integer(permutation, axis) : -1 - axis;
        shape.dims[axis] = input.dims[tn_axis_resolve(source, input.rank)];
    }
    return tn_set_output_shape(c, &shape);
}

/* The other dimensions of a part without length count only if no part has any. */
static tn_status concat(const tn_configure *c) {
    const tn_axis_attrs *attrs = c->node->attrs;
    tn_shape shape = tn_shape_unknown(TN_UNKNOWN);
    int64_t length = 0;
    int32_t axis = 0;
    TN_TRY(tn_check_alike(c, 0));
    for (size_t i = 0; i < c->node->input_count; i++) {
        if (tn_has_rank(tn_in(c, i)))
            TN_TRY(tn_check_axis(c, attrs->axis, tn_in(c, i)->shape.rank, &axis));
        TN_TRY(tn_dims_add(c, length, tn_dim(tn_in(c, i), axis), &length));
    }
    for (size_t i = 0; i < c->node->input_count; i++) {
        const tn_value *part = tn_in(c, i);
        tn_shape across = part->shape;
        if (length != 0 && tn_dim(part, axis) == 0)
            across = tn_shape_unknown(across.rank);
        across.dims[axis] = TN_UNKNOWN;
        if (!tn_shape_merge(&shape, &across))
            return tn_invalid(c, "input %zu is %pV, and those before it are %pS", i,
                              (const void *)part, (const void *)&shape);
    }
    shape.dims[axis] = length;
    return tn_set_output_shape(c, &shape);
}

/* What the known `sizes` leave of `length` for the one that is -1. */
static tn_status split_remainder(const tn_configure *c, const tn_value *sizes, int64_t length,
                                 int64_t *remainder) {
    int64_t sum = 0;
    bool has_free = false;
    for (size_t i = 0; i < tn_value_count(sizes); i++) {
        const int64_t size = tn_value_integer(sizes, i);
        if (size < -1 || (size == -1 && has_free))
            return tn_invalid(c, "sizes may hold no negative number but one -1");
        has_free |= size == -1;
        TN_TRY(tn_dims_add(c, sum, size == -1 ? 0 : size, &sum));
    }
    if (length != TN_UNKNOWN && (has_free ? sum > length : sum != length))
        return tn_invalid(c, "sizes add up to %lld, and the axis has length %lld", (long long)sum,
                          (long long)length);
    *remainder = length == TN_UNKNOWN ? TN_UNKNOWN : length - sum;
    return TN_OK;
}

static tn_status split(const tn_configure *c) {
    const tn_axis_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *sizes = tn_in(c, 1);
    const int64_t parts = c->node->output_count;
    int32_t axis = 0;
    TN_TRY(tn_check_list(c, "sizes", sizes, parts));
    if (tn_has_rank(x))
        TN_TRY(tn_check_axis(c, attrs->axis, x->shape.rank, &axis));
    const int64_t length = tn_dim(x, axis);
    int64_t left = sizes ? TN_UNKNOWN : length;
    if (sizes && tn_has_contents(sizes))
        TN_TRY(split_remainder(c, sizes, length, &left));
    tn_shape shape = x->shape;
    for (int64_t i = 0; i < parts; i++) {
        int64_t size = sizes ? tn_list_item(sizes, (size_t)i) : TN_UNKNOWN;
        if (!sizes && length != TN_UNKNOWN) {
            const int64_t equal = length / parts + (length % parts != 0);
            size = equal < left ? equal : left;
            left -= size;
        }
        shape.dims[axis] = size == TN_UNKNOWN ? left : size;
        TN_TRY(tn_set_output(c, (size_t)i, x->dtype, &shape));
    }
    return TN_OK;
}

/* Checks that Slice's lists have one length, and finds it. */
static tn_status check_slice_lists(const tn_configure *c, int64_t *length) {
    static const char *const names[] = {"starts", "ends", "axes", "steps"};
    const tn_value *steps = tn_in(c, 4);
    *length = TN_UNKNOWN;
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        const tn_value *list = tn_in(c, 1 + i);
        TN_TRY(tn_check_list(c, names[i], list, *length));
        if (list && *length == TN_UNKNOWN)
            *length = tn_list_length(list);
    }
    for (size_t i = 0; steps && tn_has_contents(steps) && i < tn_value_count(steps); i++)
        if (tn_value_integer(steps, i) == 0)
            return tn_invalid(c, "a step is 0");
    return TN_OK;
}

static tn_status slice(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *starts = tn_in(c, 1), *ends = tn_in(c, 2);
    const tn_value *axes = tn_in(c, 3), *steps = tn_in(c, 4);
    tn_shape shape = x->shape;
    int64_t length;
    TN_TRY(check_slice_lists(c, &length));
    if (!tn_has_rank(x))
        return tn_set_output_shape(c, NULL);
    if (length > shape.rank)
        return tn_invalid(c, "there are %lld starts for input %pV", (long long)length,
                          (const void *)x);

    unsigned sliced = axes || length == TN_UNKNOWN ? ~0U : (1U << length) - 1;
    if (axes && tn_has_contents(axes))
        TN_TRY(tn_check_axes(c, axes, shape.rank, false, &sliced));
    if (tn_has_contents(starts) && tn_has_contents(ends) && (!axes || tn_has_contents(axes)) &&
        (!steps || tn_has_contents(steps))) {
        const tn_slice resolved = tn_slice_resolve(&x->shape, starts, ends, axes, steps);
        memcpy(shape.dims, resolved.count, (size_t)shape.rank * sizeof shape.dims[0]);
    } else {
        for (int32_t axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = sliced >> axis & 1 ? TN_UNKNOWN : shape.dims[axis];
    }
    return tn_set_output_shape(c, &shape);
}

static tn_status update_slice(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *update = tn_in(c, 1);
    tn_shape shape;
    TN_TRY(tn_check_dtype(c, "update", update, x->dtype));
    TN_TRY(shape_with_list(c, "starts", tn_in(c, 2), 1, &shape));
    if (tn_shape_has_rank(&shape))
        TN_TRY(tn_check_rank(c, "update", update, shape.rank, shape.rank));
    for (int32_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != TN_UNKNOWN && tn_dim(update, axis) > shape.dims[axis])
            return tn_invalid(c, "update %pV does not fit in input %pV", (const void *)update,
                              (const void *)x);
    return tn_set_output_shape(c, &shape);
}

/* Crops and then pads one dimension. A crop may reach into a constant on the other side. */
static tn_status pad_axis(const tn_configure *c, const tn_value *pads, int32_t axis, int64_t *dim) {
    const bool is_constant = ((const tn_pad_attrs *)c->node->attrs)->mode == TN_PAD_CONSTANT;
    int64_t amounts[2], added = 0;
    if (*dim == TN_UNKNOWN) /* and so may the pads be */
        return TN_OK;
    for (int32_t side = 0; side < 2; side++) {
        amounts[side] = tn_value_integer(pads, 2 * (size_t)axis + side);
        if (amounts[side] > 0)
            TN_TRY(tn_dims_add(c, added, amounts[side], &added));
    }
    TN_TRY(tn_dims_add(c, *dim, added, dim));
    for (int32_t side = 0; side < 2; side++) {
        if (amounts[side] < (is_constant ? 0 : added) - *dim)
            return tn_invalid(c, "pads crop more than the length of axis %d", (int)axis);
        *dim += amounts[side] < 0 ? amounts[side] : 0;
    }
    if (*dim == added && added > 0 && !is_constant)
        return tn_invalid(c, "axis %d is empty, so only a constant can pad it", (int)axis);
    return TN_OK;
}

static tn_status pad(const tn_configure *c) {
    const tn_value *pads = tn_in(c, 1), *value = tn_in(c, 2);
    tn_shape shape;
    TN_TRY(shape_with_list(c, "pads", pads, 2, &shape));
    TN_TRY(tn_check_dtype(c, "value", value, tn_in(c, 0)->dtype));
    TN_TRY(tn_check_count(c, "value", value, 1));
    if (!tn_has_contents(pads))
        shape = tn_shape_unknown(shape.rank);
    for (int32_t axis = 0; axis < shape.rank; axis++)
        TN_TRY(pad_axis(c, pads, axis, &shape.dims[axis]));
    return tn_set_output_shape(c, &shape);
}

static tn_status tile(const tn_configure *c) {
    const tn_value *repeats = tn_in(c, 1);
    tn_shape shape;
    TN_TRY(shape_with_list(c, "repeats", repeats, 1, &shape));
    TN_TRY(tn_check_sizes(c, "repeats", repeats));
    for (int32_t i = 0; i < shape.rank; i++)
        TN_TRY(tn_dims_multiply(c, shape.dims[i], tn_list_item(repeats, i), &shape.dims[i]));
    return tn_set_output_shape(c, &shape);
}

static tn_status expand(const tn_configure *c) {
    const tn_value *dims = tn_in(c, 1);
    tn_shape shape = tn_in(c, 0)->shape, target;
    TN_TRY(tn_check_list(c, "shape", dims, TN_UNKNOWN));
    TN_TRY(tn_shape_of_rank(c, tn_list_length(dims), &target));
    TN_TRY(tn_check_sizes(c, "shape", dims));
    for (int32_t axis = 0; axis < target.rank; axis++)
        target.dims[axis] = tn_list_item(dims, axis);
    TN_TRY(tn_broadcast(c, &shape, &target));
    return tn_set_output_shape(c, &shape);
}

/* Multiplies a dimension by a block size, or else divides it. */
static tn_status scale_by_block(const tn_configure *c, int64_t *dim, int64_t block, bool grows) {
    if (grows || *dim == TN_UNKNOWN || block == TN_UNKNOWN)
        return tn_dims_multiply(c, *dim, block, dim);
    if (*dim % block != 0)
        return tn_invalid(c, "a length of %lld, from input %pV, is no multiple of %lld",
                          (long long)*dim, (const void *)tn_in(c, 0), (long long)block);
    *dim /= block;
    return TN_OK;
}

static tn_status depth_and_space(const tn_configure *c) {
    const tn_depth_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    const bool to_space = c->node->op == TN_OP_DEPTH_TO_SPACE;
    int64_t area;
    TN_TRY(tn_check_rank(c, "input", x, 4, 4));
    if (attrs->block < 1)
        return tn_invalid(c, "the block size is %lld", (long long)attrs->block);
    tn_shape shape = tn_has_rank(x) ? x->shape : tn_shape_unknown(4);
    TN_TRY(tn_dims_multiply(c, attrs->block, attrs->block, &area));
    TN_TRY(scale_by_block(c, &shape.dims[1], attrs->block, to_space));
    TN_TRY(scale_by_block(c, &shape.dims[2], attrs->block, to_space));
    TN_TRY(scale_by_block(c, &shape.dims[3], area, !to_space));
    return tn_set_output_shape(c, &shape);
}

/* Applies block size `index`, with its pads or crops, to the batch and its own axis. */
static tn_status apply_batch_block(const tn_configure *c, size_t index, tn_shape *shape) {
    const bool to_space = c->node->op == TN_OP_BATCH_TO_SPACE;
    const int64_t block = tn_list_item(tn_in(c, 1), index);
    int64_t *dim = &shape->dims[1 + index], margin;
    if (block == 0)
        return tn_invalid(c, "a block size is 0");
    TN_TRY(tn_dims_add(c, tn_list_item(tn_in(c, 2), 2 * index),
                       tn_list_item(tn_in(c, 2), 2 * index + 1), &margin));
    TN_TRY(scale_by_block(c, &shape->dims[0], block, !to_space));
    if (!to_space)
        TN_TRY(tn_dims_add(c, *dim, margin, dim));
    TN_TRY(scale_by_block(c, dim, block, to_space));
    if (!to_space || *dim == TN_UNKNOWN)
        return TN_OK;
    if (margin > *dim)
        return tn_invalid(c, "crops take more than the length of axis %zu", 1 + index);
    *dim = margin == TN_UNKNOWN ? TN_UNKNOWN : *dim - margin;
    return TN_OK;
}

static tn_status batch_and_space(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *block = tn_in(c, 1), *margins = tn_in(c, 2);
    const char *what = c->node->op == TN_OP_BATCH_TO_SPACE ? "crops" : "pads";
    const int64_t spatial = tn_list_length(block);
    tn_shape shape = spatial == TN_UNKNOWN ? tn_shape_unknown(x->shape.rank) : x->shape;
    TN_TRY(tn_check_list(c, "block", block, TN_UNKNOWN));
    TN_TRY(tn_check_list(c, what, margins, spatial == TN_UNKNOWN ? TN_UNKNOWN : 2 * spatial));
    TN_TRY(tn_check_sizes(c, "block", block));
    TN_TRY(tn_check_sizes(c, what, margins));
    if (tn_has_rank(x) && spatial >= shape.rank)
        return tn_invalid(c, "input %pV has too few axes for %lld block sizes", (const void *)x,
                          (long long)spatial);
    for (int64_t i = 0; tn_has_rank(x) && i < spatial; i++)
        TN_TRY(apply_batch_block(c, (size_t)i, &shape));
    return tn_set_output_shape(c, &shape);
}

const tn_configure_row tn_movement_rows[] = {
    TN_CONFIGURE(TRANSPOSE, transpose),
    TN_CONFIGURE(CONCAT, concat),
    TN_CONFIGURE(SPLIT, split),
    TN_CONFIGURE(SLICE, slice),
    TN_CONFIGURE(UPDATE_SLICE, update_slice),
    TN_CONFIGURE(PAD, pad),
    TN_CONFIGURE(TILE, tile),
    TN_CONFIGURE(EXPAND, expand),
    TN_CONFIGURE(DEPTH_TO_SPACE, depth_and_space),
    TN_CONFIGURE(SPACE_TO_DEPTH, depth_and_space),
    TN_CONFIGURE(SPACE_TO_BATCH, batch_and_space),
    TN_CONFIGURE(BATCH_TO_SPACE, batch_and_space),
    {0},
};
